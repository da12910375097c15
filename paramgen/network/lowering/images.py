"""Pooling and resizing."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from math import floor

from paramgen.network import shapes
from paramgen.network.graph import Operator, Settings
from paramgen.network.lowering import filters
from paramgen.network.lowering.builder import Builder
from paramgen.network.lowering.operands import element_type, output_range, window
from paramgen.network.program import Field, Table
from paramgen.network.tflm_arithmetic import single

_ONE = 1 << 10  # a whole pixel, in bilinear interpolation


def pool(builder: Builder, operator: Operator) -> None:
    source, result = operator.input(), operator.output
    down, across = shapes.slides(operator, source.shape, operator.settings.window)
    type, channels = element_type(source, result), source.shape[3]
    is_maximum = operator.kind == "MAX_POOL_2D"
    kernel = ["pool", "PG_MAXIMUM" if is_maximum else "PG_ADD", type]
    is_dense = down.dilation == across.dilation == 1
    if is_maximum and is_dense and source.type == "int8" and channels >= 4:
        kernel = ["max_pool_int8"]
    builder.call(
        *kernel,
        input=builder.read(source),
        output=builder.write(result),
        range=builder.numbers(output_range(result, operator.settings.activation)),
        window=window(source.shape, down, across),
    )
    lead = filters.lead(source.shape, down, across, channels) + channels
    builder.may_overlap(source, result, source.dtype.nbytes(lead))


def resize_nearest(builder: Builder, operator: Operator) -> None:
    source = operator.input()
    element_type(source, operator.output, allowed=("int8", "uint8", "int16", "float32"))
    _resize(builder, operator, "resize_nearest", "pg_size", _nearest)


def resize_bilinear(builder: Builder, operator: Operator) -> None:
    element_type(operator.input(), operator.output, allowed=("int8",))
    _resize(builder, operator, "resize_bilinear", "pg_blend", _blends)


def _resize(
    builder: Builder,
    operator: Operator,
    kernel: str,
    c_type: str,
    sources: Callable[[int, int, Settings], Iterable[Field]],
) -> None:
    """`sources` says where each row or column comes from, given the old and the new size."""
    source, result = operator.input(), operator.output
    (batches, old_height, old_width, depth), (_, height, width, _) = source.shape, result.shape
    builder.call(
        kernel,
        input=builder.read(source),
        output=builder.write(result),
        rows=Table(c_type, tuple(sources(old_height, height, operator.settings))),
        columns=Table(c_type, tuple(sources(old_width, width, operator.settings))),
        sizes={
            "batches": batches,
            "input_height": old_height,
            "input_width": old_width,
            "height": height,
            "width": width,
            "pixel_bytes": source.dtype.nbytes(depth),
        },
    )


def _spans(old: int, new: int, settings: Settings) -> tuple[int, int]:
    return (old - 1, new - 1) if settings.align_corners and new > 1 else (old, new)


def _nearest(old: int, new: int, settings: Settings) -> Iterable[Field]:
    old_span, new_span = _spans(old, new, settings)
    step = single(old_span / new_span)
    for index in range(new):
        place = single((index + settings.half_pixel_centers / 2) * step)
        yield min(floor(place + settings.align_corners / 2), old - 1)


def _blends(old: int, new: int, settings: Settings) -> Iterable[Field]:
    old_span, new_span = _spans(old, new, settings)
    step = (_ONE * old_span + new_span // 2) // new_span
    for index in range(new):
        place = index * step + (step // 2 - _ONE // 2 if settings.half_pixel_centers else 0)
        low, weight = divmod(min(max(place, 0), (old - 1) * _ONE), _ONE)
        yield {"low": low, "high": low + (weight > 0), "weight": weight}
