"""Short samples of an array, by which it is recognised in an image that has no symbols."""

from __future__ import annotations

from collections.abc import Iterable
from operator import ne
from typing import NamedTuple

from paramgen.audit.search import SHORTEST
from paramgen.core.stream import Chunk

_WIDEST = 32
_PARTS = 4  # each part of an array gives one probe, so that one with a few changes is still found
_TRIES = 256
_LEAST_CHANGES = 6


class Probe(NamedTuple):
    offset: int
    content: bytes


def take_probes(chunks: Iterable[Chunk], nbytes: int) -> list[Probe]:
    """Reads the chunks to their end. An array that is too short or too plain gives no probes."""
    width = min(_WIDEST, nbytes // 2)
    step = max(width, nbytes // _TRIES, 1)
    probes: dict[int, Probe] = {}
    done = 0
    for chunk in chunks:
        for at in range(-done % step, len(chunk) - width + 1, step):
            part = (done + at) * _PARTS // max(nbytes, 1)
            if part not in probes and _is_telling(window := bytes(chunk[at : at + width])):
                probes[part] = Probe(done + at, window)
        if not probes and len(chunk) == nbytes <= _TRIES and _is_telling(bytes(chunk)):
            probes[0] = Probe(0, bytes(chunk))
        done += len(chunk)
    return list(probes.values())


def _is_telling(content: bytes) -> bool:
    """Whether these bytes are unlikely to be in an image by chance."""
    return len(content) >= SHORTEST and sum(map(ne, content, content[1:])) >= _LEAST_CHANGES
