"""Where paramgen's own files are, in a wheel and in a checkout."""

from __future__ import annotations

import os

PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
RUNTIME = os.path.join(PACKAGE, "runtime")
PROBE = os.path.join(PACKAGE, "toolchain", "probe.c")


def rules(*names: str) -> str:
    inside = os.path.join(PACKAGE, "rules")
    root = inside if os.path.isdir(inside) else os.path.join(os.path.dirname(PACKAGE), "rules")
    return os.path.join(root, *names)


def own_files() -> list[str]:
    """The files that decide what a build writes: a change to any of them must rebuild."""
    found = []
    for folder, folders, names in os.walk(PACKAGE):
        folders[:] = sorted(set(folders) - {"__pycache__", "rules"})
        found += [
            os.path.join(folder, n) for n in sorted(names) if n.endswith((".py", ".c", ".h", ".rs"))
        ]
    return found
