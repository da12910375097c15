"""Where the files that a manifest names really are, and which of them were used."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Callable

from paramgen.errors import Error, nearest
from paramgen.stream import Spans

# From a path relative to the manifest's folder, with forward slashes, to the path to open.
Locate = Callable[[str], str]


def stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


def beside(manifest: str) -> Locate:
    """The plain rule: paths are relative to the manifest."""
    return lambda name: os.path.join(os.path.dirname(manifest), name)


class Inputs:
    """Every file is opened by way of `find`, so `used` is what a build depends on."""

    def __init__(self, locate: Locate) -> None:
        self._locate = locate
        self.used: dict[str, str] = {}
        self.span = Spans()
        self.memo: dict[object, object] = {}  # what readers have parsed, for later entries

    def find(self, name: str) -> str:
        name = posixpath.normpath(name)
        if name not in self.used:
            path = self._locate(name)
            _check(path)
            self.used[name] = path
        return self.used[name]


def _check(path: str) -> None:
    if not os.path.isfile(path):
        folder, base = os.path.split(path)
        if os.path.exists(path):
            raise Error(f"{path} is not a regular file; name a weights file")
        if not os.path.isdir(folder or "."):
            raise Error(f"{path} does not exist: there is no folder {folder}")
        raise Error(f"{path} does not exist; {nearest(base, sorted(os.listdir(folder or '.')))}")
    with open(path, "rb") as file:
        if file.read(32).startswith(b"version https://git-lfs"):
            raise Error(f"{path} is a Git LFS pointer, not the data; fetch it with `git lfs pull`")
