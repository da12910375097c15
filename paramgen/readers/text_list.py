"""Lists in brackets, as Python and MATLAB print them and as C initialises an array."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from paramgen import limits
from paramgen.errors import Error, Location
from paramgen.readers import check_count
from paramgen.readers.numbers import Number, from_numbers, parse_number, parse_numbers
from paramgen.tensor import Shape, Tensor, show_shape

# A bracket that starts a line or follows `=` or `array(`, and holds a number. `x[3]` is not one.
_OPENING = re.compile(
    r"(?:^|[=(])[ \t]*(?P<bracket>[\[{])[\s\[{(]*"
    r"(?P<number>[-+\N{MINUS SIGN}]?(?:\.?\d|inf|nan))?",
    re.MULTILINE | re.IGNORECASE,
)
_NUMBER_LINE = re.compile(r"^[ \t,;]*[-+]?\.?\d[-+\d \t.,;eExXa-fA-F]*[\]}]?[,;]?$", re.MULTILINE)
_VARIABLE = re.compile(r"\b([A-Za-z_]\w*)(?:\s*\[[^\[\]]*\])*(?:\s+PROGMEM)?\s*=\s*(?:[\w.]+\()?\Z")
_BRACKET = re.compile(r"[\[\]{}()]")
_NEXT_ROW = re.compile(r"[\s,;]*(?=[\[{])")
_CONTINUATION = re.compile(r"(?:\.\.\.|\\)[ \t]*$", re.MULTILINE)
_EMPTY_CELL = re.compile(r"\A\s*,|,\s*,")


class _List(NamedTuple):
    shape: Shape
    end: int  # in the text


def is_bracketed(text: str) -> bool:
    """Whether a list opens before any line of bare numbers."""
    if "[" not in text and "{" not in text:
        return False
    row = _NUMBER_LINE.search(text)
    return _opening(text, 0, row.end() if row else len(text)) is not None


def _opening(text: str, start: int, end: int) -> int | None:
    found = (each for each in _OPENING.finditer(text, start, end) if each["number"])
    return next((each.start("bracket") for each in found), None)


def read(text: str, path: str) -> list[Tensor]:
    """One tensor for each list. Where there are several, each has its variable's name."""
    parser = _Parser(text, path)
    found: list[tuple[str, list[Number], Shape]] = []
    at = 0
    while (start := _opening(text, at, len(text))) is not None:
        parser.check_outside(at, start)
        variable = _VARIABLE.search(text[max(at, start - 200) : start])
        numbers: list[Number] = []
        shape, at = parser.rows(start, numbers)
        found.append((variable[1] if variable else "", numbers, shape))
        check_count(len(found))
    parser.check_outside(at, len(text))
    several = len(found) > 1
    return [from_numbers(name if several else "", numbers, shape) for name, numbers, shape in found]


class _Parser(NamedTuple):
    text: str
    path: str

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
            if closes and not count:
                return _List(self.leaf(at, bracket.start(), numbers), bracket.end())
            if stray := self.text[at : bracket.start()].strip(",; \t\n"):
                where = self.text.index(stray, at)
                raise self.error(
                    f"{stray[:40]!r} stands beside a list; give every row brackets", where
                )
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
            cells = row.replace(",", " ").split()
            parsed = parse_numbers(cells)
            if parsed is None:
                cell = next(c for c in re.finditer(r"[^\s,]+", row) if parse_number(c[0]) is None)
                raise self.error(f"{cell[0][:40]!r} is not a number; correct it", at + cell.start())
            if parsed:
                numbers += parsed
                widths.append(len(parsed))
                self.check_shape((widths[-1],), (widths[0],), at + len(row) - len(row.lstrip()))
        return (len(widths), widths[0]) if len(widths) > 1 and widths[0] > 1 else (sum(widths),)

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
            raise self.error(f"this row has {sizes}; make the rows equally long", at)

    def check_outside(self, start: int, end: int) -> None:
        """Declarations and titles may lie between lists, but no numbers that would be lost."""
        if stray := _NUMBER_LINE.search(self.text[start:end]):
            raise self.error(
                "these numbers are outside the brackets; move them in", start + stray.start()
            )

    def error(self, message: str, at: int) -> Error:
        return Error(message, Location(self.path, self.text.count("\n", 0, at) + 1))
