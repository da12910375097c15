"""A lock between processes that leaves no file behind, and that a killed process gives up."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

if sys.platform == "win32":
    import msvcrt

    @contextmanager
    def exclusive(path: str) -> Iterator[None]:
        # Windows deletes the file when its last user closes it.
        handle = os.open(path, os.O_CREAT | os.O_RDWR | os.O_TEMPORARY)
        try:
            msvcrt.locking(handle, msvcrt.LK_LOCK, 1)  # waits ten seconds, and then fails
            yield
        finally:
            os.close(handle)

else:
    import fcntl

    @contextmanager
    def exclusive(path: str) -> Iterator[None]:
        while True:
            with open(path, "ab") as file:
                with suppress(OSError):  # a few network file systems have no locks
                    fcntl.flock(file, fcntl.LOCK_EX)
                # If the last holder removed the file that we waited for, a newcomer may hold a new
                # one. Then we try again.
                if _is_at(file.fileno(), path):
                    try:
                        yield
                    finally:
                        with suppress(OSError):
                            os.unlink(path)
                    return

    def _is_at(handle: int, path: str) -> bool:
        with suppress(FileNotFoundError):
            return os.path.samestat(os.fstat(handle), os.stat(path))
        return False
