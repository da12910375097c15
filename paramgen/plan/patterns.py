"""Globs on tensors' names: `select`, `exclude` and `rename`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence

from paramgen.core.errors import Error, blame, nearest
from paramgen.manifest.model import Pattern

_TOKEN = re.compile(r"\*+|\?|\[!?\]?[^\]]*\]|.", re.DOTALL)
_WILDCARD = re.compile(r"[*?[]")
_FEW = 16  # Up to this many globs, trying each is quicker than looking them up.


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


class Matcher:
    """Finds which of many patterns match a name, without trying each on it."""

    def __init__(self, patterns: Iterable[Pattern]) -> None:
        self._patterns = {pattern.text: pattern for pattern in reversed(list(patterns))}
        self._globs: dict[str, Glob] = {}
        words = {text: _words(text) for text in self._patterns if _WILDCARD.search(text)}
        uses = Counter(word for each in words.values() for word in each)
        # A glob is filed under its rarest run of plain text, which a name must hold to match it.
        self._by_word: dict[str, list[str]] = {}
        for text, each in words.items():
            rarest = min(each, key=lambda word: (uses[word], -len(word)), default="")
            self._by_word.setdefault(rarest if len(words) > _FEW else "", []).append(text)
        self._lengths = {len(word) for word in self._by_word if word}

    def matches(self, name: str, names: Container[str]) -> dict[str, list[str]]:
        """The patterns that match a name, each with the text that its stars stand for.

        A pattern that is itself one of `names` matches only that name, even if it has wildcards.
        """
        found: dict[str, list[str]] = {name: []} if name in self._patterns else {}
        runs = {name[at : at + n] for n in self._lengths for at in range(len(name) - n + 1)}
        for word in "", *runs:
            for text in self._by_word.get(word, ()):
                is_glob = text not in names and text != name
                if is_glob and (stars := self._glob(text).match(name)) is not None:
                    found[text] = stars
        return found

    def _glob(self, text: str) -> Glob:
        if text not in self._globs:
            with blame(self._patterns[text].at):
                self._globs[text] = Glob(text)
        return self._globs[text]


def _words(text: str) -> list[str]:
    """The runs of a glob that stand for themselves."""
    marked = ("\0" if len(token) > 1 or token in "*?" else token for token in _TOKEN.findall(text))
    return [word for word in "".join(marked).split("\0") if word]


def unmatched(pattern: Pattern, names: Iterable[str]) -> Error:
    return Error(f"{pattern.text!r} matches no tensor; {nearest(pattern.text, names)}", pattern.at)


class Renamer:
    """An entry's `rename`: the first rule that matches a name counts."""

    def __init__(self, rules: Sequence[tuple[Pattern, str]]) -> None:
        self._rules = rules
        self._places = {pattern.text: place for place, (pattern, _) in enumerate(rules)}

    def renamed(self, name: str, matches: Mapping[str, list[str]]) -> str:
        """`matches` is what a `Matcher` with these rules' patterns gives for the name."""
        places = [self._places[text] for text in matches if text in self._places]
        if not places:
            return name
        pattern, replacement = self._rules[min(places)]
        if pattern.text == name:
            return replacement
        stars, texts = matches[pattern.text], replacement.split("*")
        if len(texts) - 1 > len(stars):
            raise Error(f"{replacement!r} has more * than {pattern.text!r}", pattern.at)
        return "".join(star + text for star, text in zip(["", *stars], texts, strict=False))
