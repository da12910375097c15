"""Intel HEX, written and read as a stream."""

from __future__ import annotations

from collections.abc import Iterator
from typing import IO

from paramgen.core.errors import Error, Location
from paramgen.core.late import np
from paramgen.image.hex_lines import (
    DAMAGED,
    Fragments,
    big_endian,
    format_lines,
    read_records,
    split,
)

SUFFIXES = ".hex", ".ihex", ".ihx", ".ihe", ".h86", ".mcs", ".eep"
START = rb":[\da-fA-F]{10}"
_SEGMENT = 1 << 16  # the bytes under one extended address
_DATA, _END, _SEGMENT_ADDRESS, _EXTENDED_ADDRESS, _LAST_TYPE = 0, 1, 2, 4, 5  # record types


def write_hex(image: IO[bytes], address: int, out: IO[bytes]) -> None:
    """Write the rest of `image` as lying from `address` on."""
    start = image.tell()
    is_extended = address + image.seek(0, 2) - start > _SEGMENT
    image.seek(start)
    while segment := image.read(_SEGMENT - address % _SEGMENT):
        if is_extended:
            record = bytes([2, 0, 0, _EXTENDED_ADDRESS, address >> 24, address >> 16 & 0xFF])
            out.write(f":{record.hex().upper()}{-sum(record) & 0xFF:02X}\n".encode())
        for offsets, rows in split(segment, address % _SEGMENT):
            out.write(format_lines(b":", [rows.shape[1], big_endian(offsets, 2), _DATA, rows], 0))
        address += len(segment)
    out.write(b":00000001FF\n")


def read_hex(file: IO[bytes], path: str) -> Iterator[Fragments]:
    base, has_ended = 0, False
    for records in read_records(file, path, b":"):
        sizes, kinds = records.number(0), records.number(3)
        records.check(sizes + 5, 0)
        records.refuse(
            kinds > _LAST_TYPE, "this type of record is not plain Intel HEX; give one board's file"
        )
        ends = kinds == _END
        records.refuse(
            ~ends & (has_ended | (ends.cumsum() > 0)),
            "this follows the end record, where a programmer stops reading; join files with a "
            "tool such as srec_cat",
        )
        has_ended |= bool(ends.any())
        sets_base = (kinds == _SEGMENT_ADDRESS) | (kinds == _EXTENDED_ADDRESS)
        records.refuse(sets_base & (sizes != 2), f"this address is not 2 bytes long; {DAMAGED}")
        bases = records.number(4, 2) << np.where(kinds == _EXTENDED_ADDRESS, 16, 4)
        bases = np.append(base, bases[sets_base])[sets_base.cumsum()]
        base = int(bases[-1])
        yield records.fragments(kinds == _DATA, bases + records.number(1, 2), 4)
    if not has_ended:
        raise Error("it has no end record, so it is truncated; copy it again", Location(path))
