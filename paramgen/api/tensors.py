"""What `paramgen.load` gives for each tensor."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from paramgen.core import late, strings
from paramgen.core.errors import blame
from paramgen.core.tensor import Tensor
from paramgen.image.payloads import final_bytes
from paramgen.plan.model import Placed, Plan

if TYPE_CHECKING:
    from paramgen.core import records as _records
    from paramgen.core.arrays import Array
else:
    _records = late.Late("paramgen.core.records")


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
        """The stored elements, unpacked. A type that numpy lacks gives its bit patterns.

        Records give a structured array, and strings an array of `str` objects.
        """
        tensor = self._placed.tensor
        if self._placed.is_strings:
            texts = strings.decoded(b"".join(tensor.data()))
            return late.np.array(texts, object).reshape(tensor.shape)
        if self._placed.fields:
            return _records.load(tensor)
        return self._load(self._placed.tensor)

    def values(self) -> Array:
        """The values that the device understands the stored elements to be."""
        real_values = late.load("paramgen.transforms.convert:real_values")
        if self._placed.is_strings:
            return self.array()
        if self._placed.fields:
            fields = _records.field_tensors(self._placed.tensor)
            return _records.joined({f.name: self._load(real_values(f)) for f in fields}, self.shape)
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
        """A context for reading the tensor, which fails if its file has changed since `load`."""
        inputs = self._plan.inputs
        path = inputs.used.get(posixpath.normpath(self._placed.origin))
        with blame(self._placed.at), inputs.unchanged([path] if path else []):
            yield

    def _load(self, tensor: Tensor) -> Array:
        with self._reading():
            return late.arrays.load(tensor)
