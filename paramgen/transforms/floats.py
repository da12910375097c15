"""Rounding to, and widening from, every float format, including those that numpy lacks."""

from __future__ import annotations

from functools import cache

import numpy as np

from paramgen.core.arrays import Array
from paramgen.core.dtypes import DType


def has_infinity(dtype: DType) -> bool:
    return dtype.name != "float8_e4m3fn"


def largest(dtype: DType) -> float:
    """The greatest finite value of a float type."""
    if not has_infinity(dtype):
        return 448.0
    return (2 - 2.0**-dtype.mantissa) * 2.0 ** (_bias(dtype))


def widen(stored: Array, dtype: DType) -> Array:
    """The values of stored elements, as float32 unless they are float64."""
    if dtype.bits == 8:
        return _float8_values(dtype).take(stored)
    if dtype.name == "bfloat16":
        words = stored.astype(np.uint32)
        words <<= 16
        return words.view(np.float32)
    return stored.astype(np.float32) if dtype.bits == 16 else stored


def narrow(values: Array, dtype: DType) -> Array:
    """Round real values once, to nearest even.

    A value that is too large becomes infinity or NaN.
    """
    if np.dtype(dtype.numpy).kind == "f":
        return values.astype(dtype.numpy)
    single = _to_odd_float32(values)
    words = single.view(np.uint32)
    if dtype.bits == 8:
        # These lines take the top 16 bits, and set the last of them if any lower bit is set.
        top = words & 0xFFFF
        top += 0xFFFF
        top |= words
        top >>= 16
        return _float8_codes(dtype).take(top)
    top = words >> 16
    top &= 1
    top += 0x7FFF
    top += words
    top >>= 16
    if np.isnan(single.max(initial=0)):
        nan = np.isnan(single)
        top[nan] = words[nan] >> 16 & 0x8000 | 0x7FC0
    return top.astype(np.uint16)


def _to_odd_float32(values: Array) -> Array:
    """The values as float32, with the last bit set where they are inexact.

    Rounding those to a narrower type gives the same as rounding the original values once.
    """
    if np.can_cast(values.dtype, np.float32):
        return values.astype(np.float32, copy=False)
    double = values.astype(np.float64, copy=False)
    if values.dtype.kind != "f" and values.itemsize == 8:
        low = values & 0x7FF
        odd = (values - low) | ((low + 0x7FF) & 0x800)
        double = np.where(np.abs(double) < 2.0**53, double, odd.astype(np.float64))
    single = double.astype(np.float32)
    beyond, inexact = np.abs(single) > np.abs(double), single != double
    words = single.view(np.uint32)
    words -= beyond
    words |= inexact
    return single


def _bias(dtype: DType) -> int:
    return (1 << dtype.bits - dtype.mantissa - 2) - 1


def _float8_magnitudes(dtype: DType) -> Array:
    """The magnitude of each code from 0, up to and including the first that is not finite.

    That one gets the value that it would have as an ordinary number.
    """
    exponent, fraction = np.divmod(np.arange(128, dtype=np.int32), 1 << dtype.mantissa)
    digits = np.where(exponent, fraction + (1 << dtype.mantissa), fraction).astype(np.float32)
    magnitudes: Array = np.ldexp(digits, np.maximum(exponent, 1) - _bias(dtype) - dtype.mantissa)
    return magnitudes[: np.count_nonzero(magnitudes <= largest(dtype)) + 1]


@cache
def _float8_values(dtype: DType) -> Array:
    finite = _float8_magnitudes(dtype)[:-1]
    values = np.full(128, np.nan, np.float32)
    values[: len(finite)] = finite
    if has_infinity(dtype):
        values[len(finite)] = np.inf
    return np.concatenate([values, -values])


@cache
def _float8_codes(dtype: DType) -> Array:
    """The nearest code for each top half of a float32."""
    magnitudes = _float8_magnitudes(dtype)
    ties = ((magnitudes[:-1] + magnitudes[1:]) / 2).view(np.uint32) >> 16
    firsts = ties + (np.arange(len(ties)) % 2 == 0)  # a tie goes to the even code
    lengths = np.diff(firsts.astype(np.intp), prepend=0, append=0x8000)
    codes = np.repeat(np.arange(len(lengths), dtype=np.uint8), lengths)
    codes[0x7F81:] = 0x7E if has_infinity(dtype) else 0x7F  # NaN
    return np.concatenate([codes, codes | 0x80])
