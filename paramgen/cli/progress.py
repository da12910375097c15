"""The line that shows how far a long command has come."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from paramgen.core.stream import Progress


@contextmanager
def progress(
    quiet: bool = False, amount: Callable[[int], str] = lambda total: f"{total / 2**20:,.0f} MiB"
) -> Iterator[Progress | None]:
    """Show progress on a terminal, and nothing in a log. `amount` turns the total into text."""
    if quiet or not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        yield None
        return
    due, width = time.monotonic() + 0.25, 0

    def show(done: int, total: int) -> None:
        nonlocal due, width
        if time.monotonic() >= due:
            line = f"paramgen: {100 * done // max(total, 1)}% of {amount(total)}"
            print(f"\r{line}", end="", file=sys.stderr, flush=True)
            due, width = time.monotonic() + 0.1, len(line)

    try:
        yield show
    finally:
        if width:
            print(f"\r{'':{width}}\r", end="", file=sys.stderr, flush=True)
