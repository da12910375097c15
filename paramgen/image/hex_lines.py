"""What Intel HEX and S-records share: lines that are a mark and then bytes in hexadecimal.

Many lines are handled at once. The libraries for these formats hold the whole image, and take
each line on its own.
"""

from __future__ import annotations

import binascii
import re
from collections.abc import Iterator
from functools import cache
from typing import IO, TYPE_CHECKING, NamedTuple, NoReturn

from paramgen.core.errors import Error, Location
from paramgen.core.late import np
from paramgen.core.stream import CHUNK

if TYPE_CHECKING:
    from paramgen.core.arrays import Array

DAMAGED = "the file is damaged, so copy or write it again"
_LINE_BYTES = 16  # Each line that we write has this many bytes of data.
_COMMENT = re.compile(rb"(?:;|#|//)[^\r\n]*")
# White space, and what editors add: an end-of-file mark, byte order marks and the NULs of UTF-16.
_IGNORED = b" \t\r\n\x1a\0\xef\xbb\xbf\xfe\xff"


class Fragments(NamedTuple):
    """A batch of a file's data: the address and size of each fragment, and all their bytes."""

    addresses: Array
    sizes: Array
    data: bytes


def split(data: bytes, address: int) -> Iterator[tuple[Array, Array]]:
    """The addresses and the data of full lines, and then of a shorter one for what is left."""
    whole = len(data) - len(data) % _LINE_BYTES
    for first, end in (0, whole), (whole, len(data)):
        if size := min(end - first, _LINE_BYTES):
            rows = np.frombuffer(data, np.uint8)[first:end].reshape(-1, size)
            yield np.arange(address + first, address + end, size, dtype=np.int64), rows


def big_endian(numbers: Array, width: int) -> Array:
    """A row of `width` bytes for each number."""
    return numbers.astype(">u4").view(np.uint8).reshape(-1, 4)[:, 4 - width :]


def format_lines(mark: bytes, fields: list[Array | int], total: int) -> bytes:
    """A line for each row of the fields, with a checksum that brings its bytes' sum to `total`."""
    count = max(len(field) for field in fields if not isinstance(field, int))
    columns = [np.full((count, 1), f, np.uint8) if isinstance(f, int) else f for f in fields]
    width = sum(column.shape[1] for column in columns) + 1
    rows = np.hstack([*columns, np.zeros((count, 1 + width % 2), np.uint8)])
    rows[:, width - 1] = np.uint8(total) - np.einsum("ij->i", rows)
    digits = _digits_of_pairs().take(rows.view("<u2")).view(np.uint8)[:, : 2 * width]
    lines = np.empty((count, len(mark) + 2 * width + 1), np.uint8)
    lines[:, len(mark) : -1], lines[:, -1] = digits, ord("\n")
    for column, character in enumerate(mark):
        lines[:, column] = character
    return lines.tobytes()


@cache
def _digits_of_pairs() -> Array:
    """The four digits of every pair of bytes. Looking them up is faster than `hexlify`."""
    pairs = np.arange(1 << 16, dtype="<u2").tobytes()
    return np.frombuffer(binascii.hexlify(pairs).upper(), np.uint32)


def bare(text: bytes) -> bytes:
    """The text without comments and white space."""
    if any(sign in text for sign in (b";", b"#", b"/")):
        text = _COMMENT.sub(b"", text)
    return text.translate(None, _IGNORED)


class Records:
    """The records of some whole lines. The digit after an S-record's `S` is its first byte."""

    def __init__(self, text: bytes, mark: bytes, at: Location) -> None:
        self._text, self._mark, self._at = text, mark, at
        marked = bare(text).replace(b"S", b":0") if mark == b"S" else bare(text)
        marks = np.flatnonzero(np.frombuffer(marked, np.uint8) == ord(":"))
        first_digits = marks - np.arange(len(marks))
        try:
            self.bytes = np.frombuffer(binascii.unhexlify(marked.replace(b":", b"")), np.uint8)
        except binascii.Error:
            self._refuse_syntax()
        self.starts = first_digits // 2
        self.lengths = np.diff(self.starts, append=len(self.bytes))
        if marked[:1] not in b":" or (first_digits & 1).any() or (self.lengths < 5).any():
            self._refuse_syntax()

    def _lines(self) -> Iterator[tuple[Location, bytes]]:
        for number, line in enumerate(self._text.split(b"\n"), self._at.line):
            yield self._at._replace(line=number), bare(line)

    def _refuse_syntax(self) -> NoReturn:
        start = rb"S\d(?:[\da-fA-F]{2}){4,}" if self._mark == b"S" else rb":(?:[\da-fA-F]{2}){5,}"
        record = re.compile(rb"(?:%s)*" % start)
        places = (at for at, line in self._lines() if not record.fullmatch(line))
        raise Error(f"this line is not a whole record; {DAMAGED}", next(places, self._at))

    def refuse(self, wrong: Array, message: str) -> None:
        """Raises an error at the first record, if any, for which `wrong` is true."""
        if wrong.any():
            before = int(wrong.argmax())
            for at, line in self._lines():
                if (before := before - line.count(self._mark)) < 0:
                    raise Error(message, at)
            raise Error(message, self._at)

    def check(self, lengths: Array, totals: Array | int) -> None:
        """Each record must have this many bytes, and they must have this sum."""
        self.refuse(self.lengths != lengths, f"this record's length is wrong; {DAMAGED}")
        sums = np.add.reduceat(self.bytes, self.starts, dtype=np.uint8)
        self.refuse(sums != totals, f"this record's checksum is wrong; {DAMAGED}")

    def number(self, offset: int, width: int = 1) -> Array:
        """The big-endian number at this offset of each record."""
        value: Array = np.zeros(len(self.starts), np.int64)
        for place in range(offset, offset + width):
            value = value << 8 | self.bytes.take(self.starts + place, mode="clip")
        return value

    def fragments(self, has_data: Array, addresses: Array, heads: Array | int) -> Fragments:
        """The data, which lies between a record's first `heads` bytes and its checksum."""
        sizes = np.where(has_data, self.lengths - heads - 1, 0)
        stretches = np.stack([self.lengths - sizes - 1, sizes, np.ones_like(sizes)], axis=1)
        is_data = np.tile([False, True, False], len(sizes)).repeat(stretches.ravel())
        return Fragments(addresses, sizes, self.bytes[is_data].tobytes())


def read_records(file: IO[bytes], path: str, mark: bytes) -> Iterator[Records]:
    """A file's records, many at a time."""
    line, rest = 1, b""
    while text := rest + (more := file.read(CHUNK)):
        end = max(text.rfind(b"\n"), text.rfind(b"\r")) + 1 if more else len(text)
        if len(text) - end > CHUNK:
            raise Error(f"a line is over 1 MiB long; {DAMAGED}", Location(path, line))
        text, rest = text[:end], text[end:]
        records = Records(text, mark, Location(path, line))
        if len(records.starts):
            yield records
        line += text.count(b"\n")
