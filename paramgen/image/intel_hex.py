"""Intel HEX, written as a stream. The libraries for it keep an object for every byte."""

from __future__ import annotations

from typing import IO

from paramgen.core.late import np

_RECORD, _SEGMENT = 16, 1 << 16  # data bytes in a line, and under one extended address
_DATA, _END, _EXTENDED_ADDRESS = 0, 1, 4  # record types


def write_hex(image: IO[bytes], address: int, out: IO[bytes]) -> None:
    """Write the rest of `image` as lying from `address` on."""
    start = image.tell()
    is_extended = address + image.seek(0, 2) - start > _SEGMENT
    image.seek(start)
    while segment := image.read(_SEGMENT - address % _SEGMENT):
        if is_extended:
            out.write(_records(_EXTENDED_ADDRESS, 0, (address >> 16).to_bytes(2, "big")))
        whole = len(segment) - len(segment) % _RECORD
        for first, end in (0, whole), (whole, len(segment)):
            if first < end:
                out.write(_records(_DATA, address % _SEGMENT + first, segment[first:end]))
        address += len(segment)
    out.write(_records(_END, 0, b""))


def _records(kind: int, offset: int, data: bytes) -> bytes:
    """The lines for whole records' worth of data, or for one shorter record."""
    size, count = min(len(data), _RECORD), max(len(data) // _RECORD, 1)
    offsets = offset + size * np.arange(count)
    rows = np.zeros((count, size + 5), np.uint8)
    rows[:, 0], rows[:, 1], rows[:, 2], rows[:, 3] = size, offsets >> 8, offsets & 0xFF, kind
    rows[:, 4:-1] = np.frombuffer(data, np.uint8).reshape(count, size)
    rows[:, -1] = -rows.sum(axis=1, dtype=np.int64) & 0xFF
    lines = rows.tobytes().hex("\n", size + 5).upper()
    return f":{lines}".replace("\n", "\n:").encode() + b"\n"
