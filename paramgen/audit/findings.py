"""What a check of an image finds, and the comparison and the wording that all checks share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from paramgen.core.stream import Chunk
from paramgen.manifest.model import Budget, Target
from paramgen.plan.model import Placed, Plan
from paramgen.plan.regions import region_of

TABLE = "the lookup table"
_LISTED = 8


class Symbol(NamedTuple):
    address: int
    size: int


class Fault(NamedTuple):
    kind: str
    subject: str
    text: str  # the rest of a sentence about the subject


class Findings(NamedTuple):
    faults: Sequence[Fault]
    found: Mapping[str, Symbol] = {}  # the arrays that were checked, by symbol
    has_table: bool = False
    notes: Sequence[str] = ()  # what could not be checked
    within: str = ""  # the pack that holds the arrays, in words


class Difference(NamedTuple):
    offset: int  # of the first byte that differs
    bits: int  # how many differ, counted only until there are several


def subjects(plan: Plan) -> dict[str, str]:
    """What messages call each array that has any bytes, by its symbol."""
    return {
        array.symbol: f"{f'the {suffix} of ' * bool(suffix)}tensor {placed.tensor.name!r}"
        for placed in plan.tensors
        for suffix, array in (("", placed), *placed.companions.items())
        if array.tensor.nbytes
    }


def listing(tensors: Sequence[Placed]) -> str:
    more = f" and {len(tensors) - _LISTED:,} more" if len(tensors) > _LISTED else ""
    return ", ".join(ascii(placed.tensor.name) for placed in tensors[:_LISTED]) + more


def words_as_bytes(words: Iterable[int], plan: Plan) -> bytes:
    return b"".join(word.to_bytes(4, plan.facts.byteorder) for word in words)


def difference(
    read: Callable[[int, int], bytes], address: int, chunks: Iterable[Chunk]
) -> Difference | None:
    """How the bytes that `read` gives from an address on differ from the chunks."""
    first, bits, done = 0, 0, 0
    for chunk in chunks:
        held = read(address + done, len(chunk))
        if not held.startswith(chunk):  # `==` is slow on a memoryview
            changed = int.from_bytes(held, "little") ^ int.from_bytes(chunk[: len(held)], "little")
            same = ((changed & -changed).bit_length() - 1) // 8 if changed else len(held)
            first = first if bits else done + same
            bits += changed.bit_count() + 8 * (len(chunk) - len(held))
            if bits > 1:
                break
        done += len(chunk)
    return Difference(first, bits) if bits else None


def budget_of(section: str | None, target: Target) -> Budget | None:
    """The budget that applies to a section."""
    name = region_of(section, target)
    return next((each for each in target.budget if each.section in (None, name)), None)


def is_inside(at: Symbol, region: Budget | None) -> bool:
    """Whether a budget gives a range of addresses, and an array lies in it."""
    if region is None or region.origin is None:
        return False
    return 0 <= at.address - region.origin <= region.size - at.size
