"""A tensor's bytes as a stream that is read only when asked for. Nothing here needs numpy."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import IO

from paramgen.errors import Error

CHUNK = 1 << 20

Chunk = bytes | memoryview  # flat, with one byte per item

# Each call starts a new pass over the bytes. Every chunk but the last holds a multiple of eight
# elements, and a chunk is not changed once it has been yielded.
Data = Callable[[], Iterable[Chunk]]


def read_chunks(file: IO[bytes], nbytes: int, name: str) -> Iterator[bytes]:
    """The next `nbytes` of a buffered file, which errors call `name`."""
    for done in range(0, nbytes, CHUNK):
        size = min(CHUNK, nbytes - done)
        chunk = file.read(size)
        if len(chunk) < size:
            raise Error(f"{name} ends inside a tensor; it is truncated, or is still being written")
        yield chunk


def span(path: str, offset: int, nbytes: int) -> Data:
    """A range of a file."""

    def chunks() -> Iterator[bytes]:
        with open(path, "rb") as file:
            file.seek(offset)
            yield from read_chunks(file, nbytes, path)

    return chunks


def computed(make: Callable[[], Chunk]) -> Data:
    """Bytes that are made whole on each pass and not kept."""

    def chunks() -> Iterator[Chunk]:
        view = memoryview(make())
        return (view[start : start + CHUNK] for start in range(0, len(view), CHUNK))

    return chunks


def held(content: Chunk) -> Data:
    """Bytes that are already in memory."""
    return computed(lambda: content)
