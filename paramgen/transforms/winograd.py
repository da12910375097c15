"""The filter transforms of Winograd's convolutions F(2,3) and F(6,3)."""

from __future__ import annotations

import numpy as np

from paramgen.core.arrays import Array
from paramgen.core.errors import Error
from paramgen.core.tensor import Tensor, show_shape
from paramgen.transforms import floats, shapes

# For each number of outputs per tile, this has the matrix G in whole numbers, and its denominator.
_MATRICES = {
    2: ([(2, 0, 0), (1, 1, 1), (1, -1, 1), (0, 0, 2)], 2),
    6: (
        [
            (90, 0, 0),
            (-20, -20, -20),
            (-20, 20, -20),
            (1, 2, 4),
            (1, -2, 4),
            (64, 32, 16),
            (64, -32, 16),
            (0, 0, 90),
        ],
        90,
    ),
}


def transform(tensor: Tensor, tiles: list[int]) -> Tensor:
    """Multiply each of the last axes by G, in float64.

    `tiles` has the outputs per tile for each of those axes.
    """
    dtype, rank = tensor.dtype, len(tiles)
    if dtype.kind != "float" or tensor.parts:
        raise Error(
            "a Winograd transform needs plain floats, and this is "
            f"{'quantised ' if tensor.parts else ''}{dtype}; use `dtype: float32` or `float16`"
        )
    taps = tensor.shape[-rank:]
    if set(taps) != {3}:
        raise Error(f"a Winograd transform needs a filter of size 3, not {show_shape(taps)}")

    def compute(filters: Array) -> Array:
        values = np.moveaxis(floats.widen(filters, dtype), 0, -1).astype(np.float64, order="C")
        denominator = 1
        with np.errstate(all="ignore"):
            # BLAS is avoided, since its rounding depends on the host.
            for axis, tile in enumerate(tiles):
                matrix, divisor = _MATRICES[tile]
                first, middle, last = np.moveaxis(values, axis, 0)
                values = np.stack([a * first + b * middle + c * last for a, b, c in matrix], axis)
                denominator *= divisor
            stored = floats.narrow(values / denominator, dtype)
        if not np.isfinite(floats.widen(stored, dtype)).all():
            raise Error(f"the Winograd transform gives a value that is not finite in {dtype}")
        return np.moveaxis(stored, -1, 0)

    shape = (*tensor.shape[:-rank], *(tile + 2 for tile in tiles))
    return shapes.rowwise(tensor, shape, taps, compute)
