"""The functions of a formula. Each takes the formula's `Arithmetic`, and then its arguments."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import reduce

import numpy as np

from paramgen.core.arrays import Array
from paramgen.core.errors import Error
from paramgen.sources.formulas import limits
from paramgen.sources.formulas.numbers import (
    Arithmetic,
    is_integer,
    magnitude,
    normal,
    one_integer,
    to_float,
    whole,
)

Function = Callable[..., object]
_NO = np.array(0)


def _of_floats(function: Function) -> Function:
    return lambda _, x: function(to_float(x))


def _of_two_floats(function: Function) -> Function:
    def apply(arithmetic: Arithmetic, a: Array, b: Array) -> object:
        arithmetic.spend_on(a, b)
        return function(to_float(a), to_float(b))

    return apply


def _to_integer(function: Function) -> Function:
    return lambda arithmetic, x: x if is_integer(x) else arithmetic.rounded(normal(function(x)))


def _round_away(x: Array) -> Array:
    """As C's round: a half goes away from zero."""
    toward_zero = np.trunc(x)
    return np.asarray(toward_zero + np.sign(x) * (np.abs(x - toward_zero) >= 0.5))


def _erf(arithmetic: Arithmetic, x: Array) -> object:
    arithmetic.spend(x.size, is_slow=True)
    return np.asarray(np.frompyfunc(math.erf, 1, 1)(to_float(x)), np.float64)


def alike(*values: Array) -> list[Array]:
    """All as floats if any is one, and otherwise as the widest integers among them."""
    common = np.result_type(*values) if all(map(is_integer, values)) else np.float64
    return [value.astype(common, copy=False) for value in values]


def _extreme(pairwise: np.ufunc) -> Function:
    """Of one array's elements, or element by element of several."""

    def apply(arithmetic: Arithmetic, first: Array, *others: Array) -> object:
        if not others:
            return pairwise.reduce(_filled(first), axis=None)
        for other in others:
            arithmetic.spend_on(first, other, *others)
        return reduce(lambda a, b: normal(pairwise(*alike(a, b))), others, first)

    return apply


def _filled(x: Array) -> Array:
    if not x.size:
        raise Error("this has no elements")
    return x


def _summing(function: Function) -> Function:
    def apply(arithmetic: Arithmetic, x: Array) -> object:
        return (
            arithmetic.exactly(function, magnitude(x) * x.size, x) if is_integer(x) else function(x)
        )

    return apply


def _clip(arithmetic: Arithmetic, x: Array, low: Array, high: Array) -> object:
    arithmetic.spend_on(x, low, high)
    x, low, high = alike(x, low, high)
    arithmetic.excused(np.asarray(low > high), low, "`low` is above `high`")
    return np.clip(x, low, high)


def _interp(_: Arithmetic, x: Array, xs: Array, ys: Array) -> object:
    """Straight lines between the points, and level beyond the first and the last."""
    if xs.ndim != 1 or xs.shape != ys.shape or not xs.size:
        raise Error(f"`xs` and `ys` must be lists of one length, not {xs.shape} and {ys.shape}")
    xs, ys = to_float(xs), to_float(ys)
    if xs[0] > xs[-1]:
        xs, ys = xs[::-1], ys[::-1]
    if not (np.diff(xs) > 0).all():
        raise Error("`xs` must rise all the way, or fall all the way")
    return np.interp(to_float(x), xs, ys)


def _window(
    shape: Callable[[Array], Array], arithmetic: Arithmetic, n: Array, periodic: Array
) -> Array:
    """`shape` gives a window's height at places from -1 to 1."""
    count = one_integer(n, "a window's length", 1, limits.ELEMENTS)
    span = count - 1 + one_integer(periodic, "`periodic`", 0, 1)
    arithmetic.spend(count)
    return shape(np.arange(-span, 2 * count - span, 2) / span) if count > 1 else np.ones(1)


def _cosine_window(*terms: float) -> Function:
    def shape(x: Array) -> Array:
        waves = (size * np.cos(order * np.pi * x) for order, size in enumerate(terms[1:], 1))
        return np.asarray(terms[0] + sum(waves))

    return lambda arithmetic, n, periodic=_NO: _window(shape, arithmetic, n, periodic)


def _bartlett(arithmetic: Arithmetic, n: Array, periodic: Array = _NO) -> Array:
    return _window(lambda x: 1 - np.abs(x), arithmetic, n, periodic)


def _kaiser(arithmetic: Arithmetic, n: Array, beta: Array, periodic: Array = _NO) -> Array:
    if beta.shape:
        raise Error("`beta` must be one number")
    size = to_float(beta)
    return _window(
        lambda x: np.i0(size * np.sqrt(1 - x * x)) / np.i0(size), arithmetic, n, periodic
    )


def _bits(x: Array, count: int, what: str) -> Array:
    if x.size and not 0 <= int(whole(x, what).min()) <= int(x.max()) < 1 << count:
        raise Error(f"{what} takes numbers from 0 to {(1 << count) - 1:,} here")
    return x.astype(np.uint64)


def _reversed_bits(arithmetic: Arithmetic, x: Array, bits: Array) -> Array:
    count = one_integer(bits, "`bits`", 1, 64)
    words, result = _bits(x, count, "bit_reverse"), np.zeros(x.shape, np.uint64)
    for done in range(0, count, 8):
        arithmetic.spend(x.size)
        byte = _REVERSED_BYTES[(words >> np.uint64(done)) & np.uint64(255)]
        result |= byte << np.uint64(56 - done)
    return np.asarray(result >> np.uint64(64 - count))


def _popcount(arithmetic: Arithmetic, x: Array) -> Array:
    octets = _bits(x, 64, "popcount").reshape(-1).view(np.uint8)
    return np.asarray(_BIT_COUNTS[octets].reshape(*x.shape, 8).sum(-1, np.int64))


def _crc(
    arithmetic: Arithmetic, byte: Array, width: Array, polynomial: Array, reflected: Array = _NO
) -> Array:
    """The entry for each byte in a CRC's table. The polynomial is as catalogues give it."""
    bits = one_integer(width, "`width`", 8, 64)
    top, divisor = 1 << bits, one_integer(polynomial, "`polynomial`", 1, (2 << bits) - 1)
    if not divisor & 1:
        raise Error(
            "a CRC's polynomial is odd; give its unreflected form, as 0x04C11DB7 for CRC-32"
        )
    is_reflected = one_integer(reflected, "`reflected`", 0, 1)

    def entry(value: int) -> int:
        value <<= bits - 8
        for _ in range(8):
            value = value << 1 ^ (divisor | top if value << 1 & top else 0)
        return value

    order = _REVERSED_BYTES.tolist() if is_reflected else range(256)
    table = np.array([entry(value) for value in order], np.uint64)
    if is_reflected:
        table = _reversed_bits(arithmetic, table, width)
    return np.asarray(table[_bits(byte, 8, "crc")])


_REVERSED_BYTES = np.array([int(f"{byte:08b}"[::-1], 2) for byte in range(256)], np.uint64)
_BIT_COUNTS = np.array([byte.bit_count() for byte in range(256)], np.uint8)
_PLAIN = "sin cos tan sinh cosh tanh exp exp2 expm1 log log2 log10 log1p sqrt cbrt sinc"

FUNCTIONS: dict[str, Function] = {
    **{name: _of_floats(getattr(np, name)) for name in (*_PLAIN.split(), "degrees", "radians")},
    **{f"a{name}": _of_floats(getattr(np, f"arc{name}")) for name in _PLAIN.split()[:6]},
    "atan2": _of_two_floats(np.arctan2),
    "hypot": _of_two_floats(np.hypot),
    "pow": lambda arithmetic, x, y: arithmetic.binary("**", x, y),
    "erf": _erf,
    "abs": lambda _, x: np.abs(x),
    "sign": lambda _, x: np.sign(x),
    "float": lambda _, x: to_float(x),
    "floor": _to_integer(np.floor),
    "ceil": _to_integer(np.ceil),
    "trunc": _to_integer(np.trunc),
    "int": _to_integer(np.trunc),
    "round": _to_integer(_round_away),
    "min": _extreme(np.minimum),
    "max": _extreme(np.maximum),
    "sum": _summing(np.sum),
    "cumsum": _summing(lambda x: np.cumsum(x, axis=-1)),
    "mean": lambda _, x: np.mean(to_float(_filled(x))),
    "clip": _clip,
    "interp": _interp,
    "hann": _cosine_window(0.5, 0.5),
    "hamming": _cosine_window(0.54, 0.46),
    "blackman": _cosine_window(0.42, 0.5, 0.08),
    "blackman_harris": _cosine_window(0.35875, 0.48829, 0.14128, 0.01168),
    "flattop": _cosine_window(0.21557895, 0.41663158, 0.277263158, 0.083578947, 0.006947368),
    "bartlett": _bartlett,
    "kaiser": _kaiser,
    "bit_reverse": _reversed_bits,
    "popcount": _popcount,
    "crc": _crc,
}
