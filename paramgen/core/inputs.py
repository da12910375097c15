"""Where the files that a manifest names really are, and which of them were used."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from paramgen.core.errors import Error, nearest
from paramgen.core.stamps import Stamp, changed_error, stamp_before_reading, was_left_alone
from paramgen.core.stream import Spans

# This maps a file's name in the manifest, with forward slashes, to the path to open.
Locate = Callable[[str], str]


def stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


def beside(manifest: str) -> Locate:
    """The default `Locate`, for which paths are relative to the manifest."""
    return lambda name: os.path.join(os.path.dirname(manifest), name)


class Folder(NamedTuple):
    """What is in a folder, as the build sees it."""

    names: frozenset[str]  # The name of a subfolder ends in a slash.
    path: str = ""  # This is empty if the folder is not on disk.
    stamp: Stamp | None = None  # It was taken before the folder was listed.


# This lists a folder, given its path relative to the manifest.
ListFolder = Callable[[str], Folder]


def folder_at(path: str, also: Iterable[str] = ()) -> Folder:
    """A folder on disk, with more names that the build system knows to belong in it."""
    if not os.path.isdir(path := os.path.join(path, ".")):
        return Folder(frozenset(also))
    stamp = stamp_before_reading(path)
    with os.scandir(path) as entries:
        names = [entry.name + "/" * entry.is_dir() for entry in entries]
    return Folder(frozenset([*names, *also]), os.path.dirname(path) or ".", stamp)


class Inputs:
    """The files that a job reads.

    Each is opened through `find` or `watch`, so `stamps` has them all.
    """

    def __init__(self, locate: Locate, list_folder: ListFolder | None = None) -> None:
        self._locate = locate
        self._list_folder = list_folder or (lambda name: folder_at(locate(name)))
        self.folders: dict[str, Folder] = {}  # Globs looked in these folders.
        self.used: dict[str, str] = {}  # from the manifest's name for a file to its path
        self.stamps: dict[str, Stamp] = {}  # by path, as each file was when first opened
        self.span = Spans(self.stamps)
        # Readers keep what they parsed here, for later entries.
        self.memo: dict[object, object] = {}

    def find(self, name: str) -> str:
        """The path of a file that the manifest names."""
        name = posixpath.normpath(name)
        if name not in self.used:
            path = self._locate(name)
            _check(path)
            self.used[name] = self.watch(path)
        return self.used[name]

    def listing(self, name: str) -> Folder:
        """What is in a folder, which then counts among the inputs."""
        name = posixpath.normpath(name)
        if name not in self.folders:
            self.folders[name] = self._list_folder(name)
        return self.folders[name]

    def watch(self, path: str) -> str:
        """Count a file among the inputs. Call this before reading it."""
        if path not in self.stamps and os.path.isfile(path):
            self.stamps[path] = stamp_before_reading(path)
        return path

    @contextmanager
    def unchanged(self, paths: Iterable[str] | None = None) -> Iterator[None]:
        """Fail if these inputs, by default all, are no longer as they were when first opened.

        A changed file may have been read as a mix of two versions, so this error replaces any
        other.
        """
        try:
            yield
        except Exception:
            self._check_stamps(paths)
            raise
        self._check_stamps(paths)

    def _check_stamps(self, paths: Iterable[str] | None) -> None:
        for path in self.stamps if paths is None else paths:
            if not was_left_alone(path, self.stamps[path]):
                raise changed_error(path) from None


def _check(path: str) -> None:
    if not os.path.isfile(path):
        folder, base = os.path.split(path)
        if os.path.exists(path):
            raise Error(f"{path} is not a regular file; name a weights file")
        if "*" in path:
            raise Error(f"{path} does not exist; for a glob, write `files` in place of `file`")
        if not os.path.isdir(folder or "."):
            raise Error(f"{path} does not exist: there is no folder {folder}")
        raise Error(f"{path} does not exist; {nearest(base, sorted(os.listdir(folder or '.')))}")
    with open(path, "rb") as file:
        if file.read(32).startswith(b"version https://git-lfs"):
            raise Error(f"{path} is a Git LFS pointer, not the data; fetch it with `git lfs pull`")
