"""Between streams of bytes and numpy arrays. Importing this module imports numpy, which is slow.

An array here has one entry for each stored element, in the type that `DType.numpy` names.
"""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from paramgen.core import dtypes
from paramgen.core.allocator import keep_freed_pages
from paramgen.core.dtypes import DType
from paramgen.core.errors import Error
from paramgen.core.late import futures
from paramgen.core.stream import Chunk, Data
from paramgen.core.tensor import Tensor

Array = NDArray[Any]
T = TypeVar("T")

keep_freed_pages()

# This many elements are worked on at once, so that temporary arrays stay in the cache.
BLOCK = 1 << 18


def pack(array: Array, dtype: DType) -> Chunk:
    """The stored bytes of an array's elements."""
    flat = np.ascontiguousarray(array, dtype.numpy).reshape(-1).view(np.uint8)
    if dtype.bits >= 8:
        return flat.data
    nbytes = dtype.nbytes(len(flat))
    words = _padded(flat, 8) & (1 << dtype.bits) - 1
    # Indices are packed from the highest bit down. Each round joins neighbours into a wider word.
    if dtype.kind == "palette":
        for half in 1, 2, 4:
            words = words.view(f"<u{2 * half}")
            words = (words & (1 << 8 * half) - 1) << half * dtype.bits | words >> 8 * half
        groups = words.astype(">u8").view(np.uint8).reshape(-1, 8)
        return groups[:, -dtype.bits :].ravel()[:nbytes].data
    group = 8 // dtype.bits
    words = words.view(f"<u{group}")
    while group := group // 2:
        words |= words >> group * (8 - dtype.bits)
    return words.astype(np.uint8)[:nbytes].data


def unpack(chunk: Chunk, dtype: DType, count: int) -> Array:
    """The first `count` elements in stored bytes."""
    if dtype.bits >= 8:
        return np.frombuffer(chunk, dtype.numpy)[:count]
    packed = np.frombuffer(chunk, np.uint8)
    if dtype.kind == "palette":
        rows = _padded(packed, dtype.bits).reshape(-1, dtype.bits)
        groups = np.zeros((len(rows), 8), np.uint8)
        groups[:, -dtype.bits :] = rows
        words = groups.view(">u8").astype("<u8").reshape(-1)
        for half in 4, 2, 1:
            width = half * dtype.bits
            words = (words >> width | (words & (1 << width) - 1) << 8 * half).view(f"<u{half}")
        return words[:count]
    raised = np.empty((len(packed), 8 // dtype.bits), np.uint8)
    for place in range(raised.shape[1]):
        np.multiply(packed, 1 << 8 - dtype.bits * (place + 1), out=raised[:, place])
    elements = raised.view(dtype.numpy).reshape(-1)[:count]
    elements >>= 8 - dtype.bits
    return elements


def _padded(flat: Array, multiple: int) -> Array:
    missing = -len(flat) % multiple
    return np.concatenate([flat, np.zeros(missing, flat.dtype)]) if missing else flat


def blocks(tensor: Tensor, unit: int = 1) -> Iterator[tuple[int, Array]]:
    """A tensor's elements in flat runs, each with the index of its first.

    Every run but the last holds a multiple of `unit` elements.
    """
    held: list[Array] = []
    done = 0
    for start, block in _blocks(tensor):
        end = start + len(block)
        cut = end if end == tensor.count else end - end % unit
        if cut > done:
            head, block = block[: cut - start], block[cut - start :]
            yield done, np.concatenate([*held, head]) if held else head
            held, done = [], cut
        if len(block):
            held.append(block)


def _blocks(tensor: Tensor) -> Iterator[tuple[int, Array]]:
    start, count, step = 0, tensor.count, tensor.dtype.nbytes(BLOCK)
    for chunk in tensor.data():
        for offset in range(0, len(chunk), step):
            block = unpack(memoryview(chunk)[offset : offset + step], tensor.dtype, count - start)
            yield start, block
            start += len(block)


def map_blocks(compute: Callable[[int, Array], T], tensor: Tensor, unit: int = 1) -> Iterator[T]:
    """Call `compute` on each of `blocks`, in order. A large tensor uses several threads."""

    def quietly(start: int, block: Array) -> T:
        with np.errstate(all="ignore"):  # Conversions check their own results.
            return compute(start, block)

    if tensor.count <= 2 * BLOCK:
        yield from (quietly(*block) for block in blocks(tensor, unit))
        return
    threads = min(os.cpu_count() or 1, 4)
    pending: deque[futures.Future[T]] = deque()
    with futures.ThreadPoolExecutor(threads) as pool:
        for block in blocks(tensor, unit):
            pending.append(pool.submit(quietly, *block))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def mapped(compute: Callable[[int, Array], Array], tensor: Tensor, dtype: DType) -> Data:
    """The stream of `dtype` elements that `compute` makes from each block of a tensor."""
    return lambda: map_blocks(lambda start, block: pack(compute(start, block), dtype), tensor)


def load(tensor: Tensor) -> Array:
    """All of a tensor's elements."""
    whole = np.empty(tensor.count, tensor.dtype.numpy)
    for start, block in blocks(tensor):
        whole[start : start + len(block)] = block
    return whole.reshape(tensor.shape)


def array_data(make: Callable[[], Array], dtype: DType) -> Data:
    """The stream of an array that is made on each pass. A strided view is copied piecewise."""
    return joined_data(lambda: [make()], dtype)


def joined_data(make: Callable[[], Iterable[Array]], dtype: DType) -> Data:
    """The stream of several arrays' elements, one array after another."""

    def chunks() -> Iterator[Chunk]:
        run = np.empty(0, dtype.numpy)
        for array in make():
            for slab in _slabs(array.reshape(-1) if array.flags.c_contiguous else array):
                if whole := len(run) // 8 * 8:
                    yield pack(run[:whole], dtype)
                rest, run = run[whole:], _row_major(slab, dtype).reshape(-1)
                run = np.concatenate([rest, run]) if len(rest) else run
        if len(run):
            yield pack(run, dtype)

    return chunks


def _slabs(array: Array) -> Iterator[Array]:
    """Cut an array into consecutive slabs.

    Those of a transposed array are larger, to use whole cache lines.
    """
    most = BLOCK if array.flags.c_contiguous else max(4 * BLOCK, array.size // 16)
    if array.size <= most:
        yield array
    elif rows := most // (array.size // len(array)):
        yield from (array[start : start + rows] for start in range(0, len(array), rows))
    else:
        for row in array:
            yield from _slabs(row)


def _row_major(array: Array, dtype: DType) -> Array:
    """`ascontiguousarray`, but several times as fast for a transposed array.

    Tiles are read in memory order into a buffer that stays in the cache, and transposed from there.
    """
    line = 64  # bytes in a cache line
    if array.flags.c_contiguous or array.size < max(4096, 32 * array.shape[-1]):
        return np.ascontiguousarray(array, dtype.numpy)
    result = np.empty(array.shape, dtype.numpy)
    if abs(array.strides[-1]) < line:
        _assign(result, array)
        return result
    last = array.ndim - 1
    order = [last, *sorted(range(last), key=lambda axis: -abs(array.strides[axis]))]
    source, back = array.transpose(order), np.argsort(order)
    width = source[0].size
    rows = min(len(source), max(128, (1 << 15) // width))
    # Each row gets a spare cache line, or rows of 2**n bytes would evict each other from the cache.
    buffer = np.empty((rows, width + line // result.itemsize), dtype.numpy)[:, :width]
    for start in range(0, len(source), rows):
        tile = buffer[: len(source) - start].reshape(-1, *source.shape[1:])
        tile[...] = source[start : start + rows]
        _assign(result[..., start : start + rows], tile.transpose(back))
    return result


def _assign(target: Array, source: Array) -> None:
    """`target[...] = source`, without the short innermost loop that numpy would use."""
    if source.shape[-1] <= 8:
        for index in range(source.shape[-1]):
            target[..., index] = source[..., index]
    else:
        target[...] = source


def from_array(name: str, array: Array, dtype: DType | None = None) -> Tensor:
    """A tensor of an array's elements, in any memory order and byte order."""
    dtype = dtype or dtypes.from_numpy(array.dtype.kind, array.dtype.itemsize)
    if dtype is None:
        raise Error(f"{name!r} has numpy type {array.dtype}, which is not a plain number")
    return Tensor(name, dtype, array.shape, array_data(lambda: array, dtype))


def swapped(data: Data, dtype: DType) -> Data:
    """The same elements in the other byte order."""
    if dtype.word == 1:
        return data
    word = f"u{dtype.word}"
    return lambda: (
        np.frombuffer(chunk, f">{word}").astype(f"<{word}").view(np.uint8).data for chunk in data()
    )
