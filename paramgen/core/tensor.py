"""The one model that readers make, transforms change and emitters write."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from typing import Literal, NamedTuple

from paramgen.core.dtypes import DType
from paramgen.core.stream import Data

Shape = tuple[int, ...]

# Which channel each element is in. See the elements as an array with one axis per (size, step):
# an element's channel is the sum of its indices, each times its axis's step.
Grid = tuple[tuple[int, int], ...]

# Small arrays that go with a tensor. Their first axis is the channel, or has size 1.
# scale is float32; zero_point, multiplier and shift are int32; a palette has a row per channel.
Part = Literal["scale", "zero_point", "palette", "multiplier", "shift"]


class Layout(NamedTuple):
    """How the stored elements relate to the logical ones."""

    name: str
    logical_shape: Shape


@dataclass(frozen=True, eq=False, repr=False)
class Tensor:
    """An array whose elements are read only on demand.

    `data` is row-major and little-endian, with 2- and 4-bit elements packed from the low bits up.
    A quantised tensor has both a `scale` and a `zero_point` part, and stands for
    (element - zero_point) * scale. A part that is also a tensor of its own has that tensor's
    name; the others have the name "".
    """

    name: str
    dtype: DType
    shape: Shape
    data: Data
    parts: Mapping[Part, Tensor] = field(default_factory=dict)
    axis: int | None = None  # along which the parts vary
    grid: Grid | None = None  # set where `axis` alone does not give the channel: blocks
    layout: Layout | None = None
    # What the source leaves open: numbers written as text have no dtype of their own, a flat
    # source has no shape, and a blob has neither and is never changed.
    untyped: bool = False
    flat: bool = False
    blob: bool = False
    # For bytes in an encoding that only the source's format knows: the values that they stand for.
    decoded: Tensor | None = None
    # For something that cannot be embedded: why not, and what to do. An error only if selected.
    refusal: str = ""
    # For a tensor that a transform changed in value: the same elements before the change.
    original: Tensor | None = None
    # For a tensor converted under `overflow: saturate`: counts the values that were clipped.
    clipped: Callable[[], int] | None = None

    @cached_property
    def count(self) -> int:
        return prod(self.shape)

    @cached_property
    def nbytes(self) -> int:
        return self.dtype.nbytes(self.count)

    @property
    def channel_grid(self) -> Grid:
        return self.grid or axis_grid(self.shape, self.axis)


class Macro(NamedTuple):
    """A `#define` for the header, named like a tensor. It must not depend on any tensor's values.

    In `text`, `{0}`, `{1}`... stand for the C symbols of the tensors named in `uses`.
    """

    name: str
    text: str
    uses: tuple[str, ...] = ()
    helium_text: str = ""  # its text on Helium, where that differs; no part of a pack's schema


class Contents(NamedTuple):
    """What one entry of a manifest brings. Notes name what was left out, for the header."""

    tensors: list[Tensor]
    macros: tuple[Macro, ...] = ()
    notes: tuple[str, ...] = ()
    header_checks: tuple[str, ...] = ()  # C that stops a compile which would compute wrongly
    source_checks: tuple[str, ...] = ()  # the same, where values decide whether it is needed


def axis_grid(shape: Shape, axis: int | None) -> Grid:
    if axis is None:
        return ((prod(shape), 0),)
    return (prod(shape[:axis]), 0), (shape[axis], 1), (prod(shape[axis + 1 :]), 0)


def show_shape(shape: Shape) -> str:
    return "x".join(map(str, shape)) or "scalar"
