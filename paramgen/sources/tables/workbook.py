"""Excel workbooks, whose sheets are read by the same rules as CSV."""

from __future__ import annotations

import io
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from paramgen.core import limits
from paramgen.core.errors import Error, nearest
from paramgen.core.items import Item
from paramgen.core.late import Late
from paramgen.sources.containers import archive
from paramgen.sources.source import Source
from paramgen.sources.tables.table import Grid, Row
from paramgen.sources.tables.table_cells import is_missing, number_places
from paramgen.sources.tables.table_titles import find_table
from paramgen.sources.tables.table_values import choose, to_tensor

CELLS = 20_000_000  # in the rectangle from A1 to a sheet's last row and column
_ROWS = 1 << 20  # the most that a sheet can have
# The end of a formula in a sheet's XML that no value follows, or none but 0.
_FORMULA = rb"<(?:/(?:\w+:)?f|(?:\w+:)?f(?:\s[^<>]*)?/)>"
_WITHOUT_VALUE = re.compile(_FORMULA + rb"(?!\s*<(?:\w+:)?v>[^<\s])")
_WITHOUT_VALUE_OR_ZERO = re.compile(_FORMULA + rb"(?!\s*<(?:\w+:)?v>(?!0<)[^<\s])")
_UNCALCULATED = re.compile(rb"""fullCalcOnLoad=["'](?:1|true)""")


def read_grid(source: Source) -> Grid:
    """The entry's sheet."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # openpyxl warns of features that it would not save again
        book = source.once("workbook", lambda: _Workbook(source))
        name = book.sheet_named(source.reading.sheet)
        return source.once(("sheet", name), lambda: book.grid(name))


def read(source: Source) -> list[Item]:
    reading, grid = source.reading, read_grid(source)
    if reading.cells is None:
        table = source.once((grid, reading.header), lambda: find_table(grid, reading))
    else:
        table = find_table(grid, reading)
    if source.account is not None:
        held = {row.number for row in grid.rows}
        source.account.skip((n for n in range(1, max(held)) if n not in held), "empty")
        source.account.skip((row.number for row in grid.remarks), "comment")
    return [to_tensor(choose(table, reading), source)]


class _Workbook:
    def __init__(self, source: Source) -> None:
        self._openpyxl = Late("openpyxl", "workbooks")
        self._source, self._members = source, archive.members(source)
        if (size := sum(member.size for member in self._members)) > limits.DECOMPRESSED_BYTES:
            raise Error(
                f"it expands to {size:,} bytes, and the limit is {limits.DECOMPRESSED_BYTES:,}; "
                "save the table as CSV"
            )
        self._sheets = self._load(data_only=True)

    def _load(self, data_only: bool) -> dict[str, Any]:
        # From memory, openpyxl neither minds the suffix nor leaves the file open.
        file = io.BytesIO(Path(self._source.path).read_bytes())
        book = self._openpyxl.load_workbook(
            file, read_only=True, data_only=data_only, keep_links=False
        )
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs state too small a size
        return {sheet.title: sheet for sheet in book.worksheets}

    def sheet_named(self, name: str | None) -> str:
        """The given sheet, or else the only one that holds numbers."""
        if name is not None:
            if found := [title for title in self._sheets if title.casefold() == name.casefold()]:
                return found[0]
            raise Error(f"it has no sheet {name!r}; {nearest(name, self._sheets)}")
        names = list(self._sheets)
        if len(names) > 1:
            names = self._source.once("numbers", lambda: list(filter(self._holds_numbers, names)))
        if not names:
            raise Error("none of its sheets holds numbers; check `file`")
        if len(names) > 1:
            listed = ", ".join(map(repr, names[:24]))
            raise Error(f"the sheets {listed} hold numbers; choose one with `sheet`")
        return names[0]

    def _holds_numbers(self, name: str) -> bool:
        if any(number_places(row.cells) for row in _rows(self._sheets[name])):
            return True
        return any(cell.startswith("=") for row in self.grid(name).rows for cell in row.cells)

    def grid(self, name: str) -> Grid:
        rows = list(_rows(self._sheets[name]))
        self._mark_formulas(name, rows)
        rows = [row for row in rows if any(row.cells)]
        width = max((len(row.cells) for row in rows), default=0)
        data, remarks = [], []
        for row in rows:
            row.cells.extend([""] * (width - len(row.cells)))
            if _is_comment(row.cells):
                remarks.append(row._replace(cells=[row.cells[0].lstrip("#%/ "), *row.cells[1:]]))
            else:
                data.append(row)
        return Grid(self._source.path, data, sheet=name, remarks=remarks)

    def _mark_formulas(self, name: str, rows: list[Row]) -> None:
        """Put each formula that has no stored value in its cell, which then holds no number.

        Some libraries store 0 for every formula, and ask the next program to calculate them.
        """
        suspects, pattern = {""}, _WITHOUT_VALUE
        if self._has("workbook.xml", _UNCALCULATED):
            suspects, pattern = {"", "0"}, _WITHOUT_VALUE_OR_ZERO
        if all(suspects.isdisjoint(row.cells) for row in rows) or not self._has(".xml", pattern):
            return  # openpyxl gives either values or formulas, so a second pass is costly
        formulas = self._source.once("formulas", lambda: self._load(data_only=False))[name]
        for row, written in zip(rows, _rows(formulas), strict=True):
            for place, cell in enumerate(written.cells):
                if cell.startswith("=") and row.cells[place] in suspects:
                    row.cells[place] = cell

    def _has(self, suffix: str, pattern: re.Pattern[bytes]) -> bool:
        def search() -> bool:
            parts = (member for member in self._members if member.name.endswith(suffix))
            return any(pattern.search(part.read(limits.DECOMPRESSED_BYTES)) for part in parts)

        return self._source.once(pattern, search)


def _is_comment(cells: list[str]) -> bool:
    """Whether a row is a comment. In a sheet, `#1` beside numbers is more likely a label."""
    is_marked = cells[0].startswith(("#", "%", "//"))
    is_error_value = is_missing(cells[0]) and cells[0].strip("#")
    return is_marked and not is_error_value and not number_places(cells)


def _rows(sheet: Any) -> Iterator[Row]:
    """Each row that the file has cells for, with its values as CSV would hold them."""
    width = 0
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        width = max(width, len(values))
        if number > _ROWS or (values and number * width > CELLS):
            raise Error(
                f"sheet {sheet.title!r} spans more than the limit of {CELLS:,} cells; delete "
                "stray cells far from the table, or save it as CSV"
            )
        if values:
            yield Row(number, number, list(map(_text, values)))


def _text(value: object) -> str:
    if isinstance(value, int | float):
        return str(value)
    if hasattr(value, "ref"):  # a formula that fills a range
        return getattr(value, "text", None) or "=TABLE()"
    return "" if value is None else str(value).strip()
