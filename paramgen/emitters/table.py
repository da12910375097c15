"""The C file with the lookup table: the index, and the address of each row."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from paramgen.emitters import ctext
from paramgen.emitters.header import TVM_LOOKUP, table_declarations
from paramgen.emitters.index import Index, build_index
from paramgen.emitters.pieces import Stored
from paramgen.plan.model import Plan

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


def table(plan: Plan, stored: Mapping[str, Stored]) -> str:
    lines = [
        ctext.comment(f"{ctext.NOTICE} The lookup table of {plan.stem}."),
        ctext.guards(plan),
        *plan.source_checks,
    ]
    if not plan.has_table:
        return "\n".join([*lines, "/* The manifest asks for none. */\n"])
    # The header is not included: its macros would take longer to read than all of this file.
    lines += [_NEEDS_FIXED_ADDRESSES, ctext.C_LINKAGE, *table_declarations(plan)]
    for placed in plan.tensors:
        lines += ctext.declarations(placed, plan, lambda _: "")
    lines.append(ctext.END_C_LINKAGE)
    if section := plan.target.section:
        lines += [ctext.placement_macros(), _WITH_ADDRESSES % ctext.placement("", section)]
    index = build_index(plan)
    lines += _index(plan, index, index.with_checksums(stored))
    lines += _addresses(plan, index)
    if plan.storage_ids is not None:
        lines += _tvm_lookup(plan, plan.storage_ids)
    return "\n".join(lines)


def _rows(words: Sequence[int]) -> Iterator[str]:
    for start in range(0, len(words), 8):
        yield f"    {', '.join(map(hex, words[start : start + 8]))},"


def _index(plan: Plan, index: Index, words: list[int]) -> Iterator[str]:
    name = f"paramgen_index_{plan.name}"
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
    words, addresses = f"paramgen_index_{plan.name}", f"paramgen_addresses_{plan.name}"
    sizes = ", ".join(f"{size}u" for size in (len(index.words), *index.sizes))
    if ctext.may_be_avr(plan):
        yield f"#ifdef __AVR__\nPARAMGEN_CODE({addresses})"
        yield f"static uint32_t {addresses}(uint16_t paramgen_row)\n{{"
        yield "    switch (paramgen_row) {"
        for number, row in enumerate(index.rows):
            yield f"    case {number}u: return PARAMGEN_ADDRESS({row.symbol});"
        yield f"    default: return PARAMGEN_ADDRESS({words});\n    }}\n}}\n"
        yield f"PARAMGEN_NEAR({plan.table}) const paramgen_table {plan.table} = {{"
        yield f"    {sizes}, {addresses}\n}};\n#else"
    where = "PARAMGEN_TABLE_SECTION " if plan.target.section else ""
    yield f"{where}static const void *const {addresses}[{len(index.rows)}] = {{"
    yield from (f"    {row.symbol}," for row in index.rows)
    yield f"}};\n\n{where}const paramgen_table {plan.table} = {{\n    {sizes},"
    yield f"    {words}, {addresses}, NULL, NULL, NULL, NULL, NULL, 0, 0\n}};"
    yield "#endif\n" if ctext.may_be_avr(plan) else ""


def _tvm_lookup(plan: Plan, storage_ids: Mapping[int, int]) -> Iterator[str]:
    """The symbols are in a function of their own, where no name of TVM's hides one."""
    yield """PARAMGEN_CODE(paramgen_linked) static const void *paramgen_linked(int32_t paramgen_key)
{
    switch (paramgen_key) {"""
    for key, number in sorted(storage_ids.items()):
        yield f"    case {key}: return {plan.tensors[number].symbol};"
    yield f"""    default: return NULL;
    }}
}}

/* TVM's convention: type code 3 and the pointer, or 4 and NULL; 0 either way. */
PARAMGEN_CODE(_lookup_linked_param)
{TVM_LOOKUP}
{{
    const int64_t key = *(const int64_t *)args;
    const void *found = paramgen_linked(key < 0 || key > INT32_MAX ? -1 : (int32_t)key);
    (void)type_codes, (void)num_args, (void)handle;
    *(void **)ret = (void *)(uintptr_t)found;
    *ret_type_code = found ? 3 : 4;
    return 0;
}}
"""
