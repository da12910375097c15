"""Checks the linked tensors in an image that has no symbols.

A lookup table, if one is found, says which arrays must be there and where. Any other array is
looked for by its own bytes.
"""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from paramgen.audit import findings
from paramgen.audit.findings import TABLE, Fault, Findings, Symbol
from paramgen.audit.survey import Survey
from paramgen.image.index import Index
from paramgen.plan.model import Placed
from paramgen.transforms.work import Role

_NEVER_FOLDED = 256  # No optimiser turns an array of this many bytes into instructions.


def check_contents(survey: Survey) -> list[Findings]:
    """The findings for each copy of the lookup table, or else for the tensors alone."""
    if tables := list(survey.tables()):
        return [_Check(survey).with_table(*table) for table in tables]
    alone = _Check(survey).without_table()
    if not alone.faults and survey.has_other_table():
        text = "is stale or damaged: its names or shapes are not the sources'; build it again"
        alone = alone._replace(faults=[Fault("table", TABLE, text)])
    return [alone]


class _Check:
    """The search for one copy of the arrays."""

    def __init__(self, survey: Survey) -> None:
        self._survey, self._plan, self._image = survey, survey.plan, survey.image
        self._found: dict[str, Symbol] = {}
        self._taken: list[Symbol] = []  # the same places, in order
        self._faults: dict[str, Fault] = {}  # by symbol

    def without_table(self) -> Findings:
        arrays = list(self._plan.arrays())
        self._search(arrays)
        sections = {array.section for array in arrays if array.symbol in self._found}
        runs_model = any(a.work.role is Role.MODEL_CONSTANT for a in arrays if self._is_found(a))
        for array in self._plan.tensors:
            is_weights = array.work.role is Role.MODEL_CONSTANT
            if array.section in sections and array.keep:
                self._require(array, "has `keep: true`")
            elif runs_model and is_weights and array.tensor.nbytes >= _NEVER_FOLDED:
                self._require(array, "is a part of the model")
        for array in self._in_gaps(arrays):
            self._require(array, "has its room between its neighbours")
        note = "no lookup table was found, so names, shapes and addresses were not checked"
        return self._findings(False, [note])

    def with_table(self, address: int, stale: set[str]) -> Findings:
        index, plan = self._survey.index, self._plan
        assert index is not None
        pointers, shift = self._pointers(index, address)
        for row in index.rows:
            if row.symbol in pointers and row.tensor.nbytes:
                self._follow(row, pointers[row.symbol], shift, row.symbol in stale)
        rest = [row for row in index.rows if not self._is_settled(row)]
        self._search(rest)
        for row in index.rows:
            if row.symbol in stale and row.symbol not in self._faults:
                cure = "the image holds stale weights, so build it again"
                self._fail(row, "table", f"has another checksum in {TABLE}; {cure}")
        # If the table's struct is linked, it keeps every row in the image. The index alone does
        # not.
        if self._survey.hits[self._survey.sizes]:
            for row in rest:
                if row.section == plan.target.section:
                    self._require(row, f"is in {TABLE}")
        notes = [] if pointers else [f"the addresses in {TABLE} were not checked"]
        if pointers and shift and self._image.has_addresses:
            used = f"is used at {address + shift:#x}"
            notes.append(f"{TABLE} is stored at {address:#x} but {used}, which may be RAM")
        return self._findings(True, notes)

    def _pointers(self, index: Index, address: int) -> tuple[Mapping[str, int], int]:
        """The rows' addresses, and what the device adds to a place in the image to get them.

        The table's struct points to its index, whose place is known, and then to the addresses. A
        guess at that struct is believed if some row lies where it says.
        """
        survey = self._survey
        structures = sorted(survey.hits[survey.sizes], key=lambda at: abs(at - address))
        for structure, width in ((at, width) for at in structures[:2] for width in (4, 8)):
            own = self._numbers(structure + len(survey.sizes), 2, width)
            if not own:
                continue
            shift = own[0] - address
            values = self._numbers(own[1] - shift, len(index.rows), width)
            rows = list(zip(index.rows, values, strict=False))
            telling = [(row, at) for row, at in rows if survey.samples[row.symbol]] or rows
            for row, at in telling:
                samples = survey.samples[row.symbol]
                if any(self._image.read(at - shift + o, len(c)) == c for o, c in samples) or (
                    not samples and row.tensor.nbytes and not survey.difference(row, at - shift)
                ):
                    return {row.symbol: at for row, at in rows}, shift
        return {}, 0

    def _numbers(self, address: int, count: int, width: int) -> list[int]:
        content, order = self._image.read(address, count * width), self._plan.facts.byteorder
        starts = range(0, len(content), width) if len(content) == count * width else ()
        return [int.from_bytes(content[at : at + width], order) for at in starts]

    def _follow(self, row: Placed, pointer: int, shift: int, is_stale: bool) -> None:
        """Checks a row at the address that the table has for it."""
        at, region = (
            Symbol(pointer, row.tensor.nbytes),
            findings.budget_of(row.section, self._plan.target),
        )
        if pointer % row.align:
            self._fail(row, "alignment", f"is misaligned: {pointer:#x} is not a multiple of "
                       f"{row.align}; correct the linker script")  # fmt: skip
        elif region and region.origin is not None and not findings.is_inside(at, region):
            self._fail(row, "range", f"is at {pointer:#x}, outside the range of the budget on line "
                       f"{region.at.line}; correct the linker script or the `origin`")  # fmt: skip
        elif self._image.held_from(pointer - shift):
            self._compare(row, pointer - shift, may_be_stale=is_stale)
        elif row.section == self._plan.target.section:
            self._fail(row, "missing", f"is at {pointer:#x}, but the image holds no bytes for it; "
                       "the image is cut short, or the tensor is in RAM")  # fmt: skip

    def _compare(self, array: Placed, address: int, may_be_stale: bool) -> None:
        differs = self._survey.difference(array, address)
        if differs is None:
            self._take(array, address)
            return
        where = f"byte {differs.offset:,} ({self._image.place(address + differs.offset)})"
        if not self._image.held_from(address + differs.offset):
            self._fail(array, "missing", f"is cut short at {where}; give the whole image")
        elif differs.bits == 1 and not may_be_stale:
            cure = "the image is damaged, so flash or copy it again"
            self._fail(array, "bit", f"has one flipped bit, in {where}; {cure}")
        else:
            cure = "the image is stale or damaged, so build and flash it again"
            text = f"differs from its source ({array.origin}), first in {where}; {cure}"
            self._fail(array, "stale", text)

    def _search(self, arrays: Sequence[Placed]) -> None:
        """Find arrays by their samples.

        The largest go first, so that a small one is not found inside another.
        """
        near: list[tuple[Placed, list[int]]] = []
        for array in sorted(arrays, key=lambda each: -each.tensor.nbytes):
            starts = []
            for start, all_fit in self._survey.candidates(array):
                at = Symbol(start, array.tensor.nbytes)
                is_free = self._neighbour(at) in (None, at)
                if all_fit and is_free and not self._survey.difference(array, start):
                    self._take(array, start)
                    break
                starts.append(start)
            else:
                near.append((array, starts))
        for array, starts in near:
            free = [at for at in starts if not self._neighbour(Symbol(at, array.tensor.nbytes))]
            if free:
                self._compare(array, free[0], may_be_stale=True)

    def _in_gaps(self, arrays: Sequence[Placed]) -> Iterator[Placed]:
        """The missing arrays whose room in the image holds other bytes.

        An array that the linker dropped would leave no room, so these have changed.

        A linker keeps the arrays in their order, or in the reverse of it.
        """
        numbers = [number for number, array in enumerate(arrays) if self._is_found(array)]
        for before, after in pairwise(numbers):
            low, high = sorted(self._found[arrays[number].symbol] for number in (before, after))
            gap = Symbol(low.address + low.size, high.address - low.address - low.size)
            between = arrays[before + 1 : after]
            spare = gap.size - sum(array.tensor.nbytes for array in between)
            aligns = [array.align for array in arrays[before : after + 1]]
            if gap.size >= max(aligns) and 0 <= spare < sum(aligns) and not self._neighbour(gap):
                yield from between

    def _neighbour(self, at: Symbol) -> Symbol | None:
        """An array that was found and overlaps this place."""
        after = bisect_left(self._taken, (at.address + at.size,))
        last = self._taken[after - 1] if after else None
        return last if last and last.address + last.size > at.address else None

    def _take(self, array: Placed, address: int) -> None:
        self._found[array.symbol] = at = Symbol(address, array.tensor.nbytes)
        insort(self._taken, at)

    def _is_found(self, array: Placed) -> bool:
        return array.symbol in self._found

    def _is_settled(self, array: Placed) -> bool:
        return self._is_found(array) or array.symbol in self._faults

    def _require(self, array: Placed, why: str) -> None:
        if self._survey.samples[array.symbol] and not self._is_settled(array):
            cure = "the image is stale or cut short, so build it again"
            self._fail(array, "stale", f"{why}, but is not in the image; {cure}")

    def _fail(self, array: Placed, kind: str, text: str) -> None:
        subject = self._survey.subjects.get(array.symbol, f"tensor {array.tensor.name!r}")
        self._faults[array.symbol] = Fault(kind, subject, text)

    def _findings(self, has_table: bool, notes: list[str]) -> Findings:
        plan, samples, faults = self._plan, self._survey.samples, list(self._faults.values())
        if not faults and not any(map(self._is_found, plan.tensors)):
            text = (
                f"holds no pack or tensor of {plan.stem} that can be recognised, so nothing could "
                "be checked; it is stale, encrypted or another program, or the tensors are too "
                "short to be told from other bytes: verify the linked ELF"
            )
            faults.append(Fault("nothing", "this image", text))
        rest = [t for t in plan.tensors if t.tensor.nbytes and not self._is_found(t)]
        parts = [
            t
            for t in filter(self._is_found, plan.tensors)
            if not all(self._is_found(a) for k, a in t.companions.items() if k in t.tensor.parts)
        ]
        unchecked = {
            "not found, so either not in this image or changed": [
                t for t in rest if samples[t.symbol]
            ],
            "not checked, as too short or too plain to be recognised": [
                t for t in rest if not samples[t.symbol]
            ],
            "scales or other parts were not found, so not checked, for": parts,
        }
        notes = [f"{why}: {findings.listing(t)}" for why, t in unchecked.items() if t] + notes
        notes.append("only the linked ELF shows the sections, and whether a tensor is in RAM")
        return Findings(faults, self._found, has_table, notes)
