"""The table of emitters. Each is a module here with `emit(plan, pieces, *files)`."""

from __future__ import annotations

import re
from typing import NamedTuple

from paramgen.errors import Error, nearest
from paramgen.inputs import stem

RUNTIME = ("paramgen.h", "paramgen.c")
EMITTERS = {"object": ("o",), "c": ("c",), "asm": ("S", "bin"), "llvm": ("ll",)}  # their files


class OutputNames(NamedTuple):
    header: str
    table: str
    data: tuple[str, ...]

    def all(self) -> list[str]:
        return [self.header, self.table, *self.data, *RUNTIME]


def output_names(manifest: str, emit: str) -> OutputNames:
    """The files that a build writes. They follow from these two alone."""
    name = stem(manifest)
    if emit not in EMITTERS:
        raise Error(f"unknown emitter {emit!r}; {nearest(emit, EMITTERS)}")
    if name.lower() == "paramgen" or re.search(r'["\\\x00-\x1f]|\?\?', name):
        raise Error(f"{name}.h cannot be a header's name; rename the manifest {manifest}")
    return OutputNames(f"{name}.h", f"{name}.c", tuple(f"{name}_data.{e}" for e in EMITTERS[emit]))
