"""The members of a zip file, as streams. `zipfile` reads the directory and none of the data."""

from __future__ import annotations

import struct
import zipfile
from collections.abc import Iterator
from typing import IO, NamedTuple

from zlib_ng import zlib_ng

from paramgen.core import limits
from paramgen.core.errors import Error
from paramgen.core.stream import CHUNK, Data
from paramgen.sources.source import Source

_LOCAL_HEADER = struct.Struct("<4s22xHH")

_ZIP64_END = struct.Struct("<4s28xQ58x")  # with the count of members, and the records after it
_MOST_MEMBERS = 2 * limits.TENSORS


class Member(NamedTuple):
    source: Source
    name: str
    size: int  # once expanded
    start: int  # of its bytes in the zip file
    stored: bool  # not compressed, so that `start` and `size` are a plain range of the file
    packed_size: int
    crc: int

    def data(self, offset: int = 0, nbytes: int | None = None) -> Data:
        """A range of the member, by default to its end. If stored, a plain span of the file."""
        nbytes = self._range(offset, nbytes)
        if self.stored:
            return self.source.span(self.start + offset, nbytes)
        return self.checked(offset, nbytes)

    def checked(self, offset: int = 0, nbytes: int | None = None) -> Data:
        """Like `data`, but each pass reads the whole member and checks its CRC."""
        wanted = self._range(offset, nbytes)
        if not self.stored and self.size > limits.DECOMPRESSED_BYTES:
            raise Error(
                f"{self.name!r} expands to {self.size:,} bytes, and the limit is "
                f"{limits.DECOMPRESSED_BYTES:,}; save it without compression"
            )

        def chunks() -> Iterator[bytes]:
            crc = 0
            runs = (offset, wanted, self.size - offset - wanted)
            for run, chunk in self._expand(runs):
                crc = zlib_ng.crc32(chunk, crc)
                if run == 1:
                    yield chunk
            if crc != self.crc:
                raise self._damaged("fails its CRC")

        return chunks

    def read(self, limit: int = limits.HEADER_BYTES) -> bytes:
        """The whole member, for one that describes the others."""
        if self.size > limit:
            raise Error(f"{self.name!r} has {self.size:,} bytes, and the limit is {limit:,}")
        return b"".join(self.data()())

    def head(self, nbytes: int) -> bytes:
        """At most the first `nbytes`, without expanding the rest."""
        return b"".join(chunk for _, chunk in self._expand((min(nbytes, self.size),)))

    def _range(self, offset: int, nbytes: int | None) -> int:
        nbytes = self.size - offset if nbytes is None else nbytes
        if offset < 0 or nbytes < 0 or offset + nbytes > self.size:
            raise Error(
                f"{nbytes:,} bytes are needed at offset {offset:,} of {self.name!r}, which has "
                f"{self.size:,}; it is truncated or damaged, so copy or export it again"
            )
        return nbytes

    def _expand(self, runs: tuple[int, ...]) -> Iterator[tuple[int, bytes]]:
        """Consecutive runs of these lengths, in chunks, each with the number of its run."""
        with open(self.source.path, "rb") as file:
            file.seek(self.start)
            inflater = None if self.stored else zlib_ng.decompressobj(-15)
            left = self.packed_size

            def take(size: int) -> bytes:
                nonlocal left
                if inflater is None:
                    return file.read(size)
                parts = []
                while size and not inflater.eof:
                    packed = inflater.unconsumed_tail
                    if not packed:
                        packed = file.read(min(left, size + 1024, CHUNK // 4))
                        left -= len(packed)
                    parts.append(inflater.decompress(packed, size))
                    size -= len(parts[-1])
                    if not packed and not parts[-1]:
                        break
                return b"".join(parts)

            for run, length in enumerate(runs):
                for done in range(0, length, CHUNK):
                    size = min(CHUNK, length - done)
                    try:
                        chunk = take(size)
                    except zlib_ng.error as error:  # type: ignore[misc]  # its stub is wrong
                        raise self._damaged(f"cannot be expanded ({error})") from None
                    if len(chunk) < size:
                        raise self._damaged("ends early")
                    yield run, chunk

    def _damaged(self, how: str) -> Error:
        return Error(f"{self.name!r} in {self.source.name} {how}; it is damaged, so copy it again")


def members(source: Source) -> list[Member]:
    """The files in a zip, in its own order."""
    with open(source.path, "rb") as file:
        _check_directory(file, source.size)
        try:
            entries = zipfile.ZipFile(file).infolist()
        except zipfile.BadZipFile as error:
            raise Error(
                f"it is not a whole zip archive ({error}); it is truncated or damaged, so copy "
                "or export it again"
            ) from None
        found = []
        for entry in entries:
            name, stored = entry.filename, entry.compress_type == zipfile.ZIP_STORED
            if name.endswith("/"):
                continue
            if entry.flag_bits & 1 or not (stored or entry.compress_type == zipfile.ZIP_DEFLATED):
                raise Error(f"{name!r} is encrypted, or not compressed by deflate; zip it plainly")
            source.span(entry.header_offset, _LOCAL_HEADER.size)
            file.seek(entry.header_offset)
            magic, *lengths = _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))
            start = file.tell() + sum(lengths)
            if magic != b"PK\3\4" or (stored and entry.compress_size != entry.file_size):
                raise Error(f"the zip header of {name!r} is damaged; copy or export it again")
            source.span(start, entry.compress_size)
            found.append(
                Member(source, name, entry.file_size, start, stored, entry.compress_size, entry.CRC)
            )
    return found


def _check_directory(file: IO[bytes], size: int) -> None:
    """Refuse a huge directory before `zipfile` parses it. Only zip64 can have one."""
    if size >= _ZIP64_END.size:
        file.seek(size - _ZIP64_END.size)
        magic, count = _ZIP64_END.unpack(file.read())
        if magic == b"PK\6\6" and count > _MOST_MEMBERS:
            raise Error(f"it has {count:,} members, and the limit is {_MOST_MEMBERS:,}; split it")
