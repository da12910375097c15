"""From a manifest to a `Report`. numpy is imported only if a tensor was converted."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from paramgen.audit.flash import RODATA, Region, account
from paramgen.audit.model import Accuracy, Report, TargetReport, TensorReport, Usage
from paramgen.audit.planning import ask_compiler, plan_with
from paramgen.emitters.index import build_index
from paramgen.emitters.pieces import Pieces, Progress
from paramgen.errors import blame
from paramgen.manifest import choose_target, read_manifest
from paramgen.pipeline import Job
from paramgen.plan.model import Placed, Plan
from paramgen.stream import Chunk
from paramgen.toolchain.facts import Facts


def covers_all(job: Job) -> bool:
    """A report is on every target, unless the job names one or brings a compiler."""
    return job.target is None and not any(job.toolchain)


def plan_targets(job: Job) -> list[Plan]:
    manifest, plans = read_manifest(job.manifest), []
    chosen = manifest.targets.values() if covers_all(job) else [choose_target(manifest, job.target)]
    for target in chosen:
        facts = ask_compiler(job, target)
        plan = plan_with(job, manifest, target, facts or Facts(target.byteorder or "little"))
        if facts is None:
            assumed = f"32-bit and {plan.facts.byteorder}-endian"
            note = f"no compiler could be asked, so the target is taken to be {assumed}"
            plan = plan._replace(notes=(*plan.notes, note))
        plans.append(plan)
    return plans


def make_report(
    plans: Sequence[Plan], histograms: bool = False, progress: Progress | None = None
) -> Report:
    return Report(plans[0].name, [_target(plan, histograms, progress) for plan in plans])


def _target(plan: Plan, histograms: bool, progress: Progress | None) -> TargetReport:
    packed = plan.target.packs == "only"
    pieces = Pieces(plan, build_index(plan).rows if packed else plan.arrays(), progress)
    names = {placed.symbol: placed.tensor.name for placed in plan.tensors}
    accuracy = {}
    for placed, chunks, same_as in pieces:
        rest = iter(chunks)
        if placed.symbol in names:
            as_stored = same_as is None and plan.facts.byteorder == "little"
            accuracy[placed.symbol] = _accuracy(placed, rest if as_stored else None, histograms)
        for _ in rest:
            pass
    flash = account(plan, pieces.stored, packed)
    whole, owners = _usage(flash.whole), {c.array.symbol: c.owner for c in flash.whole.costs}
    tensors = []
    for placed in plan.tensors:
        tensor, twin = placed.tensor, pieces.stored[placed.symbol].same_as
        arrays = {"data": placed, **placed.companions}
        crcs = {k: pieces.stored[a.symbol].crc32 for k, a in arrays.items() if a.symbol in owners}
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
                accuracy[placed.symbol],
            )
        )
    sections = [_usage(region) for region in flash.regions]
    return TargetReport(plan.target.name, packed, whole, sections, tensors, plan.notes)


def _accuracy(placed: Placed, chunks: Iterable[Chunk] | None, histograms: bool) -> Accuracy | None:
    """`chunks` are the tensor's bytes if they are being made anyway, which saves a conversion."""
    tensor = placed.tensor
    if tensor.original is None:
        return None
    from paramgen.audit.accuracy import measure

    with blame(placed.at):
        made = tensor if chunks is None else replace(tensor, data=lambda: chunks)
        return measure(tensor.unmoved or made, tensor.original, histograms)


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
