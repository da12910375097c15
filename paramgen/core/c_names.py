"""From any text to a C identifier."""

from __future__ import annotations

import re

_OTHER = re.compile(r"[^A-Za-z0-9]+")


def c_name(prefix: str, name: str) -> str:
    return prefix.rstrip("_") + _OTHER.sub("_", f"_{name}")
