"""The form that text tables and workbooks share: rows of cells that know their places."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from paramgen.core.errors import Error, Location, nearest
from paramgen.manifest.model import Reading
from paramgen.sources.tables.table_cells import number_places

SAMPLE = 1000  # rows that are looked at to tell how a table is written
_RANGE = re.compile(r"([A-Z]{1,3})([1-9]\d{,8})(?::([A-Z]{1,3})([1-9]\d{,8}))?", re.ASCII)


class Row(NamedTuple):
    number: int  # from 1, with empty rows and comments counted
    line: int  # differs from `number` below a quoted cell that holds a line end
    cells: list[str]  # without quotes and the space around them


@dataclass(frozen=True, eq=False)
class Grid:
    """Every row of a text file or a sheet that is neither empty nor a comment."""

    path: str
    rows: list[Row]
    separator: str | None = ""  # None is any white space; a sheet has ""
    sheet: str = ""
    remarks: Sequence[Row] = ()  # Comments are split into cells too, since one may hold the titles.
    other_splits: Sequence[Row] = ()  # lines split by other separators, to look titles up in
    hidden: int = 0  # rows at the top that a spreadsheet does not show

    def error(self, row: Row, column: int | None, message: str) -> Error:
        """An error that names its row, and in a sheet its cell."""
        if not self.sheet:
            return Error(message, Location(self.path, row.line))
        place = f"row {row.number}" if column is None else f"cell {self.cell_name(row, column)}"
        return Error(f"sheet {self.sheet!r}, {place}: {message}")

    def cell_name(self, row: Row, column: int) -> str:
        letters = ""
        while column >= 0:
            letters, column = chr(ord("A") + column % 26) + letters, column // 26 - 1
        return f"{letters}{row.number - self.hidden}"


@dataclass(frozen=True, eq=False)
class Table:
    """A grid's rows of data, and the rows above them."""

    grid: Grid
    titles: list[Row]
    rows: list[Row]
    span: range  # the columns that the data fills
    is_stated: bool = False  # whether the entry says where the data starts

    def columns(self, wanted: Sequence[str | int] | None) -> Sequence[int]:
        """The places of columns that are given by title or by number; by default, of all."""
        if wanted is None:
            return self.span
        if not wanted:
            raise Error("`columns` is empty; list some, or remove it")
        return [self._column(column) for column in wanted]

    def _column(self, column: str | int) -> int:
        if isinstance(column, int):
            if not 0 <= column < self.span.stop:
                last = self.span.stop - 1
                raise Error(f"there is no column {column}; they count from 0 to {last}")
            return column
        title = column.strip()
        for row, index in self._title_index:
            alike = index.get(title.casefold(), [])
            places = [place for place in alike if row.cells[place] == title] or alike
            if len(places) > 1:
                raise Error(f"columns {places} are all titled {column!r}; choose one by its number")
            if places:
                return places[0]
        for row in self.titles:
            if title in row.cells[: self.span.stop]:
                raise self.grid.error(
                    row,
                    None,
                    f"this row has {filled(row.cells)} titles for {self.span.stop} columns; if "
                    f"they line up from the left, give `header: {self.rows[0].number - 1}`",
                )
        known = [cell for row, _ in self._title_index for cell in row.cells if cell]
        advice = nearest(column, known) if known else "the table has no titles, so count from 0"
        raise Error(f"no column is titled {column!r}; {advice}")

    @cached_property
    def title_rows(self) -> list[Row]:
        """The rows and comments above the data that line up with its columns, nearest first."""
        first, width = self.rows[0], self.span.stop
        is_trusted = self.is_stated and self.grid.separator is not None
        lined_up = [
            row
            for row in self.titles
            if is_trusted or filled(row.cells) == width or len(row.cells) == len(first.cells)
        ]
        return sorted(lined_up + self._fitting(self.grid.remarks), key=lambda row: -row.line)

    def _fitting(self, rows: Sequence[Row]) -> list[Row]:
        above = (row for row in reversed(rows) if row.line < self.rows[0].line)
        return [row for row in above if filled(row.cells) == self.span.stop]

    @cached_property
    def _title_index(self) -> list[tuple[Row, dict[str, list[int]]]]:
        indexed = []
        for row in self.title_rows + self._fitting(self.grid.other_splits):
            index: dict[str, list[int]] = {}
            for place, title in enumerate(row.cells[: self.span.stop]):
                index.setdefault(title.casefold(), []).append(place)
            indexed.append((row, index))
        return indexed

    @cached_property
    def ragged_row(self) -> Row | None:
        """The first row that is shorter or longer than the table is wide."""
        width = self.span.stop
        odd = (row for row in self.rows if len(row.cells) != width)
        return next((row for row in odd if not filled(row.cells) <= width <= len(row.cells)), None)


def filled(cells: Sequence[str]) -> int:
    """How many cells there are, not counting the empty ones at the end."""
    return next((place for place in range(len(cells), 0, -1) if cells[place - 1]), 0)


def cell_range(cells: str) -> tuple[range, range]:
    """The rows, from 1, and the columns, from 0, of a range such as `B2:D9`."""
    match = _RANGE.fullmatch(re.sub(r"[$ ]", "", cells.upper()))
    if not match:
        raise Error(f"`cells` takes a range such as B2:D9, or one cell, but found {cells[:40]!r}")
    top, bottom = int(match[2]), int(match[4] or match[2])
    left, right = (
        sum((ord(letter) - ord("A") + 1) * 26**n for n, letter in enumerate(reversed(letters)))
        for letters in (match[1], match[3] or match[1])
    )
    if top > bottom or left > right:
        raise Error(f"`cells: {cells}` runs backwards; put the top left cell first")
    return range(top, bottom + 1), range(left - 1, right)


def cut(grid: Grid, reading: Reading) -> Table:
    """The table in the entry's `cells`, all of which are data."""
    assert reading.cells is not None
    for key in "header", "columns":
        if getattr(reading, key) is not None:
            raise Error(f"`cells` already says which cells are the data; remove `{key}`")
    numbers, span = cell_range(reading.cells)
    start = bisect_left(grid.rows, numbers.start + grid.hidden, key=lambda row: row.number)
    rows = []
    for place, number in enumerate(numbers, start):
        if place >= len(grid.rows) or grid.rows[place].number != number + grid.hidden:
            raise Error(f"row {number} of `cells: {reading.cells}` is empty; correct the range")
        row = grid.rows[place]
        if len(row.cells) < span.stop:
            name = grid.cell_name(row, span.stop - 1)
            raise grid.error(row, None, f"this row has no cell {name}; correct `cells`")
        rows.append(row)
    top = grid.rows[0]
    has_titles = start > 0 and not number_places(top.cells)
    return Table(grid, [top] if has_titles else [], rows, span, is_stated=True)
