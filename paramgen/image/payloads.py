"""The final bytes of a plan's arrays: in the target's byte order, checksummed, and stored once."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from zlib_ng.zlib_ng import crc32

from paramgen.core.errors import blame
from paramgen.core.late import arrays, hashlib, load
from paramgen.core.stream import Chunk, Progress
from paramgen.plan.model import Placed, Plan

_SAMPLE = 4096  # Arrays are compared in full only if this many of their first bytes agree.


class Payload(NamedTuple):
    placed: Placed
    chunks: Iterable[Chunk]  # Read these to the end before taking the next payload.
    same_as: Placed | None  # an earlier array with the same bytes, to be used instead


class Stored(NamedTuple):
    crc32: int
    same_as: str | None  # the symbol whose bytes it shares


def final_bytes(placed: Placed, plan: Plan) -> Iterator[Chunk]:
    """An array's bytes as the device holds them."""
    data = placed.tensor.data
    if plan.facts.byteorder == "big":
        swapped = load("paramgen.core.records:swapped") if placed.fields else arrays.swapped
        data = swapped(data, placed.tensor.dtype)
    with blame(placed.at):
        yield from data()


class Payloads:
    """One pass over some of a plan's arrays. Afterwards, `stored` has each symbol's outcome."""

    def __init__(self, plan: Plan, arrays: Iterable[Placed], progress: Progress | None = None):
        self._plan = plan
        self._arrays = list(arrays)
        self._progress = progress
        self._done = 0
        self._total = sum(placed.tensor.nbytes for placed in self._arrays)
        self._first: dict[object, Placed | None] = {}
        self._by_digest: dict[object, Placed] = {}
        self.stored: dict[str, Stored] = {}

    def __iter__(self) -> Iterator[Payload]:
        for placed in self._arrays:
            rest = final_bytes(placed, self._plan)
            head = next(rest, b"")
            if twin := self._twin(placed, head):
                self.stored[placed.symbol] = Stored(self.stored[twin.symbol].crc32, twin.symbol)
                self._done += placed.tensor.nbytes
                yield Payload(placed, (), twin)
            else:
                yield Payload(placed, self._checked(placed, chain([head], rest)), None)

    def _checked(self, placed: Placed, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        crc = size = 0
        for chunk in chunks:
            crc = crc32(chunk, crc)
            size += len(chunk)
            yield chunk
            if self._progress:
                self._progress(self._done + size, self._total)
        assert size == placed.tensor.nbytes, f"{placed.symbol} gave {size} bytes"
        self._done += size
        self.stored[placed.symbol] = Stored(crc, None)

    def _twin(self, placed: Placed, head: Chunk) -> Placed | None:
        """An earlier array with the same bytes, if there is one.

        Only arrays that start alike are compared, and each is digested once.
        """
        nbytes = placed.tensor.nbytes
        if not nbytes:
            return None
        key = nbytes, placed.section, placed.align, placed.keep, crc32(head[:_SAMPLE])
        first = self._first.setdefault(key, placed)
        if first is placed:
            return None
        if first is not None:
            self._by_digest[key, _digest(final_bytes(first, self._plan))] = first
            self._first[key] = None
        chunks = [head] if len(head) == nbytes else final_bytes(placed, self._plan)
        twin = self._by_digest.setdefault((key, _digest(chunks)), placed)
        return None if twin is placed else twin


def _digest(chunks: Iterable[Chunk]) -> bytes:
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    return digest.digest()


def linked_arrays(plan: Plan) -> Iterable[Placed]:
    """The arrays that go into the firmware itself."""
    return plan.arrays() if plan.links_tensors else ()
