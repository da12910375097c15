"""Lists in brackets, as Python and MATLAB print them and as C initialises an array."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from paramgen.core import limits
from paramgen.core.errors import Error
from paramgen.core.items import Item
from paramgen.core.numbers import Number, from_numbers, parse_number, parse_numbers
from paramgen.core.tensor import Shape, show_shape
from paramgen.sources import check_count
from paramgen.sources.source import Source
from paramgen.sources.tables import words
from paramgen.sources.tables.text_code import Code
from paramgen.sources.tables.text_lines import C_ADVICE, error_at

# A bracket that starts a line or follows `=` or `array(`, and holds a number. `x[3]` is not one.
_OPENING = re.compile(
    r"(?:^|[=(])[ \t]*(?P<bracket>[\[{])[\s\[{(]*"
    r"(?P<number>[-+\N{MINUS SIGN}]?(?:\.?\d|inf|nan|[a-f][\da-f]+[\s,]+[\da-f]+\b))?",
    re.MULTILINE | re.IGNORECASE,
)
_NUMBER_LINE = re.compile(r"^[ \t,;]*[-+]?\.?\d[-+\d \t.,;eExXa-fA-F]*[\]}]?[,;]?$", re.MULTILINE)
_BRACKET = re.compile(r"[\[\]{}()]")
_NEXT_ROW = re.compile(r"[\s,;]*(?=[\[{])")
_CONTINUATION = re.compile(r"(?:\.\.\.|\\)[ \t]*$", re.MULTILINE)
_EMPTY_CELL = re.compile(r"\A\s*,|,\s*,")
_NO_COMMA = re.compile(r"[^\s,][ \t]+[^\s,]")
_ONLY_IN_C = re.compile(r"(?<![^\s,])[-+]?0+[1-9]\d*[uUlL]*(?![^\s,])|[^\s,]\s+[-+]")


class _List(NamedTuple):
    shape: Shape
    end: int  # in the text


def is_bracketed(text: str, header: int) -> bool:
    """Whether a list opens, below the header, before any line of bare numbers."""
    if "[" not in text and "{" not in text:
        return False
    start = _below(text, header)
    row = _NUMBER_LINE.search(text, start)
    return _opening(text, start, row.end() if row else len(text)) is not None


def _below(text: str, header: int) -> int:
    parts = text.split("\n", header)
    return len(text) - (len(parts[-1]) if len(parts) > header else 0)


def _opening(text: str, start: int, end: int) -> int | None:
    found = (each for each in _OPENING.finditer(text, start, end) if each["number"])
    return next((each.start("bracket") for each in found), None)


def read(text: str, original: str, source: Source) -> list[Item]:
    """One tensor for each list. Where there are several, each has its variable's name."""
    reading = source.reading
    for key in "columns", "cells":
        if getattr(reading, key) is not None:
            raise Error(f"it holds a list in brackets, which has no {key}; remove `{key}`")
    if reading.decimal == "comma":
        raise Error("in brackets, a comma separates numbers; write points, and remove `decimal`")
    radix = None if reading.radix == 10 else reading.radix
    dtype = words.word_type(reading.dtype) if radix else None
    parser = _Parser(text, source.path, radix, dtype.bits if dtype else 0)
    code = Code(text, original, source)
    found: list[tuple[str, list[Any], Shape]] = []
    at = _below(text, reading.header or 0)
    while (start := _opening(text, at, len(text))) is not None:
        numbers: list[Number] = []
        shape, end = parser.rows(start, numbers)
        variable, at = code.around(at, start, end, numbers, shape)
        found.append((variable, numbers, shape))
        check_count(len(found))
    code.check_between(at, len(text), is_last=True)
    if source.account is not None:
        source.account.skip(range(1, (reading.header or 0) + 1), "title")
        source.account.facts["layout"] = "brackets"
    if len(found) == 1:
        found = [("", *found[0][1:])]
    return [words.from_words(*each, dtype) if dtype else from_numbers(*each) for each in found]


class _Parser(NamedTuple):
    text: str
    path: str
    radix: int | None
    bits: int  # of a word in that radix

    def rows(self, start: int, numbers: list[Number]) -> _List:
        """A list, or several in a row with no brackets around them all."""
        first = last = self.nested(start, numbers, 1)
        count = 1
        while following := _NEXT_ROW.match(self.text, last.end):
            last = self.nested(following.end(), numbers, 1)
            self.check_shape(last.shape, first.shape, following.end())
            count += 1
        return _List((count, *first.shape), last.end) if count > 1 else first

    def nested(self, start: int, numbers: list[Number], depth: int) -> _List:
        """The list that opens at `start`. Its numbers are added to `numbers`."""
        if depth > limits.NESTING:
            raise self.error(f"brackets nest more than the limit of {limits.NESTING} deep", start)
        at, count, inner = start + 1, 0, Shape()
        while bracket := _BRACKET.search(self.text, at):
            closes = bracket[0] in ")]}"
            if closes and self.text[start] + bracket[0] not in ("()", "[]", "{}"):
                raise self.error("this bracket closes one of another kind", bracket.start())
            if closes and not count:
                return _List(self.leaf(at, bracket.start(), numbers), bracket.end())
            if stray := self.text[at : bracket.start()].strip(",; \t\n"):
                where = self.text.index(stray, at)
                advice = self.advice(start, "give every row brackets")
                raise self.error(f"{stray[:40]!r} stands beside a list; {advice}", where)
            if closes:
                return _List((count, *inner), bracket.end())
            shape, at = self.nested(bracket.start(), numbers, depth + 1)
            self.check_shape(shape, inner if count else shape, bracket.start())
            count, inner = count + 1, shape
        raise self.error("this bracket is never closed; the file may be truncated", start)

    def leaf(self, start: int, end: int, numbers: list[Number]) -> Shape:
        """Numbers with no further brackets. Only MATLAB's `;` starts a row; line ends do not."""
        widths: list[int] = []
        for at, row in self.split_rows(start, end):
            if empty := _EMPTY_CELL.search(row):
                raise self.error("a number is missing before this comma", at + empty.end())
            parsed = self.numbers(row, at, start - 1)
            if parsed:
                numbers += parsed
                widths.append(len(parsed))
                self.check_shape((widths[-1],), (widths[0],), at + len(row) - len(row.lstrip()))
        return (len(widths), widths[0]) if len(widths) > 1 and widths[0] > 1 else (sum(widths),)

    def numbers(self, row: str, at: int, bracket: int) -> Sequence[Number]:
        """The numbers of the row that starts at `at`, in the list that opens at `bracket`."""
        cells = row.replace(",", " ").split()
        parsed = (
            words.parse_words(cells, self.radix, self.bits) if self.radix else parse_numbers(cells)
        )
        if parsed is None:
            cell = next(cell for cell in re.finditer(r"[^\s,]+", row) if self.fault(cell[0]))
            advice = self.advice(bracket, "correct it")
            raise self.error(f"{cell[0][:40]!r} {self.fault(cell[0])}; {advice}", at + cell.start())
        if self.text[bracket] == "{" and not self.radix and (odd := _ONLY_IN_C.search(row)):
            found = f"{odd[0][:40]!r} is octal or arithmetic in C"
            raise self.error(f"{found}; {C_ADVICE}, or write the list in [ ]", at + odd.start())
        commas = row.rstrip().removesuffix(",").count(",")
        if 0 < commas < len(cells) - 1 and (odd := _NO_COMMA.search(row)):
            advice = "separate all of a row's numbers with commas, or all with spaces"
            raise self.error(f"a comma is missing in {odd[0]!r}; {advice}", at + odd.start())
        return parsed

    def fault(self, cell: str) -> str:
        if self.radix:
            return words.word_fault(cell, self.radix, self.bits)
        return "is not a number" if parse_number(cell) is None else ""

    def advice(self, bracket: int, plain: str) -> str:
        return f"{plain}, or {C_ADVICE}" if self.text[bracket] in "{(" else plain

    def split_rows(self, start: int, end: int) -> Iterator[tuple[int, str]]:
        body = self.text[start:end]
        if "..." in body or "\\" in body:
            if re.fullmatch(r"(\s*[^\s,;]+\s){3}\s*\.\.\.(\s+[^\s,;]+){3}\s*", body):
                raise self.error(
                    "numpy shortened this list with `...`; save it with np.savetxt", start
                )
            body = _CONTINUATION.sub(lambda mark: " " * len(mark[0]), body)
        for row in body.split(";"):
            yield start, row
            start += len(row) + 1

    def check_shape(self, found: Shape, first: Shape, at: int) -> None:
        if found != first:
            sizes = f"{show_shape(found)} numbers, but the first has {show_shape(first)}"
            advice = self.advice(at, "make the rows equally long")
            raise self.error(f"this row has {sizes}; {advice}", at)

    def error(self, message: str, at: int) -> Error:
        return error_at(self.text, at, self.path, message)
