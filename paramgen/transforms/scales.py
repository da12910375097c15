"""Scales and zero points for ranges of values, and the integer form of a scale."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from paramgen.core.arrays import Array
from paramgen.core.dtypes import DType
from paramgen.core.errors import Error
from paramgen.transforms import floats
from paramgen.transforms.rounding import working_type

_FLOAT32 = np.finfo(np.float32)


class Scales(NamedTuple):
    """Each array has one value for each channel."""

    scale: Array  # float32
    zero_point: Array  # int32
    # If this is set, values are multiplied by it instead of divided by the scale.
    inverse: Array | None = None


def stored_range(scheme: str | None, dtype: DType) -> tuple[int, int]:
    """The least and greatest element that a scheme uses."""
    if dtype.kind == "float":
        return -int(floats.largest(dtype)), int(floats.largest(dtype))
    low, high = dtype.range
    return low + (scheme in ("symmetric", "pow2")), high


def check_scheme(scheme: str, dtype: DType) -> None:
    if scheme == "affine" and dtype.kind == "float":
        raise Error(f"{dtype} has no zero point, so it cannot be affine; use `scheme: symmetric`")
    if (dtype.kind == "uint" or scheme == "affine") and dtype.range[1] >= 1 << 31:
        raise Error(
            f"the zero point of {scheme} {dtype} would not fit int32; "
            "choose int32, or int64 with `scheme: symmetric`"
        )


def choose(scheme: str, dtype: DType, least: Array, most: Array, floor: Array) -> Scales:
    """Choose scales of at least `floor`, given each channel's finite extremes.

    `least` is at most 0, and `most` is at least 0.
    """
    low, high = stored_range(scheme, dtype)
    if scheme == "affine":
        least, steps = least.astype(np.float64), high - low
        span = most - least
    else:
        steps = (high - low) // 2
        span = np.maximum(-least, most).astype(np.float64)
    # Any scale suits a channel of zeros. This one also suits the bias that takes its scale from it.
    span[span == 0] = 1
    span = np.maximum(span, np.minimum(floor * float(steps), _FLOAT32.max / 4))
    ideal = span / float(steps)
    if scheme == "pow2":
        fraction, exponent = np.frexp(ideal)
        ideal = np.ldexp(1.0, exponent - (fraction == 0.5))
    normal = np.maximum(ideal, _FLOAT32.tiny)  # many FPUs read a subnormal as zero
    scale = normal.astype(np.float32)
    if span.max(initial=0) > _FLOAT32.max / 2:
        scale = _below_overflow(scheme, dtype, scale, np.maximum(-least, most))
    if scheme == "affine":
        zero = np.floor(0.5 - least / scale).clip(0, steps) + low
        return Scales(scale, zero.astype(np.int32))
    zero = np.full(len(scale), high - steps, np.int32)
    if scheme == "pow2" or dtype.kind == "float" or dtype.bits > 16:
        return Scales(scale, zero)
    inverse = np.minimum(steps / span, 1 / _FLOAT32.tiny).astype(working_type(dtype))
    return Scales(scale, zero, inverse)


def _below_overflow(scheme: str, dtype: DType, scale: Array, magnitude: Array) -> Array:
    """Scales under which values near the greatest float32 do not come back as infinity."""

    def overflows(scale: Array) -> Array:
        steps = np.floor(magnitude.astype(np.float64) / scale + 0.5)
        if scheme == "symmetric":
            steps = np.minimum(steps, float(stored_range(scheme, dtype)[1]))
        elif dtype.kind == "float":
            steps = floats.widen(floats.narrow(magnitude / scale, dtype), dtype)
        return ~np.isfinite(steps.astype(np.float32) * scale)

    if scheme == "symmetric":
        scale = np.where(overflows(scale), np.nextafter(scale, np.float32(0)), scale)
    if (over := overflows(scale)).any():
        raise Error(
            f"a magnitude of {magnitude[over][0]:g} would round to infinity as {scheme} {dtype}; "
            "use `scheme: symmetric`, or keep a float dtype"
        )
    return scale


def multiplier_and_shift(real_scales: Array) -> tuple[Array, Array]:
    """Each scale as multiplier * 2^(shift - 31), in int32, as TFLite and CMSIS-NN have it."""
    fraction, shift = np.frexp(np.asarray(real_scales, np.float64))
    multiplier = np.floor(fraction * 2.0**31 + 0.5)
    carried = multiplier == 2.0**31
    multiplier, shift = np.where(carried, 2.0**30, multiplier), shift + carried
    vanishes = shift < -31
    return (
        np.where(vanishes, 0, multiplier).astype(np.int32),
        np.where(vanishes, 0, shift).astype(np.int32),
    )
