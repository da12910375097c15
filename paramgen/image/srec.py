"""Motorola S-records, written and read as a stream."""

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

# Each suffix, and the fewest bytes of an address that it asks for.
SUFFIXES = {".srec": 2, ".mot": 2, ".mhx": 2, ".sx": 2, ".s19": 2, ".s28": 3, ".s37": 4}
START = rb"S\d[\da-fA-F]{8}"
_BATCH = 1 << 16  # bytes that are turned into lines at once


def write_srec(image: IO[bytes], address: int, out: IO[bytes], least_width: int = 2) -> None:
    """Write all of `image` as lying from `address` on, with addresses as short as fit."""
    width = max(least_width, ((address + image.seek(0, 2) - 1).bit_length() + 7) // 8)
    image.seek(0)
    out.write(b"S0030000FC\n")
    while data := image.read(_BATCH):
        for addresses, rows in split(data, address):
            length, field = width + rows.shape[1] + 1, big_endian(addresses, width)
            out.write(format_lines(b"S%d" % (width - 1), [length, field, rows], 0xFF))
        address += len(data)
    no_entry_point = np.zeros((1, width), np.uint8)
    out.write(format_lines(b"S%d" % (11 - width), [width + 1, no_entry_point], 0xFF))


def read_srec(file: IO[bytes], path: str) -> Iterator[Fragments]:
    has_ended = False
    for records in read_records(file, path, b"S"):
        kinds = records.number(0)
        records.check(records.number(1) + 2, kinds + 0xFF & 0xFF)
        has_data = (kinds >= 1) & (kinds <= 3)
        widths = np.where(has_data, kinds + 1, 2)
        records.refuse(
            (kinds > 9) | (records.lengths < widths + 3), f"this is not an S-record; {DAMAGED}"
        )
        # A file ends with a count of its records, or with an entry point.
        has_ended = kinds[-1] >= 5
        yield records.fragments(has_data, records.number(2, 4) >> 8 * (4 - widths), widths + 2)
    if not has_ended:
        raise Error("it has no end record, so it is truncated; copy it again", Location(path))
