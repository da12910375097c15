"""Whether an array of a linked image lies where the manifest asks, and outside RAM.

An ELF file has no memory map. What is RAM follows from load addresses and from where the
program's variables are, unless a budget's `origin` says that an address is meant.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

from paramgen.audit.elf_image import Image, Section, Segment
from paramgen.audit.findings import Symbol, budget_of, is_inside
from paramgen.manifest.model import Target
from paramgen.plan.regions import RODATA, covers

_VARIABLES = (".data", ".bss", ".sdata", ".sbss")
_COMMON = (RODATA, ".text", "rodata", "text")  # Zephyr's have no dot
# Ordinary linker scripts merge these into the common sections.
_MERGED = (*_COMMON, ".progmem", ".srodata")
# These show that an operating system loads the program.
_HOSTED = (".interp", ".dynamic", ".note.ABI-tag")
_PAGE, _NEAR, _SAME_CHIP = 4096, 256, 1 << 20


class Memory:
    def __init__(self, image: Image, target: Target) -> None:
        self._image = image
        self._target = target
        self._ram = _ram(image)

    def problems(self, at: Symbol, asked: str | None, align: int) -> Iterator[tuple[str, str]]:
        """Each kind of fault in an array's place, and the rest of a sentence about the array."""
        section = self._image.section_at(*at)
        if section is None or section.offset is None:
            yield (
                "unloaded",
                f"is at {at.address:#x}, but the image holds no bytes for it; take NOLOAD off "
                "its section, and give the image itself rather than its debug file",
            )
            return
        where = f"{at.address:#x} in {section.name}"
        region = budget_of(asked, self._target)
        inside = is_inside(at, region)
        # A section's own `origin` says that its place is meant, whatever memory that is.
        is_meant = inside and bool((region and region.section) or section.name not in _VARIABLES)
        if not is_meant and (how := self._in_ram(at.address, section)):
            yield (
                "ram",
                f"{how}; make the linker script put {asked or RODATA} in flash or, if that "
                f"address is meant, give {asked or RODATA} an `origin` in `budget`",
            )
        elif region and region.origin is not None and not inside:
            cure = "correct the linker script or the `origin`"
            if asked and not 0 <= at.address - region.origin < region.size:
                cure = f"the linker script lacks {asked}, or puts it in another region"
            last = region.origin + region.size - 1
            yield (
                "range",
                f"takes {at.size:,} bytes from {where}, outside the range {region.origin:#x} to "
                f"{last:#x} of the budget on line {region.at.line}; {cure}",
            )
        elif asked and not (inside and region and region.section) and self._strays(section, asked):
            yield (
                "section",
                f"asks for section {asked}, but is at {where}; build again, or give {asked} an "
                "output section in the linker script, or an `origin` in `budget`",
            )
        elif asked and not inside and self._is_orphan(section, asked, align):
            yield (
                "orphan",
                f"is at {where}, right beside the program in internal flash, as happens when the "
                f"linker script lacks {asked}; add it there or, if this place is meant, give "
                f"{asked} an `origin` in `budget`",
            )
        if at.address % align:
            yield (
                "alignment",
                f"is misaligned: {where} is not a multiple of {align}; remove SUBALIGN or the "
                "odd address from the linker script",
            )

    def _in_ram(self, address: int, section: Section) -> str | None:
        where = f"{address:#x} in {section.name}"
        segment = self._image.segment_at(address)
        if segment and _is_copied(self._image, segment):
            stored = segment.stored_at + address - segment.address
            return f"is copied to RAM: it is stored at {stored:#x}, but used at {where}"
        # Flash that holds constructors' addresses among its code is marked writable too.
        if segment in self._ram or (section.writable and not (segment and segment.executable)):
            return f"is in RAM: {where} is writable memory, not read-only"
        return None

    def _strays(self, section: Section, asked: str) -> bool:
        """Whether an array missed the section that it asked for.

        A script may rename a section, so it missed only if it lies in a common one, or if its own
        exists elsewhere.
        """
        if covers(section.name, asked):
            return False
        if section.name in _COMMON:
            return not asked.startswith(_MERGED)
        return any(each.name == asked for each in self._image.sections)

    def _is_orphan(self, section: Section, asked: str, align: int) -> bool:
        """Whether the linker script seems to lack this section.

        A linker then puts it right beside the code and the constants.
        """
        sections = sorted(self._image.sections, key=lambda each: each.address)
        if section.name != asked or section.executable or asked.startswith(_MERGED):
            return False
        if any(each.name in _HOSTED for each in sections):
            return False
        adjoining: list[Section] = []
        for each in sections:
            gap = each.address - adjoining[-1].address - adjoining[-1].size if adjoining else 0
            if gap > max(_NEAR, align):
                if section in adjoining:
                    break
                adjoining = []
            adjoining.append(each)
        return any(each.executable or each.name in _COMMON for each in adjoining)


def _is_copied(image: Image, segment: Segment) -> bool:
    """Whether a segment is copied at start-up.

    Load addresses that are all zero say nothing, since some linkers leave them so.
    """
    return segment.stored_at != segment.address and any(s.stored_at for s in image.segments)


def _ram(image: Image) -> set[Segment]:
    """The segments that share a page with variables, or lie near them and far from all code.

    An operating system keeps code, constants and variables close together, but on separate pages.
    """
    variables = {
        segment
        for section in image.sections
        if (segment := image.segment_at(section.address))
        and (section.name in _VARIABLES or (section.writable and _is_copied(image, segment)))
    }
    code = {s for s in image.segments if s.executable and s.stored_at == s.address} - variables
    adjoining = _runs(image, lambda last, at: at - last <= _NEAR and at // _PAGE <= last // _PAGE)
    nearby = _runs(image, lambda last, at: at - last <= _SAME_CHIP)
    runs = [*adjoining, *(run for run in nearby if code and not run & code)]
    return {segment for run in runs if run & variables for segment in run}


def _runs(image: Image, joins: Callable[[int, int], bool]) -> list[set[Segment]]:
    """Groups of segments. `joins` gets a group's last address and the next segment's first."""
    runs: list[set[Segment]] = []
    last = 0
    for segment in sorted(each for each in image.segments if each.size):
        if not (runs and joins(last, segment.address)):
            runs.append(set())
        runs[-1].add(segment)
        last = max(last, segment.address + segment.size - 1)
    return runs
