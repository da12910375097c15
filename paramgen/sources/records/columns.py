"""What the readers of records give, and how `where` picks one."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from paramgen.core.errors import Error
from paramgen.core.items import Hinted
from paramgen.core.tensor import Shape
from paramgen.manifest.model import Entry


class Columns(NamedTuple):
    shape: Shape  # of the records: () for one, or (count,)
    fields: Mapping[str, Hinted]  # each field's numbers in every record, still untyped


def pick(entry: Entry, keys: Sequence[Sequence[str]], describe: Callable[[int], str]) -> int:
    """The place of the one record whose keys, in the order of `where`, are those that it gives."""
    wanted = [text.strip() for _, text in entry.where]
    found = [place for place, texts in enumerate(keys) if list(texts) == wanted]
    if not found:  # A spreadsheet drops the zeros of a serial number such as 0042.
        plain = _without_zeros(wanted)
        found = [place for place, texts in enumerate(keys) if _without_zeros(texts) == plain]
    asked = " and ".join(f"{column} {text!r}" for column, text in entry.where)
    if not found:
        raise Error(f"no record has {asked}; add one, or correct `where`")
    if len(found) > 1:
        raise Error(
            f"{len(found):,} records have {asked}, first {describe(found[0])} and "
            f"{describe(found[1])}; `where` must match one"
        )
    return found[0]


def _without_zeros(texts: Sequence[str]) -> list[str]:
    return [text.lstrip("0") or "0" if text.isdecimal() else text for text in texts]
