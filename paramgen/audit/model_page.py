"""A model's part of the report's page: the arena over time, and the cells of its layers."""

from __future__ import annotations

from collections.abc import Iterator
from html import escape

from paramgen.audit.charts import COLOURS, fact_list, size
from paramgen.audit.model import LayerReport, ModelReport, show_shapes

_TICKS = 16  # of the layers' numbers under the chart
LAYERS_HEAD = (
    '<tr><th class="n">Layer<th>Operator<th>Inputs<th>Outputs<th class="n first">Multiply-adds'
    '<th><th class="n first">Flash<th><th class="n first">Arena in use<th>'
)


def arena_card(model: ModelReport) -> Iterator[str]:
    facts = {
        "RAM": f"{model.ram:,} bytes",
        "Arena": size(model.arena),
        "State": size(model.state),
        "Multiply-adds": f"{model.multiply_adds:,}",
    }
    if peak := model.peak:
        facts["Most in use"] = f"{size(peak.arena)}, in layer {peak.number}"
    if model.ram_budget is not None:
        tone = "bad" if model.excess else "good"
        facts["Budget"] = f'{size(model.ram_budget)}: <span class="{tone}">{model.verdict}</span>'
    yield '<div class="card model">'
    yield fact_list(facts)
    if model.layers:
        yield from _arena(model)
    yield "</div>"


def _arena(model: ModelReport) -> Iterator[str]:
    """A box for each buffer: across, the layers that it lives through; upwards, its addresses."""
    count, layers = len(model.layers), model.layers
    yield f'<div class="arena"><p class="addresses"><span>{size(model.arena)}</span><span>0</span>'
    yield '</p><div class="map" role="img" aria-label="the arena over time">'
    for number, buffer in enumerate(model.buffers):
        first, last = layers[buffer.first].number, layers[buffer.last].number
        when = f"layer {first}" if first == last else f"layers {first} to {last}"
        what = "scratch" if buffer.scratch else "tensor"
        box = {
            "left": buffer.first / count,
            "width": (buffer.last + 1 - buffer.first) / count,
            "bottom": buffer.offset / model.arena,
            "height": buffer.bytes / model.arena,
        }
        yield (
            f'<div class="{"scratch" if buffer.scratch else f"c{number % COLOURS}"}" title="'
            f'{what} of {buffer.bytes:,} bytes at {buffer.offset:,}, {when}" style="'
            f'{";".join(f"{key}:{100 * part:.3f}%" for key, part in box.items())}">'
            f"<p>{size(buffer.bytes)}</p></div>"
        )
    yield '</div><p class="addresses">layer</p><p class="steps">'
    for step in range(0, count, -(-count // _TICKS)):
        yield f'<span style="left:{100 * (step + 0.5) / count:.3f}%">{layers[step].number}</span>'
    yield "</p></div>"


def layer_rows(model: ModelReport) -> list[str]:
    figures = "multiply_adds", "flash", "arena"
    most = [max((getattr(layer, f) for layer in model.layers), default=0) for f in figures]
    return [
        _described(layer)
        + "".join(_figure(getattr(layer, figures[n]), most[n], n) for n in range(len(figures)))
        for layer in model.layers
    ]


def _described(layer: LayerReport) -> str:
    remark = f' <span class="soft">{layer.remark}</span>' * bool(layer.remark)
    return (
        f'<td class="n soft">{layer.number}<td class="name">{escape(layer.kind)}{remark}'
        f"<td>{show_shapes(layer.inputs)}<td>{show_shapes(layer.outputs)}"
    )


def _figure(value: int, most: int, colour: int) -> str:
    if not value:
        return '<td class="first"><td>'
    bar = f'<i class="c{colour}" style="width:{100 * value / most:.1f}%"></i>'
    return f'<td class="n first">{value:,}<td class="bar">{bar}'
