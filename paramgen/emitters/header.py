"""The header: declarations, shapes and ids, and nothing that depends on the values."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from paramgen.emitters import ctext
from paramgen.plan.model import Placed, Plan
from paramgen.plan.names import size_macros
from paramgen.tensor import Macro

TVM_LOOKUP = """int32_t _lookup_linked_param(void *args, int *type_codes, int num_args, void *ret,
                             int *ret_type_code, void *handle)"""


def header(plan: Plan) -> str:
    target, table = plan.target, plan.table.upper()
    lines = [
        ctext.comment(f"{ctext.NOTICE} The tensors of {plan.stem}."),
        *map(ctext.comment, plan.notes),
        f"#ifndef {table}_H\n#define {table}_H\n",
        ctext.guards(plan),
        ctext.C_LINKAGE,
        f"#define {table}_COUNT {len(plan.tensors)}",
    ]
    if target.packs:
        lines.append(f"#define {table}_SCHEMA 0x{schema(plan):08X}u")
    lines += table_declarations(plan)
    for number, placed in enumerate(plan.tensors):
        lines += ["", ctext.summary(placed), *_macros(placed, number)]
        if not target.packs:
            lines += ctext.declarations(placed, plan, partial(_length, placed))
    if plan.macros:
        lines += ["", *(_definition(macro) for macro in plan.macros)]
    return "\n".join([*lines, "", ctext.END_C_LINKAGE, *plan.header_checks, "#endif\n"])


def _definition(macro: Macro) -> str:
    plain = f"#define {macro.name} {macro.text}"
    if not macro.helium_text:
        return plain
    helium = f"#define {macro.name} {macro.helium_text}"
    return f"#ifdef __ARM_FEATURE_MVE\n{helium}\n#else\n{plain}\n#endif"


def table_declarations(plan: Plan) -> Iterator[str]:
    if plan.has_table:
        yield f"extern const paramgen_table {plan.table};"
    if plan.storage_ids is not None:
        yield f"{TVM_LOOKUP};"


def _length(owner: Placed, array: Placed) -> str:
    """The macro for an array's length, if it has one that C takes."""
    tensor = array.tensor
    packed = tensor.dtype.bits < 8
    if not tensor.nbytes or tensor.blob or (packed and array is not owner):
        return ""
    return f"{array.symbol.upper()}_{'NBYTES' if packed else 'COUNT'}"


def _macros(placed: Placed, number: int) -> Iterator[str]:
    yield f"#define {placed.symbol.upper()}_ID {number}"
    for name, value in size_macros(placed.symbol, placed.tensor):
        yield f"#define {name} {value}"
    for suffix, companion in placed.companions.items():
        if not ctext.is_value(suffix):
            yield f"#define {companion.symbol.upper()}_COUNT {companion.tensor.count}"


def schema(plan: Plan) -> int:
    """A fingerprint of all that compiled code may rely on: not the values, nor a blob's length."""
    from hashlib import sha256

    lines: list[str] = [plan.facts.byteorder, plan.target.lookup]
    for number, placed in enumerate(plan.tensors):
        tensor = placed.tensor
        layout = tensor.layout and (tensor.layout.name, *tensor.layout.logical_shape)
        parts = [(part, array.dtype.name) for part, array in sorted(tensor.parts.items())]
        lines.append(
            ascii((tensor.name, tensor.dtype.name, placed.align, layout, tensor.axis, parts))
        )
        lines += sorted(_macros(placed, number))
    lines += (ascii((macro.name, macro.text)) for macro in plan.macros)
    return int.from_bytes(sha256("\n".join(lines).encode()).digest()[:4], "big")
