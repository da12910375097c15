"""NumPy's .npy. numpy itself is imported only for Fortran order and big-endian data."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from math import prod

from paramgen.core import dtypes
from paramgen.core.errors import Error
from paramgen.core.items import Refused
from paramgen.core.late import arrays
from paramgen.core.stream import Data
from paramgen.core.tensor import Tensor
from paramgen.sources import check_count
from paramgen.sources.source import Source, checked_shape

MAGIC = b"\x93NUMPY"
_HEADER_BYTES = 1 << 20
_KEY = r"""['"]{}['"]\s*:\s*"""
_DESCR = re.compile(_KEY.format("descr") + r"""(?:\[|['"]([<>|=]?)([a-zA-Z])(\d*)[^'"]*['"])""")
_ORDER = re.compile(_KEY.format("fortran_order") + "(True|False)")
_SHAPE = re.compile(_KEY.format("shape") + r"\(((?:\s*\d+L?\s*,)*\s*(?:\d+L?\s*)?)\)")
_NOT_NUMBERS = {
    "": "a structured array; save each field as an array of its own",
    "O": "an array of pickled Python objects, which are never loaded; save it with a numeric dtype",
    "S": "an array of strings; give its .npy file an entry with `dtype: string`",
    "U": "an array of strings; give its .npy file an entry with `dtype: string`",
    "V": "of a type that numpy did not record, such as bfloat16; save it as float32 or safetensors",
}


def read(source: Source) -> list[Tensor | Refused]:
    """One array, or several where `np.save` wrote to one open file again and again."""
    items, start = [], 0
    with open(source.path, "rb") as file:

        def head(nbytes: int) -> bytes:
            file.seek(start)
            return file.read(nbytes)

        while start < source.size:
            if start and head(len(MAGIC)) != MAGIC:
                raise Error(
                    f"{source.size - start:,} bytes follow the array that its header describes; "
                    "it is damaged, so save it again"
                )
            item, size = parse("", head, lambda at, nbytes: source.span(start + at, nbytes))  # noqa: B023
            items.append(item)
            check_count(len(items))
            start = source.size if isinstance(item, Refused) else start + size
    return items


def parse(
    name: str, head: Callable[[int], bytes], span: Callable[[int, int], Data]
) -> tuple[Tensor | Refused, int]:
    """The array in a file whose first bytes and ranges these give, and where it ends."""
    lead = head(12)
    if not lead.startswith(MAGIC) or lead[6:7] not in (b"\1", b"\2", b"\3"):
        raise Error(f"it does not start like a .npy file, but with {lead[:8]!r}; check `format`")
    begin = 10 if lead[6] == 1 else 12
    end = begin + int.from_bytes(lead[8:begin], "little")
    if end > _HEADER_BYTES:
        raise Error(f"its header claims {end:,} bytes, and the limit is {_HEADER_BYTES:,}")
    header = head(end)[begin:].decode("latin-1")
    descr, order, sizes = _DESCR.search(header), _ORDER.search(header), _SHAPE.search(header)
    if not (descr and order and sizes) or len(header) < end - begin:
        raise Error(f"its header {header[:80].strip()!r} is truncated or damaged; save it again")
    byteorder, kind, itemsize = descr.groups("")
    dtype = dtypes.from_numpy(kind, int(itemsize or 0))
    if dtype is None or (dtype.bits != 8 * int(itemsize or 0)) or dtype.name == "complex32":
        other = (
            f"of numpy type {kind}{itemsize}, which C lacks; save it as a plain integer or float"
        )
        return Refused(name, _NOT_NUMBERS.get(kind, other)), end
    shape = checked_shape(map(int, re.findall(r"\d+", sizes[1])))
    nbytes = dtype.nbytes(prod(shape))
    tensor = Tensor(name, dtype, shape, span(end, nbytes))
    if byteorder == ">":
        tensor = replace(tensor, data=arrays.swapped(tensor.data, dtype))
    if order[1] == "True" and nbytes and sum(size > 1 for size in shape) > 1:
        stored = replace(tensor, shape=tuple(size for size in reversed(shape) if size > 1))
        tensor = replace(tensor, data=arrays.array_data(lambda: arrays.load(stored).T, dtype))
    return tensor, end + nbytes
