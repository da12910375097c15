"""Apache TVM's parameter dictionaries, as `save_param_dict` writes them."""

from __future__ import annotations

from math import prod

from paramgen.core import limits
from paramgen.core.dtypes import DTYPES
from paramgen.core.errors import Error
from paramgen.core.items import Item, Refused
from paramgen.core.tensor import Tensor
from paramgen.sources.containers.cursor import Cursor
from paramgen.sources.encodings import bit_patterns, undecodable
from paramgen.sources.source import Source, checked_shape

_LIST_MAGIC = 0xF7E58D4F05049CB7
_TENSOR_MAGIC = 0xDD5E40F096B4A13F
_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}  # by DLDataTypeCode
_BIT = 1, 1  # the code and bits of a bool in older releases
# Those releases have code 6 for float8_e4m3fn and 7 for float8_e5m2. Newer ones have 6 for bool,
# and these from 7 on. A file does not say which release wrote it, so its contents must.
_FLOAT8 = ("e3m4", "e4m3", "e4m3b11fnuz", "e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu")
_FIRST_FLOAT8 = 7


def read(source: Source) -> list[Item]:
    with open(source.path, "rb") as file:
        cursor = Cursor(file, source.size)
        magic, _, count = cursor.unpack("<3Q")
        if magic != _LIST_MAGIC:
            raise Error("it is not a TVM parameter file; write it with tvm.runtime.save_param_dict")
        if count > limits.TENSORS:
            raise Error(f"it claims {count:,} tensors, and the limit is {limits.TENSORS:,}")
        names = [cursor.read(*cursor.unpack("<Q")).decode(errors="replace") for _ in range(count)]
        if cursor.unpack("<Q") != (count,):
            raise Error("its numbers of names and of tensors differ; it is damaged")
        items = [_tensor(source, cursor, name) for name in names]
    is_old = any(c == 6 and isinstance(t, Tensor) and t.dtype.kind == "float" for c, t in items)
    return [
        Tensor(t.name, DTYPES["float8_e5m2"], t.shape, t.data)
        if is_old and code == 7 and isinstance(t, Tensor)
        else t
        for code, t in items
    ]


def _tensor(source: Source, cursor: Cursor, name: str) -> tuple[int, Tensor | Refused]:
    """The next tensor, with its type code."""
    magic, rank, code, bits, lanes = cursor.unpack("<Q16xIBBH")
    if magic != _TENSOR_MAGIC or rank > limits.NESTING:
        raise Error(f"the header of {name!r} is damaged; export the file again")
    *sizes, nbytes = cursor.unpack(f"<{rank + 1}q")
    shape = checked_shape(sizes if lanes == 1 else [*sizes, lanes])
    data = source.span(cursor.skip(nbytes), nbytes)
    if (code, bits) == _BIT:
        kind, bits = "bool", 8
    elif (code, bits) == (6, 8):
        is_bool = not any(bytes(chunk).translate(None, b"\0\1") for chunk in data())
        kind = "bool" if is_bool else "float8_e4m3fn"
    elif bits == 8 and 0 <= code - _FIRST_FLOAT8 < len(_FLOAT8):
        kind = f"float8_{_FLOAT8[code - _FIRST_FLOAT8]}"
    else:
        kind = f"{_KINDS.get(code)}{bits}"
        if kind not in DTYPES or (bits < 8 and nbytes != DTYPES[kind].nbytes(prod(shape))):
            why = f"of type code {code} with {bits} bits, which has no dtype here"
            return code, Refused(name, why)
    if nbytes != (prod(shape) * bits + 7) // 8:
        raise Error(f"the {nbytes:,} bytes of {name!r} do not fit its shape; the file is damaged")
    if kind in DTYPES:
        return code, Tensor(name, DTYPES[kind], shape, data)
    patterns = bit_patterns(name, kind, bits, shape, data)
    if code == _FIRST_FLOAT8:
        why = "its type code means float8_e5m2 in older releases of TVM, and float8_e3m4 in newer"
        patterns = undecodable(patterns, why)
    return code, patterns
