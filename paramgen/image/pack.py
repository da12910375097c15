"""A pack: one position-independent image with the index and the data."""

from __future__ import annotations

import struct
from collections.abc import Iterable
from typing import BinaryIO

from zlib_ng.zlib_ng import crc32, crc32_combine

from paramgen.core import pack_format
from paramgen.core.errors import Error
from paramgen.core.pack_format import HEADER, INDEX_OFFSET, LABEL_BYTES, SIGNS, Header
from paramgen.core.stream import Progress
from paramgen.image.index import build_index
from paramgen.image.payloads import Payloads, Stored
from paramgen.image.schema import schema
from paramgen.plan.model import Placed, Plan


def write_pack(
    plan: Plan, label: str, out: BinaryIO, progress: Progress | None
) -> dict[str, Stored]:
    label_bytes = _encoded(label)
    if plan.target.lookup == "none":
        raise Error("a pack needs `lookup: name` or `id`", plan.target.at["lookup"])
    if "packs" in plan.facts.platform.missing_keys:
        raise Error(
            f"a pack needs a target other than {plan.facts.platform.name}", plan.target.at[""]
        )
    index = build_index(plan)
    nwords = len(index.words) + len(index.rows) + 1
    payloads = Payloads(plan, index.rows, progress)
    offsets, end, data_crc = _write_data(payloads, INDEX_OFFSET + 4 * nwords, out)
    if end + 4 >= 1 << 32:
        raise Error(f"the pack would take {end + 4:,} bytes, over the limit of 4 GiB; split it")

    sign = SIGNS[plan.facts.byteorder]
    words = struct.pack(f"{sign}{nwords}I", *index.with_checksums(payloads.stored), *offsets, 0)
    header = Header(
        pack_format.MAGIC,
        pack_format.BYTE_ORDER_MARK,
        pack_format.VERSION,
        schema(plan),
        end + 4,
        max([4, *(row.align for row in index.rows)]),
        crc32(words),
        data_crc,
        nwords,
        *index.sizes,
        label_bytes,
    )
    start = struct.pack(sign + HEADER, *header)
    header_crc = crc32(start).to_bytes(4, plan.facts.byteorder)
    out.write(header_crc)
    out.seek(0)
    out.write(start + header_crc + words)
    return payloads.stored


def _encoded(label: str) -> bytes:
    text = label.encode(errors="replace")
    if len(text) >= LABEL_BYTES:
        raise Error(f"the label has {len(text)} bytes; shorten it to {LABEL_BYTES - 1}")
    if b"\0" in text or text.decode() != label:
        raise Error(f"the label {label!a} has a NUL or a broken character; remove it")
    return text


def _write_data(payloads: Payloads, offset: int, out: BinaryIO) -> tuple[Iterable[int], int, int]:
    """Gives each array's offset, the end of the last word written, and the CRC of it all."""
    out.seek(offset)
    offsets: dict[str, int] = {}
    written: list[tuple[bytes, Placed]] = []
    for placed, chunks, same_as in payloads:
        if same_as:
            offsets[placed.symbol] = offsets[same_as.symbol]
            continue
        padding = bytes(-offset % placed.align)
        offsets[placed.symbol] = offset + out.write(padding)
        offset += len(padding) + sum(map(out.write, chunks))
        written.append((padding, placed))
    crc = 0
    for padding, placed in written:  # Combining the arrays' own CRCs saves a second pass over them.
        own = payloads.stored[placed.symbol].crc32
        crc = crc32_combine(crc32(padding, crc), own, placed.tensor.nbytes)
    padding = bytes(-offset % 4)
    return offsets.values(), offset + out.write(padding), crc32(padding, crc)
