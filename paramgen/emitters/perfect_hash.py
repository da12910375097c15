"""A perfect hash of names, by hash and displace. paramgen_find computes the same function."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate, repeat
from operator import mul
from typing import NamedTuple

from paramgen.errors import Error

_MASK = 0xFFFFFFFF
_SPREAD = 0x9E3779B2


class PerfectHash(NamedTuple):
    seed: int
    displacements: list[int]  # by bucket
    ids: list[int]  # by slot; an unused slot holds 0, whose name will not match


def perfect_hash(names: Sequence[bytes]) -> PerfectHash:
    for attempt in range(32):
        seed = (0x01000193 + attempt * 0x61C88648) & _MASK
        if found := _try_seed(names, seed):
            return found
    raise Error(
        "no hash tells these tensors' names apart; shorten the longest, or use `lookup: id`"
    )


def _try_seed(names: Sequence[bytes], seed: int) -> PerfectHash | None:
    longest = max(map(len, names))
    powers = list(accumulate(repeat(seed, longest + 2), lambda a, b: a * b & _MASK))
    hashes = [(sum(map(mul, name[::-1], powers)) + powers[len(name) + 1]) & _MASK for name in names]
    if len(set(hashes)) < len(hashes):
        return None
    nbuckets, nslots = len(names) // 2 + 1, min(len(names) * 5 // 4 + 1, 1 << 16)
    buckets: list[list[int]] = [[] for _ in range(nbuckets)]
    for number, value in enumerate(hashes):
        buckets[(value >> 16) * nbuckets >> 16].append(number)
    displacements = [0] * nbuckets
    taken: dict[int, int] = {}
    for bucket in sorted(range(nbuckets), key=lambda b: -len(buckets[b])):
        members = buckets[bucket]
        for displacement in range(1 << 16):
            factor = displacement * _SPREAD + seed
            slots = {((hashes[i] * factor & _MASK) >> 16) * nslots >> 16: i for i in members}
            if len(slots) == len(members) and taken.keys().isdisjoint(slots):
                break
        else:
            return None
        displacements[bucket] = displacement
        taken.update(slots)
    return PerfectHash(seed, displacements, [taken.get(slot, 0) for slot in range(nslots)])
