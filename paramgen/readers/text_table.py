"""Rows of numbers with separators between them: CSV, TSV and their relatives."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

from paramgen.errors import Error, Location, nearest
from paramgen.readers.numbers import Number, from_numbers, parse_number, parse_numbers
from paramgen.readers.source import Source
from paramgen.readers.text_style import SAMPLE, Style, filled, find_style, is_blank, split
from paramgen.tensor import Shape, Tensor

if TYPE_CHECKING:
    from paramgen.arrays import Array

BULK = 1 << 18  # bytes from which numpy's parser repays its import
_FRACTION = re.compile(r"\s*[-+]?\d+(,\d+)?([eE][-+]?\d+)?\s*")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{,2}[,.]\d{3}")

Row = tuple[int, list[str]]  # a line's number and its cells


def read_plain(head: str, original: str, source: Source) -> Tensor | None:
    """A large table of which only the `head` has been read, if all of it is plain numbers."""
    from paramgen.readers.text_bulk import from_file

    lines = head.split("\n")
    try:
        style, columns = _layout(lines, original, source)
    except Error:  # the rest of the file may show otherwise
        return None
    table = from_file(source.path, lines, style, columns)
    return None if table is None else _tensor(table)


def read(text: str, original: str, source: Source) -> Tensor:
    """The table in `text`, which is `original` without its comments."""
    lines = text.split("\n")
    style, columns = _layout(lines, original, source)
    if source.reading.columns is None and _is_wrapped(lines, style):
        numbers = [
            number
            for line, cells in _rows(lines, style)
            for number in _numbers(cells, range(filled(cells)), Location(source.path, line))
        ]
        return from_numbers("", numbers, (len(numbers),))

    if _has_decimal_commas(lines, style, columns, source.path):
        lines = _with_points(lines, style)
    if source.size > BULK:
        from paramgen.readers.text_bulk import from_lines

        if (table := from_lines(lines, style, columns)) is not None:
            return _tensor(table)
    numbers = []
    for line, cells in _rows(lines, style):
        at = Location(source.path, line)
        if not filled(cells) <= style.width <= len(cells):
            raise Error(
                f"this row has {filled(cells)} cells, but the table has {style.width} columns; "
                "make the rows equally long, start a remark with #, or put [ ] around a list",
                at,
            )
        numbers += _numbers(cells, columns, at)
    return from_numbers("", numbers, _shape(len(numbers) // len(columns), len(columns)))


def _layout(lines: list[str], original: str, source: Source) -> tuple[Style, Sequence[int]]:
    """The table's style and the chosen columns, which its first rows show."""
    style = find_style(lines)
    if _is_column_of_fractions(lines, style, source):
        style = Style(None, style.start, 1)
    columns: Sequence[int] = range(style.width)
    if source.reading.columns is not None:
        above = original.split("\n", style.start)[: style.start]
        columns = [_column(column, above, style) for column in source.reading.columns]
    if style.separator == ";":
        _check_points(lines, style, columns, source.path)
    return style, columns


def _shape(rows: int, columns: int) -> Shape:
    return (rows * columns,) if 1 in (rows, columns) else (rows, columns)


def _rows(lines: list[str], style: Style) -> Iterator[Row]:
    for index in range(style.start, len(lines)):
        if not is_blank(lines[index]):
            yield index + 1, split(lines[index], style.separator)


def _numbers(cells: list[str], columns: Sequence[int], at: Location) -> list[Number]:
    if (numbers := parse_numbers([cells[column] for column in columns])) is not None:
        return numbers
    column = next(column for column in columns if parse_number(cells[column]) is None)
    if not cells[column]:
        raise Error(f"column {column} is empty; fill it in, or leave it out with `columns`", at)
    raise Error(
        f"{cells[column][:40]!r} in column {column} is not a number; correct it, leave the column "
        "out with `columns`, or start the line with # if it is a title or a remark",
        at,
    )


def _column(column: str | int, above: list[str], style: Style) -> int:
    """The place of a column, given by that or by its title. The titles may be in a comment."""
    if isinstance(column, int):
        if not 0 <= column < style.width:
            raise Error(f"there is no column {column}; they count from 0 to {style.width - 1}")
        return column
    known: list[str] = []
    for line in reversed(above):
        bare = line.lstrip("#%/ ")
        ways = [split(bare, separator) for separator in (style.separator, ",", None)]
        ways += [split(line, style.separator), [bare.strip()]]
        titles = next((cells for cells in ways if filled(cells) == style.width), [])
        for spell in (str, str.casefold):
            places = [n for n, title in enumerate(titles) if spell(title) == spell(column.strip())]
            if len(places) > 1:
                raise Error(f"columns {places} are all titled {column!r}; choose one by its number")
            if places:
                return places[0]
        known += filter(None, titles)
    advice = nearest(column, known) if known else "the table has no titles, so count from 0"
    raise Error(f"no column is titled {column!r}; {advice}")


def _is_wrapped(lines: list[str], style: Style) -> bool:
    """Whether the rows are one list, broken into lines after commas."""
    if style.separator != "," or not lines[style.start].rstrip().endswith(","):
        return False
    *body, last = (line.rstrip(" \t;") for line in lines[style.start :] if not is_blank(line))
    if not body or not all(line.endswith(",") and ",," not in line for line in body):
        return False
    commas = {line.count(",") for line in body}
    titles = [line for line in lines[: style.start] if not is_blank(line)][-1:]
    if any(filled(split(line, ",")) >= style.width > 1 for line in titles):
        return False
    if last.endswith(","):
        return len(commas) == 1 and last.count(",") < min(commas)
    return commas != {last.count(",")}  # equal counts are a table whose last cells are empty


def _is_column_of_fractions(lines: list[str], style: Style, source: Source) -> bool:
    """Whether lines such as `0,25` are one number each. Without a sign of that they are two."""
    if style.separator not in (",", None) or style.width > 2:
        return False
    rows = [line.strip() for line in lines[style.start : style.start + SAMPLE] if line.strip()]
    if not all(map(_FRACTION.fullmatch, rows)) or not any("," in row for row in rows):
        return False
    if any(re.match(r"-0,|0,0\d|.*,\d+[eE]-", row) for row in rows):  # no pair is written so
        return True
    titles = [line.strip(' "') for line in lines[: style.start] if line.strip()][-1:]
    if source.reading.columns is not None:
        return list(source.reading.columns) == titles
    doubtful = (
        any("," not in title for title in titles)
        or any(re.match(r"[-+]?[1-9]\d*,0\d", row) for row in rows)
        or (len(rows) > 2 and all(row.startswith("0,") for row in rows))
    )
    if doubtful:
        row = next(row for row in rows if "," in row)
        line = next(n for n in range(style.start, len(lines)) if lines[n].strip() == row) + 1
        raise Error(
            f"{row!r} may be one number or two; for one, write it with a decimal point and no "
            "other mark, and for two give `columns: [0, 1]`",
            Location(source.path, line),
        )
    return False


def _has_decimal_commas(lines: list[str], style: Style, columns: Sequence[int], path: str) -> bool:
    """Whether any cells have commas, which must then be decimal marks beyond doubt."""
    mark = '"' if style.separator == "," else ","
    body = "".join(lines[style.start :])
    if mark not in body:
        return False
    comma: tuple[int, str] | None = None
    point: tuple[int, str] | None = None
    pointed = "." in body
    certain = style.separator == ";"
    for line, cells in _rows(lines, style):
        for cell in (cells[column] for column in columns if column < len(cells)):
            if "," in cell:
                comma = comma or (line, cell)
                certain = certain or not _THOUSANDS.fullmatch(cell)
            if "." in cell:
                point = point or (line, cell)
        if comma and certain and not pointed:
            break
        if comma and point:
            raise Error(
                f"{comma[1][:40]!r} has a comma, and {point[1][:40]!r} on line {point[0]} a point; "
                "write all numbers with the same decimal mark and no thousands separators",
                Location(path, comma[0]),
            )
    if comma and not certain:
        raise Error(
            f"the comma in {comma[1]!r} may mark decimals or thousands; write the numbers with "
            "decimal points and no thousands separators",
            Location(path, comma[0]),
        )
    return comma is not None


def _check_points(lines: list[str], style: Style, columns: Sequence[int], path: str) -> None:
    """Where semicolons are usual, `4.000` among whole numbers is likely four thousand."""
    doubt, whole = None, False
    for line, cells in islice(_rows(lines, style), SAMPLE):
        for cell in (cells[column] for column in columns if column < len(cells)):
            if "." in cell and _THOUSANDS.fullmatch(cell):
                doubt = doubt or (line, cell)
            elif re.fullmatch(r"[-+]?\d{,3}", cell):
                whole = True
            else:
                return
    if doubt and whole:
        raise Error(
            f"the point in {doubt[1]!r} may mark decimals or thousands; write the numbers with no "
            "thousands separators, or with commas between the cells",
            Location(path, doubt[0]),
        )


def _with_points(lines: list[str], style: Style) -> list[str]:
    if style.separator != ",":
        return [line.replace(",", ".") for line in lines]
    quoted = re.compile(r'"[^"]*"')
    return [quoted.sub(lambda cell: cell[0].replace(",", "."), line) for line in lines]


def _tensor(table: Array) -> Tensor:
    from paramgen.arrays import from_array

    shape = _shape(*table.shape)
    return replace(from_array("", table.reshape(shape)), untyped=True, flat=len(shape) == 1)
