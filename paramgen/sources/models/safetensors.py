"""safetensors: a JSON header, then the tensors' bytes with no gaps."""

from __future__ import annotations

import json
from typing import Any

from paramgen.core import limits
from paramgen.core.dtypes import DTYPES
from paramgen.core.errors import Error
from paramgen.core.items import Refused
from paramgen.core.tensor import Tensor
from paramgen.sources import check_count
from paramgen.sources.encodings import bit_patterns
from paramgen.sources.source import Source, checked_shape

_DTYPES = {
    "BOOL": "bool",
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "BF16": "bfloat16",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2": "float8_e5m2",
    "C64": "complex64",
}
# Small floats that have no dtype here. Their bit patterns pass through as unsigned integers.
_PATTERNS = {
    "F4": ("float4_e2m1", 4),
    **{f"F8_{kind}": (f"float8_{kind.lower()}", 8) for kind in ("E8M0", "E4M3FNUZ", "E5M2FNUZ")},
}
_AGAIN = "it is damaged, so copy or export it again"


def read(source: Source) -> list[Tensor | Refused]:
    """The tensors in the order of their bytes, which is the order that the library keeps."""
    header, start = _header(source)
    header.pop("__metadata__", None)
    check_count(len(header))
    ranges = []
    for name, entry in header.items():
        try:
            code, sizes, (low, high) = entry["dtype"], entry["shape"], entry["data_offsets"]
        except (KeyError, TypeError, ValueError):
            code = sizes = low = high = None
        if (type(code), type(sizes), type(low), type(high)) != (str, list, int, int):
            raise Error(f"{name!r} lacks a valid dtype, shape or data_offsets; {_AGAIN}")
        ranges.append((low, high, name, code, checked_shape(sizes)))
    ranges.sort(key=lambda entry: entry[:2])
    items: list[Tensor | Refused] = []
    item: Tensor | Refused
    end = 0
    for low, high, name, code, shape in ranges:
        if low != end or high < low:
            raise Error(f"{name!r} lies at {low:,} to {high:,}, not from {end:,} on; {_AGAIN}")
        end = high
        data = source.inputs.span(source.path, start + low, high - low)
        if code in _DTYPES:
            item = Tensor(name, DTYPES[_DTYPES[code]], shape, data)
        elif code in _PATTERNS:
            item = bit_patterns(name, *_PATTERNS[code], shape, data)
        else:
            item = Refused(name, f"of type {code!r}, which has no C form; save it wider")
        if isinstance(item, Tensor) and item.nbytes != high - low:
            raise Error(f"{name!r} is {code} {list(shape)} but has {high - low:,} bytes; {_AGAIN}")
        items.append(item)
    source.span(start, end)
    if start + end < source.size:
        raise Error(f"{source.size - start - end:,} bytes follow its last tensor; {_AGAIN}")
    return items


def _header(source: Source) -> tuple[dict[str, Any], int]:
    with open(source.path, "rb") as file:
        size = int.from_bytes(file.read(8), "little")
        if size > source.size - 8:
            raise Error(
                f"its header claims {size:,} bytes, but the file has {source.size:,}; it is "
                "truncated, or is not a safetensors file"
            )
        if size > limits.HEADER_BYTES:
            raise Error(f"its header has {size:,} bytes, and the limit is {limits.HEADER_BYTES:,}")
        text = file.read(size)
    # Parsed JSON takes many times the memory of its text, so count before parsing.
    check_count(text.count(b'"data_offsets"'))
    if text.count(b"[") + text.count(b"{") > limits.YAML_NODES:
        raise Error(
            f"its header has more than the limit of {limits.YAML_NODES:,} lists and objects"
        )
    header = json.loads(text.decode(), object_pairs_hook=_unique)
    if not isinstance(header, dict):
        raise Error(f"its header is not a JSON object; {_AGAIN}")
    return header, 8 + size


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        twice = next(key for key, _ in pairs if mapping.pop(key, pairs) is pairs)
        raise Error(f"its header names {twice!r} twice; {_AGAIN}")
    return mapping
