"""From a manifest to a `Report`. numpy is imported only if a tensor was converted."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from paramgen.audit.model import Accuracy, Report, TargetReport, TensorReport, Usage
from paramgen.core.errors import blame
from paramgen.core.late import Late
from paramgen.core.stream import Chunk, Progress
from paramgen.core.tensor import show_shape
from paramgen.image.flash import Region, account
from paramgen.image.index import build_index
from paramgen.image.payloads import Payloads
from paramgen.image.schema import schema
from paramgen.manifest.model import Target
from paramgen.plan.job import Job, plan_job
from paramgen.plan.model import Placed, Plan
from paramgen.plan.regions import RODATA
from paramgen.toolchain import Toolchain, facts_if_askable
from paramgen.toolchain.facts import Facts

accuracy = Late("paramgen.audit.accuracy")
layers = Late("paramgen.audit.layers")


def covers_all(job: Job) -> bool:
    """A report is on every target, unless the job names one or brings a compiler."""
    return job.target is None and not any(job.toolchain)


def plan_targets(job: Job) -> list[Plan]:
    names = job.read().targets if covers_all(job) else [job.target]
    return [_plan(job._replace(target=name)) for name in names]


def _plan(job: Job) -> Plan:
    notes = []

    def find(target: Target, given: Toolchain) -> Facts:
        if facts := facts_if_askable(target, given):
            return facts
        facts = Facts(target.byteorder or "little")
        assumed = f"32-bit and {facts.byteorder}-endian"
        notes.append(f"no compiler could be asked, so the target is taken to be {assumed}")
        return facts

    plan = plan_job(job, find)
    return plan._replace(notes=(*plan.notes, *notes))


def make_report(
    plans: Sequence[Plan], histograms: bool = False, progress: Progress | None = None
) -> Report:
    targets = []
    for plan in plans:
        with plan.inputs.unchanged():
            targets.append(_target(plan, histograms, progress))
    return Report(plans[0].name, targets)


def _target(plan: Plan, histograms: bool, progress: Progress | None) -> TargetReport:
    packed = not plan.links_tensors
    payloads = Payloads(plan, build_index(plan).rows if packed else plan.arrays(), progress)
    names = {placed.symbol: placed.tensor.name for placed in plan.tensors}
    accuracies = {}
    for placed, chunks, same_as in payloads:
        unread = iter(chunks)
        if placed.symbol in names:
            as_stored = same_as is None and plan.facts.byteorder == "little"
            accuracies[placed.symbol] = _accuracy(placed, unread if as_stored else None, histograms)
        for _ in unread:
            pass
    flash = account(plan, payloads.stored, packed)
    whole, owners = _usage(flash.whole), {c.array.symbol: c.owner for c in flash.whole.costs}
    tensors = []
    for placed in plan.tensors:
        tensor, twin = placed.tensor, payloads.stored[placed.symbol].same_as
        arrays = {"data": placed, **placed.companions}
        crcs = {k: payloads.stored[a.symbol].crc32 for k, a in arrays.items() if a.symbol in owners}
        tensors.append(
            TensorReport(
                tensor.name,
                placed.origin,
                f"palette{tensor.dtype.bits}" if "palette" in tensor.parts else tensor.dtype.name,
                tensor.shape,
                tensor.layout.name if tensor.layout else None,
                placed.section or RODATA,
                tensor.nbytes,
                whole.holds[tensor.name],
                round(whole.holds[tensor.name] / max(whole.total, 1), 6),
                owners[twin].tensor.name if twin else None,
                crcs,
                accuracies[placed.symbol],
                placed.work.options["unit"],
                placed.work.options["doc"],
                placed.symbol,
                placed.align,
                tensor.axis,
                [f"{kind}: {part.dtype}" for kind, part in tensor.parts.items()],
                [f"{f.name}: {f.dtype} {show_shape(f.shape)}" for f in placed.fields],
            )
        )
    sections = [_usage(region) for region in flash.regions]
    model = layers.model_report(plan.network, plan.target) if plan.network else None
    for_packs = f"0x{schema(plan):08X}", plan.facts.byteorder, plan.target.lookup
    return TargetReport(
        plan.target.name, packed, whole, sections, tensors, plan.notes, model, *for_packs
    )


def _accuracy(placed: Placed, chunks: Iterable[Chunk] | None, histograms: bool) -> Accuracy | None:
    """What a tensor's conversion cost.

    If its bytes are being made anyway, `chunks` has them, which saves converting it again.
    """
    if placed.work.conversion is None:
        return None
    with blame(placed.at):
        made = placed.tensor if chunks is None else replace(placed.tensor, data=lambda: chunks)
        measured: Accuracy = accuracy.measure(placed.work._replace(tensor=made), histograms)
        return measured


def _usage(region: Region) -> Usage:
    holds: Counter[str] = Counter()
    for cost in region.costs:
        holds[cost.owner.tensor.name] += cost.nbytes
    data = sum(cost.nbytes for cost in region.costs if cost.array is cost.owner)
    return Usage(
        region.section,
        region.total,
        data,
        holds.total() - data,
        region.table,
        region.names,
        region.padding,
        sum(cost.array.tensor.nbytes - cost.nbytes for cost in region.costs),
        region.budget.size if region.budget else None,
        region.budget.origin if region.budget else None,
        holds,
    )
