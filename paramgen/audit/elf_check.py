"""Checks a linked ELF image against the manifest's sources, by its symbols."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from zlib_ng.zlib_ng import crc32

from paramgen.audit import findings
from paramgen.audit.elf_image import Image
from paramgen.audit.findings import TABLE, Fault, Findings, Symbol
from paramgen.audit.memory import Memory
from paramgen.core.stream import CHUNK, Chunk, Progress
from paramgen.image.index import build_index
from paramgen.image.payloads import Payloads, Stored, final_bytes
from paramgen.plan.model import Placed, Plan


def check_elf(plan: Plan, image: Image, progress: Progress | None = None) -> Findings:
    check = _Check(plan, image)
    faults = check.faults(progress)
    return Findings(faults, check.found, check.index is not None, list(check.unchecked()))


class _Check:
    """One plan against one image."""

    def __init__(self, plan: Plan, image: Image) -> None:
        self._plan, self._image, self._memory = plan, image, Memory(image, plan.target)
        self._subjects = findings.subjects(plan)
        names = plan.index_name, plan.addresses_name, plan.table
        symbols = image.symbols([*self._subjects, *names])
        self._words_at, addresses, self._table_at = (symbols.pop(name, None) for name in names)
        self.found = symbols
        self.index = build_index(plan) if self._words_at and plan.has_table else None
        self._pointers: list[tuple[Placed, int | None]] = []
        pointers = image.pointers(addresses) if addresses else []
        if self.index and len(pointers) == len(self.index.rows):
            self._pointers = list(zip(self.index.rows, pointers, strict=True))
        # The table still locates an array whose symbol was stripped.
        for row, address in self._pointers:
            if address is not None and row.tensor.nbytes:
                symbols.setdefault(row.symbol, Symbol(address, row.tensor.nbytes))

    def faults(self, progress: Progress | None = None) -> list[Fault]:
        plan, faults = self._plan, list[Fault]()
        if not any(placed.symbol in self.found for placed in plan.tensors):
            text = (
                f"holds no tensor of {plan.stem}, so nothing could be checked; use one in the "
                "program or give it `keep: true`, and do not strip local symbols"
            )
            return [Fault("nothing", "this image", text)]
        # The table has every row's checksum, even if the optimiser has dropped the row's data.
        needed = [a for a in plan.arrays() if self.index or a.keep or a.symbol in self.found]
        payloads = Payloads(plan, needed, progress)
        for array, chunks, same_as in payloads:
            unread = iter(final_bytes(array, plan) if same_as else chunks)
            if subject := self._subjects.get(array.symbol):
                faults += (Fault(kind, subject, text) for kind, text in self._array(array, unread))
            for _ in unread:
                pass
        if not faults:  # the table's checksums would only report the same faults again
            faults += (Fault(kind, TABLE, text) for kind, text in self._table(payloads.stored))
        return faults

    def _array(self, array: Placed, chunks: Iterable[Chunk]) -> Iterator[tuple[str, str]]:
        at, nbytes = self.found.get(array.symbol), array.tensor.nbytes
        if at is None:
            if array.keep:
                cure = "build again, or put KEEP() round its section in the linker script"
                yield "missing", f"has `keep: true`, but is not in the image; {cure}"
            return
        yield from self._memory.problems(at, array.section, array.align)
        if not self._image.read(at.address, 1):
            return
        # Compiled as C++, a long array of bytes ends with a NUL.
        if at.size != nbytes and not (at.size == nbytes + 1 and nbytes >= 1 << 16):
            text = f"has {at.size:,} bytes, but the sources give {nbytes:,}"
            yield "size", f"{text}; the image is stale, so build it again"
        elif difference := findings.difference(self._image.read, at.address, chunks):
            offset, bits = difference
            where = f"byte {offset:,} (address {at.address + offset:#x})"
            if bits == 1 and not self._was_built_so(array, at):
                text = f"has one flipped bit, in {where}"
                yield "bit", f"{text}; the image is damaged, so build it again"
            else:
                text = f"differs from its source ({array.origin}), first in {where}"
                yield "stale", f"{text}; the image holds stale weights, so build it again"

    def _was_built_so(self, array: Placed, at: Symbol) -> bool:
        """Whether the image's own table has the checksum of the bytes that are there."""
        if not (self.index and self._words_at):
            return False
        crc, nbytes = 0, array.tensor.nbytes
        for done in range(0, nbytes, CHUNK):
            crc = crc32(self._image.read(at.address + done, min(CHUNK, nbytes - done)), crc)
        return self._packed([nbytes, crc]) in self._image.read(*self._words_at)

    def _packed(self, words: Iterable[int]) -> bytes:
        return findings.words_as_bytes(words, self._plan)

    def _table(self, stored: Mapping[str, Stored]) -> Iterator[tuple[str, str]]:
        index = self.index
        if not (index and self._words_at):
            return
        yield from self._memory.problems(self._words_at, self._plan.target.section, 1)
        cure = f"compile {self._plan.stem}.c again"
        sizes = self._packed([len(index.words), *index.sizes])
        if self._image.read(*self._words_at) != self._packed(index.with_checksums(stored)) or (
            self._table_at and self._image.read(self._table_at.address, len(sizes)) != sizes
        ):
            yield "table", f"is stale: its names, shapes or checksums are not the sources'; {cure}"
            return
        for row, address in self._pointers:
            at = self.found.get(row.symbol)
            if at and address not in (None, at.address):
                text = f"has {address:#x} for {self._subjects[row.symbol]}"
                yield "table", f"{text}, which is at {at.address:#x}; {cure}"
                return

    def unchecked(self) -> Iterator[str]:
        """Notes on what cannot be found, and on the sections that may lie anywhere."""
        dropped = [t for t in self._plan.tensors if t.tensor.nbytes and t.symbol not in self.found]
        if dropped:
            yield f"dropped as unused, or folded into code: {findings.listing(dropped)}"
        if self._table_at and not self._words_at:
            yield f"to have {TABLE} checked, link without -x and do not strip local symbols"
        asked = (t.section for t in self._plan.tensors if t.section and t.symbol in self.found)
        for section in dict.fromkeys(asked):
            region = findings.budget_of(section, self._plan.target)
            if region is None or region.origin is None:
                yield f"to have the address of {section} checked, give its `origin` in `budget`"
