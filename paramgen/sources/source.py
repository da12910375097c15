"""What every reader is given, and the checks that they share."""

from __future__ import annotations

import os
import posixpath
import reprlib
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar, cast

from paramgen.core import limits
from paramgen.core.errors import Error
from paramgen.core.inputs import Inputs
from paramgen.core.stream import Data
from paramgen.core.tensor import Shape
from paramgen.manifest.model import Reading

T = TypeVar("T")


@dataclass
class Account:
    """What a reader of tables tells `inspect`: how it understood the file, and what it skipped."""

    facts: dict[str, object] = field(default_factory=dict)
    skipped: dict[int, str] = field(default_factory=dict)  # from a line's number to what it is

    def skip(self, lines: Iterable[int], kind: str) -> None:
        self.skipped.update(dict.fromkeys(lines, kind))


class Source(NamedTuple):
    name: str  # relative to the manifest
    path: str  # to open
    size: int
    inputs: Inputs
    reading: Reading = Reading()
    account: Account | None = None  # This is set only for `inspect`.

    @classmethod
    def find(cls, name: str, inputs: Inputs) -> Source:
        path = inputs.find(name)
        return cls(name, path, os.path.getsize(path), inputs)

    @classmethod
    def at(cls, path: str) -> Source:
        """A file that is named on the command line."""
        return cls.find(path.replace(os.sep, "/"), Inputs(str))

    @property
    def stem(self) -> str:
        """The name of a file's one unnamed tensor."""
        return posixpath.splitext(posixpath.basename(self.name))[0]

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` gives, which all of a job's entries for this file and `key` share."""
        memo = self.inputs.memo
        if (self.path, key) not in memo:
            memo[self.path, key] = make()
        return cast(T, memo[self.path, key])

    def side(self, name: str) -> Source:
        """A file that this one names. It becomes a build input."""
        name = posixpath.normpath(name.replace("\\", "/"))
        if name.split("/")[0] in ("", "..") or ":" in name or "\0" in name:
            raise Error(f"its side file {name!r} is outside its folder; keep the two together")
        return Source.find(posixpath.join(posixpath.dirname(self.name), name), self.inputs)

    def span(self, offset: int, nbytes: int) -> Data:
        """A range of the file, which must be there."""
        if offset < 0 or nbytes < 0 or offset + nbytes > self.size:
            raise Error(
                f"{nbytes:,} bytes are needed at offset {offset:,}, but {self.name} has "
                f"{self.size:,} in all; it is truncated or damaged, so copy or export it again"
            )
        return self.inputs.span(self.path, offset, nbytes)


def checked_shape(sizes: Iterable[object]) -> Shape:
    """A shape from a file's own claim."""
    shape = tuple(sizes)
    valid = tuple(size for size in shape if type(size) is int and 0 <= size < 2**63)
    if len(valid) < len(shape) or len(shape) > limits.NESTING:
        shown = reprlib.repr(list(shape))  # a pickle can nest anything here
        raise Error(f"{shown} is not a shape; the file is damaged, so export it again")
    return valid
