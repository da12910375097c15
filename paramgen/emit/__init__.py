"""The table of emitters, and the names of the files that a build writes.

SCons imports these. CMake and Bazel get them from `paramgen describe`.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from paramgen.core.errors import Error, nearest
from paramgen.core.inputs import stem

RUNTIME = ("paramgen.h", "paramgen.c")


class Emitter(NamedTuple):
    emit: str  # the module:function that takes the plan, its stored arrays, and each open file
    suffixes: tuple[str, ...]  # of those files; the first is the one to compile or link
    needs_compiler: bool = True


EMITTERS = {
    "object": Emitter("paramgen.emit.object:emit", ("o",)),
    "c": Emitter("paramgen.emit.c:emit", ("c",), needs_compiler=False),
    "asm": Emitter("paramgen.emit.asm:emit", ("S", "bin")),
    "llvm": Emitter("paramgen.emit.llvm:emit", ("ll",)),
}


# By language: the module:function that gives the text for a plan, and the file's suffix.
BINDINGS = {"rust": ("paramgen.emit.rust:bindings", "rs")}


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
    data = tuple(f"{name}_data.{suffix}" for suffix in EMITTERS[emit].suffixes)
    return OutputNames(f"{name}.h", f"{name}.c", data)
