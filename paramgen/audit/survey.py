"""Finds where a plan's index and arrays may lie in an image that has no symbols."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from paramgen.audit import findings
from paramgen.audit.findings import words_as_bytes
from paramgen.audit.found_packs import FoundPack
from paramgen.audit.samples import Sample, take_samples
from paramgen.audit.search import search
from paramgen.core.stream import Progress
from paramgen.image.flash_image import FlashImage
from paramgen.image.index import build_index
from paramgen.image.payloads import Payloads, final_bytes
from paramgen.plan.model import Placed, Plan

# The size and checksum of about this many rows are searched for, to notice an index that has other
# shapes.
_RECORDS = 8


class Survey:
    """What one pass over the sources and one over the image show."""

    def __init__(
        self, plan: Plan, image: FlashImage, packs: Sequence[FoundPack], progress: Progress | None
    ) -> None:
        self.plan, self.image, self._packs = plan, image, packs
        self.subjects = findings.subjects(plan)
        self.samples: dict[str, list[Sample]] = {}
        payloads = Payloads(plan, plan.arrays(), progress)
        for array, chunks, same_as in payloads:
            own = take_samples(chunks, array.tensor.nbytes)
            self.samples[array.symbol] = self.samples[same_as.symbol] if same_as else own
        self.index = index = build_index(plan) if plan.has_table else None
        self.words = index.with_checksums(payloads.stored) if index else []
        self._head, self.sizes, self._records = b"", b"", list[bytes]()
        if index:
            self._head = words_as_bytes(self.words[: index.crc_places[0]][:64], plan)
            self.sizes = words_as_bytes([len(index.words), *index.sizes], plan)
            rows = zip(index.rows, index.crc_places, strict=True)
            places = [place for row, place in rows if self.samples[row.symbol]]
            for place in places[:: max(1, len(places) // _RECORDS)]:
                self._records.append(words_as_bytes(self.words[place - 1 : place + 1], plan))
        needles = [sample.content for each in self.samples.values() for sample in each]
        self.hits = search(image, filter(None, [*needles, self._head, self.sizes, *self._records]))

    def is_in_pack(self, address: int) -> bool:
        return any(0 < address - pack.address < pack.header.size for pack in self._packs)

    def tables(self) -> Iterator[tuple[int, set[str]]]:
        """Where each index with the plan's names and shapes is, and which of its rows are stale."""
        if (index := self.index) is None:
            return
        wanted = words_as_bytes(self.words, self.plan)
        for address in self.hits[self._head]:
            held, stale = bytearray(self.image.read(address, len(wanted))), set()
            for row, place in zip(index.rows, index.crc_places, strict=True):
                crc = slice(4 * place, 4 * place + 4)
                if len(held) == len(wanted) and held[crc] != wanted[crc]:
                    held[crc] = wanted[crc]
                    stale.add(row.symbol)
            if held == wanted and not self.is_in_pack(address):
                yield address, stale

    def has_other_table(self) -> bool:
        """Whether the image has traces of an index. This is asked when no whole one is found."""
        return any(not self.is_in_pack(at) for each in self._records for at in self.hits[each])

    def candidates(self, array: Placed) -> Iterator[tuple[int, bool]]:
        """Each address at which at least half of an array's samples match, and whether all do."""
        samples = self.samples[array.symbol]
        starts = {at - sample.offset for sample in samples for at in self.hits[sample.content]}
        for start in sorted(starts):
            held = [self.image.read(start + offset, len(content)) for offset, content in samples]
            fitting = sum(
                each == sample.content for each, sample in zip(held, samples, strict=True)
            )
            if 2 * fitting >= sum(map(bool, held)) and not self.is_in_pack(start):
                yield start, fitting == len(samples)

    def difference(self, array: Placed, address: int) -> findings.Difference | None:
        return findings.difference(self.image.read, address, final_bytes(array, self.plan))
