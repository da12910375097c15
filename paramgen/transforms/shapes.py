"""Steps that move elements and keep their values. Parts, such as scales, follow their axis.

Nothing is read until a result's data is, and numpy is imported only when elements have to move.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import accumulate, groupby
from math import prod
from typing import TYPE_CHECKING

from paramgen.core import limits
from paramgen.core.errors import Error
from paramgen.core.late import Late, arrays
from paramgen.core.stream import Chunk, Data, held
from paramgen.core.tensor import Part, Shape, Tensor, show_shape
from paramgen.transforms.options import Pad, Split

if TYPE_CHECKING:
    from paramgen.core.arrays import Array
    from paramgen.transforms import moves
else:
    moves = Late("paramgen.transforms.moves")


def axis_of(tensor: Tensor, axis: int) -> int:
    """An axis as a user gives it, which may count from the end, counted from the start."""
    rank = len(tensor.shape)
    if not -rank <= axis < rank:
        choices = f"use {-rank} to {rank - 1}" if rank else "`reshape: [1]` gives it one"
        raise Error(f"shape {show_shape(tensor.shape)} has no axis {axis}; {choices}")
    return axis % rank


def reshape(tensor: Tensor, shape: Shape) -> Tensor:
    """The same elements in another shape, in which one size may be -1."""
    change = f"cannot reshape {show_shape(tensor.shape)} to {list(shape)}"
    if shape.count(-1) > 1 or min(shape, default=0) < -1:
        raise Error(f"{change}: one size may be -1, and no other may be negative")
    if len(shape) > limits.RANK:
        raise Error(f"{change}: the limit is {limits.RANK} axes")
    known = abs(prod(shape))
    if known:
        shape = tuple(tensor.count // known if size == -1 else size for size in shape)
    if -1 in shape or prod(shape) != tensor.count:
        raise Error(f"{change}: its {tensor.count} elements do not fill that shape exactly")
    if shape == tensor.shape:
        return tensor
    check_movable(tensor)
    axis = None
    if tensor.axis is not None:
        outer, channels = prod(tensor.shape[: tensor.axis]), tensor.shape[tensor.axis]
        same = (n for n, size in enumerate(shape) if (prod(shape[:n]), size) == (outer, channels))
        axis = next(same, None)
        if axis is None and channels != 1:
            raise Error(
                f"{change}: it has {channels} channels along axis {tensor.axis}, each with its own "
                "scale or palette, so that axis must stay whole and apart from the others"
            )
    return replace(tensor, shape=shape, axis=axis)


def split(tensor: Tensor, split: Split) -> list[Tensor]:
    """Consecutive pieces along an axis, each named `NAME.piece`."""
    check_movable(tensor)
    axis = axis_of(tensor, split.axis)
    length, count = tensor.shape[axis], len(split.into)
    sizes = [length // count if size is None else size for _, size in split.into]
    if sum(sizes) != length:
        given = [size for _, size in split.into if size is not None]
        raise Error(
            f"axis {axis} of shape {show_shape(tensor.shape)} has size {length}, "
            + (
                f"but the pieces add up to {sum(given)}"
                if given
                else f"which {count} equal pieces do not divide; give sizes, as `{{a: 3, b: 2}}`"
            )
        )
    parts = _follow(tensor, [axis])
    cut = {kind: _pieces(part, 0, sizes) for kind, part in parts.items()}
    return [
        replace(
            piece.with_parts({kind: pieces[n] for kind, pieces in cut.items()}),
            name=f"{tensor.name}.{name}",
        )
        for n, ((name, _), piece) in enumerate(
            zip(split.into, _pieces(tensor, axis, sizes), strict=True)
        )
    ]


def _pieces(tensor: Tensor, axis: int, sizes: list[int]) -> list[Tensor]:
    """Cut a tensor along an axis.

    It is read once for all the pieces, and is kept until the last of them has been read.
    """
    shared: list[Array] = []

    def piece(stop: int, size: int) -> Tensor:
        def make() -> Iterator[Array]:
            (whole,) = shared[:] = shared[:1] or [arrays.load(tensor)]
            if stop == tensor.shape[axis]:
                shared.clear()
            yield whole[(slice(None),) * axis + (slice(stop - size, stop),)]

        shape = (*tensor.shape[:axis], size, *tensor.shape[axis + 1 :])
        return replace(_moved(tensor, shape, make), name="")

    return [piece(stop, size) for stop, size in zip(accumulate(sizes), sizes, strict=True)]


def flip(tensor: Tensor, axes: Iterable[int]) -> Tensor:
    """The elements in reverse order along some axes."""
    chosen = [axis_of(tensor, axis) for axis in axes]
    if len(set(chosen)) < len(chosen):
        raise Error(f"`flip` names an axis of shape {show_shape(tensor.shape)} twice: {chosen}")
    if all(tensor.shape[axis] == 1 for axis in chosen):
        return tensor
    check_movable(tensor)
    # Neighbouring axes that are all flipped, or all not, count as one. Longer loops are faster.
    runs = groupby(range(min(chosen), len(tensor.shape)), chosen.__contains__)
    row = tuple(prod(tensor.shape[axis] for axis in run) for _, run in runs)
    steps = tuple(slice(None, None, (-1) ** n) for n in range(len(row) + 1))
    parts = {k: replace(flip(part, [0]), name="") for k, part in _follow(tensor, chosen).items()}
    flipped = rowwise(tensor, tensor.shape, row, lambda rows: rows[steps])
    return flipped.with_parts(parts)


def pad(tensor: Tensor, pads: tuple[Pad, ...]) -> Tensor:
    """A larger tensor. What is added stands for 0, and an added channel has scale 1."""
    shape, before = list(tensor.shape), [0] * len(tensor.shape)
    for each in pads:
        axis = axis_of(tensor, each.axis)
        size = each.before + shape[axis] + each.after
        if each.to is not None and each.to < size:
            raise Error(
                f"cannot pad axis {axis} of shape {show_shape(tensor.shape)} to {each.to}: "
                f"it already has {size} elements"
            )
        size = each.to or size
        shape[axis] = size + -size % (each.multiple or 1)
        before[axis] += each.before
    if tuple(shape) == tensor.shape:
        return tensor
    check_movable(tensor)
    if tensor.decoded:
        raise Error("its zero point is not known, so it cannot be padded")
    if tensor.dtype.kind == "palette":
        raise Error(
            "it is stored as palette indices, of which none need stand for 0, so cannot be padded"
        )
    parts = dict(tensor.parts)
    if (channel := tensor.axis) is not None and shape[channel] != tensor.shape[channel]:
        for kind, part in _follow(tensor, [channel]).items():
            others = part.shape[1:]
            start = (before[channel], *(0 for _ in others))
            grown = _padded(part, (shape[channel], *others), start, int(kind == "scale"))
            parts[kind] = replace(grown, name="")
    fill = parts.get("zero_point", 0)
    return _padded(tensor, tuple(shape), tuple(before), fill).with_parts(parts)


def _padded(tensor: Tensor, shape: Shape, before: Shape, fill: int | Tensor) -> Tensor:
    def make() -> Iterator[Array]:
        return moves.padded(tensor, shape, before, fill)

    return _moved(tensor, shape, make)


def transpose(tensor: Tensor, order: tuple[int, ...]) -> Tensor:
    """The tensor with its axes in another order."""
    if list(order) == sorted(order):
        return tensor
    check_movable(tensor)
    shape = tuple(tensor.shape[axis] for axis in order)
    channel = None if tensor.axis is None else order.index(tensor.axis)
    long = [axis for axis in order if tensor.shape[axis] != 1]
    while long and long[0] == min(long):  # Leading axes that stay in place can be streamed.
        del long[0]
    if not long:
        return replace(tensor, shape=shape, axis=channel)
    row = tuple(tensor.shape[axis] for axis in sorted(long))
    places = [sorted(long).index(axis) + 1 for axis in long]
    result = rowwise(tensor, shape, row, lambda rows: rows.transpose(0, *places))
    return replace(result, axis=channel)


def rowwise(tensor: Tensor, shape: Shape, row: Shape, compute: Callable[[Array], Array]) -> Tensor:
    """A tensor of this shape, which `compute` makes from batches of rows of the shape `row`."""

    def make() -> Iterator[Array]:
        return moves.by_rows(tensor, row, compute)

    return _moved(tensor, shape, make)


def _moved(tensor: Tensor, shape: Shape, make: Callable[[], Iterable[Array]]) -> Tensor:
    """The tensor with another shape, and the elements of the arrays from `make`."""

    def chunks() -> Iterable[Chunk]:
        return arrays.joined_data(make, tensor.dtype)()

    data: Data = chunks if prod(shape) else held(b"")
    return replace(tensor, shape=shape, data=data)


def _follow(tensor: Tensor, axes: list[int]) -> dict[Part, Tensor]:
    """The parts that have to change when these axes do."""
    if tensor.axis is None or tensor.axis not in axes:
        return {}
    channels = (tensor.shape[tensor.axis],)
    return {kind: part for kind, part in tensor.parts.items() if part.shape[:1] == channels}


def check_movable(tensor: Tensor) -> None:
    """Refuse a tensor whose parts could not follow its elements."""
    if tensor.decoded and tensor.layout:
        raise Error(
            f"it is encoded as {tensor.layout.name}, which cannot be rearranged; leave it as it "
            "is, or give it a `dtype`, such as float32, to decode it"
        )
    if tensor.grid:
        raise Error(
            f"its elements (shape {show_shape(tensor.shape)}) are quantised in blocks, which "
            "moving them would break up; `dtype: float32` gives their real values"
        )
