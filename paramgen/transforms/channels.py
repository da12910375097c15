"""Arithmetic between a flat run of a tensor's elements and tables with an entry per channel."""

from __future__ import annotations

from collections.abc import Iterator
from math import prod
from typing import NamedTuple

import numpy as np

from paramgen.core.arrays import Array
from paramgen.core.tensor import Grid, Shape


class Box(NamedTuple):
    """A stretch of a run that forms a rectangle in the grid."""

    span: slice
    shape: Shape
    channels: Array  # This is each element's channel. It broadcasts to `shape`.

    def of(self, run: Array) -> Array:
        return run[self.span].reshape(self.shape)


def boxes(grid: Grid, start: int, count: int) -> Iterator[Box]:
    """The few boxes that make up the `count` elements from `start` on."""
    grid = tuple(axis for axis in grid if axis[0] != 1) or ((1, 0),)
    sizes = [size for size, _ in grid]
    strides = [prod(sizes[axis + 1 :]) for axis in range(len(grid))]
    done = 0
    while done < count:
        at, left = start + done, count - done
        index = [at // stride % size for size, stride in zip(sizes, strides, strict=True)]
        axis = next(a for a, stride in enumerate(strides) if at % stride == 0 and stride <= left)
        shape = (min(sizes[axis] - index[axis], left // strides[axis]), *sizes[axis + 1 :])
        channels = np.array(sum(i * step for i, (_, step) in zip(index, grid, strict=True)))
        for size, (_, step) in zip(shape, grid[axis:], strict=True):
            channels = channels[..., None] + np.arange(size if step else 1) * step
        yield Box(slice(done, done + prod(shape)), shape, channels)
        done += prod(shape)


def apply(op: np.ufunc, run: Array, table: Array, grid: Grid, start: int, out: Array) -> Array:
    """`op` of each element and its channel's entry. A table of one entry serves all channels."""
    if len(table) == 1:
        op(run, table, out=out)
    else:
        for box in boxes(grid, start, len(run)):
            op(box.of(run), table[box.channels], out=box.of(out))
    return out


def row_offsets(table: Array, grid: Grid, start: int, count: int) -> Array:
    """For each element, where its channel's row starts in the flattened table."""
    offsets = np.zeros(count, np.intp)
    if len(table) > 1:
        for box in boxes(grid, start, count):
            box.of(offsets)[...] = box.channels * table.shape[1]
    return offsets
