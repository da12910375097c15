"""Convolutions, dense layers and matrix products."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from paramgen.core.arrays import Array
from paramgen.core.errors import Error
from paramgen.core.tensor import Shape
from paramgen.network import shapes
from paramgen.network.graph import Operator, Value
from paramgen.network.lowering.builder import Builder
from paramgen.network.lowering.layouts import (
    COLUMNS,
    LANES,
    MICROKERNELS,
    MOST_TAPS,
    in_lanes,
    in_tiles,
    lane_channels,
    tile_shape,
)
from paramgen.network.lowering.matrix import (
    Form,
    Rows,
    column_matrix,
    form_of,
    plain_matrix,
    rows_of,
    stored,
)
from paramgen.network.lowering.operands import element_type, factor, output_range, walk, window
from paramgen.network.moves import View
from paramgen.network.shapes import Slide

_MOST_TUNED_GROUPS = 64  # Each takes a descriptor.


def _form(operator: Operator) -> Form:
    """The bias's type, or else an option, says how wide the sums are."""
    bias = operator.optional(2)
    int32_sums = bias.type == "int32" if bias else operator.settings.int32_sums
    return form_of(operator.input(0), operator.input(1), operator.output, int32_sums)


def _rows(operator: Operator, form: Form, source: Value, bias: Value | None, axis: int = 0) -> Rows:
    weights, result = operator.input(1), operator.output
    limits = output_range(result, operator.settings.activation)
    return rows_of(form, source, weights, bias, result.scale, limits, axis)


def _slides(operator: Operator) -> tuple[Slide, Slide]:
    """An image of one column is taken as one row, since the kernels' inner loops go across."""
    down, across = shapes.slides(operator, operator.input().shape, operator.input(1).shape[1:3])
    is_column = across.input == across.output == across.taps == 1 and not across.padding
    return (across, down) if is_column else (down, across)


def _whole_end(slide: Slide) -> int:
    """The first output whose window reaches past the input's end."""
    last_start = slide.input - 1 - (slide.taps - 1) * slide.dilation + slide.padding
    return min(max(last_start // slide.stride + 1, 0), slide.output)


def _is_pointwise(*slides: Slide) -> bool:
    return all(s.taps == s.stride == 1 and s.input == s.output for s in slides)


def _is_padded(slide: Slide) -> bool:
    return slide.padding > 0 or _whole_end(slide) < slide.output


def _lead(image: Shape, down: Slide, across: Slide, filters: int) -> int:
    """How far the input must start after the output, so that no window finds itself overwritten
    by the pixels before it. Each axis adds what it does at one of its ends or its padding's."""
    batches, written, read = image[0], filters, image[3]
    lead = 0
    for slide in across, down, Slide(batches, batches, 1, 1, 1, 0):
        turn, last = slide.padding // slide.stride, slide.output - 1
        outputs = (min(index, last) for index in (0, turn, turn + 1, last))
        lead += max(
            at * written - max(at * slide.stride - slide.padding, 0) * read for at in outputs
        )
        written, read = written * slide.output, read * slide.input
    return lead


def convolution(builder: Builder, operator: Operator) -> None:
    source, weights, result = operator.input(0), operator.input(1), operator.output
    form, (down, across) = _form(operator), _slides(operator)
    depth, groups = weights.size // weights.shape[0], source.shape[3] // weights.shape[3]
    builder.multiply_adds = result.size * depth
    rows = _rows(operator, form, source, operator.optional(2))
    is_whole = all(s.taps == s.input and s.output == 1 and not s.padding for s in (down, across))
    is_whole &= all(s.dilation == 1 or s.taps == 1 for s in (down, across))
    if groups == 1 and (is_whole or (_is_pointwise(down, across) and not form.is_tuned)):
        _dense(builder, operator, form, rows, depth)
    elif form.is_tuned and groups <= _MOST_TUNED_GROUPS:
        _convolution_int8(builder, operator, form, rows, weights.elements())
    else:
        builder.call(
            "convolution",
            str(form),
            input=builder.read(source),
            output=builder.write(result),
            patch=builder.scratch(source.dtype.nbytes(depth)),
            matrix=plain_matrix(builder, form, weights, rows),
            window=window(source.shape, down, across),
            groups=groups,
        )


def _convolution_int8(
    builder: Builder, operator: Operator, form: Form, rows: Rows, filters: Array
) -> None:
    """`filters` is outputs x height x width x inputs. Each group gets a call."""
    source, result, (down, across) = operator.input(), operator.output, _slides(operator)
    kernels, channels = MICROKERNELS[builder.options.instruction_set], filters.shape[3]
    groups, step = source.shape[3] // channels, source.shape[3]
    count, image = len(filters) // groups, source.shape
    if _is_pointwise(down, across):  # All its pixels can be one row.
        pixels = source.size // step
        image, down, across = (
            (1, 1, pixels, step),
            Slide(1, 1, 1, 1, 1, 0),
            Slide(pixels, pixels, 1, 1, 1, 0),
        )
    filters = filters.reshape(groups, count, down.taps, across.taps * channels)
    all_rows, run, depth = tile_shape(kernels, *filters.shape[1:])
    # A run may be read with the bytes after it, which have no weight, but not past the input's row.
    is_contiguous = across.taps == 1 or (across.dilation == 1 and groups == 1)
    last_whole = (across.input * step - (step - channels) - run) // step if is_contiguous else -1
    last_y, last_x = ((s.output - 1) * s.stride - s.padding for s in (down, across))
    has_edges = _is_padded(down) or _is_padded(across) or last_x > last_whole

    input, output = builder.read(source), builder.write(result)
    panel = builder.scratch(COLUMNS * depth * kernels.panel_bytes)
    edges = builder.scratch(COLUMNS * run) if has_edges else panel
    for group, own in enumerate(filters):
        key = operator.input(1), operator.kind, own.shape, group
        place = builder.store_once(key, "weights", partial(in_tiles, kernels, own), "int8")
        share = rows.each(slice(group * count, (group + 1) * count))
        share = share.folded(own.reshape(count, -1))
        builder.call(
            "convolution_int8",
            input=replace(input, offset=input.offset + group * channels),
            output=replace(output, offset=group * count),
            panel=panel,
            edges=edges,
            matrix=stored(builder, form, place, share, depth, all_rows - count),
            window=window(image, down, across),
            channels=channels,
            run=run,
            output_step=result.shape[3],
            last_y=last_y,
            last_x=last_x,
            last_whole=last_whole,
            last_inner_y=down.input - 1 - (down.taps - 1) * down.dilation,
            last_inner_x=min(last_x, last_whole),
        )
    if groups == 1:
        builder.may_overlap(source, result, _lead(image, down, across, count))


def depthwise(builder: Builder, operator: Operator) -> None:
    source, weights, result = operator.input(0), operator.input(1), operator.output
    form, (down, across) = form_of(source, weights, result), _slides(operator)
    channels, filters = source.shape[3], result.shape[3]
    builder.multiply_adds = result.size * down.taps * across.taps
    rows = _rows(operator, form, source, operator.optional(2), axis=3)
    if form.is_tuned and channels == 1:  # Every filter sees the whole input.
        _convolution_int8(builder, operator, form, rows, weights.elements().transpose(3, 1, 2, 0))
        return
    if form.is_tuned and channels == filters >= LANES and down.taps * across.taps <= MOST_TAPS:
        _depthwise_int8(builder, operator, form, rows)
    else:
        builder.call(
            "depthwise",
            str(form),
            input=builder.read(source),
            output=builder.write(result),
            matrix=plain_matrix(builder, form, weights, rows),
            window=window(source.shape, down, across),
        )
    lead = _lead(source.shape, down, across, filters) + filters  # It writes as it reads a window.
    builder.may_overlap(source, result, source.dtype.nbytes(lead))


def _depthwise_int8(builder: Builder, operator: Operator, form: Form, rows: Rows) -> None:
    source, weights, (down, across) = operator.input(), operator.input(1), _slides(operator)
    kernels, channels = MICROKERNELS[builder.options.instruction_set], source.shape[3]
    chosen = lane_channels(channels)
    filters = weights.elements().reshape(-1, channels).T[chosen]
    filters = np.pad(filters, [(0, 0), (0, 1 - filters.shape[1] % 2)])
    is_padded = _is_padded(down) or _is_padded(across)
    place = builder.store_once(
        (weights, "lanes"), "weights", partial(in_lanes, kernels, filters), "int8"
    )
    input, output = builder.read(source), builder.write(operator.output)
    builder.call(
        "depthwise_int8",
        input=input,
        output=output,
        zeros=builder.scratch(channels) if is_padded else output,
        matrix=stored(builder, form, place, rows.each(chosen).folded(filters), filters.shape[1]),
        window=window(source.shape, down, across),
        whole_end=_whole_end(across),
        is_padded=int(is_padded),
    )


def transposed_convolution(builder: Builder, operator: Operator) -> None:
    weights, source, result = operator.input(1), operator.input(2), operator.output
    form = form_of(source, weights, result)
    # The padding is that of the convolution that leads from the output back to the input.
    down, across = (
        slide._replace(input=size, output=slide.input)
        for slide, size in zip(
            shapes.slides(operator, shapes.ranked(result, 4), weights.shape[1:3]),
            source.shape[1:3],
            strict=True,
        )
    )
    builder.multiply_adds = source.size * weights.size // source.shape[3]
    builder.call(
        "transposed_convolution",
        str(form),
        input=builder.read(source),
        output=builder.write(result),
        patch=builder.scratch(source.dtype.nbytes(weights.size // weights.shape[0])),
        matrix=plain_matrix(
            builder, form, weights, _rows(operator, form, source, operator.optional(3))
        ),
        window=window(source.shape, down, across),
    )


def dense(builder: Builder, operator: Operator) -> None:
    source, weights, result = operator.input(0), operator.input(1), operator.output
    bias, depth = operator.optional(2), weights.shape[1]
    if operator.settings.shuffled:
        raise Error("its weights are shuffled for another runtime; export it with plain weights")
    if not weights.constant and not bias:
        rows = View.whole((source.size // depth, depth))
        _product(builder, operator, rows, View.whole(weights.shape).transposed((1, 0)))
        return
    form = _form(operator)
    builder.multiply_adds = result.size * depth
    _dense(builder, operator, form, _rows(operator, form, source, bias), depth)


def _dense(builder: Builder, operator: Operator, form: Form, rows: Rows, depth: int) -> None:
    builder.call(
        "dense",
        str(form),
        input=builder.read(operator.input()),
        output=builder.write(operator.output),
        matrix=column_matrix(builder, form, operator.input(1), rows),
        columns=operator.input().size // depth,
    )


def matrix_product(builder: Builder, operator: Operator) -> None:
    views = []
    for position, transposed in enumerate(operator.settings.transposed):
        view = View.whole(operator.input(position).shape)
        order = (*range(len(view.shape) - 2), -1, -2)
        views.append(view.transposed(order) if transposed else view)
    _product(builder, operator, *views)


def _product(builder: Builder, operator: Operator, left: View, right: View) -> None:
    """The product of two operands, neither of which need be constant."""
    first, second, result = operator.input(0), operator.input(1), operator.output
    type = element_type(first, second, result)
    (rows, depth), columns = left.shape[-2:], right.shape[-1]
    batches = result.shape[:-2] if max(len(left.shape), len(right.shape)) > 2 else ()
    shape = (*batches, rows, columns)
    along_rows = View((*left.shape[:-1], 1), left.steps).stretched(shape)
    along_columns = View((*right.shape[:-2], 1, columns), right.steps).stretched(shape)
    builder.multiply_adds = result.size * depth
    builder.call(
        "product",
        type,
        first=builder.read(first),
        second=builder.read(second),
        output=builder.write(result),
        numbers=builder.numbers(
            first.zero_point,
            second.zero_point,
            factor(first.scale * second.scale / result.scale),
            output_range(result, operator.settings.activation),
        ),
        outputs=walk(shape, along_rows.steps, along_columns.steps),
        terms={"count": depth, "first": left.steps[-1], "second": right.steps[-2]},
    )
