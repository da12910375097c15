"""A pack: one position-independent image with the index and the data."""

from __future__ import annotations

import struct
from typing import BinaryIO

from zlib_ng.zlib_ng import crc32

from paramgen import pack_format
from paramgen.emitters.header import schema
from paramgen.emitters.index import build_index
from paramgen.emitters.pieces import Pieces, Progress, Stored
from paramgen.errors import Error
from paramgen.pack_format import CHECKED_FROM, INDEX_OFFSET, LABEL_BYTES, Header
from paramgen.plan.model import Plan


def write_pack(
    plan: Plan, label: str, out: BinaryIO, progress: Progress | None
) -> dict[str, Stored]:
    text = label.encode(errors="replace")
    if len(text) >= LABEL_BYTES:
        raise Error(f"the label has {len(text)} bytes; shorten it to {LABEL_BYTES - 1}")
    if plan.target.lookup == "none" or plan.facts.avr:
        raise Error(
            "a pack needs `lookup: name` or `id`, and a target other than AVR", plan.target.at[""]
        )
    index = build_index(plan)
    nwords = len(index.words) + len(index.rows) + 1
    offset, data_crc = INDEX_OFFSET + 4 * nwords, 0
    out.seek(offset)
    pieces = Pieces(plan, index.rows, progress)
    offsets: dict[str, int] = {}

    def put(chunk: bytes | memoryview) -> None:
        nonlocal offset, data_crc
        data_crc = crc32(chunk, data_crc)
        offset += out.write(chunk)

    for placed, chunks, same_as in pieces:
        if same_as is None:
            put(bytes(-offset % placed.align))
        offsets[placed.symbol] = offsets[same_as.symbol] if same_as else offset
        for chunk in chunks:
            put(chunk)
    put(bytes(-offset % 4))
    if offset + 4 >= 1 << 32:
        raise Error(f"the pack would take {offset + 4:,} bytes, over the limit of 4 GiB; split it")

    def packed(*words: int) -> bytes:
        return struct.pack(
            f"{'<' if plan.facts.byteorder == 'little' else '>'}{len(words)}I", *words
        )

    header = Header(
        int.from_bytes(pack_format.MAGIC, "big"),
        pack_format.BYTE_ORDER_MARK,
        pack_format.VERSION,
        0,
        schema(plan),
        offset + 4,
        data_crc,
        max(4, *(row.align for row in index.rows)),
        nwords,
        *index.sizes,
    )
    rest = text.ljust(LABEL_BYTES, b"\0")
    rest += packed(*index.with_checksums(pieces.stored), *offsets.values(), 0)
    index_crc = crc32(packed(*header)[CHECKED_FROM:] + rest)
    out.write(packed(index_crc))
    out.seek(0)
    out.write(packed(*header._replace(index_crc=index_crc)) + rest)
    return pieces.stored
