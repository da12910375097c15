"""The one exception family, caught only at the edge: the command line and the build rules."""

from __future__ import annotations

from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice
from typing import NamedTuple


class Location(NamedTuple):
    """A place in a file. Lines and columns count from 1, and 0 means unknown."""

    file: str
    line: int = 0
    column: int = 0

    def __str__(self) -> str:
        return ":".join(str(part) for part in self if part)


class Error(Exception):
    """Bad input or a failed check. The message says what was found and what to do."""

    def __init__(self, message: str, at: Location | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.at = at

    def __str__(self) -> str:
        return f"{self.at or 'paramgen'}: error: {self.message}"


class blame:
    """A context in which an error that has no location gets `at`, and starts with `subject`."""

    def __init__(self, at: Location | None, subject: str = "") -> None:
        self._at, self._prefix = at, f"{subject}: " if subject else ""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: object, trace: object) -> None:
        if isinstance(error, Error) and error.at is None:
            raise Error(self._prefix + error.message, self._at) from None


def nearest(word: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown word: the nearest right spelling, or the choices."""
    known = {choice.lower(): choice for choice in islice(choices, 5000)}
    if close := get_close_matches(word.lower(), known, n=1):
        return f"did you mean {known[close[0]]!r}?"
    listed = [repr(choice) for choice in islice(known.values(), 24)]
    more = ", ..." if len(known) > len(listed) else ""
    return f"the choices are {', '.join(listed)}{more}" if listed else "there are none to choose"
