"""GGUF files. Block-quantised tensors keep their bytes, and are decoded only on demand.

The library knows the block types. Its own reader is not used: that builds an array for each
string of a tokenizer's vocabulary, which takes seconds.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from dataclasses import replace
from math import prod

from paramgen.core import limits
from paramgen.core.dtypes import DTYPES, FLOAT32, UINT8
from paramgen.core.errors import Error
from paramgen.core.items import Item, Refused
from paramgen.core.late import Late, arrays, np
from paramgen.core.stream import Chunk, Data
from paramgen.core.tensor import Layout, Opaque, Shape, Tensor
from paramgen.sources.containers.cursor import Cursor
from paramgen.sources.schemas import schema
from paramgen.sources.source import Source, checked_shape

_PLAIN = {
    0: "float32",
    1: "float16",
    28: "float64",
    30: "bfloat16",
    24: "int8",
    25: "int16",
    26: "int32",
    27: "int64",
}
_VALUES = "BbHhIif?saQqd"  # struct's letter for each metadata type; s is a string, a an array
_MOST_VALUES = 2_000_000  # At most this many metadata values are stepped over one by one.
_DECODED_AT_ONCE = 1 << 18  # elements


def read(source: Source) -> list[Item]:
    with open(source.path, "rb") as file:
        cursor = Cursor(file, source.size)
        magic, version, count, pairs = cursor.unpack("<4sIQQ")
        if magic != b"GGUF":
            raise Error("it does not start with GGUF; convert it with llama.cpp's scripts")
        if version not in (2, 3):
            raise Error("only little-endian GGUF of version 2 or 3 can be read; convert it again")
        if count > limits.TENSORS:
            raise Error(f"it claims {count:,} tensors, and the limit is {limits.TENSORS:,}")
        alignment = _alignment(cursor, pairs)
        entries = [_entry(cursor) for _ in range(count)]
    start = cursor.at + -cursor.at % alignment
    return [_tensor(source, name, shape, code, start + at) for name, shape, code, at in entries]


def _alignment(cursor: Cursor, pairs: int) -> int:
    """Step over the metadata, and give the alignment, which is all that we need of it."""
    alignment = 32
    pending = [("pair", pairs)]
    steps = 0
    while pending:
        kind, count = pending.pop()
        steps += 1
        ahead = count if kind in ("pair", "a", "s") else 0
        if steps + ahead > _MOST_VALUES or len(pending) > limits.NESTING:
            raise Error(f"its metadata has over {_MOST_VALUES:,} values, or is damaged")
        if kind == "s":
            steps += count
            for _ in range(count):
                cursor.read(int.from_bytes(cursor.read(8), "little"))
        elif kind not in ("pair", "a"):
            cursor.skip(count * struct.calcsize(kind))
        elif count:
            pending.append((kind, count - 1))
            key = cursor.read(*cursor.unpack("<Q")) if kind == "pair" else b""
            (code,) = cursor.unpack("<I")
            if code >= len(_VALUES):
                raise Error(f"its metadata has the unknown type {code}; it is damaged")
            if key == b"general.alignment":
                (alignment,) = cursor.unpack("<I")
                if _VALUES[code] != "I" or not alignment:
                    raise Error("its general.alignment is not a positive uint32; it is damaged")
            else:
                pending.append((_VALUES[code], 1 if kind == "pair" else cursor.unpack("<Q")[0]))
    return alignment


def _entry(cursor: Cursor) -> tuple[str, Shape, int, int]:
    name = cursor.read(*cursor.unpack("<Q")).decode(errors="replace")
    (rank,) = cursor.unpack("<I")
    if rank > limits.NESTING:
        raise Error(f"{name!r} claims {rank:,} axes; the file is damaged, so export it again")
    *sizes, code, offset = cursor.unpack(f"<{rank}QIQ")
    return name, checked_shape(reversed(sizes)), code, offset  # GGUF lists the fastest axis first


def _tensor(source: Source, name: str, shape: Shape, code: int, offset: int) -> Tensor | Refused:
    if code in _PLAIN:
        dtype = DTYPES[_PLAIN[code]]
        return Tensor(name, dtype, shape, source.span(offset, dtype.nbytes(prod(shape))))
    constants = schema("gguf", "constants")
    if code not in constants.GGML_QUANT_SIZES:
        return Refused(name, f"of GGML type {code}; try `pip install --upgrade gguf`")
    encoding = constants.GGMLQuantizationType(code).name.lower()
    elements, nbytes = constants.GGML_QUANT_SIZES[code]
    if not shape or shape[-1] % elements:
        raise Error(f"the rows of {name!r} are not whole {encoding} blocks; the file is damaged")
    data = source.span(offset, prod(shape) // elements * nbytes)
    stored = Tensor(name, UINT8, (*shape[:-1], shape[-1] // elements * nbytes), data)
    values = _decoded(source, stored, offset, code, _DECODED_AT_ONCE // elements * nbytes)
    layout = Layout(encoding, shape)
    return replace(stored, layout=layout, encoding=Opaque(Tensor(name, FLOAT32, shape, values)))


def _decoded(source: Source, stored: Tensor, offset: int, code: int, step: int) -> Data:
    def chunks() -> Iterator[Chunk]:
        gguf = Late("gguf", "gguf")
        kind = gguf.GGMLQuantizationType(code)
        for start in range(0, stored.nbytes, step):
            piece = source.span(offset + start, min(step, stored.nbytes - start))
            try:
                with np.errstate(all="ignore"):
                    values = gguf.dequantize(np.frombuffer(b"".join(piece()), np.uint8), kind)
            except NotImplementedError:
                raise Error(
                    f"{source.name}: the gguf library cannot decode {stored.name!r}, of type "
                    f"{kind.name}; remove its `dtype` to embed it as it is stored"
                ) from None
            yield arrays.pack(values, FLOAT32)

    return chunks
