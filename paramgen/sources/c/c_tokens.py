"""Cuts C source text into the tokens that the preprocessor works on.

A table is mostly plain numbers, and the preprocessor and the parser would each spend microseconds
on every one. So a stretch of plain numbers becomes a single token, which carries their values.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from paramgen.core.arrays import Array
from paramgen.core.errors import Error, Location
from paramgen.sources.c.c_numbers import Unreadable, nearest_float32

# The kinds of token. pcpp knows the first three by these names.
WORD, SPACE, STRING, RUN, OTHER = "CPP_ID", "CPP_WS", "CPP_STRING", "RUN", "OTHER"

# A line end that a backslash or a comment hides is kept as "\r", so that lines can be counted.
_SPLICE = re.compile(r"\\[ \t]*\n([^\s\\]*)")
_QUOTED = r""""[^"\\\n]*(?:\\.?[^"\\\n]*)*"?|'(?:\\.[^'\\\n]{,9}|[^'\\\n]{1,4})\'"""
_COMMENT = re.compile(rf"{_QUOTED}|//.*|/\*(?s:.*?)(?P<end>\*/|\Z)")
_TOKEN = re.compile(
    rf"""(?P<{SPACE}>\n|[^\S\n]+) | (?P<{WORD}>[A-Za-z_$][\w$]*) | (?P<{STRING}>(?=")(?:{_QUOTED}))
      | (?P<CPP_DPOUND>\#\#) | \.?\d(?:[eEpP][-+]|[\w.]|'\w)* | {_QUOTED}
      | \.\.\. | :: | << | >> | && | \|\| | [<>=!]= | \+\+ | -- | -> | .""",
    re.VERBOSE | re.ASCII,
)

_BYTE = r"0x[\da-fA-F][\da-fA-F]"
# A minus before an unsigned literal wraps around, so that is left to the parser.
_INTEGER = (
    r"(?:0[xX][\da-fA-F]{1,15}|[1-9]\d{,17}|0)[uU]?[lL]{,2}|-(?:[1-9]\d{,17}|0[xX][\da-fA-F]{1,7})"
)
_REAL = r"[-+]?(?:(?:\d+\.\d*|\.\d+)(?:[eE][-+]?\d+)?|\d+[eE][-+]?\d+)[fF]?|-?[1-9]\d{,14}|0"


def _runs(number: str) -> list[re.Pattern[str]]:
    """Patterns for such numbers: bare, each under the same cast, and in rows with braces."""
    cast = r"\s*\((?P<cast>[A-Za-z_]\w*)\)"
    row = rf"\s*\{{(?:\s*(?:{number})\s*,){{,255}}\s*(?:{number})\s*(?:,\s*)?\}}\s*,"
    patterns = (
        rf"(?:\s*(?:{number})\s*,){{8,4096}}",
        rf"(?={cast})(?:\s*\((?P=cast)\) *(?:{number})\s*,){{8,4096}}",
        rf"(?:{row}){{4,256}}",
    )
    return [re.compile(pattern, re.ASCII) for pattern in patterns]


_RUNS = [(_BYTE, re.compile(rf"(?:\s*{_BYTE},){{64,4096}}", re.ASCII))]
_RUNS += [(number, pattern) for number in (_INTEGER, _REAL) for pattern in _runs(number)]


@dataclass(slots=True)
class Token:
    """A token, with the attributes that pcpp reads and changes."""

    type: str
    value: str
    source: str = ""  # the file's name
    lineno: int = 0
    numbers: Array | None = None  # of a run: a list of numbers, or a list of rows in braces
    expanded_from: list[str] = field(default_factory=list)  # the macros that it came out of

    def __copy__(self) -> Token:
        macros = self.expanded_from.copy()
        return Token(self.type, self.value, self.source, self.lineno, self.numbers, macros)


def words(text: str) -> list[Token]:
    """The tokens of a short text."""
    return [Token(found.lastgroup or OTHER, found[0]) for found in _TOKEN.finditer(text)]


def tokens(text: str, name: str, with_runs: bool) -> Iterator[Token]:
    """A file's tokens, without its comments. The last is a line end."""
    text = _without_comments(_SPLICE.sub("\\1\r", text), name) + "\n"
    at, line, starts_line = 0, 1, True
    end = len(text)  # A run may reach this far. In a directive, that is the end of the line.
    while found := _TOKEN.match(text, at):
        kind, value, at = found.lastgroup or OTHER, found[0], found.end()
        yield Token(kind, value.replace("\r", ""), name, line)
        line += value.count("\r")
        if value == "\n":
            line, starts_line, end = line + 1, True, len(text)
        elif starts_line and kind != SPACE:
            starts_line, end = False, text.index("\n", at) if value == "#" else end
        while with_runs and value == "," and (run := _run(text, at, end)):
            cast, numbers, after = run
            for token in *words(cast), Token(RUN, "0", numbers=numbers), Token(OTHER, ","):
                token.source, token.lineno = name, line
                yield token
            line += text.count("\n", at, after) + text.count("\r", at, after)
            at = after


def _without_comments(text: str, name: str) -> str:
    def blank(found: re.Match[str]) -> str:
        if found["end"] == "":
            line = 1 + sum(text.count(mark, 0, found.start()) for mark in "\r\n")
            raise Error("this comment never ends; close it with */", Location(name, line))
        if found[0][0] != "/":
            return found[0]
        return " " + "\r" * (found[0].count("\n") + found[0].count("\r"))

    # The search is slow, and a generated table usually has no comment below its first lines.
    end = text.find("\n", text.rfind("/")) if "/" in text else 0
    end = len(text) if end < 0 else end
    return _COMMENT.sub(blank, text[:end]) + text[end:]


def _run(text: str, start: int, end: int) -> tuple[str, Array, int] | None:
    """The cast before each number of a run that starts here, their values, and the run's end."""
    for number, pattern in _RUNS:
        if not (found := pattern.match(text, start, end)):
            continue
        if number == _BYTE:
            content = bytes.fromhex(found[0].replace("0x", "").replace(",", ""))
            return "", np.frombuffer(content, np.uint8), found.end()
        cast = f"({found['cast']})" if found.lastgroup else ""
        body = found[0].replace(cast, "") if cast else found[0]
        rows = [row.split() for row in body.replace(",", " ").replace("{", "").split("}")]
        if has_braces := len(rows) > 1:
            rows.pop()
        cells = [cell for row in rows for cell in row]
        try:
            numbers = _integers(cells) if number == _INTEGER else _reals(cells)
        except Unreadable:
            return None
        if all(len(row) == len(rows[0]) for row in rows):
            return cast, numbers.reshape(len(rows), -1) if has_braces else numbers, found.end()
    return None


def _integers(cells: list[str]) -> Array:
    return np.array([int(cell.rstrip("uUlL"), 0) for cell in cells], np.int64)


def _reals(cells: list[str]) -> Array:
    digits = [cell.rstrip("fF") for cell in cells]
    numbers = np.array(list(map(float, digits)))
    single = np.array([cell[-1] in "fF" for cell in cells])
    with np.errstate(over="ignore"):
        narrow = np.where(single, numbers.astype(np.float32), numbers)
    # Rounding twice can go wrong only where the double ends in many zero bits.
    for place in np.flatnonzero((narrow != numbers) & (numbers.view(np.uint64) % 2**28 == 0)):
        narrow[place] = nearest_float32(digits[place])
    if not np.isfinite(narrow).all():
        raise Unreadable("too large")
    return narrow
