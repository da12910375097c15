"""ELF's structures, declared once for both classes and byte orders, and a reader for probes."""

from __future__ import annotations

import sys
from struct import Struct
from typing import NamedTuple

PROGBITS, SYMTAB, STRTAB, RELA, NOTE, REL, SYMTAB_SHNDX = 1, 2, 3, 4, 7, 9, 18
GNU_ATTRIBUTES, LOPROC = 0x6FFFFFF5, 0x70000000
ALLOC, GNU_RETAIN = 0x2, 0x200000
LORESERVE, XINDEX = 0xFF00, 0xFFFF
OSABI_GNU = 3
GLOBAL_OBJECT = 0x11


class Header(NamedTuple):
    ident: bytes
    type: int
    machine: int
    version: int
    entry: int
    phoff: int
    shoff: int
    flags: int
    ehsize: int
    phentsize: int
    phnum: int
    shentsize: int
    shnum: int
    shstrndx: int


class Section(NamedTuple):
    name: int = 0
    type: int = 0
    flags: int = 0
    addr: int = 0
    offset: int = 0
    size: int = 0
    link: int = 0
    info: int = 0
    addralign: int = 0
    entsize: int = 0


class Structs:
    def __init__(self, ident: bytes) -> None:
        self.wide = ident[4] == 2
        order, address = "><"[ident[5] == 1], "IQ"[self.wide]
        self.header = Struct(f"{order}16sHHI3{address}I6H")
        self.section = Struct(f"{order}II4{address}II2{address}")
        self.word = Struct(f"{order}I")
        self.sym = Struct(order + ("IBBHQQ" if self.wide else "IIIBBH"))

    def symbol(self, name: int, size: int, info: int, section: int) -> bytes:
        """A symbol at the start of its section."""
        if self.wide:
            return self.sym.pack(name, info, 0, section, 0, size)
        return self.sym.pack(name, 0, size, info, 0, section)

    def empty_relocation(self, symbol: int) -> bytes:
        """A 32-bit RELA entry of type 0, which on every machine changes nothing."""
        return b"".join(map(self.word.pack, (0, symbol << 8, 0)))


class Abi(NamedTuple):
    """What an object must carry to link as if the target's compiler had made it."""

    header: Header
    sections: tuple[tuple[str, Section, bytes], ...]  # attributes and notes


def read_abi(probe: bytes) -> Abi:
    structs = Structs(probe)
    header = Header._make(structs.header.unpack_from(probe))
    sections = [
        Section._make(structs.section.unpack_from(probe, header.shoff + i * header.shentsize))
        for i in range(header.shnum)
    ]
    relocated = {section.info for section in sections if section.type in (REL, RELA)}
    names = sections[header.shstrndx].offset
    kept = []
    for number, section in enumerate(sections):
        start = names + section.name
        name = probe[start : probe.index(0, start)].decode()
        marks_abi = section.type in (NOTE, GNU_ATTRIBUTES) or section.type >= LOPROC
        if name == ".note.GNU-stack" or (
            marks_abi and not section.link and number not in relocated
        ):
            kept.append((name, section, probe[section.offset : section.offset + section.size]))
    return Abi(header, tuple(kept))


def is_this_machine(machine: int) -> bool:
    """Whether an ELF header's machine is the one that runs this Python."""
    with open(sys.executable, "rb") as file:
        start = file.read(64)
    if not start.startswith(b"\x7fELF"):
        return False
    return Header._make(Structs(start).header.unpack_from(start)).machine == machine
