"""What one cell of a table may be: a number, a missing value, or a mistyped number (a slip)."""

from __future__ import annotations

import re
from collections.abc import Sequence

from paramgen.core.numbers import parse_number, parse_numbers
from paramgen.sources.tables.words import is_word

# A spreadsheet's error value. In every language it is `#` and one word in capitals, which has a
# slash or ends in `!` or `?`. The only exceptions are some translations of `#N/A`.
ERROR_VALUE = (
    r"\#(?:[^\sa-z,;|\"\#!?]{1,24}[!?]|[^\s!-~]{1,2}/[^\s!-~]{1,2}|[A-Z]/[A-Z]"
    r"|NV|N[AD]|YOK|BRAK|HI.NYZIK|NEN._K_DISPOZICI|NEDOSTUPN.|GETTING_DATA"
    r"|(?i:n/a|div/0!|value!|ref!|name\?|num!))"
)
_MISSING = re.compile(
    rf"{ERROR_VALUE}|\#{{4,}}|=[^= ].*|Err:\d+|NA|na|NaT"
    r"|(?i:<?n[/.]a\.?>?|<na>|\(?(?:none|null|nil|missing|undefined|blank|empty)\)?|tbd|\\N)"
)
_DASH = re.compile(r"[-?.\N{EN DASH}\N{EM DASH}]{1,2}")
_GROUPED = re.compile(r"[-+]?\d{1,3}(?:[,.]\d{3})+[,.]\d+")
_SLIP = re.compile(r"[^\w\ufffd]*\d(?!.*[^\W\d]{3}).*")


def is_number(cell: str, radix: int | None = None) -> bool:
    """Whether it is a number with either decimal mark, or a word in the given radix."""
    if radix and is_word(cell, radix):
        return True
    return parse_number(cell.replace(",", ".")) is not None or bool(_GROUPED.fullmatch(cell))


def number_places(cells: Sequence[str], radix: int | None = None) -> Sequence[int]:
    if parse_numbers(cells) is not None:
        return range(len(cells))
    return [place for place, cell in enumerate(cells) if cell and is_number(cell, radix)]


def has_only_numbers(cells: Sequence[str], radix: int | None = None) -> bool:
    held = list(filter(None, cells))
    if not held or not is_number(held[0], radix):
        return False
    return parse_numbers(held) is not None or all(is_number(cell, radix) for cell in held)


def is_missing(cell: str) -> bool:
    """Whether it is an error value, `####`, a formula with no value, or a word for no value."""
    return _MISSING.fullmatch(cell) is not None


def is_dash(cell: str) -> bool:
    """Whether it is a mark that stands for no value among numbers, and for no unit among units."""
    return _DASH.fullmatch(cell) is not None


def is_slip(cell: str) -> bool:
    """Whether it starts like a number and holds no word, as `1.O` and `50%` do."""
    return _SLIP.fullmatch(cell[:200]) is not None
