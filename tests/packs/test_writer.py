"""`paramgen pack`, the schema fingerprint, and what `packs` does to the header."""

import re

import numpy as np
import pytest

import paramgen
from paramgen.cli import main
from tests.packs.packs import field, mended, write_rich
from tests.support.tools import need, run

BASE = """packs: fallback
tensors:
  - {name: w, file: w.npy, dtype: int8, quantize: {scheme: affine, axis: 0}}
  - {name: b, values: [1, 2], dtype: float32}
  - {name: p, file: w.npy, palette: {bits: 2}}
  - {name: model, file: model.raw}
targets: {board: {byteorder: little}}
"""
WEIGHTS = np.arange(4, dtype="f4").reshape(2, 2)


def written(project, manifest=BASE, weights=WEIGHTS, blob=b"abc", label=""):
    (project.folder / "model.raw").write_bytes(blob)
    project.write(manifest, w=weights)
    paramgen.pack(project.manifest, project.folder / "m.pack", label=label)
    return (project.folder / "m.pack").read_bytes()


def header(project):
    paramgen.build(project.manifest, project.out, emit="c")
    return (project.out / "m.h").read_text()


def schema(project):
    return int(re.search(r"M_TENSORS_SCHEMA (0x\w{8})u", header(project))[1], 16)


def test_retraining_changes_neither_the_schema_nor_the_header(project):
    first, text = written(project), header(project)
    second = written(project, BASE.replace("1, 2", "5, 5"), np.ones((2, 2), "f4"), b"x" * 99, "new")
    assert len(first) != len(second) and header(project) == text
    assert field(first, "schema") == field(second, "schema") == schema(project)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("fallback", "only"),
        ("name: b,", "name: b, section: .qspi, keep: true,"),
        ("board", "other"),
    ],
)
def test_what_compiled_code_cannot_see_is_not_in_the_schema(project, old, new):
    assert written(project) == written(project, BASE.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("name: b", "name: B"),
        ("name: b", "name: b, symbol: bias"),
        ("name: b", "name: b, align: 32"),
        ("[1, 2]", "[1, 2, 3]"),
        ("[1, 2]", "[[1, 2]]"),
        ("float32", "int32"),
        ("int8", "uint8"),
        ("axis: 0", "axis: 1"),
        (", axis: 0", ""),
        (", quantize: {scheme: affine, axis: 0}", ""),
        ("name: p", "name: p, layout: ab -> ba"),
        ("bits: 2", "bits: 3"),
        ("name: p", "name: p, dtype: float16"),
        ("little", "big"),
        ("packs", "lookup: id\npacks"),
        ("targets", "  - {name: more, values: 1, dtype: int8}\ntargets"),
        (r"(  - .name: b.*\n)(.*\n)", r"\2\1"),
    ],
)
def test_all_that_compiled_code_relies_on_is_in_the_schema(project, old, new):
    written(project)
    before = schema(project)
    written(project, re.sub(old, new, BASE) if old[0] == "(" else BASE.replace(old, new))
    assert schema(project) != before


def test_only_a_manifest_with_packs_has_a_schema_and_it_has_no_symbols(project):
    def declared(packs):
        written(project, BASE.replace("packs: fallback", packs))
        text = header(project)
        assert "#define M_W_DIM1 2" in text and "#define M_B_ID 1" in text
        return "SCHEMA" in text, set(re.findall(r"\bm_(?:tensors|w|w_scale|model_len)\b", text))

    assert declared("") == (False, {"m_tensors", "m_w", "m_w_scale", "m_model_len"})
    assert declared("packs: fallback") == (True, {"m_tensors"})
    assert declared("packs: only") == (True, set())


@pytest.mark.parametrize("emit", ["object", "c", "asm", "llvm"])
def test_packs_only_links_no_tensor(project, emit):
    project.write("packs: only\ntensors: [{name: w, values: [1, 2], dtype: int8}]")
    data, table, _ = project.compile(emit=emit)
    sizes = run(f"nm --defined-only {data} {table}", project.folder)
    assert not re.findall(r" m_\w+", sizes)


def test_the_checksums_are_zlibs_and_the_size_is_the_budgets(project):
    write_rich(project)
    text = project.manifest.read_text("utf-8")
    pack = written(project, text, np.load(project.folder / "w.npy"))
    assert mended(pack) == pack and field(pack, "size") == len(pack)
    project.write(f"{text}budget: 1")
    with pytest.raises(paramgen.Error, match=f"pack of target 'host' takes {len(pack):,} bytes"):
        paramgen.pack(project.manifest, project.folder / "m.pack")


def test_equal_tensors_are_stored_once(project):
    text = BASE.replace("targets", "  - {name: again, file: model.raw}\ntargets")
    assert written(project, text, blob=b"a blob" * 99).count(b"a blob" * 99) == 1


def test_intel_hex_holds_the_same_bytes_at_the_address(project, monkeypatch):
    need("objcopy", "objdump")
    monkeypatch.chdir(project.folder)
    pack = written(project, blob=bytes(range(256)) * 300, label="é")  # over two 64 KiB segments
    assert main(["pack", "m.yaml", "-o", "m.hex", "--hex", "0x9000FF00", "--label", "é"]) == 0
    run("objcopy -I ihex -O binary m.hex m.bin", project.folder)
    assert (project.folder / "m.bin").read_bytes() == pack
    assert re.search(r"\.sec1 +\w+ +9000ff00", run("objdump -h m.hex", project.folder))


@pytest.mark.parametrize(
    ("top", "arguments", "message"),
    [
        ("", ["--label", "é" * 32], "has 64 bytes; shorten it to 63"),
        ("", ["--label", "a\udcff"], "broken character"),
        ("", ["--hex", "0x1008"], "give a multiple of 16"),
        ("", ["--hex", "0xFFFFFF00"], "ends below 4 GiB"),
        ("", ["--hex", "-16"], "cannot lie at -0x10"),
        ("lookup: none", [], "m.yaml:1:9: error: a pack needs `lookup: name` or `id`"),
    ],
)
def test_a_refusal_leaves_the_last_pack(project, monkeypatch, capsys, top, arguments, message):
    monkeypatch.chdir(project.folder)
    pack = written(project)
    project.write(BASE.replace("packs: fallback", top))
    files = set(project.folder.iterdir())
    assert main(["pack", "m.yaml", "-o", "m.pack", *arguments]) == 1
    assert message in capsys.readouterr().err
    assert (project.folder / "m.pack").read_bytes() == pack
    assert set(project.folder.iterdir()) == files


def test_a_hex_file_needs_its_address(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["pack", "m.yaml", "-o", "m.HEX"])
    assert "add --address ADDRESS" in capsys.readouterr().err
