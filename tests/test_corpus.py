"""Real files, read back from a linked program, against checksums from each format's own library."""

import csv
import json
from itertools import groupby

from tests.support.reading import read, refusal


def rows_by_file(corpus):
    with open(corpus / "expected.tsv", encoding="utf-8") as table:
        rows = list(csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE))
    return {file: list(group) for file, group in groupby(rows, lambda row: row["file"])}


def assert_read_back(project, corpus, files, platform):
    entries, expected = [], {}
    for file, rows in files.items():
        names = [name for name, t in read(corpus / file).items() if t.count and not refusal(t)]
        if file.startswith("keras/"):  # the table leaves out their optimiser state
            names = [name for name in names if not name.startswith("optimizer")]
        for name, row in zip(names, rows, strict=True):
            assert name == row["tensor"] or not row["tensor"], file
            key = f"t{len(entries)}"
            entries.append({"name": key, "file": str(corpus / file), "select": name})
            expected[key] = row["dtype"], row["shape"], row["crc32"]
    seen = project.write(json.dumps({"tensors": entries}, indent=1)).dump(platform)
    assert expected == {
        key: (t.dtype, "x".join(map(str, t.shape)), f"{t.crc32:08x}") for key, t in seen.items()
    }


def test_every_tensor_of_every_file_reads_back(project, corpus):
    assert_read_back(project, corpus, rows_by_file(corpus), "gcc")


def test_real_models_read_back_on_a_cortex_m4(project, corpus):
    files = "safetensors/silero_vad_16k.safetensors", "numpy/g2p_checkpoint20.npz"
    for file in files:
        assert_read_back(project, corpus, {file: rows_by_file(corpus)[file]}, "m4")
