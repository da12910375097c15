"""Globs on tensors' names: `select`, `exclude` and `rename`."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

from paramgen.errors import Error, nearest
from paramgen.manifest.model import Pattern

_TOKEN = re.compile(r"\*+|\?|\[!?\]?[^\]]*\]|.", re.DOTALL)


class Glob:
    """`*`, `?` and `[...]`, matched without backtracking: each `*` takes as little as it can."""

    def __init__(self, text: str) -> None:
        pieces = [""]
        for token in _TOKEN.findall(text):
            if token[0] == "*":
                pieces.append("")
            else:
                pieces[-1] += _regex(token)
        pieces[-1] += r"\Z"
        try:
            self._first, *self._rest = (re.compile(piece, re.DOTALL) for piece in pieces)
        except re.error as error:
            raise Error(f"{text!r} is not a glob: {error.msg}") from None

    def match(self, name: str) -> list[str] | None:
        """The text that each `*` stands for, if the name matches."""
        found = self._first.match(name)
        stars = []
        for piece in self._rest:
            if found is None:
                break
            start = found.end()
            if found := piece.search(name, start):
                stars.append(name[start : found.start()])
        return stars if found else None


def _regex(token: str) -> str:
    if token == "?":
        return "."
    members = token[1:-1].removeprefix("!")
    if not members:
        return re.escape(token)
    escaped = "-".join(map(re.escape, members.split("-")))
    return f"[{'^' if token[1] == '!' else ''}{escaped}]"


def matches(pattern: Pattern, names: Collection[str]) -> dict[str, list[str]]:
    """The names that match, each with its stars' text. A tensor's exact name is not a glob."""
    if pattern.text in names:
        return {pattern.text: []}
    if not any(mark in pattern.text for mark in "*?["):
        return {}
    try:
        glob = Glob(pattern.text)
    except Error as error:
        raise Error(error.message, pattern.at) from None
    return {name: stars for name in names if (stars := glob.match(name)) is not None}


def unmatched(pattern: Pattern, names: Collection[str]) -> Error:
    return Error(f"{pattern.text!r} matches no tensor; {nearest(pattern.text, names)}", pattern.at)


def selected(
    names: Collection[str], select: Sequence[Pattern], exclude: Sequence[Pattern], strict: bool
) -> set[str]:
    """With `strict`, a `select` that matches nothing is an error."""
    chosen: set[str] = set() if select else set(names)
    for pattern in select:
        found = matches(pattern, names)
        if strict and not found:
            raise unmatched(pattern, names)
        chosen.update(found)
    for pattern in exclude:
        chosen.difference_update(matches(pattern, names))
    return chosen


def renamed(names: Collection[str], rules: Sequence[tuple[Pattern, str]]) -> dict[str, str]:
    """Each name's new one, by the first rule that matches it."""
    new: dict[str, str] = {}
    for pattern, replacement in rules:
        found = matches(pattern, names)
        if not found:
            raise unmatched(pattern, names)
        texts = replacement.split("*") if pattern.text not in names else [replacement]
        for name, stars in found.items():
            if len(texts) - 1 > len(stars):
                raise Error(f"{replacement!r} has more * than {pattern.text!r}", pattern.at)
            pairs = zip(["", *stars], texts, strict=False)
            new.setdefault(name, "".join(star + text for star, text in pairs))
    return {name: new.get(name, name) for name in names}
