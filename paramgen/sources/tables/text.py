"""Numbers in a text file: a table with separators, or lists in brackets."""

from __future__ import annotations

from functools import partial
from itertools import islice

from paramgen.core.errors import Error
from paramgen.core.items import Item, hints_of, with_places
from paramgen.core.late import Late
from paramgen.sources.source import Source
from paramgen.sources.tables import table_values, text_list, text_table
from paramgen.sources.tables.text_grid import declared_separator
from paramgen.sources.tables.text_lines import (
    C_ADVICE,
    contents,
    is_blank,
    opened,
    without_comments,
)
from paramgen.sources.tables.text_table import Lines

BULK = 1 << 18  # Above this many bytes, numpy's parser saves more time than its import takes.
_HEAD = 1 << 15  # characters that show how a large table is written


def read(source: Source) -> list[Item]:
    reading = source.reading
    if reading.decimal and reading.radix in (2, 8, 16):
        raise Error(f"words in base {reading.radix} have no decimal mark; remove `decimal`")
    if source.account is not None:
        _explain_lines(source)
    if source.size > BULK and (table := _in_bulk(source)):
        return [with_places(table, partial(_place, source))]
    return _in_full(source)


def _place(source: Source, index: int) -> str:
    """numpy's parser keeps no places, so the table is read again when an error needs one."""
    place = hints_of(_in_full(source)[0]).place
    return place(index) if place else source.name


def _in_full(source: Source) -> list[Item]:
    reading = source.reading
    original, text = source.once("text", lambda: _with_and_without_comments(source))
    header = reading.header or 0
    if source.once(("is a list", header), lambda: text_list.is_bracketed(text, header)):
        return text_list.read(text, original, source)
    lines = source.once("lines", lambda: Lines(original.split("\n"), text.split("\n")))
    try:
        return [table_values.to_tensor(text_table.chosen_cells(lines, source), source)]
    except Error as error:
        if "};" in text or "#define" in original:
            raise Error(f"{error.message}; if this is C, {C_ADVICE}", error.at) from None
        raise


def _with_and_without_comments(source: Source) -> tuple[str, str]:
    original = contents(source)
    return original, without_comments(original, source.path)


def _in_bulk(source: Source) -> Item | None:
    """A large table through numpy's parser, if its first lines leave no doubt how to read it."""
    if source.reading.cells is not None or source.reading.radix in (2, 8, 16):
        return None
    text_bulk = Late("paramgen.sources.tables.text_bulk")
    try:
        head = source.once("head", lambda: _head(source))
        chosen = text_table.chosen_cells(head, source) if head else None
        return text_bulk.read(chosen, source) if chosen else None
    except Error:  # the rest of the file may show otherwise
        return None


def _head(source: Source) -> Lines | None:
    with opened(source) as file:
        original = "".join([*islice(file, 4), *file.readlines(_HEAD)])
    text = without_comments(original, source.path)
    if "\0" in original or text_list.is_bracketed(text, 0):
        return None
    return Lines(original.split("\n"), text.split("\n"))


def _explain_lines(source: Source) -> None:
    """Tell `inspect` which lines are comments or empty."""
    assert source.account is not None
    original, text = _with_and_without_comments(source)
    lines = zip(original.removesuffix("\n").split("\n"), text.split("\n"), strict=False)
    for number, (whole, rest) in enumerate(lines, 1):
        if is_blank(rest):
            source.account.skip([number], "empty" if whole == rest else "comment")
        elif number == 1 and declared_separator([rest]):
            source.account.skip([number], "setting")
