"""The `object` emitter: a relocatable ELF written directly, so that no compiler sees the data."""

from __future__ import annotations

import os
from collections.abc import Iterable
from tempfile import TemporaryDirectory
from typing import BinaryIO

from paramgen.core.errors import Error
from paramgen.emit import asm
from paramgen.image import sections
from paramgen.image.payloads import Payload
from paramgen.plan.model import Plan
from paramgen.toolchain import elf
from paramgen.toolchain.compiler import run_compiler


def emit(plan: Plan, payloads: Iterable[Payload], out: BinaryIO) -> None:
    if plan.facts.abi:
        _write_elf(plan, plan.facts.abi, payloads, out)
    else:
        _assemble(plan, payloads, out)


def _assemble(plan: Plan, payloads: Iterable[Payload], out: BinaryIO) -> None:
    """COFF and Mach-O are left to the target's own assembler."""
    sections.check_format(plan.facts)
    if not plan.facts.command:
        raise Error(
            "this target's objects are not ELF; give its compiler, or use the `asm` emitter"
        )
    with TemporaryDirectory() as folder:
        source, data = (os.path.join(folder, f"{plan.stem}_data.{end}") for end in ("S", "bin"))
        with open(source, "wb") as source_file, open(data, "wb") as data_file:
            asm.emit(plan, payloads, source_file, data_file, data)
        out.write(run_compiler(plan.facts.command, folder, source))


class _Strings:
    def __init__(self) -> None:
        self.table = bytearray(1)

    def add(self, text: str) -> int:
        at = len(self.table)
        self.table += text.encode() + b"\0"
        return at


def _write_elf(plan: Plan, abi: elf.Abi, payloads: Iterable[Payload], out: BinaryIO) -> None:
    structs, facts = elf.Structs(abi.header.ident), plan.facts
    names = _Strings()  # of sections and of symbols alike
    table = [elf.Section()]
    symbols, numbers = [structs.symbol(0, 0, 0, 0)], [0]
    section_of: dict[str, int] = {}
    anchors = []  # relocations that change nothing, each naming a symbol to be kept
    offset = out.write(bytes(structs.header.size))

    def add(name: str, section: elf.Section, content: bytes) -> None:
        nonlocal offset
        offset += out.write(bytes(-offset % 8))
        table.append(section._replace(name=names.add(name), offset=offset, size=len(content)))
        offset += out.write(content)

    for placed, chunks, same_as in payloads:
        if same_as is None:
            align = sections.alignment(placed, facts)
            start = offset + out.write(bytes(-offset % min(align, 16)))
            offset = start + sum(map(out.write, chunks))
            offset += out.write(bytes(sections.padding(placed, facts)))
            flags = elf.ALLOC | elf.GNU_RETAIN * (placed.keep and facts.platform.has_retain_flag)
            name = names.add(sections.section_name(placed, facts))
            section_of[placed.symbol] = len(table)
            table.append(
                elf.Section(name, elf.PROGBITS, flags, 0, start, offset - start, 0, 0, align)
            )
        number = section_of[(same_as or placed).symbol]
        short = number if number < elf.LORESERVE else elf.XINDEX
        size = placed.tensor.nbytes
        if placed.keep and not facts.platform.has_retain_flag:
            anchors.append(structs.empty_relocation(len(symbols)))
        symbols.append(structs.symbol(names.add(placed.symbol), size, elf.GLOBAL_OBJECT, short))
        numbers.append(number if short == elf.XINDEX else 0)

    for name_text, section, content in abi.sections:
        add(name_text, section, content)
    if anchors:
        add(sections.ANCHOR, elf.Section(type=elf.NOTE, addralign=1), b"")
        size, note = len(anchors[0]), len(table) - 1
        relocations = elf.Section(
            type=elf.RELA, link=note + 2, info=note, addralign=4, entsize=size
        )
        add(f".rela{sections.ANCHOR}", relocations, b"".join(anchors))
    symtab, extended = len(table), any(numbers)
    strtab = symtab + 1 + extended
    symtab_section = elf.Section(
        type=elf.SYMTAB,
        link=strtab,
        info=1,
        addralign=8 if structs.wide else 4,
        entsize=structs.sym.size,
    )
    add(".symtab", symtab_section, b"".join(symbols))
    if extended:
        shndx = elf.Section(type=elf.SYMTAB_SHNDX, link=symtab, addralign=4, entsize=4)
        add(".symtab_shndx", shndx, b"".join(map(structs.word.pack, numbers)))
    # The string table must hold its own name, which `add` then appends at this very place.
    add(".strtab", elf.Section(type=elf.STRTAB, addralign=1), bytes(names.table) + b".strtab\0")

    offset += out.write(bytes(-offset % 8))
    many = len(table) >= elf.LORESERVE
    if many:
        table[0] = elf.Section(size=len(table), link=strtab)
    out.write(b"".join(structs.section.pack(*section) for section in table))
    ident = bytearray(abi.header.ident)
    if not ident[7] and any(section.flags & elf.GNU_RETAIN for section in table):
        ident[7] = elf.OSABI_GNU  # GNU ld honours the flag only then
    header = abi.header._replace(
        ident=bytes(ident),
        shoff=offset,
        shnum=0 if many else len(table),
        shstrndx=elf.XINDEX if many else strtab,
    )
    out.seek(0)
    out.write(structs.header.pack(*header))
