"""Records from a table's rows. The fields' titles show where the table starts."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import prod

from paramgen.core.errors import Error, nearest
from paramgen.core.items import Hinted, with_places
from paramgen.core.late import load
from paramgen.core.numbers import from_numbers, parse_number, parse_numbers
from paramgen.core.tensor import Shape
from paramgen.manifest.kinds import TRUTH
from paramgen.manifest.model import Entry, Options
from paramgen.sources.records import doubts
from paramgen.sources.records.columns import Columns, Records
from paramgen.sources.source import Source
from paramgen.sources.tables import text_grid
from paramgen.sources.tables.table import SAMPLE, Grid, Row, Table, cell_range, filled
from paramgen.sources.tables.table_cells import is_dash, is_missing, is_number, is_slip
from paramgen.sources.tables.table_values import Chosen, choose, decimal_mark, with_points
from paramgen.sources.tables.text_lines import contents, is_blank, without_comments

# A tab comes first, so that a table of one column keeps its decimal commas.
_SEPARATORS = ("\t", ";", ",", "|", None)
_INDICES = re.compile(r"(?:\[\d+\]|[_. ]\d+)*")  # after the title of an array's element


def from_table(entry: Entry, source: Source, format: str) -> Records:
    titles = [options["column"] or name for name, options in entry.fields]
    titles += (column for column, _ in entry.where)
    is_placed = source.reading.header is not None or source.reading.cells is not None
    for _, options in entry.fields:
        if (options["column"] or "").isdecimal() and not is_placed:
            raise Error(
                "`column` takes a title, and not a position; if this is the title, give `header`",
                options.at["column"],
            )
    commented: list[Row] = []
    if format == "text":
        grid, commented = _text_grid(source, titles)
    else:
        grid = load("paramgen.sources.tables.workbook:read_grid")(source)
    top, below = _title_row(grid, titles, source)
    columns = {name: _columns(grid, top, name, options) for name, options in entry.fields}
    every = [column for own in columns.values() for column in own]
    below = doubts.without_repeated_titles(grid, top, below, every)
    units = {options["unit"] for _, options in entry.fields}
    if source.reading.header is None and len(below) > 1 and _holds_units(below[0], every, units):
        below = below[1:]
    if not below:
        raise grid.error(top, None, "there are no rows below these titles; add some")
    if source.reading.cells is None:
        doubts.check_widths(grid, top, below)
        doubts.check_comments(grid, top, commented, every)
        doubts.check_no_summary(grid, () if entry.where else below)
    width = max(map(len, (row.cells for row in below))) if grid.sheet else filled(top.cells)
    table = Table(grid, [top], below, range(width), is_stated=True)
    # Every row helps to settle the decimal mark, and must be as long as the titles.
    reading = source.reading._replace(columns=tuple(every), radix=10)
    mark = decimal_mark(choose(table, reading), source._replace(reading=reading))

    def read(place: int | None) -> Columns:
        chosen = table if place is None else replace(table, rows=[below[place]])
        shape: Shape = (len(below),) if place is None else ()
        fields = {
            name: _field(name, options, Chosen(chosen, columns[name]), mark, shape, source)
            for name, options in entry.fields
        }
        return Columns(shape, fields)

    places = [_columns(grid, top, column, Options())[0] for column, _ in entry.where]
    keys = [tuple(row.cells[place] for place in places) for row in below if places]
    return Records(keys, lambda place: f"row {below[place].number}", read)


def _text_grid(source: Source, titles: Sequence[str]) -> tuple[Grid, list[Row]]:
    """The file's cells, and the lines that were dropped as comments.

    The separator is the one that shows the most of these titles in one line.
    """
    original = contents(source)
    originals, lines = original.split("\n"), without_comments(original, source.path).split("\n")
    head = [line.lstrip("#%/ ") for line in originals[:SAMPLE]]
    head = [line for line in head if any(t.casefold() in line.casefold() for t in titles)]

    def score(separator: str | None) -> int:
        return max((_matches(text_grid.split(line, separator), titles) for line in head), default=0)

    separator = text_grid.declared_separator(lines) or max(_SEPARATORS, key=score)
    commented = [
        Row(number, number, text_grid.split(whole, separator))
        for number, (line, whole) in enumerate(zip(lines, originals, strict=True), 1)
        if line != whole and is_blank(line)
    ]
    return text_grid.to_grid(lines, originals, separator, source.path), commented


def _matches(cells: Sequence[str], titles: Sequence[str]) -> int:
    """How many of the titles these cells have, alone or with the indices of an array."""
    found = {cell.casefold() for cell in cells}
    found |= {re.sub(r"(?:\[0\]|[_. ]0){1,10}\Z", "", cell[:200]) for cell in found}
    return sum(title.casefold() in found for title in titles)


def _title_row(grid: Grid, titles: Sequence[str], source: Source) -> tuple[Row, list[Row]]:
    """The row that has the most of the titles, and the rows of data below it."""
    reading, rows = source.reading, grid.rows
    candidates = [*rows[:SAMPLE], *grid.remarks]
    if reading.cells is not None:
        if reading.header is not None:
            raise Error("`cells` already says which cells are the data; remove `header`")
        numbers, span = cell_range(reading.cells)

        def cropped(row: Row) -> Row:
            cells = (row.cells + [""] * span.stop)[span.start : span.stop]
            return row._replace(cells=[""] * span.start + cells)

        # The titles are the first row of the range, or the nearest above it.
        candidates = [cropped(r) for r in rows[::-1] if r.number - grid.hidden <= numbers.start]
        rows = [cropped(row) for row in rows if row.number - grid.hidden in numbers]
    elif reading.header is not None:
        candidates = [row for row in candidates if row.number <= reading.header]
        rows = [row for row in rows if row.number > reading.header]
    if not candidates:
        raise Error("the columns of records go by their titles, but there are none; add a row")
    top = max(candidates, key=lambda row: _matches(row.cells, titles))
    return top, [row for row in rows if row.line > top.line and any(row.cells)]


def _columns(grid: Grid, top: Row, name: str, options: Options) -> list[int]:
    """The places of a field's columns. An array has one for each element."""
    title, shape = options["column"] or name, options["shape"] or ()
    found: dict[tuple[int, ...], list[int]] = {}
    for place, cell in enumerate(top.cells):
        rest = cell.casefold().removeprefix(title.casefold())
        if cell.casefold().startswith(title.casefold()) and _INDICES.fullmatch(rest):
            found.setdefault(tuple(map(int, re.findall(r"\d+", rest))), []).append(place)
    places = []
    for index in _indices(shape):
        wanted = title + "".join(f"[{number}]" for number in index)
        alike = found.pop(index, [])
        alike = [place for place in alike if top.cells[place].startswith(title)] or alike
        if not alike:
            advice = nearest(wanted, filter(None, top.cells))
            raise grid.error(top, None, f"no column is titled {wanted!r}; {advice}")
        if len(alike) > 1:
            raise grid.error(top, None, f"columns {alike} are all titled {wanted!r}; rename one")
        places.append(alike[0])
    if shape and (beyond := [own[0] for index, own in found.items() if len(index) == len(shape)]):
        outside = f"{top.cells[beyond[0]]!r} is outside the shape {list(shape)} of {name!r}"
        raise grid.error(top, beyond[0], f"{outside}; correct `shape`, or rename the column")
    return places


def _indices(shape: Shape) -> Iterator[tuple[int, ...]]:
    """Unlike `itertools.product`, this takes no memory for a shape that is far too large."""
    for flat in range(prod(shape)):
        yield tuple(flat // prod(shape[axis + 1 :]) % size for axis, size in enumerate(shape))


def _holds_units(row: Row, columns: Sequence[int], units: set[str | None]) -> bool:
    """Whether a row holds units.

    Its fields' cells must be words that cannot be values, and its other cells must have no digit,
    as a serial number would.
    """
    own = set(columns)
    cells = [(place, cell) for place, cell in enumerate(row.cells) if cell and not is_dash(cell)]
    words = [cell for place, cell in cells if place in own]
    if any(re.search(r"\d", cell) for place, cell in cells if place not in own):
        return False
    return bool(words) and all(word in units or not _may_be_a_value(word) for word in words)


def _may_be_a_value(cell: str) -> bool:
    return is_number(cell) or is_missing(cell) or is_slip(cell) or cell.lower() in TRUTH


def _field(
    name: str, options: Options, chosen: Chosen, mark: str, shape: Shape, source: Source
) -> Hinted:
    texts = with_points(chosen.texts, mark, source.reading)
    if options["dtype"].kind == "bool":
        texts = [str(int(TRUTH[text.lower()])) if text.lower() in TRUTH else text for text in texts]
    if (numbers := parse_numbers(texts)) is None:
        index = next(n for n, text in enumerate(texts) if parse_number(text) is None)
        (row, _), cell = chosen.place(index), chosen.texts[index]
        found = f"is {cell[:40]!r}, not a number; correct it" if cell else "is empty; fill it in"
        if shape and row is chosen.table.rows[0] and not source.reading.cells:
            found += f", or give `header: {row.number}` if this row holds units"
        raise chosen.error(index, f"the field {name!r} {found}")
    item = from_numbers(name, numbers, shape + (options["shape"] or ()))
    return with_places(item, partial(chosen.describe, file=source.name))
