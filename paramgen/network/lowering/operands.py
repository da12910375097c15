"""What many lowerings need of their operands: types, ranges, factors and walks."""

from __future__ import annotations

from collections.abc import Sequence
from math import isfinite

import numpy as np

from paramgen.core.arrays import Array
from paramgen.core.errors import Error
from paramgen.core.tensor import Shape
from paramgen.network.graph import Value
from paramgen.network.program import Field, Table
from paramgen.network.shapes import Slide
from paramgen.network.tflm_arithmetic import fixed, quantize

QUANTIZED = ("int8", "int16")
LARGEST_SHIFT = 30
_CLAMPS = {"NONE": (None, None), "RELU": (0, None), "RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1)}


def element_type(*values: Value, allowed: Sequence[str] = QUANTIZED) -> str:
    """The C constant for the type that all these values must have."""
    types = sorted({value.type for value in values})
    if len(types) > 1 or types[0] not in allowed:
        raise Error(
            f"it has {' and '.join(types)} where its kernel takes {' or '.join(allowed)}; "
            "quantise the whole model to int8, with a representative data set"
        )
    return f"PG_{types[0].upper()}"


def factor(real: float) -> tuple[int, int]:
    """A `pg_factor`: the multiplier and the shift that stand for a ratio of scales."""
    if not (isfinite(real) and 0 <= real < 2**LARGEST_SHIFT):
        raise Error(f"its scales have a ratio of {real:g}; quantise the model again")
    return fixed(real)


def quick_factors(multipliers: Array, shifts: Array) -> tuple[Array, Array]:
    """The doubled multipliers and the halvings of `kernels/quick.h`. That form has no zero, for
    which it takes 2^-32."""
    is_zero = multipliers == 0
    doubled = np.where(is_zero, 1 << 30, multipliers).astype(np.uint32) << np.uint32(1)
    return doubled.view(np.int32), ~np.where(is_zero, -31, shifts)


def output_range(result: Value, activation: str = "NONE") -> tuple[int, int, int]:
    """A `pg_range`: the zero point, and the least and the most that an activation lets through."""
    if activation not in _CLAMPS:
        raise Error(f"it has {activation} fused to it; make that a layer of its own")
    (least, most), (low, high) = result.dtype.range, _CLAMPS[activation]
    if low is not None:
        least = max(least, quantize(low, result.scale, result.zero_point))
    if high is not None:
        most = min(most, quantize(high, result.scale, result.zero_point))
    return result.zero_point, least, most


def walk(shape: Shape, first_steps: Shape, second_steps: Shape | None = None) -> Field:
    """A `pg_walk` over a shape, in as few axes as its steps through two operands allow."""
    axes: list[dict[str, int]] = []
    steps = zip(shape, first_steps, second_steps or first_steps, strict=True)
    for count, first, second in reversed(list(steps)):
        if count == 1:
            continue
        inner = axes[-1] if axes else None
        if inner and (first, second) == (
            inner["first"] * inner["count"],
            inner["second"] * inner["count"],
        ):
            inner["count"] *= count
        else:
            axes.append({"count": count, "first": first, "second": second})
    axes = axes or [{"count": 1, "first": 0, "second": 0}]
    return {"axes": Table("pg_axis", tuple(axes)), "rank": len(axes)}


def window(image: Shape, down: Slide, across: Slide) -> Field:
    """A `pg_window` over an image."""
    return {"batches": image[0], "channels": image[3], "y": down._asdict(), "x": across._asdict()}
