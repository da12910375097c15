"""int8 convolutions for the microkernels, and the geometry of their windows."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from paramgen.core.arrays import Array
from paramgen.core.tensor import Shape
from paramgen.network import shapes
from paramgen.network.graph import Operator
from paramgen.network.lowering import layouts
from paramgen.network.lowering.builder import Builder
from paramgen.network.lowering.matrix import Form, Rows, stored
from paramgen.network.lowering.operands import window
from paramgen.network.shapes import Slide


def slides(operator: Operator) -> tuple[Slide, Slide]:
    """An image of one column is taken as one row, since the kernels' inner loops go across."""
    down, across = shapes.slides(operator, operator.input().shape, operator.input(1).shape[1:3])
    is_column = across.input == across.output == across.taps == 1 and not across.padding
    return (across, down) if is_column else (down, across)


def is_pointwise(*each: Slide) -> bool:
    return all(s.taps == s.stride == 1 and s.input == s.output for s in each)


def covers_image(*each: Slide) -> bool:
    """Whether there is one window, and it is the whole image."""
    return all(s.taps == _reach(s) == s.input and s.output == 1 and not s.padding for s in each)


def lead(image: Shape, down: Slide, across: Slide, filters: int) -> int:
    """By how many elements the input must start after the output, so that no window is overwritten
    by the pixels before it. Each axis adds most at one of its ends, or where it leaves the padding.
    """
    batches, written, read = image[0], filters, image[3]
    total = 0
    for slide in across, down, _unmoved(batches):
        turn, last = slide.padding // slide.stride, slide.output - 1
        outputs = (min(index, last) for index in (0, turn, turn + 1, last))
        total += max(at * written - max(_start(slide, at), 0) * read for at in outputs)
        written, read = written * slide.output, read * slide.input
    return total


def _unmoved(size: int) -> Slide:
    return Slide(size, size, taps=1, stride=1, dilation=1, padding=0)


def _start(slide: Slide, output: int) -> int:
    """The input's index under an output's first tap."""
    return output * slide.stride - slide.padding


def _reach(slide: Slide) -> int:
    return (slide.taps - 1) * slide.dilation + 1


def _whole_end(slide: Slide) -> int:
    """The first output whose window reaches past the input's end."""
    fitting = (slide.input - _reach(slide) + slide.padding) // slide.stride + 1
    return min(max(fitting, 0), slide.output)


def _is_padded(*each: Slide) -> bool:
    return any(slide.padding or _whole_end(slide) < slide.output for slide in each)


def convolution(
    builder: Builder, operator: Operator, form: Form, rows: Rows, filters: Array
) -> None:
    """`filters` is outputs x height x width x inputs. Each group gets a call."""
    source, result, (down, across) = operator.input(), operator.output, slides(operator)
    kernels, image = layouts.MICROKERNELS[builder.options.instruction_set], source.shape
    channels, step = filters.shape[3], image[3]
    groups = step // channels
    count = len(filters) // groups
    if is_pointwise(down, across):  # All its pixels can be one row.
        pixels = source.size // step
        image, down, across = (1, 1, pixels, step), _unmoved(1), _unmoved(pixels)
    filters = filters.reshape(groups, count, down.taps, across.taps * channels)
    all_rows, run, depth = layouts.tile_shape(kernels, *filters.shape[1:])
    # A run may be read with the bytes after it, which have no weight, but not past the input's row.
    is_contiguous = across.taps == 1 or (across.dilation == 1 and groups == 1)
    last_whole = (across.input * step - (step - channels) - run) // step if is_contiguous else -1
    last_y, last_x = (_start(slide, slide.output - 1) for slide in (down, across))

    input, output = builder.read(source), builder.write(result)
    panel = builder.scratch(layouts.COLUMNS * depth * kernels.panel_bytes)
    has_edges = _is_padded(down, across) or last_x > last_whole
    edges = builder.scratch(layouts.COLUMNS * run) if has_edges else panel
    for group, own in enumerate(filters):
        key = operator.input(1), operator.kind, own.shape, group
        place = builder.store_once(key, "weights", partial(layouts.in_tiles, kernels, own), "int8")
        share = rows.each(slice(group * count, (group + 1) * count)).folded(own.reshape(count, -1))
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
            last_inner_y=down.input - _reach(down),
            last_inner_x=min(last_x, last_whole),
        )
    if groups == 1:
        builder.may_overlap(source, result, lead(image, down, across, count))


def depthwise(builder: Builder, operator: Operator, form: Form, rows: Rows) -> None:
    """Takes one filter for each of at least `layouts.LANES` channels."""
    source, weights, (down, across) = operator.input(), operator.input(1), slides(operator)
    kernels, channels = layouts.MICROKERNELS[builder.options.instruction_set], source.shape[3]
    chosen, is_padded = layouts.lane_channels(channels), _is_padded(down, across)
    filters = weights.elements().reshape(-1, channels).T[chosen]
    filters = np.pad(filters, [(0, 0), (0, 1 - filters.shape[1] % 2)])
    lanes = partial(layouts.in_lanes, kernels, filters)
    place = builder.store_once((weights, "lanes"), "weights", lanes, "int8")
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
