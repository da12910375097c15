"""A formula's values and operators.

A value is an array of float64 or of exact integers. Those are int64 where that is enough, and
Python's own integers where it is not.
"""

from __future__ import annotations

from collections.abc import Callable
from math import prod

import numpy as np

from paramgen.core.arrays import Array
from paramgen.core.errors import Error
from paramgen.sources.formulas import limits

_INT64_MOST = 2**63 - 1


def is_integer(value: Array) -> bool:
    return value.dtype.kind != "f"


def to_float(value: Array) -> Array:
    return value.astype(np.float64, copy=False)


def extremes(value: Array) -> tuple[int, int]:
    """The least and the greatest of some integers."""
    return (int(value.min()), int(value.max())) if value.size else (0, 0)


def magnitude(value: Array) -> int:
    return max(map(abs, extremes(value)))


def normal(result: object) -> Array:
    """Whatever numpy or a tensor gave, as one of a formula's kinds of value."""
    value = np.asarray(result)
    if value.dtype.kind == "f":
        return to_float(value)
    is_wide = value.dtype in (object, np.uint64) and magnitude(value) > _INT64_MOST
    return value.astype(object if is_wide else np.int64, copy=False)


def whole(value: Array, what: str) -> Array:
    if not is_integer(value):
        raise Error(f"{what} takes integers, and this has fractions; use floor() or round() first")
    return value


def one_integer(value: Array, what: str, least: int, most: int) -> int:
    if value.shape or not is_integer(value) or not least <= int(value) <= most:
        raise Error(f"{what} must be one whole number from {least:,} to {most:,}")
    return int(value)


class Arithmetic:
    """The operators. One of these serves one formula, and counts the work that it causes."""

    def __init__(self) -> None:
        self._work = self._slow_work = 0
        # The elements that matter, within a branch of `where`. The others may hold anything.
        self.wanted: Array | None = None

    def spend(self, count: int, is_slow: bool = False) -> None:
        """Call this before making a value of `count` elements."""
        if count > limits.ELEMENTS:
            raise Error(f"this has {count:,} elements, over the limit of {limits.ELEMENTS:,}")
        self._work += count
        self._slow_work += count * is_slow
        if self._work > limits.WORK:
            raise Error(f"the formula computes over the limit of {limits.WORK:,} values; split it")
        if self._slow_work > limits.SLOW_WORK:
            raise Error(
                f"the formula computes over the limit of {limits.SLOW_WORK:,} values one by one, "
                "as erf and integers past 64 bits need; use smaller numbers or fewer elements"
            )

    def spend_on(self, *values: Array, is_slow: bool = False) -> None:
        """Call this before an elementwise operation on these values, whose shapes must agree."""
        try:
            shape = np.broadcast_shapes(*(value.shape for value in values))
        except ValueError:
            shapes = " and ".join(str(list(value.shape)) for value in values)
            raise Error(f"the shapes {shapes} do not go together") from None
        self.spend(prod(shape), is_slow)

    def excused(self, is_bad: Array, value: Array, problem: str) -> Array:
        """Refuse bad elements, unless `where` drops them. Those that it drops become 1."""
        if not is_bad.any():
            return value
        if self.wanted is None:
            raise Error(problem)
        self.spend_on(is_bad, self.wanted)
        if (is_bad & self.wanted).any():
            raise Error(problem)
        return np.where(is_bad, 1, value)

    def exactly(self, operation: Callable[..., object], most: int, *values: Array) -> Array:
        """An operation on integers, whose results have a magnitude of at most `most`."""
        self.check_bits(most.bit_length())
        if most > _INT64_MOST or any(value.dtype == object for value in values):
            self.spend_on(*values, is_slow=True)
            values = tuple(value.astype(object) for value in values)
        return normal(operation(*values))

    def check_bits(self, bits: float) -> None:
        if bits > limits.INTEGER_BITS:
            raise Error(
                f"this integer would have over the limit of {limits.INTEGER_BITS} bits; "
                "write a number as 2.0 to compute in floating point"
            )

    def binary(self, sign: str, a: Array, b: Array) -> Array:
        self.spend_on(a, b)
        operation = _OPERATIONS[sign]
        if sign in ("&", "|", "^", "<<", ">>"):
            what = f"`{sign}`" + " is exclusive or, and `**` is a power. It" * (sign == "^")
            a, b = whole(a, what), whole(b, what)
        if sign == "/" or not (is_integer(a) and is_integer(b)):
            return normal(operation(to_float(a), to_float(b)))
        if sign in ("+", "-"):
            return self.exactly(operation, magnitude(a) + magnitude(b), a, b)
        if sign == "*":
            return self.exactly(operation, magnitude(a) * magnitude(b), a, b)
        if sign in ("//", "%"):
            b = self.excused(np.asarray(b == 0), b, "this divides an integer by zero")
            return self.exactly(operation, magnitude(a), a, b)
        if sign == "**":
            return self._power(a, b)
        if sign in ("<<", ">>"):
            b = self.excused(np.asarray(b < 0), b, "this shifts by a negative amount")
            if sign == "<<":
                self.check_bits(magnitude(b))
                return self.exactly(operation, magnitude(a) << magnitude(b), a, b)
        return self.exactly(operation, 0, a, b)

    def _power(self, base: Array, exponent: Array) -> Array:
        least, most = extremes(exponent)
        if least < 0:
            return normal(np.power(to_float(base), to_float(exponent)))
        size = max(magnitude(base), 1)
        self.check_bits((size.bit_length() - 1) * most)
        return self.exactly(np.power, size**most if size > 1 else 1, base, exponent)

    def truth(self, value: Array) -> Array:
        return np.asarray(value != 0, bool)

    def rounded(self, value: Array) -> Array:
        """Floats that are whole, as integers."""
        value = self.excused(~np.isfinite(value), value, "an infinity or a NaN has no integer")
        most = int(max(-value.min(initial=0), value.max(initial=0)))
        if most <= _INT64_MOST:
            return value.astype(np.int64)
        return self.exactly(np.frompyfunc(int, 1, 1), most, value)


_OPERATIONS: dict[str, Callable[[Array, Array], object]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.true_divide,
    "//": np.floor_divide,
    "%": np.remainder,
    "**": np.power,
    "&": np.bitwise_and,
    "|": np.bitwise_or,
    "^": np.bitwise_xor,
    "<<": np.left_shift,
    ">>": np.right_shift,
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}
