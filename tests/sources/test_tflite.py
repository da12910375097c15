import numpy as np
import pytest
from tflite import TensorType

from paramgen.core import arrays
from paramgen.core.errors import Error
from paramgen.transforms.convert import real_values
from tests.support.model_files import Constant, assert_holds, content, read, tflite_model
from tests.support.reading import refusal

INT8 = TensorType.INT8


@pytest.fixture
def model(tmp_path):
    def write_and_read(*subgraphs):
        tflite_model(tmp_path / "m.tflite", *subgraphs)
        return read(tmp_path / "m.tflite")

    return write_and_read


def test_scales_zero_points_and_axis_come_with_the_tensor(model):
    tensors = model(
        [
            Constant("channels", INT8, [1, 3], b"abc", [0.5, 1, 2], [1, -2, 3], axis=1),
            Constant("whole", INT8, [2], b"ab", [0.25], [-128]),
            Constant("plain", INT8, [2], b"ab"),
        ]
    )
    assert [tensor.axis for tensor in tensors.values()] == [1, None, None]
    assert_holds(tensors["channels"].parts["scale"], np.float32([0.5, 1, 2]))
    assert_holds(tensors["channels"].parts["zero_point"], np.int32([1, -2, 3]))
    assert_holds(tensors["whole"].parts["zero_point"], np.int32([-128]))
    assert not tensors["plain"].parts


def test_a_bias_that_claims_axis_3_is_on_axis_0(model):
    bias = model([Constant("b", TensorType.INT32, [2], bytes(8), [1, 2], [0], axis=3)])["b"]
    assert bias.axis == 0
    assert_holds(bias.parts["zero_point"], np.int32([0, 0]))


def test_unnamed_duplicate_and_appended_tensors_are_all_reachable(model):
    tensors = model(
        [Constant(None, INT8, [1], b"a"), Constant("w", INT8, [1], b"b", appended=True)],
        [Constant("activation", INT8, [1], b""), Constant("w", INT8, [], b"c", appended=True)],
    )
    found = {name: content(tensor) for name, tensor in tensors.items()}
    assert found == {"tensor_0": b"a", "w": b"b", "w_1": b"c"}


def test_narrow_types_pass_through(model):
    codes = {"int4": 17, "int2": 19, "uint4": 20, "float8_e4m3fn": 21, "float8_e5m2": 22}
    tensors = model([Constant(name, code, [1], b"\x02") for name, code in codes.items()])
    assert [(t.dtype.name, content(t)) for t in tensors.values()] == [(n, b"\x02") for n in codes]


def test_blockwise_scales_give_the_real_values(model):
    values, scales = np.arange(8, dtype="i1").reshape(2, 4), np.float16([[1, 2], [4, 8]])
    weights = model(
        [
            Constant("w", INT8, [2, 4], values.tobytes(), details=(2, 1, -1, 2)),
            Constant("s", TensorType.FLOAT16, [2, 2], scales.tobytes()),
        ]
    )["w"]
    assert (weights.axis, weights.parts["scale"].name) == (1, "s")
    assert (arrays.load(real_values(weights)) == values * scales.repeat(2, axis=1)).all()


@pytest.mark.parametrize(
    ("stated", "words"),
    [({"details": (1,)}, "custom"), ({"scale": [1, 2, 3]}, "3 scales do not fit")],
)
def test_an_unknown_quantisation_is_embedded_but_never_converted(model, stated, words):
    weights = model([Constant("w", INT8, [2], b"ab", **stated)])["w"]
    assert content(weights) == b"ab"
    with pytest.raises(Error, match=f"real values of 'w' are unknown.*{words}"):
        arrays.load(real_values(weights))


def test_what_cannot_be_embedded_is_refused_by_name(model):
    tensors = model(
        [
            Constant("sparse", INT8, [2], b"ab", sparse=True),
            Constant("string", TensorType.STRING, [1], b"ab"),
            Constant("compressed", INT8, [8], b"ab"),
            Constant("number 99", 99, [1], b"ab"),
            Constant("padded", INT8, [2], b"ab\0\0"),
        ]
    )
    assert content(tensors.pop("padded")) == b"ab"
    assert all(name in refusal(tensor) for name, tensor in tensors.items())
