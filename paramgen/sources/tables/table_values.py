"""From a table's chosen cells to a tensor: their decimal mark, their radix and their faults."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from paramgen.core.errors import Error
from paramgen.core.items import Item, with_places
from paramgen.core.numbers import from_numbers, parse_number, parse_numbers
from paramgen.core.tensor import Shape
from paramgen.manifest.model import Reading
from paramgen.sources.source import Source
from paramgen.sources.tables import words
from paramgen.sources.tables.table import SAMPLE, Row, Table, filled
from paramgen.sources.tables.table_cells import has_only_numbers, is_dash, is_missing, is_number

_THOUSAND = re.compile(r"[-+]?[1-9]\d{,2}[,.]\d{3}")
_GROUPED = {
    "point": re.compile(r"[-+]?[1-9]\d{,2}(?:,\d{3})+(?:\.\d*)?"),
    "comma": re.compile(r"[-+]?[1-9]\d{,2}(?:\.\d{3})+(?:,\d*)?"),
}


@dataclass(frozen=True)
class Chosen:
    """The cells that make a tensor: some columns of a table, or every cell of a wrapped list."""

    table: Table
    columns: Sequence[int] | None

    @cached_property
    def texts(self) -> list[str]:
        rows, columns = self.table.rows, self.columns
        if columns is None:
            return [cell for row in rows for cell in row.cells[: filled(row.cells)]]
        return [row.cells[column] for row in rows for column in columns]

    def place(self, index: int) -> tuple[Row, int]:
        """The row and the column of one of `texts`."""
        if self.columns is not None:
            row, column = divmod(index, len(self.columns))
            return self.table.rows[row], self.columns[column]
        rows = iter(self.table.rows)
        while index >= filled((current := next(rows)).cells):
            index -= filled(current.cells)
        return current, index

    def describe(self, index: int, file: str) -> str:
        """Where one of `texts` is, in words."""
        (row, column), grid = self.place(index), self.table.grid
        if grid.sheet:
            return f"{file}, sheet {grid.sheet!r}, cell {grid.cell_name(row, column)}"
        return f"{file}:{row.line}, column {column}"

    def first(self, test: Callable[[str], object]) -> int:
        return next(index for index, text in enumerate(self.texts) if test(text))

    def error(self, index: int, message: str) -> Error:
        return self.table.grid.error(*self.place(index), message)


def choose(table: Table, reading: Reading) -> Chosen:
    """The entry's columns, in a table whose rows are equally long."""
    columns = table.columns(reading.columns)
    # A sheet's cells cannot slip into the next column, so those that are not chosen do not matter.
    is_exempt = reading.cells is not None or (table.grid.sheet and reading.columns)
    if not is_exempt and (row := table.ragged_row):
        first = table.rows[0]
        if error := _fault_in_first_row(table, reading, row):
            raise error
        advice = "make the rows equally long, start a remark with #, or put [ ] around a list"
        if table.grid.sheet:
            advice = "choose the data with `columns` or `cells`"
        elif row is table.rows[1] and not table.is_stated and has_only_numbers(row.cells):
            advice += f"; if line {first.line} is a title, give `header: {first.number}`"
        sizes = f"{filled(row.cells)} cells, but the table has {table.span.stop} columns"
        raise table.grid.error(row, None, f"this row has {sizes}; {advice}")
    return Chosen(table, columns)


def _fault_in_first_row(table: Table, reading: Reading, ragged: Row) -> Error | None:
    """The error for a first row that is not all numbers, if that explains why the rows differ."""
    cells = table.rows[0].cells
    odd = [n for n, cell in enumerate(cells) if cell and not is_number(cell, reading.radix)]
    if not odd or reading.columns or ragged is not table.rows[1]:
        return None
    return _not_a_number(table, table.rows[0], odd[0], reading)


def shape_of(rows: int, columns: int) -> Shape:
    return (rows * columns,) if 1 in (rows, columns) else (rows, columns)


def to_tensor(chosen: Chosen, source: Source) -> Item:
    return with_places(_numbers(chosen, source), partial(chosen.describe, file=source.name))


def _numbers(chosen: Chosen, source: Source) -> Item:
    reading, texts, table = source.reading, chosen.texts, chosen.table
    shape = (
        (len(texts),) if chosen.columns is None else shape_of(len(table.rows), len(chosen.columns))
    )
    if reading.radix in (2, 8, 16):
        radix, dtype = reading.radix, words.word_type(reading.dtype)
        if (patterns := words.parse_words(texts, radix, dtype.bits)) is None:
            index = chosen.first(lambda text: words.word_fault(text, radix, dtype.bits))
            fault = words.word_fault(texts[index], radix, dtype.bits)
            advice = "correct it, or check `radix` and `dtype`"
            raise chosen.error(index, f"{texts[index][:40]!r} {fault}; {advice}")
        explain(chosen, source, radix=radix)
        return words.from_words("", patterns, shape, dtype)

    mark = decimal_mark(chosen, source)
    if (numbers := parse_numbers(texts := with_points(texts, mark, reading))) is None:
        index = next(n for n, text in enumerate(texts) if parse_number(text) is None)
        raise _not_a_number(table, *chosen.place(index), reading)
    explain(chosen, source, decimal=mark)
    return from_numbers("", numbers, shape)


def with_points(texts: list[str], mark: str, reading: Reading) -> list[str]:
    """Cells whose decimal mark is `mark`, as `parse_number` takes them."""
    if mark == "comma" or (reading.decimal and "," in "".join(texts)):
        return [_with_point(text, mark) for text in texts]
    return texts


def explain(chosen: Chosen, source: Source, **facts: object) -> None:
    """Tell `inspect` how the table was understood."""
    if source.account is None:
        return
    table, grid = chosen.table, chosen.table.grid
    source.account.skip((row.line for row in table.titles), "title")
    if source.reading.cells:
        inside = range(table.rows[0].line, table.rows[-1].line + 1)
        source.account.skip((row.line for row in grid.rows if row.line not in inside), "outside")
    where = {"sheet": grid.sheet} if grid.sheet else {"separator": grid.separator or "spaces"}
    if not grid.sheet and len(table.rows[0].cells) == 1:
        where = {}
    layout = "wrapped list" if chosen.columns is None else "table"
    source.account.facts.update(layout=layout, first_row=table.rows[0].line, **where, **facts)
    if table.title_rows and chosen.columns is not None:
        # The fullest row that is no comment; of titles and units, the upper one.
        rows = [row for row in table.title_rows if row in table.titles] or table.title_rows[:1]
        titles = max(reversed(rows), key=lambda row: sum(map(bool, row.cells))).cells
        source.account.facts["titles"] = [titles[n] for n in chosen.columns if n < len(titles)]


def decimal_mark(chosen: Chosen, source: Source) -> str:
    """The mark of numbers in base 10: the entry's, or the one that the cells leave no doubt of."""
    if source.reading.radix is None:
        _check_radix(chosen, source.name)
    if source.reading.decimal or chosen.table.grid.sheet:
        return source.reading.decimal or "point"
    texts, has_semicolons = chosen.texts, chosen.table.grid.separator == ";"
    commas = [t for t in texts if "," in t and is_number(t)] if "," in "".join(texts) else []
    if not commas:
        if has_semicolons:
            _check_points(chosen)
        return "point"
    index = texts.index(commas[0])
    if point := next((text for text in texts if "." in text and is_number(text)), None):
        line = chosen.place(texts.index(point))[0].line
        raise chosen.error(
            index,
            f"{commas[0][:40]!r} has a comma, and {point[:40]!r} on line {line} a point; write "
            "all numbers with the same decimal mark, or, if the other mark groups thousands, "
            "give `decimal: point` or `decimal: comma`",
        )
    if not has_semicolons and all(map(_THOUSAND.fullmatch, commas)):
        raise _thousands(chosen, index, "comma", "point")
    return "comma"


def _check_points(chosen: Chosen) -> None:
    """Refuse `4.000` among whole numbers in a file with semicolons, where it likely means 4000."""
    sample = chosen.texts[: 10 * SAMPLE]
    others = [text for text in sample if not _THOUSAND.fullmatch(text)]
    if 0 < len(others) < len(sample) and all(re.fullmatch(r"[-+]?\d{,3}", t) for t in others):
        raise _thousands(chosen, chosen.first(_THOUSAND.fullmatch), "point", "comma")


def _thousands(chosen: Chosen, index: int, mark: str, other: str) -> Error:
    return chosen.error(
        index,
        f"the {mark} in {chosen.texts[index]!r} may mark decimals or thousands; give "
        f"`decimal: {mark}` for decimals, or `decimal: {other}` for thousands",
    )


def _check_radix(chosen: Chosen, name: str) -> None:
    """Refuse words that would pass for decimal numbers, but look like a memory's contents."""
    sample = chosen.texts[:SAMPLE]
    if chosen.table.grid.sheet or not all(words.is_word(t, 16) and "x" not in t for t in sample):
        return
    length, digits = len(sample[0]), set("".join(sample))
    is_even = all(len(text) == length for text in sample)
    is_padded = is_even and length > 1 and any(text[0] == "0" for text in sample)
    if is_even and digits == {"0", "1"} and (length >= 8 or (is_padded and length >= 4)):
        radix = 2
    elif name.lower().endswith(".mem") or (is_padded and digits & set("eE")):
        radix = 16
    else:
        return
    raise chosen.error(
        0,
        f"words such as {sample[0][:40]!r} may be in base {radix} or in base 10; give "
        f"`radix: {radix}` or `radix: 10`",
    )


def _with_point(text: str, mark: str) -> str:
    """The number without its thousands marks and with a decimal point, or else no number."""
    other = "." if mark == "comma" else ","
    if other in text:
        text = text.replace(other, "") if _GROUPED[mark].fullmatch(text) else ""
    return text.replace(",", ".")


def _not_a_number(table: Table, row: Row, column: int, reading: Reading) -> Error:
    """The error for a cell. It gives only such advice as fits what the cell may be."""
    cell = row.cells[column]
    found = f"{cell[:40]!r} in column {column} is not a number"
    below = [r.cells[column] for r in table.rows[:20] if r is not row and column < len(r.cells)]
    is_first = row is table.rows[0] and not table.is_stated
    advice = "correct it"
    if not cell:
        found, advice = f"column {column} is empty", "fill it in"
    elif cell.startswith("="):
        found = f"the formula {cell[:40]!r} has no stored value, or an empty one"
        advice = "calculate and save the workbook in a spreadsheet program"
        if not table.grid.sheet:
            advice = "export the values"
    elif reading.decimal and is_number(cell):
        advice += f", since `decimal` is {reading.decimal}"
    elif not table.grid.sheet and all(words.is_word(text, 16) for text in (cell, *below)):
        advice += ", or give `radix: 16` if these are hex words"
    is_gap = not is_first and (not cell or is_missing(cell))
    is_odd_one_out = is_first and any(map(is_number, below))
    # Below titles, a row with a digit is a value, which `header` would drop.
    is_value = is_missing(cell) or (table.title_rows and re.search(r"\d", "".join(row.cells)))
    if is_odd_one_out and (cell[:1].isalnum() or is_dash(cell)) and not is_value:
        advice += f", or give `header: {row.number}` if this row holds titles or units"
    elif len(table.span) > 1 and below and (is_gap or not any(map(is_number, below))):
        advice += f", or leave it out with `{'cells' if reading.cells else 'columns'}`"
    return table.grid.error(row, column, f"{found}; {advice}")
