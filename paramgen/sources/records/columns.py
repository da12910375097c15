"""What the readers of records give, and how `where` picks one."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from paramgen.core.errors import Error
from paramgen.core.items import Hinted
from paramgen.core.tensor import Shape


class Columns(NamedTuple):
    shape: Shape  # of the records: () for one, or (count,)
    fields: Mapping[str, Hinted]  # each field's numbers in every record, still untyped


Key = tuple[str, ...]  # a record's text under each name of `where`


class Records:
    """All the records of a source.

    They are indexed by key, since each of many packs may pick one.
    """

    def __init__(
        self,
        keys: Sequence[Key],
        describe: Callable[[int], str],
        read: Callable[[int | None], Columns],
    ) -> None:
        """`read` gives the numbers of the record at a place, or of all for None."""
        self.keys, self._describe, self._read = keys, describe, read
        self._exact: dict[Key, list[int]] = {}
        self._loose: dict[Key, list[int]] = {}  # A spreadsheet drops the zeros of 0042.
        for place, key in enumerate(keys):
            self._exact.setdefault(key, []).append(place)
            self._loose.setdefault(_without_zeros(key), []).append(place)

    def chosen(self, where: Sequence[tuple[str, str]]) -> Columns:
        """The one record that `where` picks, or all if it is empty."""
        if not where:
            return self._read(None)
        wanted = tuple(text.strip() for _, text in where)
        found = self._exact.get(wanted) or self._loose.get(_without_zeros(wanted))
        asked = " and ".join(f"{column} {text!r}" for column, text in where)
        if not found:
            raise Error(f"no record has {asked}; add one, or correct `where`")
        if len(found) > 1:
            raise Error(
                f"{len(found):,} records have {asked}, first {self._describe(found[0])} and "
                f"{self._describe(found[1])}; `where` must match one"
            )
        return self._read(found[0])


def _without_zeros(key: Key) -> Key:
    return tuple(text.lstrip("0") or "0" if text.isdecimal() else text for text in key)
