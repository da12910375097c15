"""C names, and the rule that no two things share one."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from paramgen.core.tensor import Tensor
from paramgen.plan.model import Placed

# Words that a `symbol` cannot be: C's and C++'s own, and what the runtime's header brings in.
RESERVED = re.compile(
    r"(?i:paramgen_.*)|u?int(_least|_fast)?(\d+|ptr|max)_t|size_t|ptrdiff_t|wchar_t|NULL|main|alignas"
    r"|alignof|and|asm|auto|bool|break|case|catch|char|class|const|constexpr|continue|default"
    r"|delete|do|double|else|enum|explicit|export|extern|false|float|for|friend|goto|if|inline|int"
    r"|long|mutable|namespace|new|not|nullptr|operator|or|private|protected|public|register"
    r"|restrict|return|short|signed|sizeof|static|struct|switch|template|this|throw|true|try"
    r"|typedef|typeid|typename|typeof|union|unsigned|using|virtual|void|volatile|while|xor"
)


def companion_suffixes(tensor: Tensor, is_blob: bool) -> list[str]:
    """The suffix of each of a tensor's companions, which `Placed` explains."""
    extra = ["len"] if is_blob else ["axis"] if tensor.parts and tensor.axis is not None else []
    return [*tensor.parts, *extra]


def is_value(suffix: str) -> bool:
    """Whether the companion with this suffix is one number rather than an array."""
    return suffix in ("len", "axis")


def size_macros(symbol: str, tensor: Tensor, is_blob: bool) -> Iterator[tuple[str, int]]:
    """The macros for a tensor's sizes. A blob has none, since they would depend on its contents."""
    upper = symbol.upper()
    if not is_blob:
        yield f"{upper}_COUNT", tensor.count
        if tensor.dtype.kind != "string":
            yield f"{upper}_NBYTES", tensor.nbytes
        yield f"{upper}_NDIM", len(tensor.shape)
        for axis, size in enumerate(tensor.shape):
            yield f"{upper}_DIM{axis}", size
    if tensor.dtype.kind == "palette":
        yield f"{upper}_PALETTE_BITS", tensor.dtype.bits


def format_macros(placed: Placed) -> Iterator[tuple[str, int]]:
    """The macros that spell out a dtype or a layout. A pack's schema covers those already."""
    upper, tensor = placed.symbol.upper(), placed.tensor
    if tensor.dtype.kind not in ("fixed", "palette", "record") and not tensor.layout:
        return
    dtypes = {f"{upper}_{field.name.upper()}": field.dtype for field in placed.fields}
    for name, dtype in (dtypes or {upper: tensor.parts.get("palette", tensor).dtype}).items():
        if dtype.kind == "fixed":
            yield f"{name}_FRACTION_BITS", dtype.fraction
    if placed.work.options["pixels"] and tensor.layout and tensor.layout.name.startswith("mono"):
        yield f"{upper}_HEIGHT", tensor.layout.logical_shape[-2]
        yield f"{upper}_WIDTH", tensor.layout.logical_shape[-1]


def claimed(symbol: str, tensor: Tensor, is_blob: bool, companions: Iterable[str]) -> list[str]:
    """The C names that every tensor takes, given its companions' symbols."""
    names = [symbol, f"{symbol.upper()}_ID", *dict(size_macros(symbol, tensor, is_blob))]
    for companion in companions:
        names += companion, f"{companion.upper()}_COUNT"
    return names


def all_claimed(placed: Placed) -> list[str]:
    """The names from `claimed`, and the macros, types and functions that only some tensors have."""
    symbol, companions = placed.symbol, (each.symbol for each in placed.companions.values())
    names = claimed(symbol, placed.tensor, placed.is_blob, companions)
    names += dict(format_macros(placed))
    if placed.fields or placed.has_axes:
        names += placed.c_type, f"{symbol}_from", f"{placed.c_type}_layout"
    return [*names, f"{symbol}_at"] if placed.is_strings else names


def table_names(prefix: str) -> list[str]:
    """The C names that the manifest as a whole takes."""
    table = f"{prefix}_tensors"
    return [table, *(f"{table.upper()}_{word}" for word in ("COUNT", "SCHEMA", "H"))]
