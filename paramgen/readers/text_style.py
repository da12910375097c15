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
_BLANK = re.compile(r'[\s,;|"\x1a]*')  # DOS ends a file with 1A
_DIGIT = re.compile(r"\d|\b(?:inf|nan)\b", re.IGNORECASE)
# Not a number, but no title either: a typing slip, a spreadsheet's error, or `taps = 1`.
_SPOILT = re.compile(r"[^a-z]*\d(?!.*[a-z]{3}).*|#.*|n/?a|null|-|\w+ ?= ?[-+.\de]+,", re.IGNORECASE)

_DIRTY_FIRST = re.compile(r"\w+\n[a-z~<>]+ [-+]?[\d.]+")  # a column's title, then `about 0.5`


class Style(NamedTuple):
    separator: str | None
    start: int  # the index of the first line of data
    width: int


def is_blank(line: str) -> bool:
    return _BLANK.fullmatch(line) is not None


def split(line: str, separator: str | None) -> list[str]:
    """A line's cells, without quotes and the space around them."""
    if separator != ";":
        line = line.rstrip(" ;")
    if '"' in line:
        line = line if separator else line.replace("\t", " ").strip()
        cells = next(csv.reader([line], delimiter=separator or " ", skipinitialspace=True))
    else:
        cells = line.split(separator)
    return list(map(str.strip, cells))


def filled(cells: list[str]) -> int:
    """How many cells there are, not counting the empty ones at the end."""
    return next((place for place in range(len(cells), 0, -1) if cells[place - 1]), 0)


def is_number(cell: str) -> bool:
    return parse_number(cell.replace(",", ".")) is not None


def find_style(lines: list[str]) -> Style:
    rows = list(islice((n for n, line in enumerate(lines) if _DIGIT.search(line)), SAMPLE))
    if not rows:
        raise Error("it holds no numbers; check `file` and `format`")
    model, separator = _model(lines, rows)
    start = _first_row(lines, model, separator)

    # A last cell that is empty in the first row but not in its neighbours is a missing value.
    first = split(lines[start], separator)
    if first[-1]:
        return Style(separator, start, len(first))
    near = [line for line in lines[:start] if not is_blank(line)][-1:]
    near += [lines[row] for row in rows[:20] if row > start]
    alike = (cells for line in near if len(cells := split(line, separator)) == len(first))
    return Style(separator, start, max(map(filled, [first, *alike])))


def _model(lines: list[str], rows: list[int]) -> tuple[int, str | None]:
    """The first row of nothing but numbers, or else a typical row, and its separator."""
    for place, row in enumerate(rows):
        line = _start_of(lines[row])
        if fitting := [s for s in _SEPARATORS if _is_all_numbers(split(line, s), s)]:
            for later in rows[place : place + 20]:
                for separator in fitting:
                    if filled(split(_start_of(lines[later]), separator)) > 1:
                        return row, separator
            return row, next((s for s in fitting if s and s in line.lstrip()), None)
    row = rows[len(rows) // 2 if len(rows) > 2 else -1]
    line = _start_of(lines[row])
    counts = {s: sum(map(is_number, split(line, s))) for s in _SEPARATORS}
    if certain := [s for s in _SEPARATORS[:2] if counts[s]]:  # commas may then be decimal
        return row, certain[0]
    return row, max(counts, key=counts.__getitem__)


def _start_of(line: str) -> str:
    """Enough of a line to show its style, ending after a digit if it is cut."""
    return line if len(line) < 4096 else re.sub(r"\D{1,99}\Z", "", line[:4096])


def _is_all_numbers(cells: list[str], separator: str | None) -> bool:
    if separator != "," and filled(cells) == 1 and "," in cells[0]:
        return separator == ";" and len(cells) > 2  # `1,5` is two cells until shown otherwise
    return any(cells) and all(is_number(cell) for cell in cells if cell)


def _first_row(lines: list[str], model: int, separator: str | None) -> int:
    """Where the titles end. A faulty row must count as a row, or it would be lost in silence."""
    above = [n for n in range(model) if not is_blank(lines[n])]
    if not above:
        return model
    typical = split(lines[model], separator)
    width = filled(typical)
    places = [place for place, cell in enumerate(typical) if is_number(cell)]
    if width == 1 and _DIRTY_FIRST.fullmatch("\n".join(lines[n] for n in above[-2:])):
        return above[-1]
    doubtful, titled = None, False
    for n in above:
        cells = split(lines[n], separator)
        held = [cells[place] for place in places] if len(cells) >= len(typical) else [lines[n]]
        if len(cells) == len(typical) and all(map(is_number, held)):
            model = n
            break
        if _is_faulty_row(lines[n], cells, width) or (
            titled and len(places) < width and all(not cell or _is_spoilt(cell) for cell in held)
        ):
            doubtful = n if doubtful is None else doubtful
        elif filled(cells) >= width > 1 and not any(map(is_number, cells)):
            doubtful, titled = None, True  # settings such as `rate,48000` may stand above titles
    return model if doubtful is None else doubtful


def _is_spoilt(cell: str) -> bool:
    return _SPOILT.fullmatch(cell[:200]) is not None


def _is_faulty_row(line: str, cells: list[str], width: int) -> bool:
    count = filled(cells)
    if width == 1 and _is_spoilt(line.strip()):
        return True
    numbers = sum(is_number(cell) or (cell != "-" and _is_spoilt(cell)) for cell in cells)
    if count == width:
        return 2 * numbers >= count or is_number(cells[0])
    return 2 * numbers > count and (count > 1 or is_number(cells[0]))
