"""paramgen's own packs. docs/pack-format.md specifies the bytes."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from dataclasses import replace
from math import prod

from zlib_ng.zlib_ng import crc32

from paramgen.core import dtypes, limits, pack_format, strings
from paramgen.core.errors import Error
from paramgen.core.items import Item
from paramgen.core.late import arrays
from paramgen.core.pack_format import (
    ENTRY,
    HEADER,
    INDEX_OFFSET,
    PARTS,
    SIGNS,
    SUMMARY,
    Header,
    split,
)
from paramgen.core.tensor import Grid, Layout, Tensor, channel_count
from paramgen.sources import check_count
from paramgen.sources.encodings import undecodable
from paramgen.sources.source import Source

_DTYPES = {dtype.code: dtype for dtype in dtypes.DTYPES.values()}
# A tensor that has the first part of a pair also has the second.
_NEEDED_PARTS = ("scale", "zero_point"), ("zero_point", "scale"), ("multiplier", "shift")
_DAMAGED = "it is damaged, so copy or write it again"


def read(source: Source) -> list[Item]:
    pack = _Pack(source)
    return [pack.tensor(row) for row in range(pack.header.count_)]


def is_pack(source: Source) -> bool:
    return _bytes(source, 0, min(4, source.size)) == pack_format.MAGIC


def read_header(source: Source) -> tuple[Header, str]:
    """The header and the byte order of a pack that was written to its end."""
    if not is_pack(source):
        raise Error("it is not a paramgen pack; write one with `paramgen pack`")
    start = _bytes(source, 0, INDEX_OFFSET + 4)
    unfinished = Error("its end was never written; copy or write it again")
    if start[INDEX_OFFSET:] in (bytes(4), b"\xff" * 4):
        raise unfinished
    byteorder = "big" if start[4] == 1 else "little"
    header = Header._make(struct.unpack_from(SIGNS[byteorder] + HEADER, start))
    if header.version != pack_format.VERSION:
        raise Error(f"its format is version {header.version}; upgrade paramgen to read it")
    mark = start[pack_format.HEADER_CRC_OFFSET : INDEX_OFFSET]
    if struct.pack(f"{SIGNS[byteorder]}I", crc32(start[: pack_format.HEADER_CRC_OFFSET])) != mark:
        raise Error(f"its header's checksum is wrong; {_DAMAGED}")
    if _bytes(source, header.size - 4, 4) != mark:
        raise unfinished
    return header, byteorder


def _bytes(source: Source, offset: int, nbytes: int) -> bytes:
    return b"".join(source.span(offset, nbytes)())


class _Pack:
    """A pack whose checksums have been checked."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.header, self._byteorder = header, _ = read_header(source)
        check_count(header.count_)
        self._index = _bytes(source, INDEX_OFFSET, min(4 * header.words, 2 * limits.INDEX_BYTES))
        if crc32(self._index) != header.index_crc:
            raise Error(f"its index's checksum is wrong; {_DAMAGED}")
        start, crc = INDEX_OFFSET + len(self._index), 0
        for chunk in source.span(start, header.size - 4 - start)():
            crc = crc32(chunk, crc)
        if crc != header.data_crc:
            raise Error(f"its data's checksum is wrong; {_DAMAGED}")
        self._words = struct.unpack(f"{SIGNS[self._byteorder]}{header.words}I", self._index)

    def tensor(self, row: int) -> Tensor:
        *_, has_details, at = split(ENTRY, self._words[row])
        tensor = self._row(row)
        if self.header.slots:
            tensor = replace(tensor, name=self._string(at + 2 + len(tensor.shape)))
        if has_details:
            tensor = self._with_details(tensor, at)
        if not _parts_fit(tensor):
            raise Error(f"tensor {row}'s scales or palette do not fit it; {_DAMAGED}")
        return tensor

    def _with_details(self, tensor: Tensor, at: int) -> Tensor:
        layout_at, first_part, summary = self._words[at - 3 : at]
        present, encoded, axis, _, nterms = split(SUMMARY, summary)
        names = [part for bit, part in enumerate(PARTS) if present >> bit & 1]
        layout = None
        if layout_at:
            end = layout_at + 1 + self._words[layout_at]
            layout = Layout(self._string(end), self._words[layout_at + 1 : end])
        parts = {part: self._row(first_part + i) for i, part in enumerate(names)}
        if any(one in parts and other not in parts for one, other in _NEEDED_PARTS):
            raise Error(f"a tensor has only a part of its quantisation; {_DAMAGED}")
        tensor = replace(tensor.with_parts(parts), axis=axis - 1 if axis else None, layout=layout)
        if summary & pack_format.HOLDS_STRINGS:
            return _strings(tensor)
        if encoded:
            tensor = undecodable(tensor, "the pack holds it in its source's own encoding")
        grid = _grid(self._words[at - 3 - 3 * nterms : at - 3][::-1], tensor.count)
        same = not tensor.count or _varying(grid) == _varying(tensor.channel_grid)
        return tensor if same else replace(tensor, grid=grid)

    def _row(self, row: int) -> Tensor:
        code, ndim, _, at = split(ENTRY, self._words[row])
        nbytes, _, *shape = self._words[at : at + 2 + ndim]
        dtype = _DTYPES.get(code) or dtypes.palette_indices(split(SUMMARY, self._words[at - 1])[3])
        if dtype.code != code or not dtype.bits or dtype.nbytes(prod(shape)) != nbytes:
            raise Error(f"row {row}'s size does not fit its dtype and shape; {_DAMAGED}")
        span = data = self._source.span(self._words[row - self.header.rows - 1], nbytes)
        if dtype.kind == "palette":  # indices of 3 bits would straddle the ends of a file's chunks
            return Tensor("", dtype, tuple(shape), lambda: [b"".join(span())])
        if self._byteorder == "big":
            data = arrays.swapped(span, dtype)
        return Tensor("", dtype, tuple(shape), data)

    def _string(self, at: int) -> str:
        return self._index[4 * at : self._index.index(0, 4 * at)].decode()


def _strings(stored: Tensor) -> Tensor:
    content = b"".join(stored.data())
    shape = stored.layout.logical_shape if stored.layout else (0,)
    tensor = strings.tensor(stored.name, strings.decoded(content), shape)
    if tensor.count != strings.count(content) or b"".join(tensor.data()) != content:
        raise Error(f"the strings of {stored.name!r} do not fit their offsets; {_DAMAGED}")
    return tensor


def _grid(terms: Sequence[int], count: int) -> Grid:
    """The grid of terms that are given innermost first."""
    axes, inner = [], 1
    for stride, size, step in zip(terms[::3], terms[1::3], terms[2::3], strict=True):
        axes += [(stride // inner, 0), (size, step)]
        inner = stride * size
    return (count // inner, 0), *reversed(axes)


def _varying(grid: Grid) -> Grid:
    return tuple(axis for axis in grid if axis[0] != 1) if channel_count(grid) > 1 else ()


def _parts_fit(tensor: Tensor) -> bool:
    """Whether the parts are as `Tensor` promises to the rest of paramgen."""
    parts, grid = tensor.parts, tensor.channel_grid
    for name, part in parts.items():
        if name == "palette":
            right = part.shape[1:] == (1 << tensor.dtype.bits,) and part.dtype.kind != "palette"
        else:
            right = part.dtype == (dtypes.FLOAT32 if name == "scale" else dtypes.INT32)
        rows = part.shape[0] if name == "palette" and right else part.count
        if not right or (tensor.count and rows != 1 and rows < channel_count(grid)):
            return False
    return ("palette" in parts) == (tensor.dtype.kind == "palette") and prod(
        size for size, _ in grid
    ) == tensor.count
