"""The order in which a tensor's elements lie in memory, which need not be ONNX's.

A Transpose or a Reshape only changes that description. Each later node then works in the order
that it finds, if it can, so that elements are moved only where a kernel needs another order.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from math import inf, prod
from typing import NamedTuple

from paramgen.core.tensor import Shape
from paramgen.network.graph import Value
from paramgen.network.moves import View

Run = tuple[int, int]  # a number of elements, and the step between them


class Held(NamedTuple):
    """An ONNX tensor that is computed as the model runs."""

    value: Value  # of integers with a scale, where they stand for real numbers
    shape: Shape  # as ONNX has it
    runs: tuple[Run, ...]  # nested loops, outermost first, that meet the elements in ONNX's order

    @classmethod
    def of(cls, value: Value, shape: Shape | None = None, view: View | None = None) -> Held:
        view = view or View.whole(value.shape)
        runs = _merged(zip(view.shape, view.steps, strict=True))
        return cls(value, value.shape if shape is None else shape, runs)

    @property
    def is_plain(self) -> bool:
        return len(self.runs) <= 1

    def pieces(self) -> list[list[Run]] | None:
        """The runs that make up each axis, or None if an axis ends in the middle of one."""
        left, found = list(self.runs), []
        for size in self.shape:
            own = []
            while size > 1:
                count, step = left.pop(0)
                if count % size == 0 and count > size:
                    left.insert(0, (count // size, step))
                    count, step = size, step * (count // size)
                elif size % count:
                    return None
                own.append((count, step))
                size //= count
            found.append(own)
        return found

    def transposed(self, order: Sequence[int]) -> Held | None:
        shape = tuple(self.shape[axis] for axis in order)
        moved = [axis for axis in order if self.shape[axis] > 1]
        if moved == sorted(moved):
            return self._replace(shape=shape)
        pieces = self.pieces()
        if pieces is None:
            return None
        return Held(self.value, shape, _merged(run for axis in order for run in pieces[axis]))


def _merged(runs: Iterable[Run]) -> tuple[Run, ...]:
    found: list[Run] = []
    for count, step in runs:
        if found and found[-1][1] == count * step:
            found[-1] = found[-1][0] * count, step
        elif count > 1:
            found.append((count, step))
    return tuple(found)


class Frame(NamedTuple):
    """The axes that an operator works with: ONNX's, cut into pieces and put in another order."""

    pieces: tuple[Shape, ...]  # the sizes of each axis's pieces, of which it has at least one
    order: Shape  # the numbers of all the pieces, from the outermost in memory

    @classmethod
    def ordered(cls, shape: Shape, order: Iterable[int] | None = None) -> Frame:
        return cls(tuple((size,) for size in shape), tuple(order or range(len(shape))))

    @classmethod
    def around(cls, held: Held, whole: Collection[int] = (), last: Collection[int] = ()) -> Frame:
        """The order that a tensor has, but with some axes in one piece and some innermost."""
        found = held.pieces()
        if found is None:
            return cls.around(Held.of(held.value, held.shape), whole, last)
        pieces, keys, step = [], [], inf
        for axis, runs in enumerate(found):
            if not runs:  # An axis of one element stays after its neighbour, unless it is channels.
                runs = [(1, 0 if axis == 1 and len(found) == 4 else int(min(step, 2**62)))]
            elif axis in whole:
                runs = [(held.shape[axis], runs[-1][1])]
            step = runs[-1][1] or step
            pieces.append(tuple(count for count, _ in runs))
            keys += [(axis in last, -each) for _, each in runs]
        return cls(tuple(pieces), tuple(sorted(range(len(keys)), key=keys.__getitem__)))

    def cut(self, shape: Shape) -> Shape:
        """The pieces of a shape that may have fewer axes, or other sizes, than the frame's own."""
        padded = (1,) * (len(self.pieces) - len(shape)) + shape
        sizes: list[int] = []
        for size, own in zip(padded, self.pieces, strict=True):
            sizes += own if size == prod(own) else (size, *[1] * (len(own) - 1))
        return tuple(sizes)

    def stored(self, shape: Shape) -> Shape:
        """The shape of the value that holds a tensor."""
        sizes = self.cut(shape)
        return tuple(sizes[piece] for piece in self.order)

    def axes(self, axes: Collection[int]) -> list[int]:
        """Where the pieces of some of ONNX's axes are."""
        owners = [axis for axis, own in enumerate(self.pieces) for _ in own]
        return [at for at, piece in enumerate(self.order) if owners[piece] in axes]

    def holding(self, value: Value, shape: Shape) -> Held:
        """The tensor whose elements a value has in this order."""
        back = sorted(range(len(self.order)), key=self.order.__getitem__)
        return Held.of(value, shape, View.whole(self.stored(shape)).transposed(back))
