"""A tensor's bytes as a stream that is read only when asked for. Nothing here needs numpy."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import IO

from paramgen.core.errors import Error
from paramgen.core.stamps import Stamp, changed_error, was_left_alone

CHUNK = 1 << 20
_WINDOW = 1 << 16

Chunk = bytes | memoryview  # A memoryview must be a flat one of bytes.

# Each call starts a new pass over the bytes. Every chunk but the last holds a multiple of eight
# elements, and a chunk is not changed once it has been yielded.
Data = Callable[[], Iterable[Chunk]]

Progress = Callable[[int, int], None]  # It is called with the amount done and the total.


def read_chunks(file: IO[bytes], nbytes: int, name: str) -> Iterator[bytes]:
    """The next `nbytes` of a buffered file, which errors call `name`."""
    for done in range(0, nbytes, CHUNK):
        size = min(CHUNK, nbytes - done)
        chunk = file.read(size)
        if len(chunk) < size:
            raise Error(f"{name} ends inside a tensor; it is truncated, or is still being written")
        yield chunk


class Spans:
    """Ranges of files. Small neighbours share one read, since opening a file costs more."""

    def __init__(self, stamps: Mapping[str, Stamp]) -> None:
        self._stamps = stamps  # The offsets are valid only for the files with these stamps.
        self._window = "", 0, b""

    def __call__(self, path: str, offset: int, nbytes: int) -> Data:
        return partial(self._chunks if nbytes > _WINDOW else self._small, path, offset, nbytes)

    def _chunks(self, path: str, offset: int, nbytes: int) -> Iterator[bytes]:
        with open(path, "rb") as file:
            file.seek(offset)
            for chunk in read_chunks(file, nbytes, path):
                if not was_left_alone(file.fileno(), self._stamps[path]):
                    raise changed_error(path)
                yield chunk

    def _small(self, path: str, offset: int, nbytes: int) -> Iterator[bytes]:
        source, start, window = self._window
        if source != path or not start <= offset <= start + len(window) - nbytes:
            size = max(nbytes, min(_WINDOW, os.path.getsize(path) - offset))
            start, window = offset, b"".join(self._chunks(path, offset, size))
            self._window = path, start, window
        if nbytes:
            yield window[offset - start : offset - start + nbytes]


def computed(make: Callable[[], Chunk]) -> Data:
    """Bytes that are made whole on each pass and not kept."""

    def chunks() -> Iterator[Chunk]:
        view = memoryview(make())
        return (view[start : start + CHUNK] for start in range(0, len(view), CHUNK))

    return chunks


def held(content: Chunk) -> Data:
    """Bytes that are already in memory."""
    return computed(lambda: content)
