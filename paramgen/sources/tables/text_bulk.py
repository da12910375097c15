"""Large tables through numpy's parser. None means that the careful parser must decide."""

from __future__ import annotations

import mmap
import os
import re
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from paramgen.core.arrays import Array, from_array
from paramgen.core.items import Item
from paramgen.core.numbers import EXACT, as_written, parse_numbers
from paramgen.sources.source import Source
from paramgen.sources.tables.table import Table
from paramgen.sources.tables.table_values import Chosen, decimal_mark, explain, shape_of
from paramgen.sources.tables.text_lines import contents, encoding_of, without_comments

_COMMA_TO_POINT = str.maketrans(",.", ".!")  # so that a number with a point is refused


class _Parsed(NamedTuple):
    values: Array  # a column for each that holds numbers
    places: dict[int, int]  # from a column of the file to its column in `values`


def read(head: Chosen, source: Source) -> Item | None:
    """The chosen columns of the whole file, whose first rows are `head`."""
    mark = decimal_mark(head, source)
    if head.columns is None:
        return None
    # All of a file's entries share one parse. If a column that starts with numbers has gaps
    # further down, they share a second one, of the columns that the first entry asks for.
    table, columns = head.table, head.columns
    parsed = source.once((table, mark), lambda: _parse(table, table.span, mark, source))
    if parsed is None and len(set(columns)) < len(table.span):
        parsed = source.once((table, mark, "some"), lambda: _parse(table, columns, mark, source))
    if parsed is None or not all(column in parsed.places for column in head.columns):
        return None
    values, places = parsed.values, [parsed.places[column] for column in head.columns]
    if len(places) != values.shape[1] or places != list(range(len(places))):
        values = values.take(places, axis=1)
    if values.dtype == np.float64:
        if not -EXACT < np.fmin.reduce(values, None) <= np.fmax.reduce(values, None) < EXACT:
            return None  # a large integer may have been rounded, or a number made infinite
        values = _as_integers_if_whole(values)
    explain(head, source, decimal=mark)
    shape = shape_of(*values.shape)
    return as_written(from_array("", values.reshape(shape)))


def _as_integers_if_whole(values: Array) -> Array:
    if (values[:8] == np.floor(values[:8])).all() and not np.isnan(values).any():
        whole = values.astype(np.int64)
        if np.array_equal(whole.astype(np.float64).view(np.int64), values.view(np.int64)):
            return whole
    return values


def _parse(head: Table, columns: Sequence[int], mark: str, source: Source) -> _Parsed | None:
    """Those of the columns that start with numbers."""
    first = head.rows[0]
    rows = [row.cells for row in head.rows if len(row.cells) == len(first.cells)]
    if mark == "comma":
        rows = [[cell.translate(_COMMA_TO_POINT) for cell in cells] for cells in rows]
    numeric = sorted(set(columns))
    if any(parse_numbers(cells) is None for cells in rows):
        numeric = [n for n in numeric if parse_numbers([cells[n] for cells in rows]) is not None]
    if not numeric:
        return None

    values, encoding = None, encoding_of(source)
    # A comment in a column of text would pass for a cell.
    has_text = len(numeric) < len(head.span)
    if mark == "point" and not (
        has_text and (encoding == "utf-16" or _holds(source, first.line, b"#", b"%", b"//", b"/*"))
    ):
        path = os.path.abspath(source.path)
        is_whole = not re.search(r"[.eEnN]", "".join(first.cells[n] for n in numeric))
        if is_whole and encoding != "utf-16" and not _holds(source, first.line, b"-0"):
            values = _load(path, encoding, head, numeric, np.int64)
        if values is None:
            values = _load(path, encoding, head, numeric, np.float64)
    if values is None:
        text = without_comments(contents(source), source.path)
        text = _with_points(text, head.grid.separator) if mark == "comma" else text
        lines = [line if line.strip() else "" for line in text.split("\n")]
        values = _load(lines, encoding, head, numeric, np.float64)
    return None if values is None else _Parsed(values, {n: i for i, n in enumerate(numeric)})


def _with_points(text: str, separator: str | None) -> str:
    if separator != ",":
        return text.translate(_COMMA_TO_POINT)
    parts = text.replace(".", "!").split('"')
    parts[1::2] = [quoted.replace(",", ".") for quoted in parts[1::2]]
    return '"'.join(parts)


def _holds(source: Source, line: int, *marks: bytes) -> bool:
    """Whether any of the marks stands on this line or below it."""
    with (
        open(source.path, "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as view,
    ):
        start = sum(map(len, view[: 1 << 20].splitlines(keepends=True)[: line - 1]))
        found = ((mark, view.find(mark[:1], start)) for mark in marks)  # one byte is found faster
        return any(at >= 0 and view.find(mark, at) >= 0 for mark, at in found)


def _load(
    rows: str | list[str], encoding: str, head: Table, numeric: list[int], dtype: type
) -> Array | None:
    """The `numeric` columns. Of the others, numpy keeps one character, and checks their count."""
    count, wanted = len(head.rows[0].cells), set(numeric)
    is_plain = len(numeric) == count
    fields = [] if is_plain else [(f"c{n}", dtype if n in wanted else "U1") for n in range(count)]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")  # older numpy only warns when it cuts 0.5 to 0
            table: Array = np.loadtxt(
                rows,
                np.dtype(dtype if is_plain else fields),
                comments=None,
                delimiter=head.grid.separator,
                skiprows=head.rows[0].line - 1,
                ndmin=2 if is_plain else 1,
                encoding=encoding,
                quotechar='"',
            )
    except (ValueError, TypeError, Warning):
        return None
    if is_plain:
        return table if table.shape[1] == count else None
    if any((table[f"c{n}"] != "").any() for n in range(head.span.stop, count)):
        return None  # something follows the separator that ends the first rows
    return np.stack([table[f"c{n}"] for n in numeric], axis=1)
