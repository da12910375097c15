"""Tells one version of a file from another without reading it."""

from __future__ import annotations

import os
import time
from contextlib import suppress
from typing import NamedTuple

from paramgen.core.errors import Error

_TICK_NS = 11_000_000  # The clock of a file system ticks at least this often.


class Stamp(NamedTuple):
    """What changes whenever a path's contents do, even by `mv`, `cp -p` or a new link."""

    inode: int
    size: int
    mtime_ns: int
    ctime_ns: int
    links: int = 1

    @classmethod
    def of(cls, file: str | int) -> Stamp:
        stat = os.stat(file)
        return cls(stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_nlink)

    @property
    def changed_ns(self) -> int:
        # On Windows, ctime is the time of creation.
        return self.mtime_ns if os.name == "nt" else self.ctime_ns


def stamp_before_reading(path: str) -> Stamp:
    """A file's stamp. This waits until any further write is sure to change that stamp."""
    stamp = Stamp.of(path)
    age = time.time_ns() - stamp.changed_ns
    if 0 <= age < _TICK_NS:
        time.sleep((_TICK_NS - age) / 1e9)
    # One long write sets the times at its start. Linux makes this seek wait for its end.
    with suppress(OSError, AttributeError), open(path, "rb", buffering=0) as file:
        file.seek(0, os.SEEK_DATA)
    return stamp


def is_unchanged(file: str | int, stamp: Stamp) -> bool:
    with suppress(OSError):
        return Stamp.of(file) == stamp
    return False


def was_left_alone(file: str | int, stamp: Stamp) -> bool:
    """Like `is_unchanged`, for a file that is being read, where a new hard link is no fault.

    SCons links sources into variant folders while other steps run, and that changes their ctime.
    """
    with suppress(OSError):
        now = Stamp.of(file)
        return now == stamp or (now[:3] == stamp[:3] and max(now.links, stamp.links) > 1)
    return False


def changed_error(path: str) -> Error:
    return Error(f"{path} changed while it was being read; try again once it is complete")
