"""The one model that readers make, transforms change and emitters write."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Literal, NamedTuple

from paramgen.core.dtypes import DType
from paramgen.core.stream import Data

Shape = tuple[int, ...]

# A grid says which channel each element is in. View the elements as an array with one axis for each
# (size, step). An element's channel is the sum of its indices, each times the step of its axis.
Grid = tuple[tuple[int, int], ...]

# Small arrays that go with a tensor. Their first axis is the channel, or has size 1.
# scale is float32; zero_point, multiplier and shift are int32; a palette has a row per channel.
Part = Literal["scale", "zero_point", "palette", "multiplier", "shift"]


class Layout(NamedTuple):
    """How the stored elements relate to the logical ones."""

    name: str
    logical_shape: Shape


class Affine(NamedTuple):
    """An element stands for (element - zero_point) * scale."""

    scale: Tensor
    zero_point: Tensor
    # A bias may have this. With `shift`, it rescales the layer's output.
    multiplier: Tensor | None = None
    shift: Tensor | None = None  # If there is no multiplier, the scale is 2 to this power.

    def parts(self) -> dict[Part, Tensor]:
        parts: dict[Part, Tensor] = {"scale": self.scale, "zero_point": self.zero_point}
        if self.multiplier:
            parts["multiplier"] = self.multiplier
        if self.shift:
            parts["shift"] = self.shift
        return parts


class Palette(NamedTuple):
    """An element is an index into `entries`, which may in turn be quantised."""

    entries: Tensor
    affine: Affine | None = None

    def parts(self) -> dict[Part, Tensor]:
        return {**(self.affine.parts() if self.affine else {}), "palette": self.entries}


class Opaque(NamedTuple):
    """The elements are in a form that only the source's format knows."""

    values: Tensor  # These are the real values that the elements stand for.

    def parts(self) -> dict[Part, Tensor]:
        return {}


Encoding = Affine | Palette | Opaque | None  # with None, an element stands for itself


def encoding_of(parts: Mapping[Part, Tensor]) -> Affine | Palette | None:
    """The encoding that has these parts."""
    rescale = parts.get("multiplier"), parts.get("shift")
    affine = Affine(parts["scale"], parts["zero_point"], *rescale) if "scale" in parts else None
    return Palette(parts["palette"], affine) if "palette" in parts else affine


@dataclass(frozen=True, eq=False, repr=False)
class Tensor:
    """An array whose elements are read only on demand.

    `data` is row-major and little-endian, with 2- and 4-bit elements packed from the low bits up.
    """

    name: str
    dtype: DType
    shape: Shape
    data: Data
    encoding: Encoding = None
    axis: int | None = None  # The parts have a value for each index of this axis.
    # This is set for blocks, where `axis` alone does not give the channel.
    grid: Grid | None = None
    layout: Layout | None = None
    length: int | None = None  # Strings take this many bytes, which their shape does not tell.

    @property
    def parts(self) -> Mapping[Part, Tensor]:
        """The encoding's arrays. One that is also a tensor of its own has that tensor's name."""
        return self.encoding.parts() if self.encoding else {}

    def with_parts(self, parts: Mapping[Part, Tensor]) -> Tensor:
        """The tensor with these parts in place of its own of the same kinds."""
        return replace(self, encoding=encoding_of({**self.parts, **parts})) if parts else self

    @property
    def decoded(self) -> Tensor | None:
        """The values of a tensor whose encoding is opaque."""
        return self.encoding.values if isinstance(self.encoding, Opaque) else None

    @cached_property
    def count(self) -> int:
        return prod(self.shape)

    @cached_property
    def nbytes(self) -> int:
        return self.dtype.nbytes(self.count) if self.length is None else self.length

    @property
    def channel_grid(self) -> Grid:
        return self.grid or axis_grid(self.shape, self.axis)


def axis_grid(shape: Shape, axis: int | None) -> Grid:
    if axis is None:
        return ((prod(shape), 0),)
    return (prod(shape[:axis]), 0), (shape[axis], 1), (prod(shape[axis + 1 :]), 0)


def channel_count(grid: Grid) -> int:
    return 1 + sum((size - 1) * step for size, step in grid)


def show_shape(shape: Shape) -> str:
    return "x".join(map(str, shape)) or "scalar"
