"""From lines of text to rows of cells."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from itertools import islice

from paramgen.core.errors import Error, Location
from paramgen.manifest.model import Reading
from paramgen.sources.tables.table import SAMPLE, Grid, Row, filled
from paramgen.sources.tables.table_cells import has_only_numbers, number_places
from paramgen.sources.tables.text_lines import is_blank

_SEPARATORS = (";", "\t", ",", "|", None)  # None is any white space
_DECLARED = re.compile(r'"?sep=([^\w"])"?[,;]*', re.IGNORECASE)  # a first line that Excel heeds
_TITLE_LINES = 100  # in which titles may have another separator than the data
_WORD = re.compile(r"(?<![\d.])[^\W\d]")
_DIGIT = re.compile(r"\d|\b(?:inf|nan|[a-f]{2,})\b", re.IGNORECASE)


def declared_separator(lines: list[str]) -> str | None:
    match = _DECLARED.fullmatch(lines[0].rstrip(" "))
    return match[1] if match else None


def find_separator(lines: list[str], skip: int, reading: Reading) -> str | None:
    """The separator that makes a line all numbers, or else the one that gives the most."""
    if declared := declared_separator(lines):
        return declared
    numeric = filter(_DIGIT.search, islice(lines, skip, None))
    sample = [_start_of(line) for line in islice(numeric, SAMPLE)]
    choices = list(_SEPARATORS)
    if reading.decimal == "comma" and not any('"' in line for line in sample):
        choices.remove(",")
    for place, line in enumerate(sample):
        if fitting := [s for s in choices if _is_all_numbers(line, s, reading)]:
            for later in sample[place : place + 20]:
                for separator in fitting:
                    if filled(split(later, separator)) > 1:
                        return separator
            if used := [s for s in fitting if s and s in line.lstrip()]:
                return used[0]
            return "\t" if '"' in line and "," in line else None

    def score(separator: str | None) -> tuple[bool, int, bool]:
        rows = [split(line, separator) for line in sample[len(sample) // 2 :][:5]]
        numbers = sum(len(number_places(cells, reading.radix)) for cells in rows)
        is_used = any(len(cells) > 1 for cells in rows)
        # Beside a semicolon or a tab, a comma may be a decimal mark.
        return bool(numbers) and is_used and separator in (";", "\t"), numbers, is_used

    return max(choices, key=score)


def _start_of(line: str) -> str:
    """Enough of a line to show its separator, ending after a digit if it is cut."""
    return line if len(line) < 4096 else re.sub(r"\D{1,99}\Z", "", line[:4096])


def _is_all_numbers(line: str, separator: str | None, reading: Reading) -> bool:
    cells = split(line, separator)
    if separator != "," and filled(cells) == 1 and "," in cells[0] and reading.decimal != "comma":
        return separator == ";" and len(cells) > 2  # `1,5` is two cells until shown otherwise
    return has_only_numbers(cells, reading.radix)


def split(line: str, separator: str | None) -> list[str]:
    """One line's cells."""
    if '"' in line:
        return _quoted(iter([line]), separator)
    return list(map(str.strip, _trimmed(line, separator).split(separator)))


def _trimmed(line: str, separator: str | None) -> str:
    """MATLAB ends a row with a semicolon, whatever separates its cells."""
    return line if separator == ";" else line.rstrip(" ;")


def _quoted(lines: Iterator[str], separator: str | None) -> list[str]:
    """The cells of the next row, which takes as many lines as its quotes span."""
    plain = (line if separator else line.replace("\t", " ").strip() for line in lines)
    ended = (_trimmed(line, separator) + "\n" for line in plain)
    try:
        cells = next(csv.reader(ended, delimiter=separator or " ", skipinitialspace=True))
    except csv.Error:
        limit = f"the limit of {csv.field_size_limit():,} characters"
        raise Error(f"a cell is longer than {limit}; look for a quote that is not closed") from None
    return list(map(str.strip, cells))


def to_grid(lines: list[str], originals: list[str], separator: str | None, path: str) -> Grid:
    """`lines` are the `originals` without their comments."""
    rows: list[Row] = []
    hidden = int(declared_separator(lines) is not None)
    index = number = hidden
    while index < len(lines):
        line, taken = lines[index], 1
        number += 1
        if line.count('"') % 2:
            cells, taken = _spanning(lines, index, separator, path)
        else:
            cells = split(line, separator)
        if not is_blank(line) or line.strip() == '""' or taken > 1:
            rows.append(Row(number, index + 1, cells or [line.strip()]))
        index += taken

    remarks: list[Row] = []
    others: list[Row] = []
    for number, (line, original) in enumerate(zip(lines[:SAMPLE], originals, strict=False), 1):
        if line != original or (number < _TITLE_LINES and _WORD.search(line[:80])):
            bare = original.lstrip("#%/ ")
            if line != original:
                remarks.append(Row(number, number, split(bare, separator)))
            ways = [[bare.strip()], split(original, separator), split(bare, None), split(bare, ",")]
            others += (Row(number, number, cells) for cells in ways)
    if separator and rows:
        _restore_text_cells(rows, lines, originals, separator)
    return Grid(path, rows, separator, remarks=remarks, other_splits=others, hidden=hidden)


def _spanning(
    lines: list[str], start: int, separator: str | None, path: str
) -> tuple[list[str], int]:
    """A row in which a quote may stay open, and the number of its lines."""
    rest = iter(range(start, len(lines) + 1))
    cells = _quoted((lines[n] if n < len(lines) else "" for n in rest), separator)
    end = next(rest, None)
    if end is None:
        raise Error("this quote is never closed; close it", Location(path, start + 1))
    return cells, end - start


def _restore_text_cells(
    rows: list[Row], lines: list[str], originals: list[str], separator: str
) -> None:
    """Restore cells that were taken for a comment but that the row needs, as in `probe #2,5,7`."""
    width = max(len(row.cells) for row in rows[:SAMPLE])
    for place, row in enumerate(rows):
        if len(row.cells) < width and (whole := originals[row.line - 1]) != lines[row.line - 1]:
            cells = split(whole, separator)
            if len(cells) == width and row.cells[-1] and not has_only_numbers(row.cells[-1:], 16):
                rows[place] = row._replace(cells=cells)
