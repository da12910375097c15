"""What cannot run is one error that names the node, and a damaged file never gives unsafe C."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from paramgen import Error
from paramgen.network import limits
from paramgen.network.onnx.nodes import NODES
from tests.network.damage import count_refusals
from tests.network.floats import cases
from tests.network.floats.cases import Writer
from tests.network.floats.running import compiled, misses, reference, run_model, samples


def refusal(w, tmp_path, **options):
    with pytest.raises(Error) as caught:
        compiled(w.save(tmp_path / "m.onnx"), **options)
    return caught.value.message


def test_one_error_names_each_node_that_has_no_kernel(tmp_path):
    w, empty = Writer(), helper.make_graph([], "body", [], [])
    found = w.node("NonZero", w.node("Relu", w.input([4])))
    looped = w.node("Loop", "", "", w.node("Cast", found, to=1), body=empty)
    w.node("DynamicQuantizeLinear", looped, outputs=3)
    title, shape, loop, dynamic = refusal(w, tmp_path).split("\n  ")
    assert title == "the model cannot run:"
    assert shape.startswith("node 1 (NonZero 'NonZero3'): the shape of its output depends on")
    assert loop.startswith("node 3 (Loop 'Loop5'): loops and branches")
    assert dynamic.startswith("node 4 (DynamicQuantizeLinear") and "QuantFormat.QDQ" in dynamic


def on_the_data(w):
    empty = helper.make_graph([], "body", [], [])
    truth = w.node("Greater", w.input([1]), w.weights(1))
    w.node("If", truth, then_branch=empty, else_branch=empty)


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (on_the_data, "node 1 (If 'If4'): loops and branches on the data"),
        (lambda w: w.node("Reshape", w.input([6]), w.input([2], "i8")), "depends on the data"),
        (lambda w: w.node("Conv", w.input([1, 1, 4]), w.input([1, 1, 2])), "weights must be const"),
        (lambda w: w.node("Conv", w.input([1] * 5), w.weights(*[1] * 5)), "in 3 dimensions"),
        (lambda w: w.node("Conv", w.input([1, 2, 4]), w.weights(1, 3, 2)), "node 0 (Conv 'Conv3')"),
        (lambda w: w.node("Add", w.input([2], "i4"), w.input([2], "i4")), "with int32 tensors"),
        (lambda w: w.node("Relu", w.input([2], "f2")), "`dtype: float16` under `model`"),
        (lambda w: w.node("Relu", "missing"), "'missing' is used before it has a value"),
        (lambda w: w.node("Gather", w.input([3]), w.integers([3])), "outside an axis of 3"),
        (lambda w: w.node("Expand", w.input([1]), w.integers([2**20] * 2)), "limit of 256 MiB"),
        (lambda w: w.node("ConstantOfShape", w.integers([2**25])), "limit of 64 MiB"),
    ],
)
def test_a_refusal_says_why(write, message, tmp_path):
    write(w := Writer())
    assert message in refusal(w, tmp_path)


def test_an_open_batch_is_one_and_any_other_open_size_must_be_given(tmp_path):
    w = Writer()
    w.node("Conv", w.input(["N", 2, "length"]), w.weights(3, 2, 2))
    assert '`input_shapes: {"x1": [1, 2, LENGTH]}`' in refusal(w, tmp_path)
    assert "did you mean 'x1'" in refusal(w, tmp_path, input_shapes={"x11": (1, 2, 5)})
    assert "says [open, 2, open]" in refusal(w, tmp_path, input_shapes={"x1": (1, 3, 5)})
    path, shapes = tmp_path / "m.onnx", {"x1": (2, 2, 5)}
    inputs = samples(compiled(path, shapes))
    found = run_model(path, tmp_path, inputs, "host", "input_shapes: {x1: [2, 2, 5]}", shapes)
    assert not misses(reference(path, inputs), found)


@pytest.mark.parametrize(
    ("stated", "shape"),
    [([None, 3], (1, 3)), ([5, "batch_size"], (5, 1)), (["seq_len", 1], None), (["s", "N"], None)],
)
def test_which_open_size_is_the_batch(stated, shape, tmp_path):
    w = Writer()
    w.node("Relu", w.input(stated))
    if shape:
        assert compiled(w.save(tmp_path / "m.onnx")).inputs[0].shape == shape
    else:
        assert "an open size other than the batch" in refusal(w, tmp_path)


def test_too_many_nodes_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "LAYERS", 2)
    cases.reshapes(w := Writer())
    assert "more than the limit of 2 nodes" in refusal(w, tmp_path)


def test_functions_that_call_each_other_without_end_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "LAYERS", 500)
    text = """
        <ir_version: 10, opset_import: ["": 18, "mine": 1]>
        model (float[4] x) => (float[4] y) { y = mine.Again(x) }
        <domain: "mine", opset_import: ["": 18, "mine": 1]>
        Again (x) => (y) { a = mine.Again(x)  b = mine.Again(x)  y = Add(a, b) }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "m.onnx")
    with pytest.raises(Error, match=r"node 0 \(mine.Again"):
        compiled(tmp_path / "m.onnx")


def test_a_side_file_is_read_from_beside_the_model_and_nowhere_else(tmp_path):
    cases.gemm(w := Writer(1))
    model, folder = onnx.load(w.save(tmp_path / "whole.onnx")), tmp_path / "inner"
    folder.mkdir()
    options = {"save_as_external_data": True, "location": "m.data", "size_threshold": 0}
    onnx.save(model, folder / "m.onnx", **options)
    assert compiled(folder / "m.onnx").fingerprint == compiled(tmp_path / "whole.onnx").fingerprint
    for tensor in model.graph.initializer:
        tensor.external_data[0].value = "../whole.onnx"
    (folder / "m.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(Error, match="outside its folder"):
        compiled(folder / "m.onnx")


def mutate(w, random):
    """Changes one fact of the model, and keeps the file well formed."""
    number = int(random.choice([0, 1, 2, 3, 5, -1, -2, -7, 2**15, 2**31, 2**62, -(2**63)]))
    graph, change = w.graph, random.randint(7)

    def pick(items):
        return items[random.randint(len(items))]

    node, dims = pick(graph.node), pick(graph.input).type.tensor_type.shape.dim
    tensor = pick(graph.initializer) if graph.initializer else None
    if change < 2 and node.attribute:
        attribute = pick(node.attribute)
        if attribute.ints:
            at = random.randint(len(attribute.ints))
            attribute.ints[at : at + 1] = [number] * random.choice([0, 1, 1, 1, 2])
        elif attribute.type == attribute.INT:
            attribute.i = number
        else:
            node.attribute.remove(attribute)
    elif change == 2 and node.input:
        names = ["", *(each.name for each in (*graph.input, *graph.initializer))]
        node.input[random.randint(len(node.input))] = pick(names)
    elif change == 3 and tensor:
        elements = numpy_helper.to_array(tensor).copy()
        if elements.size and (elements.dtype.kind == "f" or elements.itemsize == 8):
            elements.flat[random.randint(elements.size)] = number
        tensor.CopyFrom(numpy_helper.from_array(elements, tensor.name))
    elif change == 4 and tensor:
        elements = np.atleast_1d(numpy_helper.to_array(tensor))
        changed = pick([elements[1:], elements[..., 1:], elements[None], elements.T, elements[:0]])
        tensor.CopyFrom(numpy_helper.from_array(changed, tensor.name))
    elif change == 5:
        node.op_type = pick(list(NODES))
    elif dims:
        pick(dims).dim_value = number


def mutants(seeds, folder):
    """Each model that is still accepted after a change."""
    for seed in seeds:
        w, path = Writer(seed, opset=(9, 11, 18, 21)[seed % 4]), folder / f"{seed}.onnx"
        cases.EVERY_CASE[seed // 4 % len(cases.EVERY_CASE)](w)
        w.graph.output.extend(w.ends())
        mutate(w, np.random.RandomState(seed))
        path.write_bytes(w.model().SerializeToString())
        try:
            yield path, compiled(path)
        except Error:
            path.unlink()


def test_a_changed_model_is_refused_or_stays_within_its_memory(tmp_path):
    accepted = [each for each in mutants(range(600), tmp_path) if each[1].arena_bytes < 1e5]
    assert 100 < len(accepted) < 500
    for path, program in accepted[:: len(accepted) // 3]:
        assert run_model(path, tmp_path, samples(program), "gcc")


def test_damaged_bytes_give_an_error_or_a_program(tmp_path):
    refused = count_refusals(cases, compiled, tmp_path, ".onnx")
    assert refused > 3 * len(cases.EVERY_CASE)
