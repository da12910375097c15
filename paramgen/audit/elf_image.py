"""A linked ELF image: its sections, its symbols, and the bytes at an address."""

from __future__ import annotations

import os
import re
import struct
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, NamedTuple

from elftools.common.exceptions import ELFError
from elftools.elf.constants import P_FLAGS, SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.enums import ENUM_E_MACHINE

from paramgen.audit.findings import Symbol
from paramgen.core.errors import Error, Location
from paramgen.manifest.model import ByteOrder
from paramgen.toolchain import elf

_RENAMED = re.compile(rb"^_ZL\d+|(\.(lto_priv|llvm)\.\d+)+$")  # what C++ and LTO add to a static
_DAMAGED = "this ELF file is truncated or damaged; link it again"
_FOREIGN = {
    b"MZ": "a Windows program",
    b"\xcf\xfa\xed\xfe": "a Mach-O program",
    b"!<arch>": "an archive",
}


class Machine(NamedTuple):
    number: int
    bits: int
    byteorder: ByteOrder

    @classmethod
    def of(cls, header: elf.Header) -> Machine:
        order: ByteOrder = "little" if header.ident[5] == 1 else "big"
        return cls(header.machine, 32 * header.ident[4], order)

    def __str__(self) -> str:
        names = (name[3:] for name, number in ENUM_E_MACHINE.items() if number == self.number)
        return f"{next(names, self.number)} ({self.bits}-bit, {self.byteorder}-endian)"


class Section(NamedTuple):
    name: str
    address: int
    size: int
    offset: int | None  # This is its offset in the file, or None if the file has no bytes for it.
    writable: bool
    executable: bool


class Segment(NamedTuple):
    address: int
    size: int
    stored_at: int  # the load address
    executable: bool


def is_elf(path: str) -> bool:
    """Whether a file is ELF. A Windows or Mach-O program, or an archive, is an error."""
    with open(path, "rb") as file:
        start = file.read(8)
    for magic, kind in _FOREIGN.items():
        if start.startswith(magic) and not path.lower().endswith(".bin"):
            raise Error(
                f"this is {kind}, not an ELF file; give the linked .elf, or what is flashed",
                Location(path),
            )
    return start.startswith(b"\x7fELF")


class Image:
    def __init__(self, path: str, file: BinaryIO) -> None:
        self.at = Location(path)
        self._file = file
        start = file.read(64)
        self._length = file.seek(0, os.SEEK_END)
        with self._parsing():
            parsed = ELFFile(file)
            self._structs = elf.Structs(start)
            self.machine = Machine.of(elf.Header._make(self._structs.header.unpack_from(start)))
            if parsed["e_type"] not in ("ET_EXEC", "ET_DYN"):
                raise Error("this ELF file is not linked yet; give the linked image", self.at)
            self.relocatable = parsed["e_type"] == "ET_DYN"
            self._all: list[Any] = list(parsed.iter_sections())
            self.sections = [_section(each) for each in self._all if _takes_memory(each)]
            self.segments = [
                Segment(s["p_vaddr"], s["p_memsz"], s["p_paddr"], s["p_flags"] & P_FLAGS.PF_X > 0)
                for s in parsed.iter_segments("PT_LOAD")
            ]

    @contextmanager
    def _parsing(self) -> Iterator[None]:
        """Report a damaged file.

        For some bad offsets and sizes, pyelftools raises Python's own exceptions.
        """
        try:
            yield
        except (ELFError, struct.error, ValueError, ArithmeticError, LookupError, OSError,
                AssertionError, AttributeError, TypeError, RecursionError):  # fmt: skip
            raise Error(_DAMAGED, self.at) from None

    def _bytes(self, offset: int, nbytes: int) -> bytes:
        if offset + nbytes > self._length:
            raise Error(_DAMAGED, self.at)
        self._file.seek(offset)
        return self._file.read(nbytes)

    def _content(self, section: Any) -> bytes:
        return self._bytes(section["sh_offset"], section["sh_size"])

    def symbols(self, wanted: Collection[str]) -> dict[str, Symbol]:
        """The data symbols with these C names. A global one wins over a static of its name."""
        tables = [each for each in self._all if each["sh_type"] == "SHT_SYMTAB"]
        if not tables:
            raise Error(
                "this image is stripped, so its tensors cannot be found; verify it before `strip`, "
                "or give the .bin or .hex that is made from it",
                self.at,
            )
        names = {name.encode(): name for name in wanted}
        found: dict[str, Symbol] = {}
        with self._parsing():
            strings = self._content(self._all[tables[0]["sh_link"]])
            # pyelftools takes 20 times as long over each symbol. Locals come first in the table.
            for row in self._structs.sym.iter_unpack(self._content(tables[0])):
                if self._structs.wide:
                    start, info, _, section, address, size = row
                else:
                    start, address, size, info, _, section = row
                if section and info & 15 == elf.GLOBAL_OBJECT & 15:
                    text = strings[start : strings.index(0, start)]
                    if name := names.get(_RENAMED.sub(b"", text)):
                        found[name] = Symbol(address, size)
        return found

    def section_at(self, address: int, nbytes: int) -> Section | None:
        inside = (s for s in self.sections if 0 <= address - s.address <= s.size - nbytes)
        return next(inside, None)

    def segment_at(self, address: int) -> Segment | None:
        return next((s for s in self.segments if 0 <= address - s.address < s.size), None)

    def read(self, address: int, nbytes: int) -> bytes:
        """What the image holds at an address, or nothing."""
        section = self.section_at(address, nbytes)
        if section is None or section.offset is None:
            return b""
        return self._bytes(section.offset + address - section.address, nbytes)

    def pointers(self, array: Symbol) -> list[int | None]:
        """An array of addresses. None stands for one that only the dynamic loader will know."""
        width, order = self.machine.bits // 8, self.machine.byteorder
        content = self.read(*array)
        values = {
            array.address + at: int.from_bytes(content[at : at + width], order)
            for at in range(0, len(content), width)
        }
        if not self.relocatable:
            return list(values.values())
        row = struct.Struct(f"{'<' if order == 'little' else '>'}3{'Q' if width == 8 else 'I'}")
        with self._parsing():
            for section in self._all:
                if section["sh_type"] == "SHT_RELA" and _takes_memory(section):
                    rows = row.iter_unpack(self._content(section))
                    values.update((at, addend) for at, _, addend in rows if at in values)
        return [value or None for value in values.values()]


def _takes_memory(section: Any) -> bool:
    flags = section["sh_flags"]
    return bool(section["sh_size"] and flags & SH_FLAGS.SHF_ALLOC and not flags & SH_FLAGS.SHF_TLS)


def _section(section: Any) -> Section:
    offset = None if section["sh_type"] == "SHT_NOBITS" else section["sh_offset"]
    writable = bool(section["sh_flags"] & SH_FLAGS.SHF_WRITE)
    executable = bool(section["sh_flags"] & SH_FLAGS.SHF_EXECINSTR)
    address, size = section["sh_addr"], section["sh_size"]
    return Section(section.name, address, size, offset, writable, executable)
