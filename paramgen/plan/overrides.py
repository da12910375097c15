"""Which options a tensor gets: its entry's, then each override's that selects it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from paramgen.manifest.model import Options, Override
from paramgen.plan import patterns


class Overrides:
    def __init__(self, overrides: Sequence[Override], names: Collection[str]) -> None:
        self._overrides = overrides
        self._selecting: dict[str, list[int]] = defaultdict(list)
        self._excluding: dict[str, list[int]] = defaultdict(list)
        self._merged: dict[tuple[Options, tuple[int, ...]], Options] = {}
        for number, override in enumerate(overrides):
            for name in patterns.selected(names, override.select, (), strict=False):
                self._selecting[name].append(number)
            for pattern in override.exclude:
                for name in patterns.matches(pattern, names):
                    self._excluding[name].append(number)

    def options(self, base: Options, *names: str) -> Options:
        """The options of a tensor known by these names: a piece also has its whole's."""
        if not self._overrides:
            return base
        numbers = {number for name in names for number in self._selecting[name]}
        numbers -= {number for name in names for number in self._excluding[name]}
        key = base, tuple(sorted(numbers))
        if key not in self._merged:
            for number in key[1]:
                base = _merge(base, self._overrides[number].options)
            self._merged[key] = base
        return self._merged[key]


def _merge(earlier: Options, later: Options) -> Options:
    given = {key: getattr(later, key) for key in later.at}
    if later.dtype and not (
        later.dtype.is_integer or (later.dtype.kind == "float" and later.dtype.bits == 8)
    ):
        given.setdefault("quantize", None)  # "int8 everywhere, but float32 here"
    return replace(earlier, at={**earlier.at, **later.at}, **given)


def check_all_match(overrides: Sequence[Override], names: Collection[str]) -> None:
    for override in overrides:
        patterns.selected(names, override.select, (), strict=True)
