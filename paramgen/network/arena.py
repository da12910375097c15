"""Gives buffers offsets, so that two that are alive at the same time never overlap.

No arena is smaller than the peak of the live bytes. The planner takes that as the size, and
searches for a way to fit: it places buffers in the order of their births, each at one end of a
gap, and goes back when one does not fit. The effort is bounded in proportion to the number of
buffers, and only when it runs out does the arena grow.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

Gaps = tuple[tuple[int, int], ...]  # the start and end of each free range, in order

_TRIES_PER_BUFFER = 40
_PATIENCE = 2_000  # tries in a row that get no further than an earlier one
_MOST_GAPS = 64  # Beyond these, the smallest is given up, so that each try takes a bounded time.
_GROWTH = (0, 1 / 64, 1 / 16, 1 / 8, 1 / 4)


class Request(NamedTuple):
    nbytes: int  # a multiple of the alignment
    first: int  # the first and the last step at which it is alive
    last: int
    extra: int = 0  # more bytes at its end, which it needs only in its first step


def live_bytes(requests: Sequence[Request]) -> dict[int, int]:
    """The bytes that are alive at each step where that may change."""
    changes: Counter[int] = Counter()
    for nbytes, first, last, extra in requests:
        changes[first] += nbytes + extra
        changes[first + 1] -= extra
        changes[last + 1] -= nbytes
    steps = sorted(changes)
    return dict(zip(steps, accumulate(changes[step] for step in steps), strict=True))


def peak(requests: Sequence[Request]) -> int:
    """The most bytes that are alive at one step."""
    return max(live_bytes(requests).values(), default=0)


def plan(requests: Sequence[Request], align: int) -> list[int]:
    """An offset for each request."""
    least = peak(requests)
    # Time can as well run backwards, and some graphs are much easier that way.
    backwards = [Request(nbytes + extra, -last, -first) for nbytes, first, last, extra in requests]
    for growth in _GROWTH:
        for problem in requests, backwards:
            offsets = _search(problem, least + int(least * growth) // align * align, True)
            if offsets is not None:
                return offsets
    offsets = _search(requests, sum(request.nbytes for request in backwards), False)
    assert offsets is not None, "there is room for all the buffers side by side"
    return offsets


class _Choice(NamedTuple):
    """The state of the search just before one buffer is placed."""

    gaps: Gaps
    layout: int  # a hash of the live buffers and their offsets
    untried: list[int]  # offsets, with the most promising last


def _search(requests: Sequence[Request], capacity: int, uses_both_ends: bool) -> list[int] | None:
    order = sorted(
        (index for index, request in enumerate(requests) if request.nbytes),
        key=lambda index: (requests[index].first, -requests[index].last, -requests[index].nbytes),
    )
    births = [requests[index].first for index in order]
    # The buffers, and the ranges within them, that are freed just before each is placed.
    dying: list[list[tuple[int, int, int]]] = [[] for _ in range(len(order) + 1)]
    for index in order:
        nbytes, first, last, extra = requests[index]
        dying[bisect_left(births, last + 1)].append((index, 0, nbytes))
        if extra:
            dying[bisect_left(births, first + 1)].append((index, nbytes, nbytes + extra))
    sizes = [request.nbytes + request.extra for request in requests]

    offsets = [0] * len(requests)
    seen: set[tuple[int, int]] = set()  # To reach a state again is to know that it fails.
    path: list[_Choice] = []
    gaps: Gaps = ((0, capacity),)
    layout = furthest = last_progress = 0
    for attempt in range(_TRIES_PER_BUFFER * len(order) + _PATIENCE):
        depth = len(path)
        if depth == len(order):
            return offsets
        if depth > furthest:
            furthest, last_progress = depth, attempt
        if attempt - last_progress > _PATIENCE:
            break
        for index, start, end in dying[depth]:
            gaps = _freed(gaps, offsets[index] + start, offsets[index] + end)
            layout ^= 0 if start else hash((index, offsets[index]))
        if (depth, layout) not in seen:
            seen.add((depth, layout))
            untried = _candidates(gaps, sizes[order[depth]], capacity, uses_both_ends)
            path.append(_Choice(gaps, layout, untried))
        while path and not path[-1].untried:
            path.pop()
        if not path:
            break
        choice, index = path[-1], order[len(path) - 1]
        offsets[index] = start = choice.untried.pop()
        gaps = _taken(choice.gaps, start, start + sizes[index])
        layout = choice.layout ^ hash((index, start))
    return None


def _candidates(gaps: Gaps, nbytes: int, capacity: int, uses_both_ends: bool) -> list[int]:
    """A buffer near an end of the arena leaves the most room in one piece."""
    fitting = [(start, end) for start, end in gaps if end - start >= nbytes]
    if not uses_both_ends:
        return [fitting[0][0]]
    starts = {offset for start, end in fitting for offset in (start, end - nbytes)}
    return sorted(starts, key=lambda at: (min(at, capacity - nbytes - at), at), reverse=True)


def _taken(gaps: Gaps, start: int, end: int) -> Gaps:
    at = bisect_left(gaps, (start + 1, 0)) - 1
    rest = (gap for gap in ((gaps[at][0], start), (end, gaps[at][1])) if gap[0] < gap[1])
    return (*gaps[:at], *rest, *gaps[at + 1 :])


def _freed(gaps: Gaps, start: int, end: int) -> Gaps:
    before = after = bisect_left(gaps, (start, 0))
    if before and gaps[before - 1][1] == start:
        before -= 1
        start = gaps[before][0]
    if after < len(gaps) and gaps[after][0] == end:
        end = gaps[after][1]
        after += 1
    merged = [*gaps[:before], (start, end), *gaps[after:]]
    if len(merged) > _MOST_GAPS:
        merged.remove(min(merged[:-1], key=lambda gap: gap[1] - gap[0]))
    return tuple(merged)
