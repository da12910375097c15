"""The element-moving loops behind `shapes` and `layout`. Importing this module imports numpy.

Each yields its result a slab at a time, and holds as little of its input as the move allows.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from math import prod

import numpy as np

from paramgen.core import arrays
from paramgen.core.arrays import BLOCK, Array
from paramgen.core.tensor import Shape, Tensor


class _Cursor:
    """Hands out a tensor's elements in runs of any length."""

    def __init__(self, tensor: Tensor) -> None:
        self._blocks = arrays.blocks(tensor)
        self._block = np.empty(0, tensor.dtype.numpy)
        self._left = tensor.count

    def take(self, count: int) -> Array:
        if count <= len(self._block):
            run, self._block = self._block[:count], self._block[count:]
        else:
            run, done = np.empty(count, self._block.dtype), 0
            while count - done > len(self._block):
                run[done : done + len(self._block)] = self._block
                done += len(self._block)
                _, self._block = next(self._blocks)
            run[done:], self._block = self._block[: count - done], self._block[count - done :]
        self._left -= count
        if not self._left:
            next(self._blocks, None)  # Read to the end, where a source may verify its checksum.
        return run


def by_rows(tensor: Tensor, row: Shape, compute: Callable[[Array], Array]) -> Iterator[Array]:
    """Call `compute` on batches of rows.

    A row is a sub-array along the last axes, with the shape `row`.
    """
    cursor, size = _Cursor(tensor), prod(row)
    step = max(BLOCK // size, 1) * size
    for start in range(0, tensor.count, step):
        yield compute(cursor.take(min(step, tensor.count - start)).reshape(-1, *row))


def padded(tensor: Tensor, shape: Shape, before: Shape, fill: int | Tensor) -> Iterator[Array]:
    """The tensor at offset `before` in a larger one. `fill` may hold a value per channel."""
    values = arrays.load(fill) if isinstance(fill, Tensor) else np.array(fill)
    along = [-1 if axis == tensor.axis else 1 for axis in range(len(shape))]
    cursor = _Cursor(tensor)

    def pieces(blank: Array, inside: list[slice]) -> Iterator[Array]:
        first, *others = inside
        yield blank[: first.start]
        if rows := BLOCK // (blank.size // len(blank)):
            for start in range(first.start, first.stop, rows):
                slab = blank[first][start - first.start :][:rows].copy()
                hole = slab[(slice(None), *others)]
                hole[...] = cursor.take(hole.size).reshape(hole.shape)
                yield slab
        else:
            for row in blank[first]:
                yield from pieces(row, others)
        yield blank[first.stop :]

    return pieces(
        np.broadcast_to(values.astype(tensor.dtype.numpy).reshape(along), shape),
        [slice(start, start + size) for start, size in zip(before, tensor.shape, strict=True)],
    )
