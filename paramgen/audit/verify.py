"""Checks a linked image against the manifest's sources."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from zlib_ng.zlib_ng import crc32

from paramgen.audit.elf_image import Image, Machine, Symbol
from paramgen.audit.memory import Memory
from paramgen.core.errors import Error
from paramgen.core.stamps import stamp_before_reading
from paramgen.core.stream import CHUNK, Chunk
from paramgen.image.index import build_index
from paramgen.image.payloads import Payloads, Progress, Stored, final_bytes
from paramgen.manifest.model import Target
from paramgen.outputs.writing import check_replaceable, writing
from paramgen.plan.job import Job, plan_job
from paramgen.plan.model import Placed, Plan
from paramgen.plan.vocabulary import read_manifest
from paramgen.toolchain import Toolchain, elf, facts_if_askable
from paramgen.toolchain.facts import Facts, facts_of_image

_TABLE = "the lookup table"
_PASSED = b"verified\n"  # the contents of a stamp


class Verified(NamedTuple):
    plan: Plan
    target: str  # what the image is for, in words
    found: Mapping[str, Symbol]  # the arrays that were checked, by symbol
    has_table: bool
    notes: Sequence[str] = ()  # what could not be checked


class _Fault(NamedTuple):
    kind: str
    subject: str
    text: str


def verify(
    job: Job,
    path: str,
    stamp: str | None = None,
    depfile: str | None = None,
    progress: Progress | None = None,
) -> Verified:
    """Raises an error unless the image passes. Only then is there a stamp."""
    if stamp:
        _remove_stamp(stamp)
    image_stamp = stamp_before_reading(path)
    with open(path, "rb") as file:
        image = Image(path, file)
        plan, notes = _plan(job, image)
        plan.inputs.stamps[path] = image_stamp
        check_replaceable(plan.inputs, filter(None, [stamp]))
        with plan.inputs.unchanged():
            check = _Check(plan, image)
            if faults := check.faults(progress):
                raise _failure(faults, image, _other_target(job, plan, image, faults))
    if stamp:
        with writing(plan.inputs, [stamp], depfile) as staging:
            staging.open(stamp).write(_PASSED)
    notes += check.unchecked()
    return Verified(plan, _described(plan, image), check.found, check.index is not None, notes)


def _remove_stamp(path: str) -> None:
    """An earlier pass must not outlive a failure. Any other file is left to be refused."""
    with suppress(OSError):
        with open(path, "rb") as file:
            is_stamp = file.read(len(_PASSED) + 1) == _PASSED
        if is_stamp:
            os.unlink(path)


def _plan(job: Job, image: Image) -> tuple[Plan, list[str]]:
    """The plan for the target's facts, which the image must agree with, or else for the image's."""
    notes = []
    is_sole_target = len(read_manifest(job.manifest).targets) == 1

    def find(target: Target, given: Toolchain) -> Facts:
        if target.packs == "only":
            raise Error(
                "with `packs: only` no tensor is linked, so there is nothing to check in an image; "
                "`paramgen inspect` reads the pack",
                target.at["packs"],
            )
        # A sole target with no compiler is whatever a build system made of it.
        is_named = any(given) or target.compiler or not is_sole_target
        facts = facts_if_askable(target, given) if is_named else None
        _check_machine(target, facts, image)
        if facts and facts.abi:
            return facts
        if target.compiler:
            notes.append(
                f"the compiler could not be asked, so the target is taken to be {image.machine}"
            )
        return facts_of_image(*image.machine)

    return plan_job(job, find), notes


def _check_machine(target: Target, facts: Facts | None, image: Image) -> None:
    wanted: object = None
    if facts and facts.abi and Machine.of(facts.abi.header) != image.machine:
        wanted = Machine.of(facts.abi.header)
    elif facts and facts.format not in ("elf", None):
        wanted = "not an ELF target"
    elif target.byteorder not in (None, image.machine.byteorder):
        wanted = f"{target.byteorder}-endian"
    if wanted:
        raise Error(
            f"this is another target's image: it is for {image.machine}, but target "
            f"{target.name!r} is {wanted}; choose the right one with -t",
            image.at,
        )


def _described(plan: Plan, image: Image) -> str:
    """A manifest with no targets has one called `host`, whatever it was built for."""
    is_misnamed = plan.target.name == "host" and not elf.is_this_machine(image.machine.number)
    return str(image.machine) if is_misnamed else plan.target.name


class _Check:
    """One plan against one image."""

    def __init__(self, plan: Plan, image: Image) -> None:
        self._plan, self._image, self._memory = plan, image, Memory(image, plan.target)
        self._subjects = {
            array.symbol: f"{f'the {suffix} of ' * bool(suffix)}tensor {placed.tensor.name!r}"
            for placed in plan.tensors
            for suffix, array in (("", placed), *placed.companions.items())
            if array.tensor.nbytes
        }
        names = plan.index_name, plan.addresses_name, plan.table
        symbols = image.symbols([*self._subjects, *names])
        self._words_at, addresses, self._table_at = (symbols.pop(name, None) for name in names)
        self.found = symbols
        self.index = build_index(plan) if self._words_at and plan.has_table else None
        self._pointers: list[tuple[Placed, int | None]] = []
        pointers = image.pointers(addresses) if addresses else []
        if self.index and len(pointers) == len(self.index.rows):
            self._pointers = list(zip(self.index.rows, pointers, strict=True))
        for row, address in self._pointers:  # the table finds an array that lost its symbol
            if address is not None and row.tensor.nbytes:
                symbols.setdefault(row.symbol, Symbol(address, row.tensor.nbytes))

    def faults(self, progress: Progress | None = None) -> list[_Fault]:
        plan, faults = self._plan, list[_Fault]()
        if not any(placed.symbol in self.found for placed in plan.tensors):
            text = (
                f"holds no tensor of {plan.stem}, so nothing could be checked; use one in the "
                "program or give it `keep: true`, and do not strip local symbols"
            )
            return [_Fault("nothing", "this image", text)]
        # The table has every row's checksum, even if the optimiser has dropped the row's data.
        needed = [a for a in plan.arrays() if self.index or a.keep or a.symbol in self.found]
        payloads = Payloads(plan, needed, progress)
        for array, chunks, same_as in payloads:
            rest = iter(final_bytes(array, plan) if same_as else chunks)
            if subject := self._subjects.get(array.symbol):
                faults += (_Fault(kind, subject, text) for kind, text in self._array(array, rest))
            for _ in rest:
                pass
        if not faults:  # the table's checksums would only report the same faults again
            faults += (_Fault(kind, _TABLE, text) for kind, text in self._table(payloads.stored))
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
        elif difference := _difference(self._image, at.address, chunks):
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
        return b"".join(word.to_bytes(4, self._plan.facts.byteorder) for word in words)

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
        """Notes on a table that cannot be found, and on the sections that may lie anywhere."""
        if self._table_at and not self._words_at:
            yield f"to have {_TABLE} checked, link without -x and do not strip local symbols"
        asked = (t.section for t in self._plan.tensors if t.section and t.symbol in self.found)
        for section in dict.fromkeys(asked):
            region = self._memory.region(section)
            if region is None or region.origin is None:
                yield f"to have the address of {section} checked, give its `origin` in `budget`"


def _difference(image: Image, address: int, chunks: Iterable[Chunk]) -> tuple[int, int] | None:
    """The first byte that differs, and how many bits do, counted only until there are several."""
    first, bits, done = 0, 0, 0
    for chunk in chunks:
        held = image.read(address + done, len(chunk))
        if not held.startswith(chunk):  # `==` is slow on a memoryview
            changed = int.from_bytes(held, "little") ^ int.from_bytes(chunk, "little")
            first = first if bits else done + ((changed & -changed).bit_length() - 1) // 8
            bits += changed.bit_count() if held else 8
            if bits > 1:
                break
        done += len(chunk)
    return (first, bits) if bits else None


def _other_target(job: Job, plan: Plan, image: Image, faults: Sequence[_Fault]) -> str | None:
    """Of an image with the wrong bytes: the target, if any, for which it passes."""
    if any(fault.kind in ("size", "stale") for fault in faults):
        for name in read_manifest(job.manifest).targets:
            with suppress(Error):
                other = job._replace(target=name, toolchain=Toolchain())
                if name != plan.target.name and not _Check(_plan(other, image)[0], image).faults():
                    return name
    return None


def _failure(faults: Sequence[_Fault], image: Image, other_target: str | None) -> Error:
    """The first fault of each kind in full, and who else has it."""
    kinds: dict[str, list[_Fault]] = {}
    for fault in faults:
        kinds.setdefault(fault.kind, []).append(fault)
    messages = []
    for first, *others in kinds.values():
        listed = ", ".join(fault.subject for fault in others[:5])
        more = f" and {len(others) - 5:,} more" if len(others) > 5 else ""
        likewise = f"\n  likewise {listed}{more}" if others else ""
        messages.append(f"{first.subject} {first.text}{likewise}")
    if other_target is not None:
        messages = [
            f"this is another target's image: {faults[0].subject} is as target "
            f"{other_target!r} has it; choose the right one with -t"
        ]
    return Error(f"\n{image.at}: error: ".join(messages), image.at)
