"""Writes a set of files so that a failed or killed build leaves nothing that looks finished."""

from __future__ import annotations

import io
import os
from collections import deque
from contextlib import ExitStack, suppress
from types import TracebackType
from typing import TYPE_CHECKING, Any, BinaryIO

from paramgen.core.errors import Error
from paramgen.core.late import futures
from paramgen.outputs.locks import exclusive

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

# The second thread takes chunks of at least `_SMALL` bytes, once the file has `_LARGE` bytes.
_SMALL, _LARGE = 1 << 16, 32 << 20


class _File(io.BufferedWriter):
    """A large file is written by a second thread, while this one makes the next chunks."""

    def __init__(self, path: str) -> None:
        self._pool: Executor | None = None
        self._pending: deque[Future[int]] = deque()
        self._written = 0
        super().__init__(io.FileIO(path, "w"), _SMALL)

    def write(self, chunk: Any) -> int:
        while self._pending and (len(self._pending) > 8 or self._pending[0].done()):
            self._pending.popleft().result()
        self._written += len(chunk)
        if not self._pending and (len(chunk) < _SMALL or self._written < _LARGE):
            return super().write(chunk)
        if self._pool is None:
            self._pool = futures.ThreadPoolExecutor(1)
        self._pending.append(self._pool.submit(super().write, chunk))
        return len(chunk)

    def _finish_writes(self) -> None:
        if self._pool:
            self._pool.shutdown()
            self._pool = None
        while self._pending:
            self._pending.popleft().result()

    def seek(self, offset: int, whence: int = 0) -> int:
        self._finish_writes()
        return super().seek(offset, whence)

    def close(self) -> None:
        try:
            self._finish_writes()
        finally:
            super().close()


class Staging:
    """Files are written under temporary names, and on success moved into place in that order.

    Two jobs with the same main output take turns, so neither sees the other's files.
    """

    def __init__(self, main_output: str) -> None:
        self._main_output = main_output
        self._files: dict[str, BinaryIO] = {}
        self._taken: set[str] = set()  # those files' absolute paths
        self._placed: list[str] = []
        self._turn = ExitStack()

    def open(self, path: str) -> BinaryIO:
        if os.path.isdir(path):
            raise Error(f"{path} is a folder, so it cannot be written; nothing was written")
        if os.path.abspath(path) in self._taken:
            raise Error(f"two outputs would both be {path}; give one another name")
        self._taken.add(os.path.abspath(path))
        # The name is fixed, so that the next build replaces what a killed one left.
        self._files[path] = _File(_hidden(path, f"{os.path.basename(self._main_output)}.tmp"))
        return self._files[path]

    def update(self, path: str, content: bytes) -> None:
        """Write a file only if it changes, so that what depends on it is not rebuilt."""
        with suppress(OSError), open(path, "rb") as file:
            if file.read() == content:
                return
        self.open(path).write(content)

    def __enter__(self) -> Staging:
        try:
            self._turn.enter_context(exclusive(_hidden(self._main_output, "lock")))
        except OSError as error:
            raise self._explained(error) from None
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
            self._turn.close()
        if isinstance(failure, OSError):
            raise self._explained(failure) from None

    def _commit(self) -> None:
        for file in self._files.values():
            file.close()
        for path, file in self._files.items():
            if _is_large(path):
                os.unlink(path)  # Replacing it would make ext4 write the new file to disk at once.
            os.replace(file.name, path)
            self._placed.append(path)

    def _explained(self, error: OSError) -> Error:
        place = error.filename2 or error.filename or self._main_output
        outcome = "nothing was written"
        if self._placed:
            outcome = f"only {', '.join(self._placed)} could be written, so build again"
        return Error(f"{place}: {error.strerror}; {outcome}")


def _hidden(path: str, suffix: str) -> str:
    """The path of a hidden file beside this one. The folder is made if it is missing."""
    folder, name = os.path.split(path)
    os.makedirs(folder or ".", exist_ok=True)
    return os.path.join(folder, f".{name}.{suffix}")


def _is_large(path: str) -> bool:
    return os.path.isfile(path) and os.path.getsize(path) > 1 << 18
