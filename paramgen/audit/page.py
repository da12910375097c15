"""The report as one HTML page that loads nothing. Its script only filters what is there."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from html import escape

from paramgen.audit.charts import COLOURS, fact_list, flash_map, gauge, histogram, size
from paramgen.audit.model import Accuracy, Change, Report, TargetReport, TensorReport
from paramgen.audit.model_page import LAYERS_HEAD, arena_card, layer_rows
from paramgen.core.numbers import counted
from paramgen.core.tensor import show_shape
from paramgen.plan.regions import RODATA, covers

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:"
_ROWS, _CARDS = 12, 8  # shown until the reader asks for all


def page(report: Report) -> str:
    largest: dict[str, int] = {}
    for target in report.targets:
        for tensor in target.tensors:
            largest[tensor.name] = max(largest.get(tensor.name, 0), tensor.flash)
    ranked = sorted(largest, key=lambda name: -largest[name])
    colours = {name: rank % COLOURS for rank, name in enumerate(ranked)}
    name = escape(report.name)
    about = f"{counted(len(ranked), 'tensor')} for {counted(len(report.targets), 'target')}"
    return "\n".join(
        [
            '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f'<link rel="icon" href="data:,">\n<title>{name}: flash report</title>',
            f"<style>\n{_asset('page.css')}</style>",
            f'<header><h1>{name} <span class="soft">flash report</span></h1>',
            f'<span class="soft">{about}</span>',
            '<input type="search" placeholder="Filter tensors" aria-label="Filter tensors" hidden>',
            '</header>\n<main>\n<div class="targets">',
            *("\n".join(_target(target, colours)) for target in report.targets),
            "</div>",
            *(() if report.changes is None else _changes(report.changes)),
            *_models(report.targets),
            *_by_size(report.targets, colours, max(largest.values(), default=0)),
            '<div class="errors">',
            *(line for target in report.targets for line in _by_error(target)),
            f"</div>\n</main>\n<script>\n{_asset('page.js')}</script>\n</html>\n",
        ]
    )


def _asset(name: str) -> str:
    with open(os.path.join(os.path.dirname(__file__), name), encoding="utf-8") as file:
        return file.read()


def _target(target: TargetReport, colours: Mapping[str, int]) -> Iterator[str]:
    flash, converted = target.flash, target.converted()
    usages = [usage for usage in (flash, *target.sections) if usage.budget is not None]
    model = target.model
    ram_budget = model.ram_budget if model else None
    badge = '<span class="badge">fits</span>' if usages or ram_budget is not None else ""
    if any(usage.excess for usage in usages) or (model and model.excess):
        badge = '<span class="badge bad">over budget</span>'
    yield f'<article class="card"><div class="line"><h2>{escape(target.name)}</h2>{badge}</div>'
    yield f'<p class="total">{size(flash.total)} <span class="soft">{flash.total:,} bytes'
    yield f"{'in a pack' * target.packed}</span></p>{gauge(flash)}"
    facts = {
        "Tensor data": size(flash.data),
        "Scales, palettes": size(flash.companions),
        "Table, names": size(flash.table + flash.names),
        "Padding": size(flash.padding),
        "Saved by sharing": size(flash.shared),
        "Lowest SNR": converted[0][1].snr if converted else "exact",
    }
    if model:
        facts["Model's RAM"] = size(model.ram)
    yield fact_list(facts)
    # A tensor in another section leaves its companions with the table, where they need a label of
    # their own.
    apart = {
        t.name: f"{t.name} {list(t.crc32)[1]}"
        for t in target.tensors
        if len(t.crc32) > 1 and not covers(RODATA, t.section)
    }
    for usage in target.sections:
        origin = "" if usage.origin is None else f' <span class="soft">at {usage.origin:#x}</span>'
        yield f'<h3 class="line"><code>{escape(usage.section or "")}{origin}</code>'
        tiles = flash_map(usage, colours, apart if usage.section == RODATA else {})
        yield f"<span>{size(usage.total)}</span></h3>{tiles}{gauge(usage)}"
    yield from (f'<p class="note">{escape(note)}</p>' for note in target.notes)
    yield "</article>"


def _listing(title: str, hint: str, body: str, count: int, shown: int) -> Iterator[str]:
    """A list of which only the start shows at first. `_item` marks its members."""
    yield f'<section data-shown="{shown}"><div class="line"><h2>{title}</h2>'
    yield f'<span class="soft">{hint}</span></div>\n{body}<p class="none soft" hidden>No match.</p>'
    if count > shown:
        yield f'<label><input type="checkbox"> Show all <span>{count:,}</span></label>'
    yield "</section>"


def _item(number: int, shown: int, style: str = "") -> str:
    return f'class="item{style}{" beyond" * (number >= shown)}"'


def _table(head: str, rows: Sequence[str]) -> str:
    body = "\n".join(f"<tr {_item(n, _ROWS)}>{row}" for n, row in enumerate(rows))
    return f'<div class="card wide"><table><thead>{head}<tbody>\n{body}</table></div>'


def _changes(changes: Sequence[Change]) -> Iterator[str]:
    title = "Since the earlier report"
    rows = []
    for change in sorted(changes, key=lambda each: each.tensor is not None):
        growth = change.after - change.before
        name = "<i>total</i>" if change.tensor is None else escape(change.tensor)
        tone = "bad" if growth > 0 else "good" if growth else "soft"
        rows.append(
            f'<td class="name">{name}<td>{escape(change.target)}<td class="n">{change.before:,}'
            f'<td class="n">{change.after:,}<td class="n {tone}">{growth:+,}'
            f'<td class="words">{escape(", ".join(change.what))}'
        )
    numbers = "".join(f'<th class="n">{each}' for each in ("Before", "After", "Growth"))
    table = _table(f"<tr><th>Tensor<th>Target{numbers}<th>Change", rows)
    yield from _listing(
        title, "bytes", table if rows else "<p>Nothing changed.</p>", len(rows), _ROWS
    )


def _models(targets: Sequence[TargetReport]) -> Iterator[str]:
    """Targets on which the model comes out the same share one view of it."""
    models = [target.model for target in targets]
    for index, model in enumerate(models):
        if model and models.index(model) == index:
            names = escape(", ".join(target.name for target in targets if target.model == model))
            yield f'<section><div class="line"><h2>The arena over time <span class="soft">{names}'
            yield '</span></h2><span class="soft">each box is a tensor, or <i class="key scratch">'
            yield "</i> scratch, at its address</span></div>"
            yield from arena_card(model)
            yield "</section>"
            table = _table(LAYERS_HEAD, layer_rows(model))
            title = f'Layers <span class="soft">{names}</span>'
            hint = f"of {escape(model.source)}, in the order in which they run"
            yield from _listing(title, hint, table, len(model.layers), _ROWS)


def _by_size(
    targets: Sequence[TargetReport], colours: Mapping[str, int], most: int
) -> Iterator[str]:
    columns = [{tensor.name: tensor for tensor in target.tensors} for target in targets]
    rows = []
    for name, colour in colours.items():
        first = next(column[name] for column in columns if name in column)
        rows.append(
            f'<td class="name">{escape(name)}<td class="soft">{escape(first.source)}'
            + _documented(first)
            + "".join(_sized(column.get(name), first, colour, most) for column in columns)
        )
    names = "".join(f'<th class="first" colspan="4">{escape(t.name)}' for t in targets)
    table = _table(f"<tr><th>Tensor<th>Source{names}", rows)
    hint = "bytes of flash, with scales and palettes, and share of the target's total"
    yield from _listing("Tensors by size", hint, table, len(rows), _ROWS)


def _documented(tensor: TensorReport) -> str:
    words = [tensor.doc, tensor.unit and f"[{tensor.unit}]"]
    text = escape(" ".join(filter(None, words)))
    return f'<p class="words">{text}</p>' if text else ""


def _sized(tensor: TensorReport | None, first: TensorReport, colour: int, most: int) -> str:
    if tensor is None:
        return '<td class="first soft" colspan="4">absent'
    shape = show_shape(tuple(tensor.shape)) * (tensor is first or tensor.shape != first.shape)
    section = f" in {escape(tensor.section)}" * (tensor.section != RODATA)
    bar = f'<i class="c{colour}" style="width:{100 * tensor.flash / max(most, 1):.1f}%"></i>'
    if tensor.same_as is not None:
        bar = f'<span class="soft" title="same as {escape(tensor.same_as)}">shared</span>'
    return (
        f'<td class="first">{tensor.dtype} <span class="soft">{shape}{section}</span>'
        f'<td class="n">{tensor.flash:,}<td class="n soft">{tensor.share:.1%}<td class="bar">{bar}'
    )


def _by_error(target: TargetReport) -> Iterator[str]:
    if converted := target.converted():
        cards = "\n".join(
            f"<figure {_item(n, _CARDS, ' card')}>{_loss(*pair)}</figure>"
            for n, pair in enumerate(converted)
        )
        title = f'Tensors by error <span class="soft">{escape(target.name)}</span>'
        hint = 'values <i class="key before"></i> before and <i class="key after"></i> after'
        yield from _listing(title, hint, f'<div class="grid">{cards}</div>', len(converted), _CARDS)


def _loss(tensor: TensorReport, loss: Accuracy) -> str:
    clipped = f'<b class="bad">{loss.clipped:,} clipped</b>' if loss.clipped else ""
    name = escape(tensor.name)
    return (
        f'<p class="line"><span class="name">{name}</span><b>{loss.snr}</b></p>'
        f'<p class="soft">{loss.source_dtype} &rarr; {tensor.dtype}</p>'
        f"{histogram(loss.histogram) if loss.histogram else ''}"
        f'<p class="line soft"><span>max error {loss.max_error:.3g}</span>{clipped}</p>'
    )
