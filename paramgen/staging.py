"""Writes a set of files so that a failed or killed build leaves nothing that looks finished."""

from __future__ import annotations

import os
from contextlib import suppress
from types import TracebackType
from typing import BinaryIO

from paramgen.errors import Error


class Staging:
    """Files are written under temporary names, and on success moved into place in that order."""

    def __init__(self, owner: str) -> None:
        self._owner = owner  # keeps apart the builds that share a folder
        self._files: dict[str, BinaryIO] = {}

    def open(self, path: str) -> BinaryIO:
        folder, name = os.path.split(path)
        os.makedirs(folder or ".", exist_ok=True)
        # The name is fixed, so that the next build replaces what a killed one left.
        temporary = os.path.join(folder, f".{name}.{self._owner}.tmp")
        self._files[path] = open(temporary, "wb")  # noqa: SIM115
        return self._files[path]

    def update(self, path: str, content: bytes) -> None:
        """Write a file only if it changes, so that what depends on it is not rebuilt."""
        with suppress(OSError), open(path, "rb") as file:
            if file.read() == content:
                return
        self.open(path).write(content)

    def __enter__(self) -> Staging:
        return self

    def __exit__(
        self, kind: object, failure: BaseException | None, trace: TracebackType | None
    ) -> None:
        try:
            if failure is None:
                self._commit()
        except OSError as error:
            failure = error
        finally:
            for file in self._files.values():
                with suppress(OSError):
                    file.close()
                with suppress(OSError):
                    os.unlink(file.name)
        if isinstance(failure, OSError):
            place = failure.filename or next(reversed(self._files), "the output")
            raise Error(f"{place}: {failure.strerror}; nothing was written") from None

    def _commit(self) -> None:
        for file in self._files.values():
            file.close()
        for path, file in self._files.items():
            if _is_large(path):
                os.unlink(path)  # replacing it would make ext4 write the new file to disk now
            os.replace(file.name, path)


def _is_large(path: str) -> bool:
    return os.path.isfile(path) and os.path.getsize(path) > 1 << 18
