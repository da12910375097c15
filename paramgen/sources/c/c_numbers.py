"""C's arithmetic, as on a 32-bit microcontroller: `int` and `long` have 32 bits."""

from __future__ import annotations

import math
import operator
import re
import struct
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from paramgen.core.arrays import Array
from paramgen.core.dtypes import DTYPES, DType

INT, UNSIGNED, FLOAT, DOUBLE = (DTYPES[n] for n in ("int32", "uint32", "float32", "float64"))


class Unreadable(Exception):
    """Why one declaration gives no values. The text completes "it is ..."."""


class Value(NamedTuple):
    number: Any  # an int or a float
    dtype: DType


_INTEGER = re.compile(r"(0x[\da-f]+|0b[01]+|0[0-7]*|[1-9]\d{,30})(u?l{,2}|l{1,2}u)")
_ESCAPE = re.compile(rb"\\(?:([0-7]{1,3})|x([\da-fA-F]+)|(.))", re.DOTALL)
_LETTERS = dict(zip(b"abefnrtv\\'\"?", b"\a\b\x1b\f\n\r\t\v\\'\"?", strict=True))
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    ">": operator.gt,
    ">=": operator.ge,
    "!=": operator.ne,
}
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_BITWISE = {"&": operator.and_, "|": operator.or_, "^": operator.xor}


def literal(text: str, least_bits: int = 32) -> Value:
    """A number or a character, with the type that its spelling gives it."""
    if text.startswith("'"):
        if len(content := string_bytes(text)) != 1:
            raise Unreadable(f"made with {text}, whose value depends on the compiler")
        return Value(content[0], INT)
    text = text.lower()
    if whole := _INTEGER.fullmatch(text):
        digits, suffix = whole.groups()
        number = int(digits, 8 if digits[0] == "0" and digits.isdigit() else 0)
        kinds = ["uint"] if "u" in suffix else ["int", "uint"] if digits[0] == "0" else ["int"]
        widths = (64,) if "ll" in suffix else (least_bits, 64)
        for name in *(f"{kind}{bits}" for bits in widths for kind in kinds), "uint64":
            if number <= DTYPES[name].range[1]:
                return Value(number, DTYPES[name])
    else:
        digits, dtype = text.rstrip("fl"), FLOAT if text.endswith("f") else DOUBLE
        try:
            if digits.startswith("0x"):
                real = converted(float.fromhex(digits), dtype)
            else:
                real = nearest_float32(digits) if dtype is FLOAT else float(digits)
        except (ValueError, OverflowError):
            real = math.inf
        if math.isfinite(real):
            return Value(real, dtype)
    raise Unreadable(f"made with {text[:40]}, which no C type holds")


def string_bytes(text: str) -> bytes:
    """What stands between a literal's quotes. Its characters are the file's own bytes."""

    def escaped(found: re.Match[bytes]) -> bytes:
        octal, hexadecimal, letter = found.groups()
        code = (
            _LETTERS.get(letter[0], 256)
            if letter
            else int(octal or hexadecimal, 8 if octal else 16)
        )
        if code > 255:
            raise Unreadable(f"made with the escape {found[0][:12].decode('latin-1')}, not a byte")
        return bytes([code])

    return _ESCAPE.sub(escaped, text[1:-1].encode("latin-1"))


def nearest_float32(digits: str) -> float:
    """The float nearest to a decimal, which is not always the one nearest to its double."""
    double = float(digits)
    below, above = (_single(math.nextafter(double, end)) for end in (-math.inf, math.inf))
    if below == above or Decimal(digits) == double:
        return _single(double)
    return above if Decimal(digits) > double else below


def _single(number: float) -> float:
    try:
        return float(struct.unpack("<f", struct.pack("<f", number))[0])
    except OverflowError:
        return math.copysign(math.inf, number)


def converted(number: Any, dtype: DType) -> Any:
    """A number after a cast or an assignment to this type."""
    if dtype.kind == "bool":
        return int(number != 0)
    if dtype is DOUBLE:
        return float(number)
    if dtype.kind == "float":
        if dtype is FLOAT and abs(number) < 2**53:
            return _single(number)
        return converted_array(np.array([number]), dtype).item()
    low, high = dtype.range
    if isinstance(number, float) and not low - 1 < number < high + 1:
        raise Unreadable(f"made with {number:g}, which {dtype} does not hold")
    return (int(number) - low) % (high - low + 1) + low


def converted_array(numbers: Array, dtype: DType) -> Array:
    """`converted`, for many numbers."""
    if dtype.is_integer and numbers.dtype.kind == "f":
        for extreme in numbers.min(), numbers.max():
            converted(float(extreme), dtype)
    with np.errstate(over="ignore"):
        result = numbers.astype(dtype.numpy)
    if dtype.kind == "float" and (lost := np.isinf(result) & ~np.isinf(numbers)).any():
        raise Unreadable(f"made with {numbers[lost][0]:g}, which {dtype} does not hold")
    return result


def common_type(*dtypes: DType) -> DType:
    """The type in which C works on operands of these types."""
    if floats := [dtype for dtype in dtypes if dtype.kind == "float"]:
        return DOUBLE if DOUBLE in floats else FLOAT
    return max((INT, *dtypes), key=lambda dtype: (dtype.bits, dtype.kind == "uint"))


def unary(sign: str, value: Value) -> Value:
    dtype = common_type(value.dtype)
    if sign == "!":
        return Value(int(not value.number), INT)
    if sign == "~" and dtype.is_integer:
        return _result(~value.number, dtype)
    if sign in ("+", "-"):
        return _result(-value.number if sign == "-" else value.number, dtype)
    raise Unreadable(f"made with the operator {sign}, which gives no constant number here")


def binary(sign: str, left: Value, right: Value) -> Value:
    dtype = common_type(left.dtype, right.dtype)
    if sign in ("<<", ">>") and dtype.is_integer:
        dtype = common_type(left.dtype)
        if not 0 <= right.number < dtype.bits:
            raise Unreadable(f"made with a shift of a {dtype.bits}-bit number by {right.number}")
        shift = operator.lshift if sign == "<<" else operator.rshift
        return Value(converted(shift(left.number, right.number), dtype), dtype)
    a, b = converted(left.number, dtype), converted(right.number, dtype)
    if sign in _COMPARISONS:
        return Value(int(_COMPARISONS[sign](a, b)), INT)
    if sign in _ARITHMETIC:
        return _result(_ARITHMETIC[sign](a, b), dtype)
    if sign == "/" and dtype.kind == "float":
        # The sign of a computed NaN differs between machines, so it is fixed here.
        by_zero = a * math.copysign(math.inf, b) if a else math.nan
        return _result(a / b if b else by_zero, dtype)
    if not dtype.is_integer:
        raise Unreadable(f"made with the operator {sign} on a fraction")
    if sign in _BITWISE:
        return _result(_BITWISE[sign](a, b), dtype)
    if not b:
        raise Unreadable("made with a division by zero")
    quotient = abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
    return _result(quotient if sign == "/" else a - quotient * b, dtype)


def _result(number: Any, dtype: DType) -> Value:
    if dtype.kind == "int" and not dtype.range[0] <= number <= dtype.range[1]:
        raise Unreadable(f"made with arithmetic that overflows {dtype}; cast to a wider type")
    return Value(converted(math.nan if number != number else number, dtype), dtype)
