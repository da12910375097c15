"""Fails a build whose tensors or model do not fit."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from paramgen.core.errors import Error
from paramgen.image.flash import Region, account
from paramgen.image.payloads import Stored
from paramgen.plan.model import Plan

_LISTED = 5  # The error lists this many of the largest tensors.


def check_budget(plan: Plan, stored: Mapping[str, Stored], packed: bool = False) -> None:
    _check_ram(plan)
    if not plan.target.budget:
        return
    flash = account(plan, stored, packed)
    subject = f"{'the pack of ' * packed}target {plan.target.name!r}"
    over = [
        Error(_excess(subject, region, region.budget.size), region.budget.at)
        for region in (flash.whole, *flash.regions)
        if region.budget and region.total > region.budget.size
    ]
    if over:
        raise Error("\n".join([over[0].message, *map(str, over[1:])]), over[0].at)


def _check_ram(plan: Plan) -> None:
    budget, needed = plan.target.ram_budget, plan.network.ram_bytes if plan.network else 0
    if budget and needed > budget.size:
        raise Error(
            f"the model needs {needed:,} bytes of RAM on target {plan.target.name!r}, "
            f"{needed - budget.size:,} over its budget of {budget.size:,}; raise it, "
            "or shrink the layers that `paramgen report` shows at the peak",
            budget.at,
        )


def _excess(subject: str, region: Region, limit: int) -> str:
    sizes: Counter[str] = Counter()
    for cost in region.costs:
        sizes[cost.owner.tensor.name] += cost.nbytes
    largest = sizes.most_common(_LISTED)
    rows = [(size, repr(name)) for name, size in largest]
    others = len(sizes) - len(largest)
    rows += [
        (sizes.total() - sum(size for _, size in largest), f"{others:,} more"),
        (region.table + region.names, "the lookup table"),
        (region.padding, "padding"),
    ]
    width, excess = len(f"{region.total:,}"), region.total - limit
    where = f" in {region.section}" if region.section else ""
    return "\n".join(
        [
            f"{subject} takes {region.total:,} bytes{where}, {excess:,} over its budget of "
            f"{limit:,}; raise `budget`, or shrink the largest with `dtype` or `exclude`:",
            *(f"  {size:>{width},}  {what}" for size, what in rows if size),
        ]
    )
