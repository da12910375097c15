"""`select`, `exclude` and `rename`, in a time that does not grow with entries times tensors."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Sequence

from paramgen.core.items import Contents
from paramgen.manifest.model import Entry, Pattern
from paramgen.plan.patterns import Matcher, Renamer, unmatched


class Catalogue:
    """The names in one file, matched once against the patterns of every entry that reads it."""

    def __init__(self, contents: Contents, entries: Sequence[Entry]) -> None:
        self.items = {item.name: item for item in contents.items}
        self._places = {name: place for place, name in enumerate(self.items)}
        # For each name, this has the patterns that match it, with the text of their stars.
        self._patterns_of: dict[str, dict[str, list[str]]] = {}
        # For each pattern, this has the names that it matches.
        self._names_of: dict[str, list[str]] = {}
        if patterns := [p for entry in entries for p in _patterns(entry)]:
            matcher, names = Matcher(patterns), [*self.items, *(m.name for m in contents.macros)]
            self._patterns_of = {name: {} for name in names}
            for name in self._patterns_of:
                self._patterns_of[name] = matcher.matches(name, self._patterns_of)
                for text in self._patterns_of[name]:
                    self._names_of.setdefault(text, []).append(name)
        # Each name is reported as left out only once. These are the names that have not been yet:
        # first those that keep their own name, and then those for each set of `rename` rules.
        self._never_left_out = list(self.items)
        self._not_left_out: dict[object, list[str]] = {}

    def chosen(self, entry: Entry) -> dict[str, None]:
        """The names that an entry selects, in the file's order."""
        names: Iterable[str] = self.items
        if entry.select:
            found: set[str] = set()
            for pattern in entry.select:
                if not (matching := self._items_of(pattern)):
                    raise unmatched(pattern, self.items)
                found.update(matching)
            names = sorted(found, key=self._places.__getitem__)
        excluded = {pattern.text for pattern in entry.exclude}
        return {n: None for n in names if excluded.isdisjoint(self._patterns_of.get(n, ()))}

    def renaming(self, entry: Entry) -> Callable[[str], str]:
        """From a tensor's or a macro's name to the one that the entry's `rename` gives it."""
        for pattern, _ in entry.rename:
            if pattern.text not in self._names_of:
                raise unmatched(pattern, self._patterns_of)
        renamer = Renamer(entry.rename)
        return lambda name: renamer.renamed(name, self._patterns_of.get(name, {}))

    def newly_left_out(self, entry: Entry, chosen: Container[str]) -> list[str]:
        """What the entry leaves out, unless an earlier one left it out under the same name."""
        rules = tuple((pattern.text, name) for pattern, name in entry.rename)
        if rules not in self._not_left_out:
            renamed = {n: None for pattern, _ in entry.rename for n in self._items_of(pattern)}
            self._not_left_out[rules] = list(renamed | dict.fromkeys(self._never_left_out))
            self._never_left_out = [n for n in self._never_left_out if n in renamed or n in chosen]
        candidates = self._not_left_out[rules]
        self._not_left_out[rules] = [name for name in candidates if name in chosen]
        return [name for name in candidates if name not in chosen]

    def _items_of(self, pattern: Pattern) -> list[str]:
        return [name for name in self._names_of.get(pattern.text, ()) if name in self.items]


def _patterns(entry: Entry) -> list[Pattern]:
    return [*entry.select, *entry.exclude, *(pattern for pattern, _ in entry.rename)]
