"""From numbers to stored elements: rounding, and finding and clipping what does not fit."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from paramgen.core.arrays import Array
from paramgen.core.dtypes import DType
from paramgen.core.tensor import Shape
from paramgen.transforms import floats
from paramgen.transforms.options import Rounding


class Fitted(NamedTuple):
    """Stored elements, and a mask of those that did not fit and were clipped, if there are any."""

    stored: Array
    clipped: Array | None = None


def working_type(dtype: DType) -> type[np.float32 | np.float64]:
    """The float type in which values are rounded for an integer type.

    Unless that has 64 bits, the float holds its every value with bits to spare.
    """
    return np.float32 if dtype.bits <= 16 else np.float64


def round_in_place(numbers: Array, rounding: Rounding | None, dtype: DType) -> Array:
    """Round floats of at least `working_type(dtype)`. An infinity may become NaN."""
    if rounding == "truncate":
        np.trunc(numbers, out=numbers)
    elif rounding == "even":
        np.rint(numbers, out=numbers)
    elif dtype.bits == 64:
        numbers += np.copysign(np.nextafter(0.5, 0), numbers)
        np.trunc(numbers, out=numbers)
    else:
        # The last bit of a tie is 0 here. Setting it moves a tie away from zero, and moves no other
        # value past a tie.
        words = numbers.view(f"u{numbers.itemsize}")
        words |= 1
        np.rint(numbers, out=numbers)
    return numbers


def fit_integers(whole: Array, values: Array, dtype: DType, ends: tuple[int, int]) -> Fitted:
    """Store whole numbers, clipped to `ends`.

    They were made from `values`, whose signs say which end to clip to.
    """
    low, high = ends
    least, most = whole.min().item(), whole.max().item()  # Python compares them exactly
    stored = whole.astype(dtype.numpy)
    if low <= least and most <= high:
        return Fitted(stored)
    if whole.dtype.kind == "f":
        outside = ~((whole >= float(low)) & (whole < float(high + 1)))
    else:
        own = whole.dtype.type
        outside = (whole < own(max(low, least))) | (whole > own(min(high, most)))
        if least > high or most < low:
            outside[:] = True
    np.copyto(stored, stored.dtype.type(low), where=outside)
    np.copyto(stored, stored.dtype.type(high), where=outside & (values > 0))
    return Fitted(stored, outside)


def fit_floats(values: Array, dtype: DType) -> Fitted:
    """Store values as floats. NaN stays, and so does infinity in a type that has it."""
    stored, limit = floats.narrow(values, dtype), floats.largest(dtype)
    if values.dtype.kind == "f" and float(np.finfo(values.dtype).max) <= limit:
        return Fitted(stored)
    if -limit <= values.min().item() and values.max().item() <= limit:
        return Fitted(stored)
    clippable = np.isfinite(values) if floats.has_infinity(dtype) else ~np.isnan(values)
    outside = clippable & ~np.isfinite(floats.widen(stored, dtype))
    stored[outside] = floats.narrow(np.where(values[outside] > 0, limit, -limit), dtype)
    return Fitted(stored, outside)


def show_range(dtype: DType) -> str:
    if dtype.kind == "float":
        return f"{-floats.largest(dtype):g} to {floats.largest(dtype):g}"
    low, high = dtype.range
    if dtype.kind != "fixed":
        return f"{low} to {high}"
    steps = 1 << dtype.fraction
    return f"{low / steps:.12g} to {1 if ends_at_one(dtype) else high / steps:.12g}"


def ends_at_one(dtype: DType) -> bool:
    """Whether it is fixed point that stops one step short of 1, and takes 1 as its maximum."""
    return dtype.kind == "fixed" and dtype.range[1] + 1 == 1 << dtype.fraction


def show_element(value: object, position: int, shape: Shape) -> str:
    """The start of a message about one element."""
    index = ", ".join(str(i) for i in np.unravel_index(position, shape or (1,)))
    return f"the value {value!s} at index [{index}]"
