"""Counts the flash that a plan takes, for budgets and reports alike."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from paramgen.core import pack_format
from paramgen.image import sections
from paramgen.image.index import build_index
from paramgen.image.payloads import Stored
from paramgen.manifest.model import Budget
from paramgen.plan.model import Placed, Plan
from paramgen.plan.regions import region_of


class Cost(NamedTuple):
    """The bytes that one array adds."""

    owner: Placed  # This is the array itself, or the tensor whose companion it is.
    array: Placed
    nbytes: int  # This is 0 if it shares the bytes of an earlier array.
    padding: int


class Region(NamedTuple):
    """What goes in one section or, with no section, in all of them."""

    section: str | None
    costs: Sequence[Cost]
    table: int  # This counts the lookup table without its names, and a pack's header.
    names: int
    padding: int
    budget: Budget | None

    @property
    def total(self) -> int:
        return sum(cost.nbytes for cost in self.costs) + self.table + self.names + self.padding


class Flash(NamedTuple):
    whole: Region
    regions: Sequence[Region]


def account(plan: Plan, stored: Mapping[str, Stored], packed: bool = False) -> Flash:
    """Lays the arrays in `stored` out in its order, as a linker does, or else as a pack does."""
    budgets = {budget.section: budget for budget in plan.target.budget}
    arrays = {array.symbol: (owner, array) for owner, array in _owned(plan)}
    home = region_of(plan.target.section, plan.target)  # The table goes in this section.
    costs: dict[str, list[Cost]] = {name: [] for name in (home, *budgets) if name}
    table, names = _table_bytes(plan, packed)
    ends = {home: table + names - 4 if packed else 0}  # a pack's last word follows its data
    for symbol, outcome in stored.items():
        owner, array = arrays[symbol]
        region = region_of(array.section, plan.target)
        cost = Cost(owner, array, 0, 0)
        if not outcome.same_as:
            run = home if packed else region
            end = ends.get(run, 0)
            gap = -end % sections.alignment(array, plan.facts) + sections.padding(array, plan.facts)
            cost = Cost(owner, array, array.tensor.nbytes, gap)
            ends[run] = end + cost.nbytes + gap
        costs.setdefault(region, []).append(cost)
    before_table = -ends[home] % min(4, plan.facts.platform.most_needed_align) if table else 0
    regions = []
    for name, each in costs.items():
        padding = sum(cost.padding for cost in each)
        extra = (table, names, padding + before_table) if name == home else (0, 0, padding)
        if each or any(extra) or name in budgets:
            regions.append(Region(name, each, *extra, budgets.get(name)))
    everything = [cost for region in regions for cost in region.costs]
    padding = sum(region.padding for region in regions)
    return Flash(Region(None, everything, table, names, padding, budgets.get(None)), regions)


def _owned(plan: Plan) -> Iterator[tuple[Placed, Placed]]:
    for placed in plan.tensors:
        for array in (placed, *placed.companions.values()):
            yield placed, array


def _table_bytes(plan: Plan, packed: bool) -> tuple[int, int]:
    """The bytes of the lookup table apart from the tensors' names, and of those names."""
    if not (packed or plan.has_table):
        return 0, 0
    index = build_index(plan)
    rows, pointer = len(index.rows), plan.facts.pointer_bytes
    if packed:
        around = pack_format.overhead(rows)
    else:
        platform = plan.facts.platform
        addresses = platform.locator_bytes + rows * (platform.locator_bytes_per_row or pointer)
        around = addresses + 4 * platform.table_words + pointer * platform.table_pointers
    names = sum(len(placed.tensor.name.encode()) + 1 for placed in plan.tensors)
    names *= plan.target.lookup == "name"
    return 4 * len(index.words) + around - names, names
