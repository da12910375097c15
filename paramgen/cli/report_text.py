"""A report as tables for the terminal."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from paramgen.audit.model import (
    Change,
    ModelReport,
    Report,
    TargetReport,
    TensorReport,
    Usage,
    show_shapes,
)
from paramgen.cli.table import format_table, printable
from paramgen.core.numbers import counted
from paramgen.core.tensor import show_shape


def paragraphs(report: Report) -> Iterator[str]:
    for target in report.targets:
        count = counted(len(target.tensors), "tensor")
        what = "the pack for" if target.packed else "for"
        yield "\n".join(
            [
                f"{report.name} {what} {printable(target.name)}: {count}, "
                f"{target.flash.total:,} bytes",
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
    """A table that leaves out its empty columns."""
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
