"""Short samples of an array, by which it is recognised in an image that has no symbols."""

from __future__ import annotations

from collections.abc import Iterable
from operator import ne
from typing import NamedTuple

from paramgen.audit.search import SHORTEST
from paramgen.core.stream import Chunk

_WIDEST = 32
_STRETCHES = (
    # Each quarter of an array gives one sample, so that an array with a few changes is still found.
    4
)
_TRIES = 256
_LEAST_CHANGES = 6


class Sample(NamedTuple):
    offset: int
    content: bytes


def take_samples(chunks: Iterable[Chunk], nbytes: int) -> list[Sample]:
    """Reads the chunks to their end. An array that is too short or too plain gives no samples."""
    width = min(_WIDEST, nbytes // 2)
    step = max(width, nbytes // _TRIES, 1)
    samples: dict[int, Sample] = {}
    done = 0
    for chunk in chunks:
        for at in range(-done % step, len(chunk) - width + 1, step):
            stretch = (done + at) * _STRETCHES // max(nbytes, 1)
            if stretch not in samples and _is_telling(window := bytes(chunk[at : at + width])):
                samples[stretch] = Sample(done + at, window)
        if not samples and len(chunk) == nbytes <= _TRIES and _is_telling(bytes(chunk)):
            samples[0] = Sample(0, bytes(chunk))
        done += len(chunk)
    return list(samples.values())


def _is_telling(content: bytes) -> bool:
    """Whether these bytes are unlikely to be in an image by chance."""
    return len(content) >= SHORTEST and sum(map(ne, content, content[1:])) >= _LEAST_CHANGES
