"""Aligned tables for the terminal."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

_WIDEST = 60  # a longer cell pushes only its own row out of line


def printable(text: str) -> str:
    """Text from a user's file, with what could move the cursor escaped."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def format_table(
    titles: Sequence[str], rows: Iterable[Sequence[str]], right: Collection[str] = ()
) -> str:
    """Lines with no final line end. Columns whose titles are in `right` are aligned right."""
    lines = [list(titles), *([printable(cell) for cell in row] for row in rows)]
    widths = [
        max((len(cell) for cell in column if len(cell) <= _WIDEST), default=0)
        for column in zip(*lines, strict=True)
    ]
    pads = [str.rjust if title in right else str.ljust for title in titles]
    return "\n".join(
        "  ".join(pads[n](cell, widths[n]) for n, cell in enumerate(line)).rstrip()
        for line in lines
    )
