"""Xilinx coefficient and memory files: statements of the form `keyword = value;`."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

from paramgen.core.errors import Error
from paramgen.core.items import Item
from paramgen.core.numbers import from_numbers, parse_number, parse_numbers
from paramgen.sources.source import Source
from paramgen.sources.tables import words
from paramgen.sources.tables.text_lines import contents, error_at

# A semicolon ends a statement. The rest of its line is a comment, unless it is a known statement.
_STATEMENT = re.compile(
    r"\s+|;.*|(?P<keyword>[A-Za-z]\w*)\s*=(?P<value>[^;=]*);"
    r"(?:(?![ \t]*(?:radix|coef\w+|memory_\w+)[ \t]*=).*)?",
    re.IGNORECASE,
)
_MEANINGS = {
    "radix": "radix",
    "memory_initialization_radix": "radix",
    "coefficient_width": "width",
    "coefdata": "data",
    "memory_initialization_vector": "data",
}


class _Statement(NamedTuple):
    keyword: str
    value: str
    start: int  # of the value, in the text


def read(source: Source) -> list[Item]:
    text = contents(source)
    found = _statements(text, source)

    def error(at: int, message: str) -> Error:
        return error_at(text, at, source.path, message)

    def setting(meaning: str, allowed: range | tuple[int, ...], shown: str) -> int:
        keyword, value, start = found[meaning]
        if (number := parse_number(value)) is None or number not in allowed:
            raise error(start, f"`{keyword}` is {value.strip()[:40]!r}; it must be {shown}")
        return int(number)

    radix = setting("radix", (2, 8, 10, 16), "2, 8, 10 or 16")
    width = setting("width", range(1, 65), "from 1 to 64") if "width" in found else 0
    keyword, data, start = found["data"]
    if gap := re.search(r"\A\s*(?:,|\Z)|,\s*,", data):
        raise error(start + gap.end(), "a value is missing here; fill it in")
    cells = data.replace(",", " ").split()
    shape = (len(cells),)
    if source.account is not None:
        source.account.facts.update(layout=keyword, radix=radix)

    def bad_cell(fault: Callable[[str], str]) -> Error:
        cell = next(cell for cell in re.finditer(r"[^\s,]+", data) if fault(cell[0]))
        return error(start + cell.start(), f"{cell[0][:40]!r} {fault(cell[0])}; correct it")

    if radix == 10:
        if (numbers := parse_numbers(cells)) is None:
            raise bad_cell(lambda cell: "is not a number" if parse_number(cell) is None else "")
        return [from_numbers("", numbers, shape)]

    dtype = source.reading.dtype
    bits = width or (words.word_type(dtype).bits if dtype else 64)
    if (patterns := words.parse_words(cells, radix, bits)) is None:
        raise bad_cell(lambda cell: words.word_fault(cell, radix, bits))
    if keyword == "coefdata" and not width and not (dtype and dtype.kind == "uint"):
        # Coefficients are signed, and the file does not say which bit the sign is.
        written = min(64, max(map(len, cells)) * (radix.bit_length() - 1))
        if not dtype:
            width = written
        elif dtype.kind == "float" or (written < bits and max(patterns) >> written - 1):
            raise Error(
                f"its words have {written} bits, so they are not plainly those of {dtype}; add a "
                f"line such as `coefficient_width = {written};`, or give a `dtype` of their width"
            )
    if dtype and (not width or (width == dtype.bits and dtype.kind != "float")):
        return [words.from_words("", patterns, shape, dtype)]
    is_signed = width and not (dtype and dtype.kind == "uint")
    return [from_numbers("", words.signed(patterns, width) if is_signed else patterns, shape)]


def _statements(text: str, source: Source) -> dict[str, _Statement]:
    """The statements that bear on the numbers, by what they mean."""
    found: dict[str, _Statement] = {}
    at, line = 0, 1
    while at < len(text):
        match = _STATEMENT.match(text, at)
        if not match:
            words_found = text[at : at + 40].partition("\n")[0]
            message = f"{words_found!r} starts no `keyword = value;`; check the semicolons"
            raise error_at(text, at, source.path, message)
        keyword = (match["keyword"] or "").lower()
        if meaning := _MEANINGS.get(keyword):
            if meaning in found:
                raise error_at(text, at, source.path, f"this gives the {meaning} again; keep one")
            found[meaning] = _Statement(keyword, match["value"], match.start("value"))
        elif source.account is not None and match[0].strip():
            source.account.skip([line], "setting" if keyword else "comment")
        at, line = match.end(), line + match[0].count("\n")
    if "radix" not in found or "data" not in found:
        raise Error(
            "it needs `radix` and `coefdata`, or `memory_initialization_radix` and "
            "`memory_initialization_vector`; add what is missing"
        )
    return found
