"""Finds many strings of bytes in a flash image, in one pass."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from paramgen.core.late import np
from paramgen.image.flash_image import FlashImage

if TYPE_CHECKING:
    from paramgen.core.arrays import Array

SHORTEST = 8  # the fewest bytes that a needle may have
_WIDTHS = SHORTEST, 16, 32  # The start of a needle is hashed at one of these widths.
_FEW = 24  # Up to this many needles, searching for each is quicker than hashing.
_STEP = 1 << 16
_TABLE_BITS = 22
_ODD = 0x9E3779B97F4A7C15  # mixes a word's bits into its high ones


def search(image: FlashImage, needles: Iterable[bytes], most: int = 64) -> dict[bytes, list[int]]:
    """The first `most` addresses at which each needle starts."""
    found: dict[bytes, list[int]] = {needle: [] for needle in needles}
    overlap = max(map(len, found), default=1) - 1
    sieve = _Sieve(found) if len(found) > _FEW else None
    for offset in range(0, image.nbytes if found else 0, _STEP):
        chunk = image.read_joined(offset, _STEP + overlap)
        if chunk[1:] == chunk[:-1]:  # blank flash, which no needle looks like
            continue
        candidates = sieve.candidates(chunk) if sieve else ((n, 0, _STEP) for n in found)
        for needle, at, last in candidates:
            hits, end = found[needle], min(last, _STEP - 1) + len(needle)
            while len(hits) < most and (at := chunk.find(needle, at, end)) >= 0:
                address = image.address_of(offset + at)
                if image.held_from(address) >= len(needle):
                    hits.append(address)
                at += 1
    return found


class _Sieve:
    """Tells which needles a chunk may hold, in a time that does not depend on their number."""

    def __init__(self, needles: Iterable[bytes]) -> None:
        self._by_hash: dict[int, list[bytes]] = {}
        self._widths: list[int] = []
        listed = list(needles)
        for width in _WIDTHS:
            group = [n for n in listed if width <= len(n) and (len(n) < 2 * width or width == 32)]
            if group:
                self._widths.append(width)
                hashes = dict(_hashes(b"".join(needle[:width] for needle in group), width))[width]
                for needle, value in zip(group, hashes[::width].tolist(), strict=True):
                    self._by_hash.setdefault(value, []).append(needle)
        self._table = np.zeros(1 << _TABLE_BITS, bool)
        self._table[_slots(np.array(list(self._by_hash), np.uint64))] = True

    def candidates(self, chunk: bytes) -> Iterator[tuple[bytes, int, int]]:
        """Each needle that the chunk may hold, with its first and last possible offsets."""
        for width, hashes in _hashes(chunk, self._widths[-1]):
            if width in self._widths:
                offsets = np.flatnonzero(self._table.take(_slots(hashes)))
                values, places = hashes[offsets].tolist(), offsets.tolist()
                firsts = dict(zip(reversed(values), reversed(places), strict=True))
                for value, last in dict(zip(values, places, strict=True)).items():
                    for needle in self._by_hash.get(value, ()):
                        yield needle, firsts[value], last


def _slots(hashes: Array) -> Array:
    slots: Array = (hashes >> np.uint64(64 - _TABLE_BITS)).view(np.int64)
    return slots


def _hashes(data: bytes, widest: int) -> Iterator[tuple[int, Array]]:
    """For each width, the hash of the bytes at every offset.

    A hash is made from two of half its width.
    """
    hashes = np.ndarray(max(len(data) - 7, 0), "<u8", data, strides=(1,)) * np.uint64(_ODD)
    yield (width := SHORTEST), hashes
    while width < widest:
        hashes = hashes[:-width] * np.uint64(_ODD + 2 * width) + hashes[width:]
        yield (width := 2 * width), hashes
