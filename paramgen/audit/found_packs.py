"""Finds the packs in a flash image, and offers each to the reader of packs."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import NamedTuple

from paramgen.audit.search import search
from paramgen.core import pack_format
from paramgen.core.inputs import Inputs
from paramgen.core.pack_format import HEADER, HEADER_CRC_OFFSET, INDEX_OFFSET, SIGNS, Header
from paramgen.core.stream import CHUNK, Data, Spans
from paramgen.image.flash_image import FlashImage
from paramgen.sources.source import Source

MOST_PACKS = 4096
_STARTS = {
    pack_format.MAGIC + struct.pack(f"{sign}I", pack_format.BYTE_ORDER_MARK): byteorder
    for byteorder, sign in SIGNS.items()
}


class FoundPack(NamedTuple):
    """What starts like a pack. It may still be damaged, even in its header."""

    address: int
    header: Header
    byteorder: str
    source: Source


class _Window(Spans):
    """Ranges of an image, counted from a pack's start."""

    def __init__(self, image: FlashImage, address: int) -> None:
        self._image, self._address = image, address

    def __call__(self, path: str, offset: int, nbytes: int) -> Data:
        start, end = self._address + offset, self._address + offset + nbytes
        return lambda: (self._image.read(a, min(CHUNK, end - a)) for a in range(start, end, CHUNK))


def find_packs(image: FlashImage) -> Iterator[FoundPack]:
    """In the order of their addresses. One that is a blob in another pack is left out."""
    hits = search(image, _STARTS, MOST_PACKS)
    end_of_last = 0
    for address, byteorder in sorted((a, _STARTS[start]) for start in hits for a in hits[start]):
        start = image.read(address, INDEX_OFFSET).ljust(INDEX_OFFSET, b"\xff")
        header = Header._make(struct.unpack_from(SIGNS[byteorder] + HEADER, start))
        if address < end_of_last or not (address == 0 or _is_plausible(header)):
            continue
        if image.read(address + header.size - 4, 4) == start[HEADER_CRC_OFFSET:]:
            end_of_last = address + header.size
        is_bare = not (address or image.has_addresses)
        name = image.at.file if is_bare else f"the pack at {image.place(address)}"
        inputs = Inputs(str)
        inputs.span = _Window(image, address)
        source = Source(name, image.at.file, image.held_from(address), inputs)
        yield FoundPack(address, header, byteorder, source)


def _is_plausible(header: Header) -> bool:
    """Whether this is likely a pack's header.

    The runtime's code also holds the magic number and the byte order mark, as constants.
    """
    signs = (
        header.version == pack_format.VERSION,
        header.alignment >= 4 and header.alignment.bit_count() == 1,
        header.count_ <= header.rows < header.words < header.size,
    )
    return sum(signs) >= 2
