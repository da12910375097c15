"""A table in text, and the cases in which a comma or a space may be something else."""

from __future__ import annotations

import re
from dataclasses import dataclass

from paramgen.manifest.model import Reading
from paramgen.sources.source import Source
from paramgen.sources.tables import text_grid
from paramgen.sources.tables.table import SAMPLE, Table, cell_range, filled
from paramgen.sources.tables.table_titles import find_table
from paramgen.sources.tables.table_values import Chosen, choose

_FRACTION = re.compile(r"[-+]?\d+(,\d+)?([eE][-+]?\d+)?;?")
_GROUPED = {  # for each separator, the lines in which it may be a part of one number
    None: re.compile(r"[-+]?(0|[1-9]\d{,2}( \d{3})*)([.,]\d+)?"),
    ",": re.compile(r"[-+]?(0|[1-9]\d{,2})((,\d{3})*\.\d+|(\.\d{3})*,\d+)"),
}


@dataclass(frozen=True, eq=False)
class Lines:
    """A file's lines, or its first ones."""

    originals: list[str]
    cleaned: list[str]  # without comments


def chosen_cells(lines: Lines, source: Source) -> Chosen:
    """The cells that the entry asks for."""
    reading = source.reading
    skip = cell_range(reading.cells)[0].start - 1 if reading.cells else reading.header or 0
    separator = source.once(
        (lines, skip, reading.decimal, reading.radix),
        lambda: text_grid.find_separator(lines.cleaned, skip, reading),
    )
    table = _table(lines, separator, source)
    if reading.radix in (None, 10) and not text_grid.declared_separator(lines.cleaned):
        if separator == "," and _is_column_of_fractions(table, lines, reading):
            table = _table(lines, ";", source)
        elif separator in _GROUPED:
            _check_groups(table, lines, reading)
    if reading.columns is None and reading.cells is None and _is_wrapped(table):
        return Chosen(table, None)
    return choose(table, reading)


def _table(lines: Lines, separator: str | None, source: Source) -> Table:
    reading = source.reading
    grid = source.once(
        (lines, separator),
        lambda: text_grid.to_grid(lines.cleaned, lines.originals, separator, source.path),
    )
    if reading.cells is not None:
        return find_table(grid, reading)
    return source.once((grid, reading.header, reading.radix), lambda: find_table(grid, reading))


def _sample(table: Table, lines: Lines, form: re.Pattern[str]) -> list[str]:
    """The first lines of data, if all have this form."""
    sample = []
    for row in table.rows[:SAMPLE]:
        if len(row.cells) > 8 or not form.fullmatch(line := lines.cleaned[row.line - 1].strip()):
            return []
        sample.append(line)
    return sample


def _asks_for_several(table: Table, reading: Reading) -> bool:
    """Whether the entry speaks of a second column, and so says that there is one."""
    if reading.cells is not None:
        return table.span.stop > 1
    return any(isinstance(column, int) and column > 0 for column in reading.columns or ())


def _is_column_of_fractions(table: Table, lines: Lines, reading: Reading) -> bool:
    """Whether lines such as `1,5` are one number each, rather than two."""
    sample = _sample(table, lines, _FRACTION)
    pairs = [line for line in sample if "," in line]
    if not pairs or reading.decimal:
        return bool(pairs) and reading.decimal == "comma"
    if _asks_for_several(table, reading):
        return False
    is_ragged = len(pairs) < len(sample)
    titles = table.titles[-1].cells if table.titles else []
    # In `Gain, dB`, the space shows that the comma is not written as those below it are.
    has_two_titles = any(
        filled(row.cells) == 2 and ", " not in lines.originals[row.line - 1]
        for row in table.title_rows[:1]
    )
    # Nobody writes two numbers as `-0,5` or `0,05`, so such a line is one number.
    is_one = any(re.match(r"-0,|0,0\d", p) or (is_ragged and "e" in p.lower()) for p in pairs)
    if is_one != has_two_titles and (is_one or not is_ragged):
        return is_one
    if len(titles) == 1 and reading.columns == (titles[0],):
        return True
    if not is_one and not is_ragged:
        if len(titles) == 2 and set(titles) & set(reading.columns or ()):
            return False
        dtype = reading.dtype
        is_whole = (dtype.is_integer and not reading.quantizes) if dtype else len(sample) == 1
        if is_whole and len(titles) != 1 and not any(re.search(r",0\d", line) for line in pairs):
            return False
    raise table.grid.error(
        table.rows[sample.index(pairs[0])],
        None,
        f"{pairs[0][:40]!r} may be one number or two; give `decimal: comma` if the comma marks "
        "decimals, or `decimal: point` if it separates columns",
    )


def _check_groups(table: Table, lines: Lines, reading: Reading) -> None:
    """Refuse lines such as `10 000` or `1,234.5`, which may be one number with its thousands."""
    mark = table.grid.separator or " "
    sample = _sample(table, lines, _GROUPED[table.grid.separator])
    marked = [line for line in sample if mark in line and (mark == " " or "." in line)]
    if not marked or _asks_for_several(table, reading):
        return
    titles = filled(table.titles[-1].cells) if table.titles else 0
    if titles == len(table.rows[0].cells) > 1 and reading.columns:
        return
    is_ragged = len({line.count(mark) for line in sample}) > 1
    is_padded = any(re.search(rf"{mark}0\d\d", line) for line in marked)
    if titles not in (0, len(table.rows[0].cells)) or is_ragged or is_padded:
        columns = list(range(marked[0].count(mark) + 1))
        raise table.grid.error(
            table.rows[sample.index(marked[0])],
            None,
            f"{marked[0][:40]!r} may be one number or {len(columns)}; for one, remove the marks "
            f"that group thousands, and for {len(columns)} give `columns: {columns}`",
        )


def _is_wrapped(table: Table) -> bool:
    """Whether the rows are one list, broken into lines after commas."""
    *body, last = (row.cells for row in table.rows)
    if table.grid.separator != "," or not body:
        return False
    if not all(not cells[-1] and all(cells[:-1]) for cells in body):
        return False
    if any(filled(row.cells) >= table.span.stop > 1 for row in table.titles[-1:]):
        return False
    lengths = set(map(len, body))
    if not last[-1]:
        return len(lengths) == 1 and len(last) < min(lengths)
    return lengths != {len(last)}  # equal lengths are a table whose last cells are empty
