"""How a text table is written: its separator, its decimal mark and where its titles end."""

from __future__ import annotations

import csv
import re
from itertools import islice
from typing import NamedTuple

from paramgen.errors import Error
from paramgen.readers.numbers import parse_number

SAMPLE = 1000  # rows that are looked at to tell the style
_SEPARATORS = (";", "\t", ",", "|", None)  # None is any white space
_DIGIT = re.compile(r"\d|\b(?:inf|nan)\b", re.IGNORECASE)
# Not a number, but no title either: a typing slip, a spreadsheet's error, or `taps = 1`.
_SPOILT = re.compile(r"[^a-z]*\d(?!.*[a-z]{3}).*|#.*|n/?a|null|-|\w+ ?= ?[-+.\de]+,", re.IGNORECASE)

_DIRTY_FIRST = re.compile(r"\w+\n[a-z~<>]+ [-+]?[\d.]+")  # a column's title, then `about 0.5`


class Style(NamedTuple):
    separator: str | None
    start: int  # the index of the first line of data
    width: int


def is_blank(line: str) -> bool:
    return not line.strip(' \t,;|"\x1a\xa0')


def split(line: str, separator: str | None) -> list[str]:
    """A line's cells, without quotes and the space around them."""
    if separator != ";":
        line = line.rstrip(" ;")
    if '"' in line:
        line = line if separator else line.replace("\t", " ").strip()
        cells = next(csv.reader([line], delimiter=separator or " ", skipinitialspace=True))
    else:
        cells = line.split(separator)
    return [cell.strip() for cell in cells]


def filled(cells: list[str]) -> int:
    """How many cells there are, not counting the empty ones at the end."""
    return next((place for place in range(len(cells), 0, -1) if cells[place - 1]), 0)


def is_number(cell: str) -> bool:
    return parse_number(cell.replace(",", ".")) is not None


def find_style(lines: list[str]) -> Style:
    """The style of the first row of nothing but numbers or, if there is text in all, the last."""
    rows = list(islice((n for n, line in enumerate(lines) if _DIGIT.search(line)), SAMPLE))
    if not rows:
        raise Error("it holds no numbers; check `file` and `format`")
    for model in rows:
        if pure := [s for s in _SEPARATORS if _is_all_numbers(split(lines[model], s)[:SAMPLE], s)]:
            separator = _widest(pure, [lines[row] for row in rows if row >= model])
            break
    else:
        model = rows[len(rows) // 2 if len(rows) > 2 else -1]
        separator = next((s for s in _SEPARATORS if s and s in lines[model]), None)
    width = filled(split(lines[model], separator))

    above = [(n, split(lines[n], separator)) for n in range(model) if not is_blank(lines[n])]
    data = [n for n, cells in above if _is_data(cells, width, lines[n], bool(pure))]
    titles = [
        n for n, cells in above if filled(cells) >= width > 1 and not any(map(is_number, cells))
    ]
    if pure and titles:  # settings such as `rate,48000` may stand above the titles
        data = [n for n in data if n > titles[-1]]
    start = data[0] if data else model
    if width == 1 and _DIRTY_FIRST.fullmatch("\n".join(lines[max(start - 2, 0) : start])):
        start -= 1

    # A last cell that is empty in the first row but not in its neighbours is a missing value.
    first = split(lines[start], separator)
    near = [cells for n, cells in above if n < start][-1:]
    near += [split(lines[row], separator) for row in rows[:20] if row >= start]
    width = max([filled(first), *(filled(cells) for cells in near if len(cells) == len(first))])
    return Style(separator, start, width)


def _is_all_numbers(cells: list[str], separator: str | None) -> bool:
    if separator != "," and filled(cells) == 1 and "," in cells[0]:
        return separator == ";" and len(cells) > 2  # `1,5` is two cells until shown otherwise
    return any(cells) and all(is_number(cell) for cell in cells if cell)


def _widest(separators: list[str | None], lines: list[str]) -> str | None:
    """Of the separators that fit the first row, the first that parts any early row."""
    for line in lines[:20]:
        for separator in separators:
            if filled(split(line, separator)) > 1:
                return separator
    return next((s for s in separators if s and s in lines[0].lstrip()), None)


def _is_data(cells: list[str], width: int, line: str, pure: bool) -> bool:
    """Whether a line above the model row is a row too, perhaps a faulty one, and not a title."""
    count = filled(cells)
    numbers = sum(map(is_number, cells))
    if count == 1 and not numbers:
        return width == 1 and bool(_SPOILT.fullmatch(line.strip()[:200]))
    if not pure:
        return numbers > 1 or (numbers == 1 and count == width)
    numbers += sum(
        not is_number(c) and bool(_SPOILT.fullmatch(c[:200])) for c in cells if c.strip("-")
    )
    if count == width and (2 * numbers >= count or is_number(cells[0])):
        return True
    return 2 * numbers > count
