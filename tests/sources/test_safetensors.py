import json

import ml_dtypes
import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import save_file

from paramgen import sources
from paramgen.core import limits
from paramgen.core.errors import Error
from paramgen.sources.source import Source
from tests.support.reading import assert_same, error_of, load, read, refusal


def write(path, header, data=b""):
    text = (header if isinstance(header, str) else json.dumps(header)).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)
    return path


def entry(low, high, shape=None, dtype="U8"):
    shape = [high - low] if shape is None else shape
    return {"dtype": dtype, "shape": shape, "data_offsets": [low, high]}


def test_the_library_s_files_are_read_in_its_order(tmp_path):
    codes = "? i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8 c8"
    saved = {code: np.arange(6).reshape(2, 3).astype(code) for code in codes.split()}
    saved |= {"scalar": np.array(1.5), "empty": np.zeros((0, 3)), "gewicht/ü": np.ones(1)}
    save_file(saved, tmp_path / "w.safetensors", {"format": "pt"})
    found = load(tmp_path / "w.safetensors")
    with safe_open(tmp_path / "w.safetensors", "np") as file:
        assert [n for n in found if n != "empty"] == [n for n in file.offset_keys() if n != "empty"]
    for name, array in saved.items():
        assert_same(found[name], array)


def test_bfloat16_keeps_its_words(tmp_path):
    save_file({"w": np.array([1.0, -2.5], ml_dtypes.bfloat16)}, tmp_path / "w.safetensors")
    assert read(tmp_path / "w.safetensors")["w"].dtype.name == "bfloat16"
    assert load(tmp_path / "w.safetensors")["w"].tolist() == [0x3F80, 0xC020]


@pytest.mark.parametrize(
    ("code", "count", "dtype", "convertible"),
    [
        ("F8_E4M3", 2, "float8_e4m3fn", True),
        ("F8_E5M2", 2, "float8_e5m2", True),
        ("F8_E8M0", 2, "uint8", False),
        ("F4", 4, "uint4", False),
    ],
)
def test_small_floats_pass_through(tmp_path, code, count, dtype, convertible):
    path = write(tmp_path / "w.safetensors", {"w": entry(0, 2, [count], code)}, b"\x12\xf4")
    tensor = read(path)["w"]
    assert (tensor.dtype.name, b"".join(tensor.data())) == (dtype, b"\x12\xf4")
    assert (tensor.decoded is None) == convertible


def test_an_unknown_type_spoils_no_other_tensor(tmp_path):
    header = {"six": entry(0, 3, [4], "F6_E2M3"), "w": entry(3, 4)}
    tensors = read(write(tmp_path / "w.safetensors", header, b"abcd"))
    assert "F6_E2M3" in refusal(tensors["six"])
    assert b"".join(tensors["w"].data()) == b"d"


@pytest.mark.parametrize(
    ("header", "words"),
    [
        ({"a": entry(0, 2), "b": entry(1, 4)}, "'b' lies at 1 to 4"),
        ({"a": entry(0, 1), "b": entry(2, 4)}, "'b' lies at 2 to 4"),
        ({"a": entry(0, 3)}, "1 bytes follow"),
        ({"a": entry(0, 2**40)}, "truncated"),
        ({"a": entry(0, 4, [3])}, "'a' is U8 [3] but has 4 bytes"),
        ({"a": entry(0, 4, [-2, -2])}, "is not a shape"),
        ({"a": {"dtype": "U8"}}, "'a' lacks"),
        ('{"a": {}, "a": {}}', "'a' twice"),
        ("[]", "not a JSON object"),
        ("{", "damaged"),
        ("[" * 100_000, "damaged"),
        ("[]" * limits.YAML_NODES + "[", "limit"),
    ],
    ids=range(12),
)
def test_a_wrong_header_is_refused(tmp_path, header, words):
    message = error_of(write(tmp_path / "w.safetensors", header, b"abcd"))
    assert "w.safetensors" in message
    assert words in message


def test_a_header_over_the_limit_is_not_read(tmp_path):
    with open(tmp_path / "w.safetensors", "wb") as file:
        file.write((limits.HEADER_BYTES + 1).to_bytes(8, "little"))
        file.truncate(limits.HEADER_BYTES + 9)
    assert "the limit is" in error_of(tmp_path / "w.safetensors")


def test_as_many_tensors_as_the_limit_are_read_and_no_more(tmp_path):
    header = {f"t{n}": entry(n, n + 1) for n in range(limits.TENSORS)}
    path = write(tmp_path / "w.safetensors", header, bytes(limits.TENSORS))
    assert list(read(path)) == list(header)
    write(path, header | {"more": entry(0, 0)}, bytes(limits.TENSORS))
    assert "the limit is 60,000" in error_of(path)


@pytest.fixture
def index(tmp_path):
    save_file({"b": np.ones(2), "unlisted": np.ones(1)}, tmp_path / "m-1.safetensors")
    save_file({"a": np.zeros(3)}, tmp_path / "m-2.safetensors")
    path = tmp_path / "m.safetensors.index.json"
    path.write_text(json.dumps({"weight_map": {"a": "m-2.safetensors", "b": "m-1.safetensors"}}))
    return path


def test_shards_are_read_through_their_index_and_are_inputs(index):
    found = {name: array.tolist() for name, array in load(index).items()}
    assert list(found.items()) == [("b", [1, 1]), ("unlisted", [1]), ("a", [0, 0, 0])]
    source = Source.at(str(index))
    sources.touch_side_files(source)
    assert len(source.inputs.used) == 3


@pytest.mark.parametrize(
    ("homes", "words"),
    [
        ({"c": "m-1.safetensors"}, "puts 'c' in m-1.safetensors, which lacks it"),
        ({"a": "m-3.safetensors"}, "m-3.safetensors does not exist"),
        ({"a": "../m-2.safetensors"}, "outside its folder"),
        ([], "no `weight_map`"),
    ],
)
def test_a_wrong_index_is_refused(index, homes, words):
    index.write_text(json.dumps({"weight_map": homes}))
    with pytest.raises(Error) as caught:
        read(index)
    assert words in str(caught.value)
