import json
import random
import re
import shlex
import zlib
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

import paramgen
from paramgen import sources
from paramgen.cli import main
from paramgen.cli.draft import draft
from tests.support.docs import blocks

PAGE = (Path(__file__).parents[2] / "docs" / "formats.md").read_text("utf-8")
ONE = np.ones(1, np.float32)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def block(language):
    return blocks("docs/cli.md#`init`", language)[0]


def drafted(*files, format=None):
    """The tensors of the manifest that `init` writes."""
    Path("model.yaml").write_text(draft(files, format), "ascii")
    return paramgen.load("model.yaml")


def saved(names, file="w.safetensors"):
    save_file({name: ONE * n for n, name in enumerate(names)}, file)
    return file


def test_the_manual_s_commands_build(capsys):
    np.savez("kws.npz", w=ONE)
    Path("taps.csv").write_text("0.5\n0.25\n")
    for line in block("sh").splitlines():
        command, _, output = line.partition(" > ")
        assert main(shlex.split(command)[1:]) == 0
        if output:
            Path(output).write_text(capsys.readouterr().out)
    header = Path("build/kws.h").read_text()
    assert "KWS_W_COUNT 1" in header
    assert "KWS_TAPS_COUNT 2" in header


def test_the_manual_lists_every_format_with_its_suffixes():
    for name, row in sources.FORMATS.items():
        suffixes = " ".join(f"`{suffix}`" for suffix in row.suffixes.split())
        assert f"| `{name}` | {suffixes}".rstrip() in PAGE


def test_the_cross_target_works_once_uncommented():
    head, mark, target = draft([saved(["w"])]).partition("# targets:")
    Path("model.yaml").write_text(head + re.sub("(?m)^# ", "", mark + target))
    assert list(paramgen.load("model.yaml", "m4")) == ["w"]


def test_optimiser_state_is_left_out_unless_there_is_nothing_else():
    state = [
        "optimizer.state.0.exp_avg",
        "optimizer_states.0.step",
        "optimizer_weights/Adam/m:0",
        "opt.state.3.momentum_buffer",
        "train.lr_scheduler.last_epoch",
        "opt.state.3.step",
        "adam.conv2d_0.w_0_moment1_0",
        "adam.conv2d_0.w_0_beta1_pow_acc_0",
    ]
    weights = ["net.optimized.weight", "opt.weight", "state.0.weight"]
    assert sorted(drafted(saved(state + weights))) == weights
    assert len(drafted(saved(state))) == len(state)


def test_what_cannot_be_embedded_is_excluded_with_the_reason():
    np.savez("w.npz", w=ONE, words=["a"], deep=np.ones((1,) * 11))
    assert list(drafted("w.npz")) == ["w"]
    assert re.search(r'"words"  # an array of strings', Path("model.yaml").read_text())


def test_a_file_with_nothing_to_embed_is_refused(capsys):
    np.save("w.npy", np.array([{}]))
    assert main(["init", "w.npy"]) == 1
    output = capsys.readouterr()
    assert not output.out
    assert "pickled" in output.err


def test_converter_names_are_shortened_in_a_short_manifest():
    fused = ";".join(f"model/conv2d_{n}/BiasAdd/ReadVariableOp" for n in range(7))
    names = [f"model/act/Relu;{fused}", f"model/act/Relu;{fused}_scale", f"model/dw/Mul;{fused}"]
    tensors = drafted(saved([*names, "x" * 2000]))
    values = {name: tensor.array()[0] for name, tensor in tensors.items()}
    assert values == {
        "model/act/Relu": 0,
        "model/act/Relu_scale": 1,
        "model/dw/Mul": 2,
        "x" * 40: 3,
    }
    assert max(map(len, Path("model.yaml").read_text().splitlines())) <= 100


def test_shortening_keeps_the_part_that_tells_two_names_apart():
    ends = [f"{way}_lstm/lstm_cell/recurrent_kernel" for way in ("backward", "forward")]
    start = "model_weights/bidirectional/sequential/bidirectional/"
    assert list(drafted(saved([start + end for end in ends]))) == ends


def test_clashes_are_settled_and_other_names_stay():
    tensors = drafted(saved(["W", "a.b", "a_b", "a_b_2", "tensors", "w"]))
    assert list(tensors) == ["W", "a.b", "a_b_3", "a_b_2", "tensors_2", "w_2"]


def test_a_later_file_with_the_same_names_gets_a_prefix():
    Path("blob.bin").write_bytes(b"abc")
    np.save("blob_len.npy", ONE)
    np.save("w.npy", ONE)
    files = saved(["b", "w"], "x.safetensors"), saved(["c", "w"], "y.safetensors")
    tensors = drafted(*files, "w.npy", "blob.bin", "blob_len.npy")
    assert list(tensors) == ["b", "w", "y.c", "y.w", "w_2", "blob", "blob_len_2"]


def test_any_names_give_a_manifest_with_every_tensor_once():
    rng = random.Random(7)
    pieces = [*"aA_.;*?[]\"'\\:# \n\0é字\U0001f600", "on", "null", "<<", "_count", "_id", "x" * 50]
    for _ in range(25):
        files = []
        for file in "one.json", "the #2: [x].json":
            names = dict.fromkeys(
                "".join(rng.choices(pieces, k=rng.randint(1, 4))) for _ in range(20)
            )
            files.append({name: [len(files) * 100 + n] for n, name in enumerate(names)})
            Path(file).write_text(json.dumps(files[-1] | {"".join(names): "a string"}))
        tensors = drafted("one.json", "the #2: [x].json")
        expected = [value for file in files for value in file.values()]
        assert [tensor.array().tolist() for tensor in tensors.values()] == expected


@pytest.mark.parametrize(
    ("text", "dtype"),
    [
        ("-128,127", "int8"),
        ("0,255", "uint8"),
        ("-1,255", "int16"),
        ("1,18446744073709551615", "uint64"),
        ("0.1,0.100000001,nan", "float32"),
        ("1562682658.557,1", "float64"),
        ("1e-60,1", "float64"),
    ],
)
def test_text_gets_a_dtype_that_holds_its_values(text, dtype):
    Path("w.raw").write_text(text)
    assert drafted("w.raw", format="csv")["w"].dtype == dtype


def test_each_array_of_a_json_file_gets_its_own_dtype():
    Path("w.json").write_text('{"a": [0.5], "b": [300], "c": [1.5], "name": "x"}')
    dtypes = {name: tensor.dtype for name, tensor in drafted("w.json").items()}
    assert dtypes == {"a": "float32", "b": "int16", "c": "float32"}


def test_every_real_file_builds_with_all_its_weights(corpus):
    checksums = {f"{path.parent.name}/{path.name}": set() for path in corpus.glob("text/*")}
    for line in (corpus / "expected.tsv").read_text("utf-8").splitlines()[1:]:
        file, name, *_, crc = line.split("\t")
        if not name.startswith("optimizer"):
            checksums.setdefault(file, set()).add(int(crc, 16))
    for file, expected in checksums.items():
        tensors = drafted(str(corpus / file))
        runs = "\nmodel:\n" in Path("model.yaml").read_text()  # Its weights are then laid out anew.
        assert runs or {zlib.crc32(each.tobytes()) for each in tensors.values()} >= expected, file
        assert main(["build", "model.yaml", "-o", "out", "-q"]) == 0, file
