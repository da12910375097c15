"""The C file with the lookup table: the index, and the address of each row."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from paramgen.emit import avr, ctext, typed
from paramgen.emit.ctext import Addition
from paramgen.emit.header import table_declarations
from paramgen.image.index import Index, build_index
from paramgen.image.payloads import Stored
from paramgen.plan.model import Plan

_NO_TABLE = "/* The manifest asks for none. */\n"
_NEEDS_FIXED_ADDRESSES = """\
/* The table holds addresses. An operating system corrects those as it loads a program. */
#if defined(__ARM_ROPI) || defined(__ROPI__) || defined(__APCS_ROPI)
#error "the lookup table would be wrong once a ROPI image moves: use `lookup: none`, or a pack"
#elif defined(__PIC__) && defined(__ELF__) && !defined(__unix__) && !defined(__linux__) && \\
    !defined(PARAMGEN_LOADER_RELOCATES)
#error "with -fpic the lookup table would lie in RAM: use `lookup: none`, or a pack"
#error "if your loader relocates .data.rel.ro, define PARAMGEN_LOADER_RELOCATES instead"
#endif
"""
_WITH_ADDRESSES = """#ifdef __PIC__ /* the loader must be able to write the addresses */
#define PARAMGEN_TABLE_SECTION
#else
#define PARAMGEN_TABLE_SECTION %s
#endif
"""


def table(plan: Plan, stored: Mapping[str, Stored], additions: Sequence[Addition]) -> str:
    lines = [
        ctext.comment(f"{ctext.NOTICE} The lookup table of {plan.stem}."),
        ctext.guards(plan),
        *(line for addition in additions for line in addition.source_start),
        *(_table(plan, stored, additions) if plan.has_table else [_NO_TABLE]),
        *(line for addition in additions for line in addition.source_end),
    ]
    return "\n".join(lines)


def _table(plan: Plan, stored: Mapping[str, Stored], additions: Sequence[Addition]) -> list[str]:
    # The header is not included: its macros would take longer to read than all of this file.
    lines = [_NEEDS_FIXED_ADDRESSES, ctext.C_LINKAGE, *table_declarations(plan, additions)]
    for placed in plan.tensors:
        lines += typed.definition(placed)
        lines += ctext.declarations(placed, plan, lambda _: "")
    lines.append(ctext.END_C_LINKAGE)
    if section := plan.target.section:
        lines += [ctext.placement_macros(), _WITH_ADDRESSES % ctext.placement("", section)]
    index = build_index(plan)
    return [*lines, *_index(plan, index, index.with_checksums(stored)), *_addresses(plan, index)]


def _rows(words: Sequence[int]) -> Iterator[str]:
    for start in range(0, len(words), 8):
        yield f"    {', '.join(map(hex, words[start : start + 8]))},"


def _index(plan: Plan, index: Index, words: list[int]) -> Iterator[str]:
    name = plan.index_name
    yield ctext.placement(name, plan.target.section)
    yield f"static const uint32_t {name}[{len(words)}] = {{"
    yield "    /* Where each record is, then the names' hash table. */"
    yield from _rows(words[: index.starts[0]])
    ends = [*index.starts[1:], len(words)]
    for row, start, end in zip(index.rows, index.starts, ends, strict=True):
        yield f"    /* {row.symbol} */"
        yield from _rows(words[start:end])
    yield "};\n"


def _addresses(plan: Plan, index: Index) -> Iterator[str]:
    sizes = ", ".join(f"{size}u" for size in (len(index.words), *index.sizes))
    where = "PARAMGEN_TABLE_SECTION " if plan.target.section else ""
    lines = [
        f"{where}static const void *const {plan.addresses_name}[{len(index.rows)}] = {{",
        *(f"    {ctext.address(row)}," for row in index.rows),
        f"}};\n\n{where}const paramgen_table {plan.table} = {{\n    {sizes},",
        f"    {plan.index_name}, {plan.addresses_name}, NULL, NULL, NULL, NULL, NULL, 0, 0\n}};",
    ]
    return avr.table(plan, index.rows, sizes, lines)
