"""The rows of a table of records that might be misread, and so are errors."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from paramgen.sources.tables.table import Grid, Row
from paramgen.sources.tables.table_cells import is_number

_SUMMARY = re.compile(r"(grand )?totals?:?|sum|average|mean", re.IGNORECASE)


def without_repeated_titles(
    grid: Grid, top: Row, rows: Iterable[Row], columns: Sequence[int]
) -> list[Row]:
    """Logs that were joined repeat their titles, which must then be in the same order."""
    titles, kept = {top.cells[column] for column in columns}, []
    for row in rows:
        if not titles.issubset(row.cells):
            kept.append(row)
        elif row.cells != top.cells:
            raise grid.error(
                row, None, "these titles differ from the first; give all rows one order"
            )
    return kept


def check_widths(grid: Grid, top: Row, rows: Sequence[Row]) -> None:
    """A separator too many moves a row's later cells, even if its last cell is then empty."""
    narrowest = min(len(row.cells) for row in rows)
    for row in () if grid.sheet else rows:
        if len(row.cells) > max(narrowest, len(top.cells)):
            sizes = f"{len(row.cells)} cells, but there are {len(top.cells)} titles"
            raise grid.error(
                row, None, f"this row has {sizes}; look for a stray {grid.separator!r}"
            )


def check_no_summary(grid: Grid, rows: Sequence[Row]) -> None:
    if len(rows) > 1 and (word := next(filter(_SUMMARY.fullmatch, rows[-1].cells), None)):
        raise grid.error(rows[-1], None, f"is this {word!r} a record? Choose the rows with `cells`")


def check_comments(grid: Grid, top: Row, commented: Iterable[Row], columns: Sequence[int]) -> None:
    """A serial number such as `#12` starts like a comment."""
    for row in commented:
        is_whole = row.line > top.line and len(row.cells) == len(top.cells)
        if is_whole and all(is_number(row.cells[at]) for at in columns):
            raise grid.error(
                row,
                None,
                "this line is a whole record, and also a comment; to keep it, put the cell with "
                "the #, %, // or /* in double quotes, and otherwise delete it",
            )
