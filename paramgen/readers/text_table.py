"""A table in text, and the cases in which a comma or a space may be something else."""

from __future__ import annotations

import re
from dataclasses import dataclass

from paramgen.readers import text_grid
from paramgen.readers.source import Reading, Source
from paramgen.readers.table import SAMPLE, Table, cell_range, filled
from paramgen.readers.table_titles import find_table
from paramgen.readers.table_values import Chosen, choose

_FRACTION = re.compile(r"[-+]?\d+(,\d+)?([eE][-+]?\d+)?;?")
_SPACED = re.compile(r"[-+]?(0|[1-9]\d{,2}( \d{3})*)([.,]\d+)?")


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
        elif separator is None:
            _check_spaces(table, lines, reading)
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
    if any(re.match(r"-0,|0,0\d", line) or (is_ragged and "e" in line.lower()) for line in pairs):
        return True  # no pair of numbers is written so
    titles = table.titles[-1].cells if table.titles else []
    if len(titles) == 1 and reading.columns == (titles[0],):
        return True
    if not is_ragged:
        if any(filled(row.cells) == 2 for row in table.title_rows[:1]):
            return False
        dtype = reading.dtype
        is_whole = (dtype.is_integer and not reading.quantizes) if dtype else len(sample) == 1
        if is_whole and not titles and not any(re.search(r",0\d", line) for line in pairs):
            return False
    raise table.grid.error(
        table.rows[sample.index(pairs[0])],
        None,
        f"{pairs[0][:40]!r} may be one number or two; give `decimal: comma` if the comma marks "
        "decimals, or `decimal: point` if it separates columns",
    )


def _check_spaces(table: Table, lines: Lines, reading: Reading) -> None:
    """Refuse lines such as `10 000` where the spaces may group thousands."""
    sample = _sample(table, lines, _SPACED)
    spaced = [line for line in sample if " " in line]
    if not spaced or _asks_for_several(table, reading):
        return
    has_other_titles = table.titles and filled(table.titles[-1].cells) != len(table.rows[0].cells)
    if has_other_titles or len(spaced) < len(sample) or any(" 0" in line for line in spaced):
        columns = list(range(spaced[0].count(" ") + 1))
        raise table.grid.error(
            table.rows[sample.index(spaced[0])],
            None,
            f"{spaced[0][:40]!r} may be one number or {len(columns)}; if the spaces group "
            f"thousands, remove them, and if they separate columns, give `columns: {columns}`",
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
