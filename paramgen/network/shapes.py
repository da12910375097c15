"""The shape of each computing operator's output. These also check that its inputs fit together."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import zip_longest
from typing import NamedTuple

from paramgen.core.errors import Error
from paramgen.core.tensor import Shape
from paramgen.network import limits
from paramgen.network.graph import DAMAGED, Operator, Value


def expect(fits: object, operator: Operator) -> None:
    if not fits:
        operands = ", ".join(str(value) for value in operator.inputs[:6] if value)
        raise Error(f"its operands ({operands}) do not fit each other or its options; {DAMAGED}")


def ranked(value: Value, rank: int) -> Shape:
    if len(value.shape) != rank:
        raise Error(f"its {value} operand must have {rank} axes; {DAMAGED}")
    return value.shape


def axis_of(axis: int, rank: int) -> int:
    """An axis counted from the front, given one that may count from the back."""
    if not -rank <= axis < rank:
        raise Error(f"it names axis {axis} of a tensor that has {rank}; {DAMAGED}")
    return axis % rank


def one_integer(value: Value) -> int:
    if value.size != 1:
        raise Error(f"its {value} operand must be one number; {DAMAGED}")
    return value.integers()[0]


class Slide(NamedTuple):
    """How a window moves along the height or the width of an image."""

    input: int
    output: int
    taps: int
    stride: int
    dilation: int
    padding: int  # before the first element


def slides(operator: Operator, image: Shape, window: Iterable[int]) -> tuple[Slide, Slide]:
    settings, found = operator.settings, []
    for axis, (size, taps) in enumerate(zip(image[1:3], window, strict=True)):
        stride, dilation = settings.stride[axis], settings.dilation[axis]
        before, after = settings.padding_before[axis], settings.padding_after[axis]
        expect(min(taps, stride, dilation) > 0 and min(before, after) >= 0, operator)
        reach = (taps - 1) * dilation + 1
        longest = max(reach, stride, dilation, before, after)
        if longest >= limits.WINDOW or longest * image[3] >= limits.BYTES:
            raise Error(f"its window or stride of {longest:,} is over the limit; make it smaller")
        if settings.same_padding:
            output = -(-size // stride)
            before = max((output - 1) * stride + reach - size, 0) // 2
        else:
            output = (before + size + after - reach) // stride + 1
        expect(output > 0, operator)
        found.append(Slide(size, output, taps, stride, dilation, before))
    return found[0], found[1]


def same(operator: Operator) -> Shape:
    return operator.input().shape


def broadcast(operator: Operator) -> Shape:
    return _broadcast(operator, operator.input(0).shape, operator.input(1).shape)


def _broadcast(operator: Operator, first: Shape, second: Shape) -> Shape:
    pairs = list(zip_longest(reversed(first), reversed(second), fillvalue=1))
    expect(all(one == other or 1 in (one, other) for one, other in pairs), operator)
    return tuple(other if one == 1 else one for one, other in reversed(pairs))


def _slid(operator: Operator, window: Shape, channels: int) -> Shape:
    image = operator.input().shape
    down, across = slides(operator, image, window)
    return image[0], down.output, across.output, channels


def convolution(operator: Operator) -> Shape:
    """The filter is outputs, height, width, inputs. With fewer inputs than the image has channels,
    the convolution is grouped."""
    image, filter = ranked(operator.input(0), 4), ranked(operator.input(1), 4)
    expect(image[3] % filter[3] == 0 and filter[0] % (image[3] // filter[3]) == 0, operator)
    return _slid(operator, filter[1:3], filter[0])


def depthwise(operator: Operator) -> Shape:
    """The filter is 1, height, width, outputs."""
    image, filter = ranked(operator.input(0), 4), ranked(operator.input(1), 4)
    expect(filter[0] == 1 and filter[3] % image[3] == 0, operator)
    return _slid(operator, filter[1:3], filter[3])


def transposed_convolution(operator: Operator) -> Shape:
    """The operands are the output's shape, the filter and the image."""
    filter, image = ranked(operator.input(1), 4), ranked(operator.input(2), 4)
    asked = operator.input(0)
    shape = tuple(asked.integers()) if asked.constant else operator.output.shape
    expect(len(shape) == 4 and (shape[0], shape[3]) == (image[0], filter[0]), operator)
    groups = image[3] // filter[3] if operator.input(2).type == "float32" else 1
    expect(filter[3] * groups == image[3] and filter[0] % groups == 0 and min(shape) > 0, operator)
    return shape


def pool(operator: Operator) -> Shape:
    return _slid(operator, operator.settings.window, ranked(operator.input(), 4)[3])


def dense(operator: Operator) -> Shape:
    """The weights are outputs, inputs. The input is cut into rows of that length."""
    source, (channels, depth) = operator.input(0), ranked(operator.input(1), 2)
    expect(source.size % depth == 0, operator)
    rows, stated = source.size // depth, operator.output
    if stated.shape[-1:] == (channels,) and stated.size == rows * channels:
        return stated.shape
    if operator.settings.keep_axes and source.shape[-1:] == (depth,):
        return (*source.shape[:-1], channels)
    return rows, channels


def matrix_product(operator: Operator) -> Shape:
    left, right = operator.input(0).shape, operator.input(1).shape
    expect(min(len(left), len(right)) >= 2, operator)
    (rows, depth), (other_depth, columns) = (
        shape[:-3:-1] if transposed else shape[-2:]
        for shape, transposed in zip((left, right), operator.settings.transposed, strict=True)
    )
    expect(depth == other_depth, operator)
    return (*_broadcast(operator, left[:-2], right[:-2]), rows, columns)


def reduced_axes(operator: Operator) -> list[int]:
    rank = len(operator.input().shape)
    return sorted({axis_of(axis, rank) for axis in operator.input(1).integers()})


def reduction(operator: Operator) -> Shape:
    axes, shape = reduced_axes(operator), operator.input().shape
    if operator.settings.keep_axes:
        return tuple(1 if axis in axes else size for axis, size in enumerate(shape))
    return tuple(size for axis, size in enumerate(shape) if axis not in axes)


def resize(operator: Operator) -> Shape:
    image, sizes = ranked(operator.input(), 4), operator.input(1).integers()
    expect(len(sizes) == 2 and min(sizes) > 0, operator)
    if max(sizes) > limits.RESIZED:
        raise Error(f"its height or width is over the limit of {limits.RESIZED:,}")
    return image[0], *sizes, image[3]


def resample(operator: Operator) -> Shape:
    image, (rows, columns) = ranked(operator.input(), 4), operator.settings.samples
    return image[0], len(rows), len(columns), image[3]


def take(operator: Operator) -> Shape:
    shape = operator.input(0).shape
    axis = axis_of(operator.settings.axis, len(shape))
    return *shape[:axis], *operator.input(1).shape, *shape[axis + 1 :]


def lstm(operator: Operator) -> Shape:
    return (*ranked(operator.input(), 3)[:2], ranked(operator.input(2), 2)[0])


def svdf(operator: Operator) -> Shape:
    (batches, depth), (filters, width) = ranked(operator.input(0), 2), ranked(operator.input(1), 2)
    rank = operator.settings.rank
    expect(depth == width and rank > 0 and filters % rank == 0, operator)
    return batches, filters // rank
