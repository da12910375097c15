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

from paramgen.core.stamps import Stamp, is_unchanged, stamp_before_reading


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
        """The digest of a file's contents, or "" if it cannot be read."""
        key = f"{algorithm} of {path}"
        record = self._records.get(key)
        if record and is_unchanged(path, Stamp(*record[0])):
            return str(record[1])
        stamp = _settled_stamp(path)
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
    """A file's stamp, or None if the file is missing or could still change under the same stamp."""
    try:
        stamp = stamp_before_reading(path)
    except OSError:
        return None
    keeps_whole_seconds = stamp.changed_ns % 10**9 == 0  # as FAT does, in steps of two
    return None if keeps_whole_seconds and time.time_ns() - stamp.changed_ns < 2e9 else stamp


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
