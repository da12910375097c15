"""Operators that only move elements, each described as strided copies.

That one description gives the outputs' shapes, their values if the inputs are constant, and
otherwise the calls.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import accumulate, product
from math import prod
from typing import NamedTuple

import numpy as np

from paramgen.core.errors import Error
from paramgen.core.tensor import Shape
from paramgen.network.graph import Operator, Value, constant
from paramgen.network.shapes import axis_of, expect, one_integer, ranked


class View(NamedTuple):
    """Some of a tensor's elements, in some order. The offset and the steps count elements."""

    shape: Shape
    steps: Shape
    offset: int = 0

    @classmethod
    def whole(cls, shape: Sequence[int]) -> View:
        return cls(tuple(shape), tuple(prod(shape[axis + 1 :]) for axis in range(len(shape))))

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def is_contiguous(self) -> bool:
        axes = zip(self.shape, self.steps, View.whole(self.shape).steps, strict=True)
        return all(size == 1 or step == plain for size, step, plain in axes)

    def sliced(self, axis: int, indices: range) -> View:
        shape, steps = list(self.shape), list(self.steps)
        shape[axis], steps[axis] = len(indices), steps[axis] * indices.step
        return View(tuple(shape), tuple(steps), self.offset + indices.start * self.steps[axis])

    def cut(self, indices: Iterable[range]) -> View:
        """Sliced along each axis in turn."""
        view = self
        for axis, chosen in enumerate(indices):
            view = view.sliced(axis, chosen)
        return view

    def transposed(self, order: Sequence[int]) -> View:
        shape, steps = (tuple(each[axis] for axis in order) for each in (self.shape, self.steps))
        return View(shape, steps, self.offset)

    def stretched(self, shape: Shape) -> View:
        """Broadcast to a shape."""
        steps = [step * (size > 1) for size, step in zip(self.shape, self.steps, strict=True)]
        return View(shape, (*[0] * (len(shape) - len(steps)), *steps), self.offset)


class Copy(NamedTuple):
    source: Value
    taken: View
    put: View  # of the same shape


class Moved(NamedTuple):
    """One output. A later copy may overwrite an earlier one."""

    shape: Shape
    copies: list[Copy]


def _gathered(source: Value, taken: View, shape: Iterable[int] | None = None) -> Moved:
    """An output that holds a view's elements, in their order."""
    copy = Copy(source, taken, View.whole(taken.shape))
    return Moved(taken.shape if shape is None else tuple(shape), [copy])


def _reshaped(source: Value, shape: Iterable[int]) -> list[Moved]:
    return [_gathered(source, View.whole((source.size,)), shape)]


def _filled(filler: Value, shape: Shape) -> Copy:
    return Copy(filler, View((prod(shape),), (0,)), View.whole((prod(shape),)))


def _zero(like: Value) -> Value:
    return constant(np.array(like.zero_point), like.dtype.name)


def _pairs(operator: Operator, position: int, count: int) -> list[tuple[int, int]]:
    """An operand that gives how many elements go before and after each axis."""
    numbers = operator.input(position).integers()
    expect(len(numbers) == 2 * count and min(numbers, default=0) >= 0, operator)
    return list(zip(numbers[::2], numbers[1::2], strict=True))


def reshape(operator: Operator) -> list[Moved]:
    source, stated, asked = operator.input(), operator.output, operator.optional(1)
    if stated.size == source.size and not stated.is_open:
        return _reshaped(source, stated.shape)
    if asked and asked.constant:
        shape = asked.integers()
    else:
        shape = list(operator.settings.new_shape or stated.shape)
    if -1 in shape:
        shape[shape.index(-1)] = source.size // max(-prod(shape), 1)
    expect(min(shape, default=0) >= 0 and prod(shape) == source.size, operator)
    return _reshaped(source, shape)


def squeeze(operator: Operator) -> list[Moved]:
    shape = operator.input().shape
    axes = [axis_of(axis, len(shape)) for axis in operator.settings.axes] or range(len(shape))
    kept = (size for axis, size in enumerate(shape) if size != 1 or axis not in axes)
    return _reshaped(operator.input(), kept)


def expand_dims(operator: Operator) -> list[Moved]:
    shape = operator.input().shape
    axis = axis_of(one_integer(operator.input(1)), len(shape) + 1)
    return _reshaped(operator.input(), (*shape[:axis], 1, *shape[axis:]))


def transpose(operator: Operator) -> list[Moved]:
    source = operator.input()
    order = [axis_of(axis, len(source.shape)) for axis in operator.input(1).integers()]
    expect(sorted(order) == list(range(len(source.shape))), operator)
    return [_gathered(source, View.whole(source.shape).transposed(order))]


def reverse(operator: Operator) -> list[Moved]:
    view = View.whole(operator.input().shape)
    for axis in {axis_of(axis, len(view.shape)) for axis in operator.input(1).integers()}:
        view = view.sliced(axis, range(view.shape[axis])[::-1])
    return [_gathered(operator.input(), view)]


def plain_slice(operator: Operator) -> list[Moved]:
    source, starts, sizes = operator.input(), *(operator.input(n).integers() for n in (1, 2))
    expect(len(starts) == len(sizes) == len(source.shape), operator)
    indices = []
    for start, size, whole in zip(starts, sizes, source.shape, strict=True):
        end = whole if size == -1 else start + size
        expect(0 <= start <= end <= whole, operator)
        indices.append(range(start, end))
    return [_gathered(source, View.whole(source.shape).cut(indices))]


def strided_slice(operator: Operator) -> list[Moved]:
    """Python's own slicing, with masks in place of `None`, `...` and a bare index."""
    source, settings = operator.input(), operator.settings
    starts, ends, steps = (operator.input(position).integers() for position in (1, 2, 3))
    expect(len(starts) == len(ends) == len(steps) and 0 not in steps, operator)
    takes_no_axis = settings.ellipsis_mask | settings.new_axis_mask
    spare = len(source.shape) - sum(not takes_no_axis >> entry & 1 for entry in range(len(starts)))
    expect(spare >= 0, operator)
    indices: list[range] = []
    shape: list[int] = []
    for entry, (start, end, step) in enumerate(zip(starts, ends, steps, strict=True)):
        left = source.shape[len(indices) :]
        if settings.ellipsis_mask >> entry & 1:
            indices += map(range, left[:spare])
            shape += left[:spare]
            spare = 0
        elif settings.new_axis_mask >> entry & 1:
            shape.append(1)
        else:
            first = None if settings.begin_mask >> entry & 1 else start
            if settings.shrink_mask >> entry & 1:
                indices.append(range(left[0])[first::step][:1])
                expect(indices[-1], operator)
                continue
            end += range(left[0])[first::step].start if settings.end_is_length else 0
            last = None if settings.end_mask >> entry & 1 else end
            indices.append(range(left[0])[first:last:step])
            shape.append(len(indices[-1]))
    shape += source.shape[len(indices) :]
    return [_gathered(source, View.whole(source.shape).cut(indices), shape)]


def _parts(shape: Shape, axis: int, sizes: Sequence[int]) -> list[View]:
    whole, spans = View.whole(shape), zip(accumulate(sizes), sizes, strict=True)
    return [whole.sliced(axis, range(end - size, end)) for end, size in spans]


def split(operator: Operator) -> list[Moved]:
    """The axis is the first operand, and the tensor the second."""
    source, count = operator.input(1), len(operator.outputs)
    axis = axis_of(one_integer(operator.input(0)), len(source.shape))
    expect(count and source.shape[axis] % count == 0, operator)
    parts = _parts(source.shape, axis, [source.shape[axis] // count] * count)
    return [_gathered(source, part) for part in parts]


def split_by_sizes(operator: Operator) -> list[Moved]:
    source, sizes = operator.input(), operator.input(1).integers()
    axis = axis_of(one_integer(operator.input(2)), len(source.shape))
    if -1 in sizes:
        sizes[sizes.index(-1)] = source.shape[axis] - sum(sizes) - 1
    expect(sizes and min(sizes) >= 0 and sum(sizes) == source.shape[axis], operator)
    return [_gathered(source, part) for part in _parts(source.shape, axis, sizes)]


def unpack(operator: Operator) -> list[Moved]:
    source = operator.input()
    axis = axis_of(operator.settings.axis, len(source.shape))
    expect(source.shape[axis] == len(operator.outputs), operator)
    shape = source.shape[:axis] + source.shape[axis + 1 :]
    parts = _parts(source.shape, axis, [1] * source.shape[axis])
    return [_gathered(source, part, shape) for part in parts]


def _joined(operator: Operator, shapes: Sequence[Shape], axis: int) -> list[Moved]:
    others = {(len(shape), shape[:axis], shape[axis + 1 :]) for shape in shapes}
    expect(len(others) == 1, operator)
    sizes = [shape[axis] for shape in shapes]
    shape = (*shapes[0][:axis], sum(sizes), *shapes[0][axis + 1 :])
    parts = enumerate(_parts(shape, axis, sizes))
    return [Moved(shape, [Copy(operator.input(n), View.whole(put.shape), put) for n, put in parts])]


def _all_inputs(operator: Operator) -> list[Value]:
    return [operator.input(position) for position in range(max(len(operator.inputs), 1))]


def concatenation(operator: Operator) -> list[Moved]:
    sources, result = _all_inputs(operator), operator.output
    if operator.settings.activation != "NONE":
        raise Error("it has a fused activation; make that a layer of its own")
    quantized = [v for v in (*sources, result) if v.type == "int8" and v.is_quantized]
    if len({(value.scale, value.zero_point) for value in quantized}) > 1:
        raise Error("its inputs and output differ in scale; quantise the model again")
    axis = axis_of(operator.settings.axis, len(sources[0].shape))
    return _joined(operator, [source.shape for source in sources], axis)


def pack(operator: Operator) -> list[Moved]:
    shapes = [source.shape for source in _all_inputs(operator)]
    axis = axis_of(operator.settings.axis, len(shapes[0]) + 1)
    return _joined(operator, [(*shape[:axis], 1, *shape[axis:]) for shape in shapes], axis)


def gather(operator: Operator) -> list[Moved]:
    source, indices = operator.input(), operator.input(1)
    if operator.settings.batch_axes:
        raise Error("it has batch axes; gather from each batch in a layer of its own")
    axis, chosen = axis_of(operator.settings.axis, len(source.shape)), indices.integers()
    expect(all(0 <= index < source.shape[axis] for index in chosen), operator)
    before, after = source.shape[:axis], source.shape[axis + 1 :]
    whole, parts = (
        View.whole(source.shape),
        _parts((*before, len(chosen), *after), axis, [1] * len(chosen)),
    )
    copies = [
        Copy(source, whole.sliced(axis, range(index, index + 1)), put)
        for index, put in zip(chosen, parts, strict=True)
    ]
    return [Moved((*before, *indices.shape, *after), copies)]


def _padded(operator: Operator) -> tuple[Shape, list[range]]:
    """The output's shape, and where the input lies in it."""
    sizes = operator.input().shape
    axes = list(zip(sizes, _pairs(operator, 1, len(sizes)), strict=True))
    shape = tuple(before + size + after for size, (before, after) in axes)
    expect(max(shape, default=0) < 2**31, operator)
    return shape, [range(before, before + size) for size, (before, _) in axes]


def pad(operator: Operator) -> list[Moved]:
    source, filler = operator.input(), operator.optional(2) or _zero(operator.output)
    expect(filler.size == 1, operator)
    shape, inside = _padded(operator)
    middle = Copy(source, View.whole(source.shape), View.whole(shape).cut(inside))
    return [Moved(shape, [_filled(filler, shape), middle])]


def mirror_pad(operator: Operator) -> list[Moved]:
    source, skipped = operator.input(), int(not operator.settings.mirrors_edge)
    shape, inside = _padded(operator)
    bands = []  # for each axis, the indices to take and where to put them
    for size, middle in zip(shape, inside, strict=True):
        own, before, after = range(len(middle)), range(middle.start), range(middle.stop, size)
        expect(max(len(before), len(after)) <= len(own) - skipped, operator)
        first = own[skipped:][: len(before)][::-1], before
        last = own[::-1][skipped:][: len(after)], after
        bands.append([(own, middle), *(band for band in (first, last) if band[1])])
    expect(prod(map(len, bands)) <= 3**5, operator)
    taken, put = View.whole(source.shape), View.whole(shape)
    copies = [
        Copy(source, taken.cut(band[0] for band in block), put.cut(band[1] for band in block))
        for block in product(*bands)
    ]
    return [Moved(shape, copies)]


def _asked_shape(operator: Operator, position: int) -> Shape:
    shape = tuple(operator.input(position).integers())
    expect(len(shape) < 64 and min(shape, default=0) >= 0, operator)
    return shape


def fill(operator: Operator) -> list[Moved]:
    shape = _asked_shape(operator, 0)
    expect(operator.input(1).size == 1, operator)
    return [Moved(shape, [_filled(operator.input(1), shape)])]


def zeros_like(operator: Operator) -> list[Moved]:
    shape = operator.input().shape
    return [Moved(shape, [_filled(_zero(operator.output), shape)])]


def shape_of(operator: Operator) -> list[Moved]:
    expect(operator.output.type in ("int32", "int64"), operator)
    sizes = constant(np.array(operator.input().shape), operator.output.type)
    return _reshaped(sizes, sizes.shape)


def broadcast_to(operator: Operator) -> list[Moved]:
    source, shape = operator.input(), _asked_shape(operator, 1)
    sizes = zip(reversed(source.shape), reversed(shape), strict=False)
    expect(len(source.shape) <= len(shape) and all(old in (1, new) for old, new in sizes), operator)
    return [_gathered(source, View.whole(source.shape).stretched(shape))]


def tile(operator: Operator) -> list[Moved]:
    source, counts = operator.input(), _asked_shape(operator, 1)
    expect(len(counts) == len(source.shape), operator)
    pairs = list(zip(counts, source.shape, strict=True))
    once = View.whole([n for size in source.shape for n in (1, size)])
    repeated = once.stretched(tuple(n for pair in pairs for n in pair))
    return [_gathered(source, repeated, map(prod, pairs))]


def space_to_depth(operator: Operator) -> list[Moved]:
    (batches, height, width, depth), side = ranked(operator.input(), 4), operator.settings.block
    expect(side > 0 and height % side == width % side == 0, operator)
    image = batches, height // side, width // side
    blocks = View.whole((*image[:2], side, image[2], side * depth)).transposed((0, 1, 3, 2, 4))
    return [_gathered(operator.input(), blocks, (*image, side * side * depth))]


def depth_to_space(operator: Operator) -> list[Moved]:
    (batches, height, width, depth), side = ranked(operator.input(), 4), operator.settings.block
    expect(side > 0 and depth % side**2 == 0, operator)
    blocks = View.whole((batches, height, width, side, depth // side)).transposed((0, 1, 3, 2, 4))
    shape = batches, height * side, width * side, depth // side**2
    return [_gathered(operator.input(), blocks, shape)]


def _block(operator: Operator) -> tuple[list[int], list[tuple[int, int]]]:
    """The block's sides and the margins, for the axes after the batch."""
    sides = operator.input(1).integers()
    expect(0 < len(sides) < len(operator.input().shape) and min(sides) > 0, operator)
    expect(prod(sides) <= 4096, operator)
    return sides, _pairs(operator, 2, len(sides))


def _phases(
    space: Shape, batched: Shape, sides: list[int], margins: list[tuple[int, int]]
) -> Iterable[tuple[View, View]]:
    """For each position in a block: its elements in the image, and in the image of many batches."""
    for number, phases in enumerate(product(*map(range, sides))):
        spread, close = [range(space[0])], [range(number * space[0], (number + 1) * space[0])]
        for size, side, phase, (before, _) in zip(space[1:], sides, phases, margins, strict=False):
            spread.append(range((phase - before) % side, size, side))
            start = (spread[-1].start + before) // side
            close.append(range(start, start + len(spread[-1])))
        yield View.whole(space).cut(spread), View.whole(batched).cut(close)


def space_to_batch(operator: Operator) -> list[Moved]:
    source, (sides, margins) = operator.input(), _block(operator)
    shape = [source.shape[0] * prod(sides), *source.shape[1:]]
    for axis, (side, margin) in enumerate(zip(sides, margins, strict=True), 1):
        shape[axis], rest = divmod(shape[axis] + sum(margin), side)
        expect(rest == 0, operator)
    phases = _phases(source.shape, tuple(shape), sides, margins)
    copies = [Copy(source, spread, close) for spread, close in phases]
    return [Moved(tuple(shape), [_filled(_zero(operator.output), tuple(shape)), *copies])]


def batch_to_space(operator: Operator) -> list[Moved]:
    source, (sides, margins) = operator.input(), _block(operator)
    shape = [source.shape[0] // prod(sides), *source.shape[1:]]
    for axis, (side, margin) in enumerate(zip(sides, margins, strict=True), 1):
        shape[axis] = shape[axis] * side - sum(margin)
    expect(source.shape[0] % prod(sides) == 0 and min(shape) > 0, operator)
    phases = _phases(tuple(shape), source.shape, sides, margins)
    return [Moved(tuple(shape), [Copy(source, close, spread) for spread, close in phases])]
