"""The header: declarations, shapes and ids, and nothing that depends on the values."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import partial

from paramgen.core.items import Macro
from paramgen.emit import avr, ctext, typed
from paramgen.emit.ctext import Addition
from paramgen.image.schema import schema, tensor_macros
from paramgen.plan.model import Placed, Plan
from paramgen.plan.names import format_macros

_DEFINED = re.compile(r"\n#define (\w+(?:\([^)]*\))?)", re.ASCII)
_OFFERS_PER_LINE = 4


def header(plan: Plan, additions: Sequence[Addition]) -> str:
    table = plan.table.upper()
    lines = [
        ctext.comment(f"{ctext.NOTICE} The tensors of {plan.stem}."),
        *map(ctext.comment, plan.notes),
        f"#ifndef {table}_H\n#define {table}_H\n",
        ctext.guards(plan),
        *avr.workaround(plan),
        *(line for addition in additions for line in addition.header_start),
        ctext.C_LINKAGE,
        f"#define {table}_COUNT {len(plan.tensors)}",
    ]
    if plan.takes_packs:
        lines.append(f"#define {table}_SCHEMA 0x{schema(plan):08X}u")
    lines += table_declarations(plan, additions)
    for number, placed in enumerate(plan.tensors):
        lines += ["", ctext.summary(placed)]
        if remark := ctext.remark(placed.work.options["unit"], placed.work.options["doc"]):
            lines.append(ctext.comment(remark))
        lines += tensor_macros(placed, number)
        lines += [f"#define {name} {value}" for name, value in format_macros(placed)]
        lines += typed.definition(placed)
        if not plan.takes_packs:
            lines += _declarations(placed, plan)
        lines += typed.accessors(placed, plan)
    if plan.macros:
        lines += ["", *(_definition(macro) for macro in plan.macros)]
    end = (line for addition in additions for line in addition.header_end)
    text = "\n".join([*lines, "", ctext.END_C_LINKAGE, *end])
    return "\n".join([text, *_offers(text), "\n#endif\n"])


def _declarations(placed: Placed, plan: Plan) -> Iterator[str]:
    for line in ctext.declarations(placed, plan, partial(_length, placed)):
        if line.endswith(("[];", ", );")):  # It has no length, in C's spelling or in AVR's.
            yield ctext.deviation("8.11")
        yield line


def _offers(text: str) -> Iterator[str]:
    """Uses each macro that the text defines, to no effect. paramgen.h says why."""
    macros = _DEFINED.findall(text)
    for start in range(0, len(macros), _OFFERS_PER_LINE):
        yield f"PARAMGEN_OFFERS({', '.join(macros[start : start + _OFFERS_PER_LINE])})"


def _definition(macro: Macro) -> str:
    plain = f"#define {macro.name} {macro.text}"
    if not macro.helium_text:
        return plain
    helium = f"#define {macro.name} {macro.helium_text}"
    return f"#ifdef __ARM_FEATURE_MVE\n{helium}\n#else\n{plain}\n#endif"


def table_declarations(plan: Plan, additions: Sequence[Addition]) -> Iterator[str]:
    if plan.has_table:
        yield f"extern const paramgen_table {plan.table};"
    for addition in additions:
        yield from addition.declarations


def _length(owner: Placed, array: Placed) -> str:
    """The macro for an array's length, if it has one that C takes."""
    tensor = array.tensor
    packed = tensor.dtype.bits < 8
    if not tensor.nbytes or array.is_blob or array.is_strings or (packed and array is not owner):
        return ""
    if array.has_axes:
        return f"{array.symbol.upper()}_DIM0"
    return f"{array.symbol.upper()}_{'NBYTES' if packed else 'COUNT'}"
