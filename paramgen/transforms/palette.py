"""Palettes: a tensor as indices into a table of values, or into a table per channel.

Elements are compared as keys: integers in the order of their values, one for each bit pattern.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import chain, groupby
from operator import itemgetter

import numpy as np

from paramgen.core import arrays
from paramgen.core.arrays import BLOCK, Array
from paramgen.core.dtypes import DType, palette_indices
from paramgen.core.errors import Error
from paramgen.core.stream import Chunk
from paramgen.core.tensor import Grid, Tensor, axis_grid, channel_count
from paramgen.transforms import channels, clusters, floats, shapes
from paramgen.transforms.options import Palettize
from paramgen.transforms.work import Conversion, Work, each

_SAMPLE = 1 << 16  # A longer row is clustered from this many of its quantiles.
# This many elements are looked up at once, so that their indices stay in the cache.
_BATCH = 1 << 15


@each("palette")
def step(work: Work) -> Work:
    """The `palette` step.

    Its `axis` counts in the tensor as it was before `pad` and `layout`, so those are done again to
    find where that axis went.
    """
    how, tensor, unmoved = work.options["palette"], work.tensor, work.unmoved or work.tensor
    if how.axis is not None:
        tensor = work.moved_alike(_along(unmoved, how.axis))
    result = palettize(tensor, how, padded=tensor.count > unmoved.count)
    conversion = work.conversion or Conversion(unmoved)
    return work.becomes(result, "palette")._replace(conversion=conversion)


def _along(tensor: Tensor, axis: int) -> Tensor:
    axis = shapes.axis_of(tensor, axis)
    if tensor.grid or tensor.axis not in (None, axis):
        raise Error(f"its scales are on axis {tensor.axis}; put the palette on it too, or on none")
    return replace(tensor, axis=axis)


def palettize(tensor: Tensor, palette: Palettize, padded: bool) -> Tensor:
    """The tensor as indices. If it is `padded`, the value of its padding stays exact."""
    dtype, size = tensor.dtype, 1 << palette.bits
    if dtype.kind in ("complex", "palette"):
        raise Error(f"a palette holds real values, and this tensor's dtype is {dtype}")
    if tensor.decoded:
        raise Error("a palette needs its real values; give it a `dtype`, such as float32")
    grid = axis_grid(tensor.shape, None) if palette.axis is None else tensor.channel_grid
    nchannels = channel_count(grid)
    indices = palette_indices(palette.bits)

    @cache
    def table() -> Array:
        """The sorted keys of each channel's entries."""
        if not tensor.count:
            return _keys(np.zeros((nchannels, size), dtype.numpy), dtype)
        with np.errstate(all="ignore"):
            tables = _tables(_by_channel(tensor, grid), size, _kept(tensor, nchannels, padded))
            return np.concatenate(list(tables))

    def data() -> Iterator[Chunk]:
        with np.errstate(all="ignore"):
            bounds = _bounds(table(), dtype)

        def compute(start: int, block: Array) -> Array:
            return _search(bounds, _keys(block, dtype), grid, start)

        yield from arrays.mapped(compute, tensor, indices)()

    values = Tensor(
        "", dtype, (nchannels, size), arrays.array_data(lambda: _stored(table(), dtype), dtype)
    )
    return replace(tensor.with_parts({"palette": values}), dtype=indices, data=data)


def _keys(stored: Array, dtype: DType) -> Array:
    if dtype.kind != "float":
        return stored.view(np.uint8) if dtype.kind == "bool" else stored
    words = stored.view(f"i{stored.itemsize}")
    keys: Array = words >> dtype.bits - 1
    keys &= (1 << dtype.bits - 1) - 1
    keys ^= words
    return keys


def _stored(keys: Array, dtype: DType) -> Array:
    return _keys(keys, dtype).view(dtype.numpy)  # the mapping is its own inverse


def _numbers(keys: Array, dtype: DType) -> Array:
    stored = _stored(keys, dtype)
    return (floats.widen(stored, dtype) if dtype.kind == "float" else stored).astype(np.float64)


def _nearest_keys(numbers: Array, dtype: DType) -> Array:
    if dtype.kind == "float":
        return _keys(floats.narrow(numbers, dtype), dtype)
    below_overflow = np.nextafter(float(dtype.range[1] + 1), 0)
    return _keys(np.minimum(np.rint(numbers), below_overflow).astype(dtype.numpy), dtype)


def _kept(tensor: Tensor, nchannels: int, padded: bool) -> Array:
    """For each table, the stored values that padding may have."""
    if not padded or "zero_point" not in tensor.parts:
        return np.zeros((nchannels, int(padded)))
    zeros = arrays.load(tensor.parts["zero_point"]).astype(np.float64)
    return (
        np.unique(zeros)[None]
        if nchannels == 1
        else np.broadcast_to(zeros[:, None], (nchannels, 1))
    )


def _by_channel(tensor: Tensor, grid: Grid) -> Tensor:
    """The same elements, one channel after another."""
    grid = tuple(axis for axis in grid if axis[0] != 1)
    order = sorted(range(len(grid)), key=lambda axis: -grid[axis][1])
    if order == sorted(order):
        return tensor
    whole = arrays.load(tensor).reshape([length for length, _ in grid])
    return arrays.from_array("", whole.transpose(order), tensor.dtype)


def _tables(rows: Tensor, size: int, kept: Array) -> Iterator[Array]:
    """The tables of a tensor whose channels follow one another, a few at a time."""
    dtype, length = rows.dtype, rows.count // len(kept)

    def whole_rows(start: int, run: Array) -> Array:
        keys = np.sort(_keys(run, dtype).reshape(-1, length), axis=1)
        return _entries(keys, dtype, size, kept[start // length :][: len(keys)])

    def samples(start: int, run: Array) -> list[tuple[int, Array]]:
        pieces = np.split(_keys(run, dtype), range(length - start % length, len(run), length))
        return [(row, _sample(keys, size)) for row, keys in enumerate(pieces, start // length)]

    if length <= BLOCK:
        yield from arrays.map_blocks(whole_rows, rows, length)
        return
    found = chain.from_iterable(arrays.map_blocks(samples, rows, BLOCK))
    for row, pieces in groupby(found, itemgetter(0)):
        keys = np.sort(np.concatenate([sample for _, sample in pieces]))
        yield _entries(keys[None], dtype, size, kept[row : row + 1])


def _sample(keys: Array, size: int) -> Array:
    """A sample of many keys. It has more distinct values than a table holds if the whole does."""
    keys = np.sort(keys)
    distinct = keys[_firsts(keys)]
    places = np.linspace(0, len(distinct) - 1, min(len(distinct), size + 1)).round()
    return np.concatenate([keys[32::64], distinct[places.astype(np.intp)]])


def _firsts(keys: Array) -> Array:
    """Where a new value starts, along the last axis of sorted keys."""
    firsts = np.ones(keys.shape, bool)
    np.not_equal(keys[..., 1:], keys[..., :-1], out=firsts[..., 1:])
    return firsts


def _entries(rows: Array, dtype: DType, size: int, kept: Array) -> Array:
    """A table for each row.

    If the row's distinct values fit, they are the table, with the last repeated to fill it.
    Otherwise the table holds the centres of clusters.
    """
    firsts = _firsts(rows)
    counts = np.count_nonzero(firsts, axis=1)
    table = np.repeat(rows[:, -1:], size, axis=1)
    lossy = counts > size
    table[(np.arange(size) < counts[:, None]) & ~lossy[:, None]] = rows[firsts & ~lossy[:, None]]
    if not lossy.any():
        return table
    rows = rows[lossy]
    if rows.shape[1] > _SAMPLE:
        rows = rows[:, np.arange(_SAMPLE) * (rows.shape[1] - 1) // (_SAMPLE - 1)]
    numbers = _numbers(rows, dtype)
    if not np.isfinite(numbers[:, [0, -1]]).all():
        raise Error(
            f"it has more than {size} different values, and its NaN or infinity cannot be "
            "clustered; fix the source, or remove `palette`"
        )
    if kept.shape[1] > size:
        raise Error(
            f"its padding has {kept.shape[1]} different zero points, and the palette {size} "
            "entries; give the palette more `bits`, or the `axis` of the scales"
        )
    table[lossy] = _nearest_keys(clusters.centres(numbers, size, kept[lossy]), dtype)
    table.sort(axis=1)
    return table


def _bounds(table: Array, dtype: DType) -> Array:
    """For each entry but the first, the least key that is nearer to it than to the one before."""
    numbers = _numbers(table, dtype)
    middles = numbers[:, :-1] / 2 + numbers[:, 1:] / 2
    keys = _nearest_keys(middles, dtype)
    lower, upper = table[:, :-1], table[:, 1:]
    keys += (_numbers(keys, dtype) < middles) & (keys < upper)
    # A value that is in the table gets its own entry, even if it is NaN or -0.0.
    return np.hstack([table[:, :1], np.minimum(np.maximum(keys, lower + (lower < upper)), upper)])


def _search(bounds: Array, keys: Array, grid: Grid, start: int) -> Array:
    """For each key, the index of the last of its channel's bounds that it reaches."""
    size, flat = bounds.shape[1], bounds.reshape(-1)
    indices = np.empty(len(keys), np.uint8)
    places = channels.row_offsets(bounds, grid, start, len(keys))
    for first in range(0, len(keys), _BATCH):
        batch = slice(first, first + _BATCH)
        place, step = places[batch], size
        while step := step // 2:
            place += (keys[batch] >= flat[step:].take(place, mode="wrap")) * np.uint8(step)
        indices[batch] = place
    indices &= size - 1
    return indices
