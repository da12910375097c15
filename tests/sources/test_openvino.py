import numpy as np
import pytest

from paramgen import sources
from paramgen.core.errors import Error
from tests.support.model_files import content, read, source, write_openvino
from tests.support.reading import refusal

STATED = '"u8" offset="0" shape="2"'


def edited(tmp_path, old, new):
    write_openvino(path := tmp_path / "m.xml", {"w": np.uint8([0x10, 0x32])})
    path.write_text(path.read_text().replace(old, new))
    return path


@pytest.mark.parametrize(
    ("kind", "shape", "dtype"),
    [
        ("i4", "3", "int4"),
        ("u2", "2, 4", "uint2"),
        ("nf4", "4", "uint4"),
        ("bf16", "", "bfloat16"),
        ("boolean", "2", "bool"),
        ("f8e4m3", "2", "float8_e4m3fn"),
    ],
)
def test_narrow_types_pass_through_and_the_bin_is_an_input(tmp_path, kind, shape, dtype):
    file = source(edited(tmp_path, STATED, f'"{kind}" offset="0" shape="{shape}"'))
    (tensor,) = sources.read(file)
    assert (tensor.dtype.name, content(tensor)) == (dtype, b"\x10\x32")
    assert list(file.inputs.used) == ["m.xml", "m.bin"]


def test_a_type_without_a_dtype_is_refused_by_name(tmp_path):
    assert "type u1" in refusal(read(edited(tmp_path, STATED, '"u1" offset="0" shape="16"'))["w"])


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (STATED, '"u8" offset="1" shape="2"', r"m\.bin has 2 in all"),
        (STATED, '"f32" offset="0" shape="2"', "do not fit its shape"),
        ('version="11"', 'version="7"', "convert the model again"),
    ],
)
def test_a_model_that_cannot_be_read_says_why(tmp_path, old, new, words):
    with pytest.raises(Error, match=words):
        read(edited(tmp_path, old, new))
