"""`--bindings rust`: NAME.rs, which declares to Rust what NAME.h declares to C.

It needs only `core`, has no inner attributes so that `include!` takes it, and holds no values.
"""

from __future__ import annotations

import os
from collections.abc import Iterator

from paramgen.core.errors import Error
from paramgen.core.pack_format import PARTS
from paramgen.emit import ctext
from paramgen.emit.rust import types
from paramgen.emit.rust.model import model_items
from paramgen.emit.rust.types import identifier
from paramgen.image.schema import schema
from paramgen.plan.model import Placed, Plan
from paramgen.plan.names import format_macros, is_value, size_macros
from paramgen.transforms.work import Role

_ALLOWED = "dead_code, non_camel_case_types, non_snake_case, non_upper_case_globals, clippy::all"


def bindings(plan: Plan) -> str:
    if not plan.facts.platform.pointers_reach_flash:
        raise Error(f"Rust cannot refer to flash on {plan.facts.platform.name}; use the C header")
    order = plan.facts.byteorder
    lines = [
        f'#[cfg(not(target_endian = "{order}"))]',
        f'compile_error!("generated for {order}-endian byte order: generate it for this target");',
        _fixed_text("status.rs"),
        *types.element_definitions(plan),
    ]
    tensors = [
        (id, placed)
        for id, placed in enumerate(plan.tensors)
        if placed.work.role is not Role.MODEL_CONSTANT
    ]
    for id, placed in tensors:
        lines += _constants(placed, id)
        lines += types.record_definition(placed)
        lines += [] if plan.takes_packs else _linked(placed)
    if plan.takes_packs:
        lines += _weights(plan, tensors)
    if plan.network:
        lines += model_items(plan)
    body = "".join(f"    {line}".rstrip() + "\n" for line in "\n".join(lines).splitlines())
    module = f"paramgen_{plan.name}"
    return (
        f"{ctext.comment(ctext.NOTICE)}\n\npub use self::{module}::*;\n\n"
        f"#[allow({_ALLOWED})]\nmod {module} {{\n{body}}}\n"
    )


def _fixed_text(name: str) -> str:
    with open(os.path.join(os.path.dirname(__file__), name)) as file:
        return file.read()


def _constants(placed: Placed, id: int) -> Iterator[str]:
    options = placed.work.options
    yield f"\n{ctext.summary(placed)}"
    if remark := ctext.remark(options["unit"], options["doc"]):
        yield ctext.comment(remark)
    yield f"pub const {placed.symbol.upper()}_ID: u32 = {id};"
    sizes = size_macros(placed.symbol, placed.tensor, placed.is_blob)
    for name, value in (*sizes, *format_macros(placed)):
        yield f"pub const {name}: usize = {value};"


def _static(symbol: str, type: str, visibility: str = "pub ") -> str:
    name = identifier(symbol) if visibility else f"{symbol}_start"
    link = "" if name == symbol else f'#[link_name = "{symbol}"] '
    return f'unsafe extern "C" {{ {link}{visibility}safe static {name}: {type}; }}'


def _linked(placed: Placed) -> Iterator[str]:
    """A static for each array. A blob and strings have no fixed length, and so get a function."""
    symbol = placed.symbol
    if placed.is_blob or placed.is_strings:
        yield _static(symbol, "[u8; 0]", visibility="")
    start = f"(&raw const {symbol}_start).cast::<u8>()"
    if placed.is_blob:
        yield f"pub fn {identifier(symbol)}() -> &'static [u8] {{"
        yield f"    unsafe {{ ::core::slice::from_raw_parts({start}, {symbol}_len as usize) }}\n}}"
    elif placed.is_strings:
        yield f"pub fn {symbol}_at(index: usize) -> Option<&'static str> {{"
        yield f"    if index >= {symbol.upper()}_COUNT {{ return None; }}"
        yield f"    let start = {start};"
        yield "    let at = u32::from_le_bytes(unsafe { *start.add(4 * index).cast() }) as usize;"
        yield "    unsafe { ::core::ffi::CStr::from_ptr(start.add(at).cast()) }.to_str().ok()\n}"
    else:
        yield _static(symbol, types.of_array(placed))
    for suffix, companion in placed.companions.items():
        element = types.of_element(companion.tensor.dtype)
        yield _static(companion.symbol, element if is_value(suffix) else types.of_array(companion))


def _weights(plan: Plan, tensors: list[tuple[int, Placed]]) -> Iterator[str]:
    """Under `packs`, everything is reached through a `Weights`, as through a table in C."""
    yield f"\npub const {plan.table.upper()}_SCHEMA: u32 = 0x{schema(plan):08X};"
    yield f"const SCHEMA: u32 = {plan.table.upper()}_SCHEMA;\n"
    yield _fixed_text("weights.rs")
    if plan.has_table:
        yield f'unsafe extern "C" {{ safe static {plan.table}: paramgen_table; }}\n'
        yield "impl Weights<'static> {\n    /// Those that are linked into the firmware."
        yield f"    pub fn linked() -> Self {{ Self {{ table: {plan.table}, pack: &[] }} }}\n}}\n"
    yield "impl<'a> Weights<'a> {"
    for id, placed in tensors:
        name = identifier(placed.symbol)
        if placed.is_blob:
            yield f"    pub fn {name}(&self) -> Option<&'a [u8]> {{ self.bytes({id}, None) }}"
        elif placed.is_strings:
            signature = f"{placed.symbol}_at(&self, index: usize) -> Option<&'a str>"
            yield f"    pub fn {signature} {{ self.string({id}, index) }}"
        else:
            yield _accessor(name, placed, f"{id}, None")
        for number, part in enumerate(PARTS):
            if companion := placed.companions.get(part):
                yield _accessor(f"{placed.symbol}_{part}", companion, f"{id}, Some({number})")
    yield "}"


def _accessor(name: str, array: Placed, arguments: str) -> str:
    result = f"Option<&'a {types.of_array(array)}>"
    return f"    pub fn {name}(&self) -> {result} {{ self.typed({arguments}) }}"
