"""pnnx models: the .pnnx.param text describes the members of the .pnnx.bin zip beside it."""

from __future__ import annotations

import re
from math import prod

from paramgen.core import limits, stream
from paramgen.core.dtypes import DTYPES
from paramgen.core.errors import Error
from paramgen.core.items import Item, Refused
from paramgen.core.tensor import Tensor
from paramgen.sources.containers import archive
from paramgen.sources.detection import NCNN
from paramgen.sources.source import Source, checked_shape

_TYPES = {
    "f32": "float32",
    "f64": "float64",
    "f16": "float16",
    "bf16": "bfloat16",
    "bool": "bool",
    "i8": "int8",
    "i16": "int16",
    "i32": "int32",
    "i64": "int64",
    "u8": "uint8",
    "c32": "complex32",
    "c64": "complex64",
    "c128": "complex128",
}
_ATTRIBUTE = re.compile(r"@([^=]+)=\(([-\d,]*)\)(\w+)")


def read(source: Source) -> list[Item]:
    if source.size > limits.HEADER_BYTES:
        raise Error(f"it is over the limit of {limits.HEADER_BYTES >> 20} MiB for a header")
    with open(source.path, encoding="utf-8-sig", errors="replace") as file:
        lines = [line.split() for line in file if line.strip()]
    if lines[:1] != [["7767517"]] or len(lines) < 2:
        raise Error("it does not start with 7767517, so it is not a .pnnx.param file")
    operators = lines[2:]
    if lines[1][0] != str(len(operators)):
        raise Error(f"it lists {len(operators)} operators, not {lines[1][0]}; it is truncated")
    if operators and not any("." in words[0] or "::" in words[0] for words in operators):
        raise Error(str(NCNN))
    attributes = [(words[1], word) for words in operators for word in words[4:] if word[0] == "@"]
    if not attributes:
        return []
    members = {member.name: member for member in archive.members(source.side(f"{source.stem}.bin"))}
    return [_tensor(operator, word, members) for operator, word in attributes]


def _tensor(operator: str, word: str, members: dict[str, archive.Member]) -> Tensor | Refused:
    if not (match := _ATTRIBUTE.fullmatch(word)):
        raise Error(f"{word[:80]!r} of {operator!r} is not like @weight=(3,4)f32; it is damaged")
    name, kind = f"{operator}.{match[1]}", match[3]
    if kind not in _TYPES:
        return Refused(name, f"of type {kind}, which has no dtype here")
    dtype, shape = DTYPES[_TYPES[kind]], checked_shape(map(int, match[2].replace(",", " ").split()))
    size, nbytes = members[name].size if name in members else 0, dtype.nbytes(prod(shape))
    if not size and not shape:
        return Refused(name, "declared without a shape or values")
    if size != nbytes:
        raise Error(
            f"its .bin holds {size:,} bytes for {name!r}, whose shape needs {nbytes:,}; "
            "the two files are from different exports, or are damaged"
        )
    return Tensor(name, dtype, shape, members[name].checked() if size else stream.held(b""))
