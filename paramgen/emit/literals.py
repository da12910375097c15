"""Elements as the text of C and LLVM literals. Rows are laid out by numpy, not one by one."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cache

import numpy as np

from paramgen.core.arrays import Array
from paramgen.core.dtypes import DType
from paramgen.core.stream import Chunk
from paramgen.manifest.model import ByteOrder

# Literals are held as cells: one row of characters each, where a NUL stands for no character.
_HEX = np.frombuffer(b"0123456789ABCDEF", np.uint8)
_RUN = 1 << 16


def words(chunks: Iterable[Chunk], dtype: DType, byteorder: ByteOrder) -> Iterator[Array]:
    """Runs of the elements' bit patterns. A complex number is two, and packed types are bytes."""
    kind = np.dtype(f"{'<' if byteorder == 'little' else '>'}u{dtype.word}")
    for chunk in chunks:
        whole = np.frombuffer(chunk, kind)
        for start in range(0, len(whole), _RUN):
            yield whole[start : start + _RUN].astype(kind.newbyteorder("="))


def beside(count: int, *columns: Array | bytes) -> Array:
    """Cells made of these cells and this fixed text, side by side."""
    blocks = [np.frombuffer(c, np.uint8)[None] if isinstance(c, bytes) else c for c in columns]
    return np.hstack([np.broadcast_to(block, (count, block.shape[1])) for block in blocks])


def as_cells(texts: Sequence[bytes] | Array) -> Array:
    array = np.asarray(texts, "S")
    return array.view(np.uint8).reshape(len(array), array.itemsize)


def hexadecimal(values: Array, digits: int) -> Array:
    cells = np.empty((len(values), digits), np.uint8)
    for place in range(digits):
        cells[:, place] = _HEX[(values >> values.dtype.type(4 * (digits - 1 - place))) & 15]
    return cells


@cache
def _decimal_table(itemsize: int, signed: bool) -> Array:
    patterns = np.arange(1 << 8 * itemsize, dtype=f"u{itemsize}")
    return as_cells([b"%d" % v for v in patterns.view(f"{'ui'[signed]}{itemsize}").tolist()])


def decimal(values: Array, signed: bool) -> Array:
    if values.itemsize == 1 or (values.itemsize == 2 and len(values) > 4096):
        return _decimal_table(values.itemsize, signed)[values]
    return as_cells([b"%d" % v for v in values.view(f"{'ui'[signed]}{values.itemsize}").tolist()])


def patched(cells: Array, where: Array, texts: Sequence[bytes]) -> Array:
    """The cells, with those at `where` replaced."""
    if not len(where):
        return cells
    patches = as_cells(texts)
    wide = np.zeros((len(cells), max(cells.shape[1], patches.shape[1])), np.uint8)
    wide[:, : cells.shape[1]] = cells
    wide[where] = 0
    wide[where, : patches.shape[1]] = patches
    return wide


def lines(cells: Array, per_line: int, start: bytes = b"   ", end: bytes = b"\n") -> bytes:
    count = -(-len(cells) // per_line)
    grid = np.zeros((count * per_line, cells.shape[1]), np.uint8)
    grid[: len(cells)] = cells
    return beside(count, start, grid.reshape(count, -1), end).tobytes().replace(b"\0", b"")


def braced(cells: Array, start: int, shape: Sequence[int]) -> Array:
    """The cells of arrays of this shape, from the flat index `start`, with their braces."""
    index = np.arange(start, start + len(cells))[:, None]
    sizes = np.cumprod(shape[::-1], dtype=np.int64)
    opening = (index % sizes == 0) * np.uint8(ord("{"))
    closing = ((index + 1) % sizes == 0) * np.uint8(ord("}"))
    return beside(len(cells), opening, cells, closing)


def structs(members: Sequence[Array], end: bytes) -> bytes:
    """A struct for each index of the members' first axis. Their second axis is their elements."""
    columns: list[Array | bytes] = [b"    {"]
    width = 0
    for member in members:
        for place in range(member.shape[1]):
            width += member.shape[2] + 1
            is_full = width > 96
            columns += (b"\n      " if is_full else b" ", member[:, place])
            width = member.shape[2] if is_full else width
    return beside(len(members[0]), *columns, b" " + end).tobytes().replace(b"\0", b"")


def fitting(cells: Array) -> int:
    """How many cells, a power of two, fit a line of 100 columns."""
    return 1 << max(96 // int(cells.shape[1]), 1).bit_length() - 1


@cache
def _escape_table(form: bytes, special: bytes) -> Array:
    plain = set(range(32, 127)) - set(special)
    return as_cells([bytes([byte]) if byte in plain else form % byte for byte in range(256)])


def escaped(values: Array, form: bytes, special: bytes) -> Array:
    """Bytes as the characters of a string: printable ones as they are, the rest by `form`."""
    return _escape_table(form, special)[values]
