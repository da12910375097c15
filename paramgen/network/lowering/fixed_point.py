"""The reference's fixed-point functions, for the tables that are computed at build time.

Arrays are int64 and hold int32 values. Qn is a number with n integer bits and 31 - n fraction bits.
"""

from __future__ import annotations

from math import exp

import numpy as np

from paramgen.core.arrays import Array

ONE = 2**31 - 1  # as near to 1 as Q0 comes


def q(real: float, integer_bits: int = 0) -> int:
    return round(real * 2.0 ** (31 - integer_bits))


def multiply(a: Array, b: Array | int, bits: int = 31) -> Array:
    """The rounded product of two fractions."""
    product: Array = np.right_shift(a * b + (1 << bits - 1), bits)
    return product


def shift_right(x: Array, bits: int) -> Array:
    """Rounds halves away from zero."""
    rounded: Array = np.sign(x) * ((np.abs(x) + (1 << bits >> 1)) >> bits)
    return rounded


def shift_left(x: Array, bits: int, width: int = 32) -> Array:
    """Saturates at the range of a signed integer of that width."""
    saturated: Array = np.clip(x << bits, -(1 << width - 1), (1 << width - 1) - 1)
    return saturated


def scale(x: Array, factor: tuple[int, int]) -> Array:
    """What `pg_scale` computes."""
    multiplier, shift = factor
    raised = (x << max(shift, 0)).astype(np.int32).astype(np.int64)
    return shift_right(multiply(raised, multiplier), max(-shift, 0))


def exponential(x: Array, integer_bits: int) -> Array:
    """exp(x) in Q0 for x <= 0: a series about -1/8, times a constant for each higher bit."""
    quarter = q(1 / 4, integer_bits)
    low = (x & quarter - 1) - quarter
    t = shift_left(low, integer_bits) + q(1 / 8)
    t2 = multiply(t, t)
    higher = multiply(shift_right(multiply(t2, t2), 2) + multiply(t2, t), q(1 / 3))
    result = q(exp(-1 / 8)) + multiply(t + shift_right(higher + t2, 1), q(exp(-1 / 8)))
    for power in range(-2, integer_bits):
        is_set = (low - x) & q(2.0**power, integer_bits) != 0
        result = np.where(is_set, multiply(result, q(exp(-(2.0**power)))), result)
    return np.where(x == 0, ONE, result)


def _two_over_one_plus(x: Array) -> Array:
    """2 / (1 + x) in Q2, for x in Q0, by three steps of Newton's method."""
    half = (x + ONE + 1) >> 1
    estimate: Array = q(48 / 17, 2) + multiply(half, q(-32 / 17, 2))
    for _ in range(3):
        estimate = estimate + shift_left(multiply(estimate, q(1, 2) - multiply(half, estimate)), 2)
    return estimate


def logistic(x: Array) -> Array:
    """From Q4 to Q0."""
    above = shift_left(_two_over_one_plus(exponential(-np.abs(x), 4)), 1)
    return np.where(x == 0, q(1 / 2), np.where(x > 0, above, ONE - above))


def tanh(x: Array) -> Array:
    """From Q4 to Q0. The same bits read as Q5 are twice the number."""
    above = shift_left(_two_over_one_plus(exponential(-np.abs(x), 5)) - q(1, 2), 2)
    signed: Array = np.sign(x) * above
    return signed
