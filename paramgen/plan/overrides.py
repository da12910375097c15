"""Which options a tensor gets: its entry's, then each override's that selects it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Sequence

from paramgen.manifest.model import Options, Override
from paramgen.plan.patterns import Matcher, unmatched


class Overrides:
    """A target's overrides. It remembers which patterns have matched a tensor."""

    def __init__(self, overrides: Sequence[Override]) -> None:
        self._overrides = overrides
        self._matcher = Matcher(p for each in overrides for p in (*each.select, *each.exclude))
        # These map a pattern's text to the numbers of the overrides that have it.
        self._selecting: dict[str, list[int]] = defaultdict(list)
        self._excluding: dict[str, list[int]] = defaultdict(list)
        for number, override in enumerate(overrides):
            for pattern in override.select:
                self._selecting[pattern.text].append(number)
            for pattern in override.exclude:
                self._excluding[pattern.text].append(number)
        self._merged: dict[tuple[Options, tuple[int, ...]], Options] = {}
        self._matched: set[str] = set()

    def selecting(self, names: Sequence[str], all_names: Container[str]) -> set[int]:
        """The numbers of the overrides that select a tensor with these names.

        A piece from `split` has two names: its own, and that of the tensor that it was cut from.
        """
        if not self._overrides:
            return set()
        patterns = {text for name in names for text in self._matcher.matches(name, all_names)}
        self._matched |= patterns
        excluding = {number for text in patterns for number in self._excluding[text]}
        return {number for text in patterns for number in self._selecting[text]} - excluding

    def options(self, base: Options, numbers: Iterable[int]) -> Options:
        """`base` with these overrides applied, in the manifest's order."""
        key = base, tuple(sorted(numbers))
        if key not in self._merged:
            for number in key[1]:
                base = _merge(base, self._overrides[number].options)
            self._merged[key] = base
        return self._merged[key]

    def for_everything(self) -> set[int]:
        return set(self._selecting["*"])

    def check_all_matched(self, names: Collection[str]) -> None:
        for pattern in (p for override in self._overrides for p in override.select):
            if pattern.text not in self._matched:
                raise unmatched(pattern, names)


def _merge(earlier: Options, later: Options) -> Options:
    merged, dtype = earlier | later, later["dtype"]
    if dtype and not dtype.can_hold_quantized and "quantize" not in later.at:
        # An override to a type such as float32 cancels an earlier `quantize`.
        return merged.without(["quantize"])
    return merged
