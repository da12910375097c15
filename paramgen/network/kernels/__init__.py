"""The kernels' C sources. KERNEL.c defines `pg_KERNEL`, and the headers hold what kernels share."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

FOLDER = os.path.dirname(os.path.abspath(__file__))

_INCLUDE = re.compile(r'^#include "(.+)"\n', re.MULTILINE)
_GUARD = re.compile(r"^#ifndef (PG_\w+_H)\n#define \1\n|^#endif /\* PG_\w+_H \*/\n", re.MULTILINE)


def source(kernels: Iterable[str]) -> str:
    """These kernels as one text, with each header that they include once, before its first use."""
    texts: dict[str, str] = {}

    def add(name: str) -> None:
        if name not in texts:
            with open(os.path.join(FOLDER, name), encoding="ascii") as file:
                text = file.read()
            for header in _INCLUDE.findall(text):
                add(header)
            texts[name] = _GUARD.sub("", _INCLUDE.sub("", text)).strip()

    add("base.h")
    for kernel in sorted(set(kernels)):
        add(f"{kernel}.c")
    return "\n\n".join(texts.values())
