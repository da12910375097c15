"""What `paramgen.load` gives for each tensor."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from paramgen.core import late
from paramgen.core.errors import blame
from paramgen.core.tensor import Tensor
from paramgen.image.payloads import final_bytes
from paramgen.plan.model import Placed, Plan

if TYPE_CHECKING:
    from paramgen.core.arrays import Array


@dataclass(frozen=True, eq=False)
class DeviceTensor:
    """One tensor as a target gets it. Its data is read and converted at each request."""

    name: str
    symbol: str
    id: int
    dtype: str
    shape: tuple[int, ...]
    nbytes: int
    axis: int | None
    layout: str | None
    _placed: Placed = field(repr=False)
    _plan: Plan = field(repr=False)

    def array(self) -> Array:
        """The stored elements, one per item: bit patterns where numpy lacks the type."""
        return self._load(self._placed.tensor)

    def values(self) -> Array:
        """The values that the device understands the stored elements to be."""
        real_values = late.load("paramgen.transforms.convert:real_values")
        with blame(self._placed.at):
            return self._load(real_values(self._placed.tensor))

    def tobytes(self) -> bytes:
        """Exactly the bytes in flash: packed, and in the target's byte order."""
        with self._reading():
            return b"".join(final_bytes(self._placed, self._plan))

    def parts(self) -> dict[str, Array]:
        """Those of scale, zero_point, palette, multiplier and shift that the tensor has."""
        return {name: self._load(part) for name, part in self._placed.tensor.parts.items()}

    def __array__(self, dtype: object = None, copy: object = None) -> Array:
        return self.array()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """The tensor's shape and place belong to its file as it was at `load`."""
        inputs = self._plan.inputs
        path = inputs.used.get(posixpath.normpath(self._placed.origin))
        with blame(self._placed.at), inputs.unchanged([path] if path else []):
            yield

    def _load(self, tensor: Tensor) -> Array:
        with self._reading():
            return late.arrays.load(tensor)
