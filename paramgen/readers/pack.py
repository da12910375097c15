"""paramgen's own packs. docs/pack-format.md specifies the bytes."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from dataclasses import replace

from zlib_ng.zlib_ng import crc32

from paramgen import dtypes, limits, pack_format, stream
from paramgen.errors import Error
from paramgen.pack_format import ENTRY, INDEX_OFFSET, LABEL_OFFSET, PARTS, SUMMARY, Header, split
from paramgen.readers.source import Source
from paramgen.stream import Chunk
from paramgen.tensor import Grid, Layout, Tensor

_DTYPES = {dtype.code: dtype for dtype in dtypes.DTYPES.values()}


def read(source: Source) -> list[Tensor]:
    pack = Pack(source)
    return [pack.tensor(row) for row in range(pack.header.count_)]


class Pack:
    """A pack whose checksums have been checked."""

    def __init__(self, source: Source) -> None:
        self._source = source
        start = self._bytes(0, INDEX_OFFSET)
        if not start.startswith(pack_format.MAGIC):
            raise Error("it is not a paramgen pack; write one with `paramgen pack`")
        self.byteorder = "big" if start[4] == 1 else "little"
        self._order = ">" if self.byteorder == "big" else "<"
        self.header = header = Header._make(self._unpack(start[:LABEL_OFFSET]))
        if header.version != pack_format.VERSION:
            raise Error(f"its format is version {header.version}; upgrade paramgen to read it")
        self._text = self._bytes(INDEX_OFFSET, min(4 * header.words, 2 * limits.INDEX_BYTES))
        self._words = self._unpack(self._text)
        data_start, data_crc = INDEX_OFFSET + len(self._text), 0
        (end_mark,) = self._unpack(self._bytes(header.size - 4, 4))
        for chunk in source.span(data_start, header.size - 4 - data_start)():
            data_crc = crc32(chunk, data_crc)
        index_crc = crc32(start[pack_format.CHECKED_FROM :] + self._text)
        found = index_crc, end_mark, data_crc, header.byte_order_mark
        if found != (*[header.index_crc] * 2, header.data_crc, pack_format.BYTE_ORDER_MARK):
            raise Error("its checksums are wrong; it is damaged or half written, so copy it again")
        self.label = start[LABEL_OFFSET:].partition(b"\0")[0].decode(errors="replace")

    def tensor(self, row: int) -> Tensor:
        *_, has_details, at = split(ENTRY, self._words[row])
        tensor = self._row(row)
        if self.header.slots:
            tensor = replace(tensor, name=self._string(at + 2 + len(tensor.shape)))
        if not has_details:
            return tensor
        layout_at, first_part, summary = self._words[at - 3 : at]
        present, encoded, axis, _, nterms = split(SUMMARY, summary)
        names = [part for bit, part in enumerate(PARTS) if present >> bit & 1]
        layout = None
        if layout_at:
            end = layout_at + 1 + self._words[layout_at]
            layout = Layout(self._string(end), self._words[layout_at + 1 : end])
        blocks = "a copy of GGUF blocks; take the tensor from the GGUF file"
        return replace(
            tensor,
            parts={part: self._row(first_part + i) for i, part in enumerate(names)},
            axis=axis - 1 if axis else None,
            grid=_grid(self._words[at - 3 - 3 * nterms : at - 3], tensor.count),
            layout=layout,
            refusal=blocks if encoded else "",
        )

    def _row(self, row: int) -> Tensor:
        code, ndim, _, at = split(ENTRY, self._words[row])
        nbytes, _, *shape = self._words[at : at + 2 + ndim]
        dtype = _DTYPES.get(code) or dtypes.palette_indices(split(SUMMARY, self._words[at - 1])[3])
        data = self._source.span(self._words[row - self.header.rows - 1], nbytes)
        if self.byteorder == "big":
            from paramgen.arrays import swapped

            data = swapped(data, dtype)
        tensor = Tensor("", dtype, tuple(shape), data)
        if tensor.nbytes != nbytes or not dtype.bits:
            raise Error(f"row {row}'s size does not fit its shape; the pack is damaged")
        return replace(tensor, data=_whole_elements(tensor)) if dtype.kind == "palette" else tensor

    def _bytes(self, offset: int, nbytes: int) -> bytes:
        return b"".join(self._source.span(offset, nbytes)())

    def _unpack(self, content: bytes) -> tuple[int, ...]:
        return struct.unpack(f"{self._order}{len(content) // 4}I", content)

    def _string(self, at: int) -> str:
        return self._text[4 * at : self._text.index(0, 4 * at)].decode()


def _whole_elements(tensor: Tensor) -> stream.Data:
    """Indices of 3, 5, 6 or 7 bits would straddle the ends of a file's chunks."""

    def chunks() -> Iterator[Chunk]:
        yield b"".join(tensor.data())

    return chunks


def _grid(backwards: tuple[int, ...], count: int) -> Grid | None:
    """The grid of the terms, which are stored backwards and innermost first."""
    terms = backwards[::-1]
    axes, inner = [], 1
    for stride, size, step in zip(terms[::3], terms[1::3], terms[2::3], strict=True):
        axes += [(stride // inner, 0), (size, step)]
        inner = stride * size
    return ((count // inner, 0), *reversed(axes)) if axes else None
