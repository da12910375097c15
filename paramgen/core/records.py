"""Records as numpy's structured arrays. Importing this module imports numpy, which is slow."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from paramgen.core import arrays, stream
from paramgen.core.arrays import Array
from paramgen.core.dtypes import DType
from paramgen.core.stream import Chunk, Data
from paramgen.core.tensor import Shape, Tensor


def _structured(dtype: DType) -> np.dtype[Any]:
    layout: Any = {
        "names": [field.name for field in dtype.fields],
        "formats": [(field.dtype.numpy, field.shape) for field in dtype.fields],
        "offsets": [field.offset for field in dtype.fields],
        "itemsize": dtype.nbytes(1),
    }
    structured: np.dtype[Any] = np.dtype(layout)
    return structured


def assemble(name: str, dtype: DType, shape: Shape, fields: Mapping[str, Array]) -> Tensor:
    """Records of these stored elements, with zeros as their padding."""
    whole = np.zeros(shape, _structured(dtype))
    for field, elements in fields.items():
        whole[field] = elements
    content = whole.reshape(-1).view(np.uint8).tobytes()
    # A single chunk cannot end inside a record.
    return Tensor(name, dtype, shape, lambda: [content])


def load(tensor: Tensor) -> Array:
    content = bytearray().join(tensor.data())
    return np.frombuffer(content, _structured(tensor.dtype)).reshape(tensor.shape)


def field_tensors(tensor: Tensor) -> list[Tensor]:
    """Each field of all the records, under the field's name."""
    whole = load(tensor)
    return [arrays.from_array(f.name, whole[f.name], f.dtype) for f in tensor.dtype.fields]


def joined(fields: Mapping[str, Array], shape: Shape) -> Array:
    """Join fields into a structured array. The shape of each field's array starts with `shape`."""
    whole = np.zeros(shape, [(n, a.dtype, a.shape[len(shape) :]) for n, a in fields.items()])
    for name, elements in fields.items():
        whole[name] = elements
    return whole


def swapped(data: Data, dtype: DType) -> Data:
    """The same records with each field in the other byte order."""

    def make() -> Chunk:
        content = bytearray().join(data())
        np.frombuffer(content, _structured(dtype)).byteswap(inplace=True)
        return memoryview(content)

    return stream.computed(make)
