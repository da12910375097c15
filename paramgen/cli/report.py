"""`paramgen report`."""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator, Sequence

from paramgen.audit.model import (
    Change,
    ModelReport,
    Report,
    TargetReport,
    TensorReport,
    Usage,
    as_json,
    show_shapes,
)
from paramgen.audit.report import covers_all, make_report, plan_targets
from paramgen.cli.job import add_job_arguments, job_of
from paramgen.cli.progress import progress
from paramgen.cli.table import format_table, printable
from paramgen.core.late import load
from paramgen.core.tensor import show_shape
from paramgen.outputs.staging import Staging
from paramgen.outputs.writing import check_replaceable

HELP = "show the flash used and the accuracy lost, for one target or for all"


def configure(parser: argparse.ArgumentParser) -> None:
    add_job_arguments(parser, "default: all of them")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print JSON, for CI and for --against")
    form.add_argument("--html", metavar="FILE", help="write one self-contained page")
    parser.add_argument("--against", metavar="JSON", help="add what changed since this report")


def run(args: argparse.Namespace) -> int:
    job = job_of(args)
    plans = plan_targets(job)
    for plan in plans if args.html else ():
        if args.against:
            plan.inputs.watch(args.against)
        check_replaceable(plan.inputs, [args.html])
    with progress() as show:
        report = make_report(plans, bool(args.html), show)
    if args.against:
        compare = load("paramgen.audit.changes:compare")
        report = report._replace(changes=compare(report, args.against, covers_all(job)))
    if args.html:
        page = load("paramgen.audit.page:page")
        with Staging(args.html) as staging:
            staging.open(args.html).write(page(report).encode(errors="replace"))
        print(f"{report.name}: report -> {args.html}")
    elif args.json:
        print("\n".join(_json(as_json(report))))
    else:
        print("\n\n".join(_text(report)))
    return 0


def _json(value: object, key: str = "", depth: int = 0) -> Iterator[str]:
    """A tensor or a change to a line: that diffs well, and is written by the fast encoder."""
    indent = "  " * depth
    if isinstance(value, dict) and value and depth < 4:
        brackets, items = "{}", [(f"{json.dumps(k)}: ", each, 1) for k, each in value.items()]
    elif isinstance(value, list) and value:
        brackets, items = "[]", [("", each, 0) for each in value]
    else:
        yield f"{indent}{key}{json.dumps(value)}"
        return
    yield f"{indent}{key}{brackets[0]}"
    yield ",\n".join(
        "\n".join(_json(each, label, depth + 1)) if opened else f"{indent}  {json.dumps(each)}"
        for label, each, opened in items
    )
    yield f"{indent}{brackets[1]}"


def _text(report: Report) -> Iterator[str]:
    for target in report.targets:
        count, what = len(target.tensors), "the pack for" if target.packed else "for"
        yield "\n".join(
            [
                f"{report.name} {what} {printable(target.name)}: {count:,} "
                f"tensor{'s' * (count != 1)}, {target.flash.total:,} bytes",
                *(f"note: {printable(note)}" for note in target.notes),
            ]
        )
        if target.tensors:
            yield _tensors(target)
        several = len(target.sections) > 1 or target.flash.budget is not None
        usages = [*target.sections, target.flash] if several else target.sections
        if usages:
            yield _usages("section", [(usage.section or "all", usage) for usage in usages])
        if target.model:
            yield from _model(target.model)
    if len(report.targets) > 1:
        yield _usages("target", [(target.name, target.flash) for target in report.targets])
    if report.changes is not None:
        yield _changes(report.changes)


def _table(titles: Sequence[str], rows: Sequence[Sequence[str]], right: Sequence[str]) -> str:
    """Without the columns that are empty."""
    used = [n for n in range(len(titles)) if any(row[n] for row in rows)]
    return format_table([titles[n] for n in used], ([row[n] for n in used] for row in rows), right)


def _tensors(target: TargetReport) -> str:
    numbers = "bytes", "flash", "share", "max error", "SNR", "clipped"
    titles = "tensor", "source", "dtype", "shape", "section", *numbers, "same as", "unit", "doc"
    return _table(titles, [_tensor(tensor) for tensor in target.tensors], numbers)


def _tensor(t: TensorReport) -> Sequence[str]:
    loss, dtype = ("", "", ""), t.dtype
    if t.accuracy:
        loss = f"{t.accuracy.max_error:.3g}", t.accuracy.snr, f"{t.accuracy.clipped:,}"
        dtype = f"{t.accuracy.source_dtype} -> {dtype}"
    sizes = f"{t.bytes:,}", f"{t.flash:,}", f"{t.share:.1%}"
    shape = show_shape(tuple(t.shape))
    remarks = (text or "" for text in (t.same_as, t.unit, t.doc))
    return t.name, t.source, dtype, shape, t.section, *sizes, *loss, *remarks


def _usages(title: str, usages: Sequence[tuple[str, Usage]]) -> str:
    sizes = "data", "companions", "table", "names", "padding", "total"
    rows = [
        (
            label,
            *(f"{getattr(usage, size):,}" for size in sizes),
            f"{usage.shared:,}" if usage.shared else "",
            "" if usage.budget is None else f"{usage.budget:,}",
            usage.verdict,
        )
        for label, usage in usages
    ]
    numbers = *sizes, "saved by sharing", "budget"
    return _table((title, *numbers, ""), rows, numbers)


def _model(model: ModelReport) -> Iterator[str]:
    rows = [
        (
            str(layer.number),
            layer.kind,
            show_shapes(layer.inputs),
            show_shapes(layer.outputs),
            *(f"{n:,}" if n else "" for n in (layer.multiply_adds, layer.flash, layer.arena)),
            layer.remark,
        )
        for layer in model.layers
    ]
    flash = sum(layer.flash for layer in model.layers)
    rows.append(("all", "", "", "", f"{model.multiply_adds:,}", f"{flash:,}", "", ""))
    numbers = "multiply-adds", "flash", "arena"
    titles = "layer", "operator", "inputs", "outputs", *numbers, "runs in"
    yield _table(titles, rows, ("layer", *numbers))
    line = f"RAM: {model.ram:,} bytes ({model.arena:,} of arena and {model.state:,} of state)"
    if model.peak:
        line += f", with the peak in layer {model.peak.number}"
    if model.ram_budget is not None:
        line += f"; budget {model.ram_budget:,}, {model.verdict}"
    yield line


def _changes(changes: Sequence[Change]) -> str:
    rows = [
        (
            c.target,
            "(total)" if c.tensor is None else c.tensor,
            f"{c.before:,}",
            f"{c.after:,}",
            f"{c.after - c.before:+,}",
            ", ".join(c.what),
        )
        for c in changes
    ]
    numbers = "before", "after", "growth"
    if not rows:
        return "Nothing changed since the earlier report."
    table = _table(("target", "tensor", *numbers, "change"), rows, numbers)
    return f"Since the earlier report:\n{table}"
