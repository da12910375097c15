"""The bytes of the index and of a pack, for their writers and reader. See docs/pack-format.md."""

from __future__ import annotations

from struct import calcsize
from typing import NamedTuple, get_args

from paramgen.core.tensor import Part

MAGIC = b"PGGP"
BYTE_ORDER_MARK = 0x01020304
VERSION = 1
LABEL_BYTES = 64
PARTS: tuple[Part, ...] = get_args(Part)  # in the order of paramgen_part


class Header(NamedTuple):
    """The start of a pack. The CRC of these fields comes right after them."""

    magic: bytes
    byte_order_mark: int
    version: int
    schema: int
    size: int
    alignment: int
    index_crc: int
    data_crc: int  # It covers all that lies between the index and the pack's last word.
    words: int
    rows: int
    count_: int
    seed: int
    buckets: int
    slots: int
    label: bytes

    @property
    def label_text(self) -> str:
        return self.label.partition(b"\0")[0].decode(errors="replace")


HEADER = f"4s13I{LABEL_BYTES}s"  # This is a `struct` format, to be put after one of `SIGNS`.
SIGNS = {"little": "<", "big": ">"}
HEADER_CRC_OFFSET = calcsize(f"<{HEADER}")
INDEX_OFFSET = HEADER_CRC_OFFSET + 4

# Bit fields, as (lowest bit, width).
ENTRY = {"dtype": (0, 5), "ndim": (5, 4), "has_details": (9, 1), "record": (10, 22)}
SUMMARY = {
    "parts": (0, 7),
    "encoded": (7, 1),
    "axis_plus_1": (8, 4),
    "index_bits": (12, 3),
    "terms": (16, 4),
}
HOLDS_STRINGS = 1 << 15  # This bit of the summary is ignored by the runtime of 0.1.0.

# Strings and records have no dtype codes. They are bytes with one of these layouts.
STRINGS_LAYOUT = "strings"
RECORDS_LAYOUTS = {"little": "records_le", "big": "records_be"}


def overhead(rows: int) -> int:
    """What a pack adds to a table's index: the header, the rows' offsets, a zero, the end mark."""
    return INDEX_OFFSET + 4 * (rows + 2)


def join(fields: dict[str, tuple[int, int]], *values: int) -> int:
    word = 0
    for (low, _), value in zip(fields.values(), values, strict=True):
        word |= value << low
    return word


def split(fields: dict[str, tuple[int, int]], word: int) -> list[int]:
    return [word >> low & (1 << width) - 1 for low, width in fields.values()]
