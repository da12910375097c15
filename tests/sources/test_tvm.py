import numpy as np
import pytest

from paramgen.core.errors import Error
from tests.support.model_files import content, read, write_tvm
from tests.support.reading import refusal


@pytest.mark.parametrize(
    ("kind", "stored", "dtype"),
    [
        ((1, 1), "u1", "bool"),
        ((6, 8), "u1", "bool"),
        ((4, 16), "u2", "bfloat16"),
        ((10, 8), "u1", "float8_e4m3fn"),
        ((12, 8), "u1", "float8_e5m2"),
        ((11, 8), "u1", "uint8"),
    ],
)
def test_type_codes(tmp_path, kind, stored, dtype):
    array = np.array([1, 0, 1], stored)
    write_tvm(tmp_path / "m.params", {"w": array}, {"w": kind})
    tensor = read(tmp_path / "m.params")["w"]
    assert (tensor.dtype.name, content(tensor)) == (dtype, array.tobytes())


def test_codes_6_and_7_are_float8_in_a_file_of_an_older_release(tmp_path):
    arrays = {"a": np.uint8([0x38, 1]), "b": np.uint8([0x3C])}
    write_tvm(tmp_path / "m.params", arrays, {"a": (6, 8), "b": (7, 8)})
    found = [tensor.dtype.name for tensor in read(tmp_path / "m.params").values()]
    assert found == ["float8_e4m3fn", "float8_e5m2"]


def test_an_unknown_type_is_refused_and_the_next_tensor_is_read(tmp_path):
    write_tvm(tmp_path / "m.params", {"odd": np.int64([1]), "w": np.int8([5])}, {"odd": (3, 64)})
    tensors = read(tmp_path / "m.params")
    assert "type code 3" in refusal(tensors["odd"])
    assert content(tensors["w"]) == b"\5"


def test_bytes_that_do_not_fit_the_shape_are_an_error(tmp_path):
    write_tvm(tmp_path / "m.params", {"w": np.int8([5])}, {"w": (2, 32)})
    with pytest.raises(Error, match="'w' do not fit its shape"):
        read(tmp_path / "m.params")
