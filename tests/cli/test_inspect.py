import json
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from paramgen.cli import main
from paramgen.cli.table import format_table
from tests.support.docs import blocks


@pytest.fixture
def inspect(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def inspect(*arguments, status=0):
        assert main(["inspect", *arguments]) == status
        return capsys.readouterr()[status]

    return inspect


def test_the_table_is_the_one_in_the_manual(inspect):
    arrays = {"conv.weight": np.ones((8, 1, 3, 3), "f4"), "conv.bias": np.ones(8, "f4")}
    np.savez("kws.npz", **arrays)
    assert "$ paramgen inspect kws.npz\n" + inspect("kws.npz") in blocks(
        "docs/cli.md#`inspect`", "console"
    )


def test_quantisation_is_shown(inspect):
    arrays = {
        "a": np.ones((2, 3), "i1"),
        "a_s": np.float32(0.5),
        "a_z": np.int8(-3),
        "b": np.ones((2, 3), "i1"),
        "b_s": np.array([0.25, 2], "f4"),
    }
    nodes = [
        helper.make_node("DequantizeLinear", ["a", "a_s", "a_z"], ["x"]),
        helper.make_node("DequantizeLinear", ["b", "b_s"], ["y"], axis=0),
    ]
    tensors = [numpy_helper.from_array(np.asarray(array), name) for name, array in arrays.items()]
    onnx.save(helper.make_model(helper.make_graph(nodes, "g", [], [], tensors)), "m.onnx")
    table = inspect("m.onnx")
    assert re.search(r"^a +int8 +2x3 +6  scale 0.5, zero point -3$", table, re.MULTILINE)
    assert re.search(r"^b +int8 +2x3 +6  2 scales on axis 0$", table, re.MULTILINE)
    records = {record["name"]: record for record in json.loads(inspect("m.onnx", "--json"))}
    scales = {"axis": 0, "blocks": False, "scale": [0.25, 2], "zero_point": [0, 0]}
    assert records["b"]["quantization"] == scales
    assert records["a_s"] == {
        "name": "a_s",
        "dtype": "float32",
        "shape": [],
        "bytes": 4,
        "quantization": None,
    }


def test_what_cannot_be_embedded_is_listed_and_fails_only_if_it_is_all(inspect):
    np.savez("some.npz", words=["a"], w=[1.0])
    np.savez("none.npz", words=["a"])
    assert "cannot be embedded: it is an array of strings" in inspect("some.npz")
    assert "strings" in json.loads(inspect("some.npz", "--json"))[0]["refused"]
    assert "none.npz: nothing in it can be embedded: 'words'" in inspect("none.npz", status=1)


def test_the_format_can_be_given_and_a_missing_file_is_an_error(inspect):
    Path("taps.bin").write_text("1, 2, 3")
    assert json.loads(inspect("taps.bin", "--json"))[0]["shape"] == [7]
    assert json.loads(inspect("taps.bin", "--json", "--format", "csv"))[0]["shape"] == [3]
    assert "did you mean 'taps.bin'" in inspect("tap.bin", status=1)


def test_control_characters_in_names_never_reach_the_terminal(inspect):
    Path("w.json").write_text(json.dumps({"a\x1b[2J\n\u202e\ud800é": [1]}))
    assert inspect("w.json").splitlines()[1].startswith(r"a\x1b[2J\n\u202e\ud800é  int64")


def test_one_long_cell_does_not_widen_its_column():
    table = format_table(["name", "n"], [["a", "10"], ["b" * 70, "1"]], right=["n"])
    assert table.splitlines() == ["name   n", "a     10", "b" * 70 + "   1"]


def test_a_table_is_explained_as_in_the_manual(inspect):
    Path("thermistor.csv").write_text(blocks("docs/formats.md#Tables", "csv")[0])
    for step in blocks("docs/formats.md#Tables", "console"):
        command, shown = step.split("\n", 1)
        assert inspect(*command.split()[3:]) == shown


def test_json_says_what_was_skipped_and_options_settle_a_doubt(inspect):
    Path("g.csv").write_text("# a\n# b\ngain\n1,5\n\n2,5\n")
    assert "`decimal: comma`" in inspect("g.csv", status=1)
    (record,) = json.loads(inspect("g.csv", "--json", "--decimal", "comma"))
    assert record["shape"] == [2]
    assert record["reading"] == {
        "layout": "table",
        "first_row": 4,
        "decimal": "comma",
        "titles": ["gain"],
        "skipped": [
            {"first": 1, "last": 2, "kind": "comment"},
            {"first": 3, "last": 3, "kind": "title"},
            {"first": 5, "last": 5, "kind": "empty"},
        ],
    }
    assert "--sheet does not apply" in inspect("g.csv", "--sheet", "A", status=1)
    assert "did you mean 'comma'" in inspect("g.csv", "--decimal", "coma", status=1)


@pytest.mark.parametrize(
    ("array", "text"),
    [
        (np.float32([0.1, -8, 1e-8]), "0.1\n-8.0\n1e-08\n"),
        (np.arange(8).reshape(2, 2, 2), "0, 1\n2, 3\n4, 5\n6, 7\n"),
        (np.uint64(2**64 - 1), "18446744073709551615\n"),
        (np.array([[True, False]]), "1, 0\n"),
        (np.zeros((0, 3)), ""),
    ],
)
def test_values_are_printed_as_rows_or_as_json(inspect, array, text):
    np.savez("w.npz", w=array)
    assert inspect("w.npz", "--values", "w") == text
    assert np.array_equal(
        np.array(json.loads(inspect("w.npz", "--values", "w", "--json")), array.dtype),
        array if array.size else [],
    )


def test_values_are_the_real_ones(inspect):
    Path("m.yaml").write_text(
        "tensors:\n- {name: q, values: [0.5, -1], dtype: q15}\n"
        "- {name: w, values: [1, 2.5], dtype: int4, quantize: {scale: 0.5, zero_point: -3}}\n"
    )
    assert main(["pack", "m.yaml", "-o", "m.hex", "--address", "0", "-q"]) == 0
    assert inspect("m.hex", "--values", "q") == "0.5\n-1.0\n"
    assert inspect("m.hex", "--values", "w") == "1.0\n2.5\n"
    assert "did you mean 'w'" in inspect("m.hex", "--values", "W", status=1)
    np.savez("w.npz", c=np.complex64([1 + 2j, np.inf]), long=np.arange(600_000).reshape(3, -1))
    assert inspect("w.npz", "--values", "c") == "1+2j\ninf+0j\n"
    assert json.loads(inspect("w.npz", "--values", "c", "--json")) == [[1, 2], [None, 0]]
    rows = json.loads(inspect("w.npz", "--values", "long", "--json"))
    assert np.array_equal(rows, np.load("w.npz")["long"])
