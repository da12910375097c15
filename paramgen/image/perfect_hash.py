"""A perfect hash of names, by hash and displace. paramgen_find computes the same function."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from paramgen.core.errors import Error

_MASK = 0xFFFFFFFF
_SPREAD = 0x9E3779B2

Name = Sequence[int]  # A name is given as the index's words, and the last of them holds a NUL.


class PerfectHash(NamedTuple):
    seed: int
    displacements: list[int]  # by bucket
    ids: list[int]  # by slot; an unused slot holds 0, whose name will not match


def perfect_hash(names: Sequence[Name]) -> PerfectHash:
    for attempt in range(64):
        seed = (0x2C1B3C6D + attempt * 0x61C88648) & _MASK  # The seed is always odd.
        hashes = _hashes(names, seed)
        if hashes is not None and (found := _displace(hashes, seed)):
            return found
    raise Error("no hash tells these tensors' names apart; `rename` some, or use `lookup: id`")


def _hashes(names: Sequence[Name], seed: int) -> list[int] | None:
    """The hash of each name, or None if two are equal."""
    hashes: dict[int, None] = {}
    for name in names:
        value = seed
        for word in name:
            value = (value ^ value >> 16) * seed + word & _MASK
        if value in hashes:
            return None
        hashes[value] = None
    return list(hashes)


def _displace(hashes: Sequence[int], seed: int) -> PerfectHash | None:
    """Finds for each bucket, the fullest first, a factor that sends its names to free slots."""
    nbuckets, nslots = len(hashes) // 2 + 1, min(len(hashes) * 5 // 4 + 1, 1 << 16)
    buckets: list[list[int]] = [[] for _ in range(nbuckets)]
    for number, value in enumerate(hashes):
        buckets[(value * seed >> 16 & 0xFFFF) * nbuckets >> 16].append(number)
    displacements, ids = [0] * nbuckets, [-1] * nslots
    for bucket, members in sorted(enumerate(buckets), key=lambda pair: -len(pair[1])):
        for displacement in range(1 << 16):
            factor = (displacement * _SPREAD + seed) & _MASK
            taken: list[int] = []
            for number in members:
                slot = (hashes[number] * factor >> 16 & 0xFFFF) * nslots >> 16
                if ids[slot] >= 0:
                    break
                ids[slot] = number
                taken.append(slot)
            else:
                break
            for slot in taken:
                ids[slot] = -1
        else:
            return None
        displacements[bucket] = displacement
    return PerfectHash(seed, displacements, [max(number, 0) for number in ids])
