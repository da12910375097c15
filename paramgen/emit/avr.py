"""The C that AVR needs, since its pointers do not reach flash. paramgen.h has the macros.

A target whose compiler cannot be asked may be an AVR too, so it gets this C under `#ifdef`.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from paramgen.plan.model import Placed, Plan

_LOAD_BEFORE_CALLS = """\
/* avr-gcc loses a __memx operand of float arithmetic (GCC bug 86635) unless this pass is off. */
#if defined(__AVR_HAVE_ELPM__) && defined(PARAMGEN_SPACE) && !defined(__clang__)
#pragma GCC optimize("no-tree-ter")
#endif
"""


def is_possible(plan: Plan) -> bool:
    return not plan.facts.platform.pointers_reach_flash or plan.facts.format is None


def guard(plan: Plan) -> str:
    """Stops C that lacks the rest of this from compiling for AVR."""
    if is_possible(plan):
        return ""
    return """#ifdef __AVR__
#error "this file was not generated for AVR: generate it for this target"
#endif
"""


def workaround(plan: Plan) -> list[str]:
    """For the header, whose users read symbols through `__memx` on a part with over 64 KiB."""
    return [_LOAD_BEFORE_CALLS] if is_possible(plan) and not plan.takes_packs else []


def declaration(c_type: str, symbol: str, length: object | None) -> str:
    """Of an array in flash or, with no length, of one number."""
    if length is None:
        return f"PARAMGEN_VALUE({c_type}, {symbol});"
    return f"PARAMGEN_ARRAY({c_type}, {symbol}, {length});"


def stored_name(placed: Placed, plan: Plan) -> str:
    """The name under which the `c` emitter defines an array."""
    return f"PARAMGEN_STORED({placed.symbol})" if is_possible(plan) else placed.symbol


def aliases(plan: Plan, declared: Iterable[tuple[Placed, str]]) -> str:
    """Gives each array its own symbol, with the header's type. placement.h says why."""
    if not is_possible(plan):
        return ""
    lines = (
        f"{text.removesuffix(';')}\n    PARAMGEN_SAME_AS({stored_name(array, plan)});"
        for array, text in declared
    )
    return "\n".join(["", "#ifdef __AVR__", *lines, "#endif\n"])


def table(
    plan: Plan, rows: Sequence[Placed], sizes: str, elsewhere: Iterable[str]
) -> Iterator[str]:
    """A table whose addresses come from a function, or else the lines for other processors."""
    if not is_possible(plan):
        yield from (*elsewhere, "")
        return
    yield f'#ifdef __AVR__\nPARAMGEN_CODE("{plan.addresses_name}")'
    yield f"static uint32_t {plan.addresses_name}(uint16_t paramgen_row)\n{{"
    yield "    switch (paramgen_row) {"
    for number, row in enumerate(rows):
        yield f"    case {number}u: return PARAMGEN_ADDRESS({row.symbol});"
    yield f"    default: return PARAMGEN_ADDRESS({plan.index_name});\n    }}\n}}\n"
    yield f'PARAMGEN_NEAR("{plan.table}") const paramgen_table {plan.table} = {{'
    yield f"    {sizes}, {plan.addresses_name}\n}};\n#else"
    yield from elsewhere
    yield "#endif\n"
