"""The C types of records and of arrays with axes, and the functions that reach them and strings."""

from __future__ import annotations

from collections.abc import Iterator

from paramgen.core.dtypes import UINT8, DType, Field
from paramgen.core.tensor import Shape
from paramgen.emit import ctext
from paramgen.plan.model import Placed, Plan

_FROM = """/* Its place in a table or an open pack; NULL if it is absent or not mapped. */
static inline const {type} *{symbol}_from(const paramgen_table *paramgen_in)
{{
    paramgen_tensor paramgen_found;
    uintptr_t paramgen_at = 0u;
    if (paramgen_get(paramgen_in, {id}, &paramgen_found) == PARAMGEN_OK) {{
        if ((paramgen_found.dtype == {dtype}u) && (paramgen_found.nbytes == {nbytes}u)) {{
            {to_integer}
            paramgen_at = (uintptr_t)(const uint8_t *)paramgen_found.data;
        }}
    }}
    {to_pointer}
    return ((paramgen_at & {low_bits}u) == 0u) ? (const {type} *)paramgen_at : NULL;
}}"""
_AT = """#ifdef PARAMGEN_SPACE
/* One of the strings; NULL past the end. */
static inline const PARAMGEN_SPACE char *{symbol}_at(size_t paramgen_index)
{{
    return (paramgen_index < {count}u) ? paramgen_string_at_({symbol}, paramgen_index)
                                       : (const PARAMGEN_SPACE char *)NULL;
}}
#endif"""


def members(record: DType) -> Iterator[Field]:
    """A record's fields, with a member for each gap, so that no compiler adds any of its own."""
    end = 0
    for field in (*record.fields, None):
        offset = field.offset if field else record.nbytes(1)
        if offset > end:
            yield Field(f"padding{end}_", UINT8, (offset - end,), end)
        if field:
            yield field
            end = offset + field.nbytes


def definition(placed: Placed) -> Iterator[str]:
    """Each generated file has this, so a guard lets one file include several of them."""
    if not (placed.fields or placed.has_axes):
        return
    name, dtype = placed.c_type, placed.tensor.dtype
    yield f"#ifndef PARAMGEN_HAS_{name}\n#define PARAMGEN_HAS_{name}"
    if placed.has_axes:
        yield f"typedef {dtype.c_type} {name}{_bounds(placed.tensor.shape[1:])};"
    else:
        yield f"typedef struct {name} {{"
        yield from (f"    {_member(field)}" for field in members(dtype))
        yield f"}} {name};"
        yield "/* This does not compile if the compiler lays the record out in another way. */"
        yield ctext.deviation("2.3")
        yield f"typedef char {name}_layout[((sizeof({name}) == {dtype.nbytes(1)}u)"
        yield from (f"    && (offsetof({name}, {f.name}) == {f.offset}u)" for f in dtype.fields)
        yield "    ) ? 1 : -1];"
    yield "#endif"


def _member(field: Field) -> str:
    dtype = field.dtype
    is_plain = dtype.c_type.removesuffix("_t") == dtype.name or dtype.mantissa > 10
    notes = ["" if is_plain else dtype.name, ctext.remark(field.unit, field.doc)]
    note = ": ".join(filter(None, notes))
    declaration = f"{dtype.c_type} {field.name}{_bounds(field.shape)};"
    return f"{declaration} {ctext.comment(note)}" if note else declaration


def _bounds(shape: Shape) -> str:
    return "".join(f"[{size}]" for size in shape)


def accessors(placed: Placed, plan: Plan) -> Iterator[str]:
    """The header's functions for a tensor. They follow its declaration."""
    tensor, symbol = placed.tensor, placed.symbol
    if placed.is_strings and not plan.takes_packs:
        yield _AT.format(symbol=symbol, count=tensor.count)
    if (placed.fields or placed.has_axes) and plan.target.lookup != "none":
        yield _FROM.format(
            type=placed.c_type,
            symbol=symbol,
            id=f"(uint32_t){symbol.upper()}_ID",
            dtype=tensor.dtype.code,
            nbytes=tensor.nbytes,
            to_integer=ctext.deviation("11.4", "11.5"),
            to_pointer=ctext.deviation("11.4", "15.5"),
            low_bits=min(placed.align, tensor.dtype.align) - 1,
        )
