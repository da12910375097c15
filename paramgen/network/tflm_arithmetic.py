"""The numbers that TensorFlow Lite Micro derives as it starts, in the precision that it uses."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from paramgen.core.arrays import Array
from paramgen.core.dtypes import INT32
from paramgen.transforms.rounding import round_in_place
from paramgen.transforms.scales import multiplier_and_shift

_SOFTMAX_INTEGER_BITS = 5
_TABLE_STEPS = 512


def fixed(real: float) -> tuple[int, int]:
    """One multiplier and its shift."""
    multiplier, shift = multiplier_and_shift(np.array([real], np.float64))
    return int(multiplier[0]), int(shift[0])


def single(real: float) -> float:
    """The nearest float32. A double holds enough bits for this to give any one float operation."""
    with np.errstate(over="ignore"):
        return float(np.float32(real))


def quantize(real: float, scale: float, zero_point: int) -> int:
    steps = max(-(2.0**31), min(single(real / scale), 2.0**31))
    return zero_point + int(_round(np.array([steps]))[0])


def softmax_int8(scale: float, beta: float) -> tuple[int, int, int]:
    """The multiplier, the shift, and the least difference from a row's maximum that counts."""
    fraction_bits = 31 - _SOFTMAX_INTEGER_BITS
    multiplier, shift = fixed(min(beta * scale * 2**fraction_bits, 2**31 - 1))
    return multiplier, shift, -math.floor((2**31 - 2**fraction_bits) / 2**shift)


def softmax_int16(scale: float, beta: float) -> tuple[int, int]:
    """The multiplier and shift that map differences onto the -10 to 0 of `exp_table`."""
    return fixed(scale * beta / (10 / 65535))


def exp_table() -> Array:
    # In double and then rounded, since libraries differ in the last bit of a float32 exp.
    return _table(10, 32767, lambda x: np.exp(x.astype(np.float64)).astype(np.float32))


def reciprocal_table() -> Array:
    return _table(1, -32768, lambda x: 1 / (1 + x))


def _table(width: int, zero_point: int, function: Callable[[Array], Array]) -> Array:
    """A function in Q15 at even steps, each moved to halve the error of interpolating from it."""
    int16 = np.array([-32768, 32767], np.float32)
    first, last = np.float32(width / 65535) * (int16 - zero_point)
    least, most = np.float32(2 / 65535) * int16
    one, step = np.float32(65536) / (most - least), (last - first) / np.float32(_TABLE_STEPS)
    places = first + np.arange(_TABLE_STEPS + 1, dtype=np.float32) * step
    samples = function(places) * one
    starts = _round(samples[:-1])
    middles = _round(function(places[:-1] + step / np.float32(2)) * one)
    errors = _round((samples[1:] + starts) / 2) - middles
    table = np.append(starts - _round(errors / 2), _round(function(np.array([last])) * one))
    clipped: Array = np.clip(table, *int16)
    return clipped


def _round(numbers: Array) -> Array:
    return round_in_place(numbers.astype(np.float64), "away", INT32).astype(numbers.dtype)
