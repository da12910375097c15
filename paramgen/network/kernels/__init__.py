"""The kernels' C sources. KERNEL.c defines `pg_KERNEL`, and the headers hold what kernels share."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from paramgen.network.program import InstructionSet

FOLDER = os.path.dirname(os.path.abspath(__file__))

_INCLUDE = re.compile(r'^#include "(.+)"\n', re.MULTILINE)
_GUARD = re.compile(r"^#ifndef (PG_\w+_H)\n#define \1\n|^#endif /\* PG_\w+_H \*/\n", re.MULTILINE)


def source(kernels: Iterable[str]) -> str:
    """These kernels as one text, with each header that they include once, before its first use."""
    return "\n\n".join(_texts(kernels).values())


def microkernels(kernels: Iterable[str], instruction_set: InstructionSet) -> str:
    """The inner loops that `source` declares and leaves undefined. Most kernels need none."""
    if "microkernels.h" not in _texts(kernels):
        return ""
    return _read(f"{instruction_set.name.lower()}.h")[1]


def _read(name: str) -> tuple[list[str], str]:
    """The files that one includes, and the rest of its text."""
    with open(os.path.join(FOLDER, name), encoding="ascii") as file:
        text = file.read()
    return _INCLUDE.findall(text), _GUARD.sub("", _INCLUDE.sub("", text)).strip()


def _texts(kernels: Iterable[str]) -> dict[str, str]:
    texts: dict[str, str] = {}

    def add(name: str) -> None:
        if name not in texts:
            headers, text = _read(name)
            for header in headers:
                add(header)
            texts[name] = text

    add("base.h")
    for kernel in sorted(set(kernels)):
        add(f"{kernel}.c")
    return texts
