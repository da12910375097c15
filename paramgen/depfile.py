"""A Make-style list of what a build read, for Make, Ninja and CMake."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from paramgen.errors import Error


def depfile(targets: Sequence[str], inputs: Sequence[str]) -> bytes:
    """Each input also gets an empty rule, so that Make goes on when one is no longer there."""
    names = list(dict.fromkeys(map(_escape, inputs)))
    rule = " \\\n  ".join([f"{' '.join(map(_escape, targets))}:", *names])
    return os.fsencode("\n".join([rule, "", *(f"{name}:" for name in names), ""]))


def _escape(path: str) -> str:
    drive, rest = os.path.splitdrive(path.replace(os.sep, "/"))
    if found := re.search(r"[\x00-\x1f;|=\\]", rest):
        raise Error(f"a depfile cannot name {path!r}, because of its {found[0]!r}; rename it")
    return drive + re.sub(r"[ #:]", r"\\\g<0>", rest).replace("$", "$$")
