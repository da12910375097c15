"""The `asm` emitter: GNU assembly that takes the data from a binary file with `.incbin`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from zlib_ng.zlib_ng import crc32

from paramgen.emit import ctext
from paramgen.image import sections
from paramgen.image.payloads import Payload
from paramgen.plan.model import Placed, Plan
from paramgen.toolchain import elf
from paramgen.toolchain.facts import Facts

# Only newer assemblers can have several sections of one name, or keep one from the collector.
_ELF_PRELUDE = """
#if defined(__clang__) && __clang_major__ >= 13
    .set .Lmodern, 1
#else
.ifdef .gasversion.
    .set .Lmodern, .gasversion. >= 23600
.else
    .set .Lmodern, 0
.endif
#endif
"""


def emit(
    plan: Plan,
    payloads: Iterable[Payload],
    out: BinaryIO,
    data: BinaryIO,
    data_path: str | None = None,
) -> None:
    facts = plan.facts
    sections.check_format(facts)
    binary = _quoted((data_path or f"{plan.stem}_data.bin").encode())
    offsets: dict[str, int] = {}
    groups: dict[str, list[Placed]] = {}
    offset = crc = 0
    for placed, chunks, same_as in payloads:
        groups.setdefault((same_as or placed).symbol, []).append(placed)
        offsets[placed.symbol] = offset
        for chunk in chunks:
            crc = crc32(chunk, crc)
            offset += data.write(chunk)
    lines = [
        ctext.comment(f"{ctext.NOTICE} The data of {plan.stem}."),
        "/* Assemble it through the C compiler, with -Wa,-I and this file's folder. */",
        _ELF_PRELUDE if facts.abi else "",
        "/* Compiler caches do not look into the binary file, so its CRC-32 is here. */",
        f"    .set {'L' if facts.format == 'macho' else '.L'}checksum, 0x{crc:08X}",
    ]
    for number, group in enumerate(groups.values()):
        placed = group[0]
        lines += ["", *_section(placed, number, facts)]
        lines.append(f"    .balign {sections.alignment(placed, facts)}")
        for each in group:
            lines += _label(each, facts)
        if nbytes := placed.tensor.nbytes:
            lines.append(f"    .incbin {binary}, {offsets[placed.symbol]}, {nbytes}")
        # Mach-O would give an empty array's label to the array after it.
        if sections.padding(placed, facts) or (facts.format == "macho" and not nbytes):
            lines.append("    .byte 0")
        if placed.keep:
            lines += _anchor(facts.label_prefix + placed.symbol, facts)
    out.write("\n".join([*lines, "", *_ending(facts), ""]).encode())


def _quoted(text: bytes) -> str:
    escaped = re.sub(rb"[^A-Za-z0-9 ./:_-]", lambda found: b"\\%03o" % found[0][0], text)
    return f'"{escaped.decode()}"'


def _section(placed: Placed, number: int, facts: Facts) -> Iterator[str]:
    name = sections.section_name(placed, facts)
    if facts.format == "macho":
        yield f"    .section {name}"
    elif facts.format == "coff":
        yield f'    .section "{name}", "dr"'
    else:
        plain = f'    .section "{name}", "a", %progbits'  # not @, which starts a comment on Arm
        if placed.section or placed.keep:
            flags = "aR" if placed.keep and facts.platform.has_retain_flag else "a"
            modern = f'    .section "{name}", "{flags}", %progbits, unique, {number}'
            yield from (".if .Lmodern", modern, ".else", plain, ".endif")
        else:
            yield plain


def _anchor(label: str, facts: Facts) -> Iterator[str]:
    """Where no flag keeps a section, one that the linker never drops refers to it."""
    if facts.format == "coff":
        yield f'    .section ".vectors$paramgen_keep", "dr"\n    .rva {label}'
    elif facts.format == "elf":
        yield f".if {'.Lmodern == 0' if facts.platform.has_retain_flag else '1'}"
        yield f'    .section "{sections.ANCHOR}", "", %note'
        yield f"    .reloc ., BFD_RELOC_NONE, {label}\n.endif"


def _label(placed: Placed, facts: Facts) -> Iterator[str]:
    label = facts.label_prefix + placed.symbol
    yield f"    .globl {label}"
    if facts.format == "elf":
        yield f"    .type {label}, %object\n    .size {label}, {placed.tensor.nbytes}"
    elif facts.format == "macho" and placed.keep:
        yield f"    .no_dead_strip {label}"
    yield f"{label}:"


def _ending(facts: Facts) -> Iterator[str]:
    """The notes that the C compiler would have written: without them, a program loses its
    non-executable stack and its branch protection."""
    if facts.format == "macho":
        yield "    .subsections_via_symbols"
    for name, section, content in facts.abi.sections if facts.abi else ():
        if name.startswith(".note."):
            kind = "note" if section.type == elf.NOTE else "progbits"
            yield f'    .section "{name}", "{"a" * bool(section.flags & elf.ALLOC)}", %{kind}'
            yield f"    .balign {max(section.addralign, 1)}"
            for start in range(0, len(content), 16):
                yield f"    .byte {', '.join(map(str, content[start : start + 16]))}"
