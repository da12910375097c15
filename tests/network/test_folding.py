"""Shapes and constants are worked out at build time. numpy is the reference here."""

import numpy as np

from tests.network.firmware import compiled, run_model
from tests.network.writer import Writer, samples


def outputs(w, tmp_path):
    """The first input, and every output."""
    path = w.save(tmp_path / "m.tflite")
    inputs = samples(path, 1)
    return inputs[0][0], run_model(path, tmp_path, inputs, "gcc")[0]


def left_open(w, slot):
    """As a converter writes a tensor whose sizes it does not know."""
    tensor = w.graph.tensors[slot]
    tensor.shape, tensor.shapeSignature = [1] * len(tensor.shape), [-1] * len(tensor.shape)
    return slot


def test_the_arithmetic_of_an_open_batch_is_folded_away(tmp_path):
    w = Writer()
    source = w.input("int8", (1, 4, 6))
    w.graph.tensors[source].shapeSignature = [-1, 4, 6]
    sizes = w.layer("SHAPE", [source], w.tensor("int32", (3,)))
    ends = [w.integers([n]) for n in (0, 1, 1)]
    batch = w.layer(
        "STRIDED_SLICE", [sizes, *ends], w.tensor("int32", ()), "StridedSlice", shrinkAxisMask=1
    )
    rest = w.layer("GATHER", [sizes, w.integers([1, 2])], w.tensor("int32", (2,)))
    size = w.layer("REDUCE_PROD", [rest, w.integers([0])], w.tensor("int32", ()), "Reducer")
    half = w.layer("FLOOR_DIV", [size, w.integers(2)], w.tensor("int32", ()))
    shape = w.layer("PACK", [batch, half, w.integers(-1)], w.tensor("int32", (3,)), "Pack")
    pairs = w.layer("RESHAPE", [source, shape], left_open(w, w.like(source)))
    w.layer("REVERSE_V2", [pairs, w.integers([2])], left_open(w, w.like(source)))
    given, [found] = outputs(w, tmp_path)
    assert np.array_equal(found, given.reshape(1, 12, 2)[..., ::-1])
    assert [layer.number for layer in compiled(tmp_path / "m.tflite").layers] == [6, 7]


def test_moved_weights_are_moved_at_build_time(tmp_path):
    w = Writer()
    stored = np.arange(6).reshape(2, 3)
    source, weights = (
        w.as_input(w.tensor("int8", (1, 2), 1)),
        w.tensor("int8", (2, 3), 1, values=stored),
    )
    turned = w.layer("TRANSPOSE", [weights, w.integers([1, 0])], w.like(weights, (3, 2)))
    w.layer("FULLY_CONNECTED", [source, turned], w.tensor("int8", (1, 3), 8), "FullyConnected")
    given, [found] = outputs(w, tmp_path)
    assert np.abs(found - given @ stored / 8).max() <= 0.75
    assert [call.kernel for call in compiled(tmp_path / "m.tflite").calls] == ["dense"]


def test_forms_that_the_reference_lacks_or_gets_wrong(tmp_path):
    w = Writer()
    source = w.as_input(w.tensor("int8", (1, 3, 2), 0.02, 5))
    w.layer("TILE", [source, w.integers([2, 1, 3])], w.like(source, (2, 3, 6)))
    w.layer("ZEROS_LIKE", [source], w.like(source))
    w.layer("FILL", [w.integers([2, 2]), w.like(source, (), values=9)], w.like(source, (2, 2)))
    w.layer("RELU_N1_TO_1", [source], w.like(source))
    inputs = [source, w.integers([0, 0, 1]), w.integers([0, 0, 2]), w.integers([1, 1, 1])]
    w.layer(
        "STRIDED_SLICE",
        inputs,
        w.like(source, (1, 3, 1, 1)),
        "StridedSlice",
        ellipsisMask=1,
        newAxisMask=2,
    )
    w.layer(
        "SPACE_TO_BATCH_ND",
        [source, w.integers([2]), w.integers([[1, 0]])],
        w.like(source, (2, 2, 2)),
    )
    given, found = outputs(w, tmp_path)
    padded = np.pad(given, [(0, 0), (1, 0), (0, 0)], constant_values=5)
    expected = [
        np.tile(given, (2, 1, 3)),
        np.full((1, 3, 2), 5),
        np.full((2, 2), 9),
        given.clip(-45, 55),
        given[..., None, 1:2],
        np.concatenate([padded[:, ::2], padded[:, 1::2]]),
    ]
    assert [array.tolist() for array in found] == [array.tolist() for array in expected]
