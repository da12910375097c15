"""Where a table's titles end and its data starts."""

from __future__ import annotations

import re
from collections.abc import Sequence

from paramgen.core.errors import Error
from paramgen.manifest.model import Reading
from paramgen.sources.tables.table import SAMPLE, Grid, Row, Table, cut, filled
from paramgen.sources.tables.table_cells import (
    has_only_numbers,
    is_dash,
    is_missing,
    is_number,
    is_slip,
    number_places,
)
from paramgen.sources.tables.words import is_word

_WORD = re.compile(r"[^\W\d]{3}")
_LABEL = re.compile(r"[-+]?\d+(?:\.\d+)? ?°?(?![OolIeE]\b)[^\W\d_].*")  # such as `10K` or `3V3`
_ENDS_IN_A_VALUE = re.compile(r"[ =:~<>](?:-\d+|-?\d*\.\d+)(?:[eE][-+]?\d+)?\Z")
_ADDRESS = re.compile(r"@0*[1-9a-fA-F][0-9a-fA-F]*")  # in a Verilog memory file


def find_table(grid: Grid, reading: Reading) -> Table:
    """The data in a grid: where `cells` or `header` says, or else below the titles."""
    if reading.cells is not None:
        return cut(grid, reading)
    if reading.header is None:
        start = _first_row(grid, reading.radix)
    else:
        start = sum(row.number <= reading.header for row in grid.rows)
        if start == len(grid.rows):
            raise Error(f"`header: {reading.header}` leaves no rows of data; lower it")
    titles, rows = grid.rows[:start], grid.rows[start:]
    span = _span(grid, titles, rows)
    if span.stop > 1:  # in a single column, a line of `""` is a missing value
        rows = [row for row in rows if any(row.cells)]
    table = Table(grid, titles, rows, span, is_stated=reading.header is not None)
    if not table.is_stated:
        _check_first_row(table, reading.radix)
    return table


def _span(grid: Grid, titles: list[Row], rows: list[Row]) -> range:
    """The columns of the data. A cell that is empty only in some rows is a missing value."""
    first = rows[0].cells
    near = [row.cells for row in titles[-1:] + rows[:SAMPLE] if len(row.cells) == len(first)]
    left = 0
    if grid.sheet:  # a sheet's table need not start in column A
        above = [row for row in titles[-1:] if sum(map(bool, row.cells)) > 1]
        left = min(next(n for n, cell in enumerate(row.cells) if cell) for row in above + rows)
    return range(left, max(1, *map(filled, near)))


def _first_row(grid: Grid, radix: int | None) -> int:
    """The index of the first row of data.

    A faulty row must count as data, or it would be dropped as a title with no error.
    """
    rows = grid.rows
    model = _typical_row(rows, radix)
    typical = rows[model].cells
    width, places = filled(typical), number_places(typical, radix)
    start, is_titled = None, False
    for index, row in enumerate(rows[:model]):
        cells = row.cells
        is_aligned = len(cells) == len(typical) or filled(cells) <= width <= len(cells)
        held = [cells[place] for place in places] if is_aligned else cells
        if is_aligned and all(is_number(cell, radix) for cell in held):
            model = index
            break
        # Words that spaces separate line up with the columns only by chance.
        is_below_titles = is_titled and grid.separator is not None
        if _is_faulty_row(cells, held, len(places), is_aligned, is_below_titles):
            start = index if start is None else start
        elif filled(cells) >= width > 1 and not number_places(cells, radix):
            is_titled = True
            if start is not None and all(map(_is_setting, rows[start:index])):
                start = None  # settings such as `rate,48000` may stand above the titles
            elif start is not None:
                break
    start = model if start is None else start
    if start and _continues_upwards(rows, start, width):
        start -= 1
    return start


def _is_setting(row: Row) -> bool:
    return row.cells[0][:1].isalpha() and not is_missing(row.cells[0])


def _typical_row(rows: list[Row], radix: int | None) -> int:
    """The first row of nothing but numbers, or else the last of those that have the most."""
    best, most, seen = 0, 0, 0
    for index, row in enumerate(rows):
        if has_only_numbers(row.cells, radix):
            return index
        if count := len(number_places(row.cells, radix)):
            best, most = (index, count) if count >= most else (best, most)
            if (seen := seen + 1) == SAMPLE:
                break
    if most:
        return best
    if rows and all(is_word(cell, 16) for cell in rows[-1].cells if cell):
        raise Error("it holds no numbers in base 10; for bare hex words, give `radix: 16`")
    raise Error("it holds no numbers; check `file` and `format`")


def _is_faulty_row(
    cells: list[str], held: Sequence[str], columns: int, is_aligned: bool, is_titled: bool
) -> bool:
    """Whether a row above the numbers is data. `held` are its cells that stand over numbers."""
    held = list(filter(None, held))
    if not held:
        return is_titled and any(cells)
    if filled(cells) == 1 and not cells[0].strip("#"):
        return False  # This is a line of `#` that was drawn across the file.
    if any(map(is_missing, held)) or all(map(is_dash, held)) or _ADDRESS.fullmatch(cells[0]):
        return True
    numbers = sum(map(is_number, held))
    alike = sum(is_number(cell) or is_slip(cell) for cell in held)
    if not numbers:
        if len(held) == 1 < columns or sum(map(is_dash, held)) + alike < len(held):
            return False
        return is_titled or columns == 1 or not all(map(_LABEL.fullmatch, held))
    if is_number(cells[0]) and (is_aligned or is_titled or not any(map(_WORD.search, held))):
        return True
    return (is_titled or 2 * alike >= len(held)) if is_aligned else 2 * alike > len(held)


def _continues_upwards(rows: list[Row], start: int, width: int) -> bool:
    """Whether the row right above the numbers holds a value, although it starts with a letter."""
    above = [cell for cell in rows[start - 1].cells if cell]
    below = [cell for row in rows[start : start + 20] for cell in row.cells[:64] if cell]
    if not above:
        return width == 1  # pandas writes a missing value as `""`
    if all(is_word(cell, 16) for cell in above + below):
        if {len(cell) for cell in above} == {len(cell) for cell in below}:
            is_padded = any(re.match(r"0.", cell) for cell in below)
            if is_padded or re.fullmatch(r"(?!adc|dac).{4,}", above[0].lower()):
                return True
        if above[0].lower().startswith("ff"):  # a negative number
            return True
    text = " ".join(above)
    if re.search(r"= *[-+]?\.?\d[^ ]*\Z", text) and not rows[start - 1].cells[-1]:
        return not rows[start].cells[-1] and width == 1  # a list that starts as `taps = 1,`
    is_below_a_title = start > 1 and re.fullmatch(r"\w+", " ".join(rows[start - 2].cells))
    return width == 1 and bool(("=" in text or is_below_a_title) and _ENDS_IN_A_VALUE.search(text))


def _check_first_row(table: Table, radix: int | None) -> None:
    """Refuse a first row of numbers that may be titles or an axis, if it has no titles above."""
    first, below, span = table.rows[0], table.rows[1:20], table.span
    titles = [row for row in table.title_rows if all(row.cells[span.start : span.stop])]
    if not below or any(len(row.cells) < span.stop for row in (first, *below)):
        return
    if any(row in table.titles for row in titles):
        return
    corner, *others = cells = first.cells[span.start : span.stop]
    header = f"`header: {first.number}`"
    if radix == 16 and all(cell.isalpha() and is_word(cell, 16) for cell in cells):
        lengths = {len(cell) for row in below for cell in row.cells if cell}
        if len(lengths) == 1 and len(corner) not in lengths:
            raise _title_or_data(table, f"{corner!r} may be a title or a hex word")
    if not others:
        return
    if all(cell == str(place) for place, cell in enumerate(cells if corner else others)):
        values = (cell for row in table.rows[1:SAMPLE] for cell in row.cells)
        fractions = (cell for cell in values if re.search(r"[.,]\d|e-", cell) and is_number(cell))
        if not corner or (not titles and any(fractions)):
            doubt = "0, 1, ... may be titles, as pandas writes them, or data"
            raise _title_or_data(table, doubt if corner else f"{doubt}, or an axis for `cells`")
    elif (
        not (is_number(corner, radix) or is_missing(corner) or is_slip(corner))
        and not (is_word(corner, 16) and len(corner) == len(others[0]) > 1)
        and all(is_number(cell, radix) for cell in others)
        and all(is_number(row.cells[span.start], radix) for row in below)
    ):
        name = table.grid.cell_name
        inner = f"{name(below[0], span.start + 1)}:{name(table.rows[-1], span.stop - 1)}"
        found = f"holds {corner[:40]!r}" if corner else "is empty"
        raise table.grid.error(
            first,
            span.start,
            f"column {span.start} {found}, but the rest of this row is numbers; if this is a map "
            f"with axes, `cells: {inner}` gives its values, and other ranges give its axes; if "
            f"the row is only titles, give {header}; if it is data, `header: {first.number - 1}`",
        )


def _title_or_data(table: Table, doubt: str) -> Error:
    first = table.rows[0]
    keys = f"`header: {first.number}` to skip this row, or `header: {first.number - 1}` to keep it"
    return table.grid.error(first, None, f"{doubt}; give {keys}")
