"""One-dimensional k-means on many rows at once, with no random start."""

from __future__ import annotations

import numpy as np

from paramgen.core.arrays import Array

_ROUNDS = 24


class _Rows:
    """Sorted rows of finite numbers. Each method works on runs of all the rows at once."""

    def __init__(self, values: Array) -> None:
        count, self.length = values.shape
        self._values = values
        self._number = np.arange(count)[:, None]
        # The sums run outwards from zero, so that a huge value does not swamp the small ones.
        self._sums = np.zeros((count, self.length + 1))
        np.cumsum(np.maximum(values, 0), axis=1, out=self._sums[:, 1:])
        self._sums[:, :-1] -= np.cumsum(np.minimum(values, 0)[:, ::-1], axis=1)[:, ::-1]
        # Complex numbers sort by their real part first, so one search serves all rows.
        self._sorted = self._tagged(values).reshape(-1)

    def _tagged(self, values: Array) -> Array:
        tagged = np.empty(values.shape, np.complex128)
        tagged.real, tagged.imag = self._number, values
        return tagged

    def after(self, values: Array) -> Array:
        """Where the numbers greater than each value begin."""
        places: Array = self._sorted.searchsorted(self._tagged(values), "right")
        places -= self._number * self.length
        return places

    def mean(self, start: Array, stop: Array) -> Array:
        """The mean of each run. An empty run gives the number before it."""
        total = self._sums[self._number, stop] - self._sums[self._number, start]
        least = self._values[self._number, np.minimum(start, self.length - 1)]
        most = self._values[self._number, np.maximum(stop - 1, 0)]
        mean: Array = np.minimum(np.maximum(total / np.maximum(stop - start, 1), least), most)
        return mean

    def halve(self, start: Array, stop: Array) -> tuple[Array, Array]:
        """Where to cut each run in two, and the square root of the fall in its squared error."""
        cut = self.after(self.mean(start, stop)).clip(start, stop)
        weight = (cut - start) * (stop - cut) / np.maximum(stop - start, 1)
        return cut, np.sqrt(weight) * (self.mean(cut, stop) - self.mean(start, cut))


def centres(values: Array, count: int, fixed: Array) -> Array:
    """For each sorted float64 row, `count` sorted centres, among them that row of `fixed`."""
    # Huge values are divided by a power of two, which is exact, so that no sum overflows.
    unit = np.where(np.abs(values[:, [0, -1]]).max(axis=1, keepdims=True) > 1e290, 2.0**40, 1)
    rows = _Rows(values / unit)
    found = np.hstack([fixed / unit, _split(rows, len(values), count - fixed.shape[1])])
    order = found.argsort(axis=1, kind="stable")
    found, free = np.take_along_axis(found, order, 1), order >= fixed.shape[1]
    edges = np.zeros((len(values), count + 1), np.intp)
    edges[:, -1] = rows.length
    for _ in range(_ROUNDS):
        cuts = rows.after((found[:, :-1] + found[:, 1:]) / 2)
        if np.array_equal(cuts, edges[:, 1:-1]):
            break
        edges[:, 1:-1] = cuts
        start, stop = edges[:, :-1], edges[:, 1:]
        found = np.where(free & (start < stop), rows.mean(start, stop), found)
    return np.sort(found * unit, axis=1)


def _split(rows: _Rows, height: int, count: int) -> Array:
    """The means of `count` runs, made by always cutting the run where that saves most."""
    start = np.zeros((height, count), np.intp)
    stop = np.full((height, count), rows.length)
    cut, gain = np.zeros_like(start), np.zeros(start.shape)
    cut[:, :1], gain[:, :1] = rows.halve(start[:, :1], stop[:, :1])
    each = np.arange(height)[:, None]
    for made in range(1, count):
        best = gain[:, :made].argmax(axis=1)[:, None]
        start[each, made], stop[each, made] = cut[each, best], stop[each, best]
        stop[each, best] = cut[each, best]
        both = each, np.hstack([best, np.full_like(best, made)])
        cut[both], gain[both] = rows.halve(start[both], stop[both])
    return rows.mean(start, stop)
