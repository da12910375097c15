"""Any file, as its bytes or as elements of a type that the entry names."""

from __future__ import annotations

from math import prod

from paramgen.core.dtypes import UINT8
from paramgen.core.errors import Error
from paramgen.core.items import Blob, Hinted, Hints, Item
from paramgen.core.late import arrays
from paramgen.core.tensor import Tensor
from paramgen.sources.source import Source


def read(source: Source) -> list[Item]:
    how = source.reading
    offset, shape, dtype = how.offset or 0, how.shape, how.stored_as or how.dtype
    rest = max(source.size - offset, 0)
    if how.quantizes and how.stored_as is None:
        raise Error(
            "`dtype` is what `quantize` makes, so the type of the file's own elements is unknown; "
            "add `stored_as`, such as `stored_as: float32`"
        )
    if dtype is None and how.byteorder:
        raise Error("`byteorder` needs the type of the elements; add `stored_as`, or remove it")
    if dtype is None and shape is None:
        return [Blob("", rest, source.span(offset, rest))]
    dtype = dtype or UINT8
    count = prod(shape) if shape is not None and -1 not in shape else rest * 8 // dtype.bits
    data = source.span(offset, nbytes := dtype.nbytes(count))
    if nbytes != rest and (how.offset is None or shape is None):
        raise Error(
            f"it has {rest:,} bytes, but {count:,} elements of {dtype} take {nbytes:,}; "
            "correct `shape` or `stored_as`, or give `offset` and `shape` to take part of the file"
        )
    if how.byteorder == "big":
        data = arrays.swapped(data, dtype)
    return [Hinted(Tensor("", dtype, (count,), data), Hints(flat=True))]
