"""Reads a binary header field by field, and steps over the tensors' bytes."""

from __future__ import annotations

import struct
from typing import IO, Any

from paramgen.core import limits
from paramgen.core.errors import Error


class Cursor:
    """A place in a file of `size` bytes. It reads no more in all than a header may hold."""

    def __init__(self, file: IO[bytes], size: int) -> None:
        self._file = file
        self._size = size
        self.at = file.tell()
        self._end = min(size, self.at + limits.HEADER_BYTES)  # of what may be read

    def read(self, nbytes: int) -> bytes:
        self.at += nbytes
        if nbytes < 0 or self.at > self._end:
            self._check(nbytes)
            raise Error(f"its header is over the limit of {limits.HEADER_BYTES >> 20} MiB")
        return self._file.read(nbytes)

    def line(self) -> bytes:
        """A short line of text, without its end."""
        length = len(self._file.readline(limits.NAME_BYTES))
        self._file.seek(self.at)
        return self.read(length).removesuffix(b"\n")

    def skip(self, nbytes: int) -> int:
        """Step over some bytes, and give their offset."""
        self.at += nbytes
        self._check(nbytes)
        self._end = min(self._size, self._end + nbytes)
        self._file.seek(self.at)
        return self.at - nbytes

    def unpack(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(layout, self.read(struct.calcsize(layout)))

    def _check(self, passed: int) -> None:
        if passed < 0 or self.at > self._size:
            raise Error(
                f"{passed:,} bytes are needed at offset {self.at - passed:,}, but there are "
                f"{self._size:,} in all; it is truncated or damaged, so copy or export it again"
            )
