"""Digests of files, kept between runs so that a null build reads no weights.

SCons' own deciders either hash a recent file on every run or trust a whole-second timestamp.
"""

from __future__ import annotations

import atexit
import hashlib
import json
import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

Stamp = tuple[int, ...]


class Digests:
    def __init__(self, path: str, may_write: bool) -> None:
        self._path = path
        self._records: dict[str, Any] = {}
        with suppress(OSError, ValueError), open(path) as file:
            self._records = json.load(file)
        self._saved = dict(self._records)
        if may_write:
            atexit.register(self._save)

    def digest(self, path: str, algorithm: str = "sha256") -> str:
        """Of a file's contents; "" if it cannot be read."""
        stamp = _settled_stamp(path)
        key = f"{algorithm} of {path}"
        record = self._records.get(key)
        if stamp and record and tuple(record[0]) == stamp:
            return str(record[1])
        digest = _hash(path, algorithm, stamp or time.monotonic_ns())
        if stamp:
            self._records[key] = [stamp, digest]
        return digest

    def remember(
        self,
        key: str,
        compute: Callable[[], list[str]],
        basis: Callable[[list[str]], Sequence[str]],
    ) -> list[str]:
        """`compute()`, or its earlier result if `basis` of that result is as it was then."""
        record = self._records.get(key)
        if not record or list(basis(record[1])) != record[0]:
            result = compute()
            record = self._records[key] = [list(basis(result)), result]
        return list(record[1])

    def _save(self) -> None:
        if self._records != self._saved:
            with suppress(OSError):
                os.makedirs(os.path.dirname(self._path), exist_ok=True)
                with open(self._path, "w") as file:
                    file.write(json.dumps(self._records))


def _settled_stamp(path: str) -> Stamp | None:
    """What must change when the file does; None while a change could share its clock tick."""
    try:
        stat = os.stat(path)
    except OSError:
        return None
    changed = stat.st_mtime_ns if os.name == "nt" else stat.st_ctime_ns
    tick = 0.02 if changed % 10**9 else 2.0  # some file systems keep only whole seconds
    wait = tick - (time.time_ns() - changed) / 1e9
    if wait > 0.02 or (wait > 0 and stat.st_size < 1 << 20):
        return None
    time.sleep(max(wait, 0))  # cheaper than hashing a large file again on the next run
    return stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino


@cache  # several targets share their weights
def _hash(path: str, algorithm: str, stamp: object) -> str:
    digest = hashlib.new(algorithm, usedforsecurity=False)
    try:
        with open(path, "rb") as file:
            while chunk := file.read(1 << 20):
                digest.update(chunk)
    except OSError:
        return ""
    return digest.hexdigest()
