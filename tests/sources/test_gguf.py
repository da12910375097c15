import struct

import gguf
import numpy as np
import pytest

from paramgen.core.errors import Error
from tests.support.model_files import assert_holds, content, read, write_gguf


def blocks(path, kind, rows):
    kind = gguf.GGMLQuantizationType[kind.upper()]
    elements, nbytes = gguf.GGML_QUANT_SIZES[kind]
    stored = np.random.default_rng(0).integers(0, 256, (rows, 256 // elements * nbytes), "u1")
    write_gguf(path, {}, lambda writer: writer.add_tensor("w", stored, raw_dtype=kind))
    return stored, kind


@pytest.mark.parametrize("encoding", ["q8_0", "q4_0", "q4_k", "q6_k", "iq4_nl"])
def test_blocks_pass_through_or_are_decoded(tmp_path, encoding):
    stored, kind = blocks(tmp_path / "m.gguf", encoding, 1100)
    tensor = read(tmp_path / "m.gguf")["w"]
    assert_holds(tensor, stored)
    assert tensor.layout == (encoding, (1100, 256))
    with np.errstate(all="ignore"):
        assert_holds(tensor.decoded, gguf.dequantize(stored, kind))


def test_blocks_that_the_library_cannot_decode_are_an_error_only_if_converted(tmp_path):
    stored, _ = blocks(tmp_path / "m.gguf", "q8_k", 1)
    tensor = read(tmp_path / "m.gguf")["w"]
    assert_holds(tensor, stored)
    with pytest.raises(Error, match=r"m\.gguf: .* cannot decode 'w', of type Q8_K"):
        content(tensor.decoded)


def test_metadata_is_stepped_over_and_its_alignment_is_used(tmp_path):
    def prepare(writer):
        writer.add_token_list([f"token {number}" for number in range(999)])
        writer.add_array("nested", [[1, 2], ["a"], [0.5]])
        writer.add_custom_alignment(4096)
        writer.add_float64("last", 0.5)

    arrays = {"a": np.arange(6, dtype="f8").reshape(2, 3), "b": np.int16([1, 2])}
    write_gguf(tmp_path / "m.gguf", arrays, prepare)
    for name, tensor in read(tmp_path / "m.gguf").items():
        assert_holds(tensor, arrays.pop(name))
    assert not arrays


@pytest.mark.parametrize(
    ("header", "words"),
    [
        (struct.pack(">IQQ", 3, 0, 0), "little-endian"),
        (struct.pack("<IQQ", 3, 1 << 60, 0), "limit"),
    ],
)
def test_headers_that_cannot_be_read_say_why(tmp_path, header, words):
    (tmp_path / "m.gguf").write_bytes(b"GGUF" + header)
    with pytest.raises(Error, match=words):
        read(tmp_path / "m.gguf")
