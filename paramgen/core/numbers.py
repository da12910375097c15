"""Numbers written as text: in a manifest, a table or JSON."""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Sequence
from contextlib import suppress

from paramgen.core import stream
from paramgen.core.dtypes import DTYPES
from paramgen.core.items import Hinted, Hints
from paramgen.core.late import Late
from paramgen.core.tensor import Shape, Tensor

Number = int | float

EXACT = 2**53  # float64 holds every integer up to here
_NUMBER = re.compile(
    r"""([-+]?)(?!\d+(?:f|d\d+)$)(?:  # `1f` and `1d5` are more likely bare hex, which is refused
        (?P<integer>\d[\d_]*|0x[\da-f_]+|0b[01_]+|0o[0-7_]+) (?:u?l{,2}|l{,2}u)
      | (?P<decimal>(?:\d[\d_]*(?:\.[\d_]*)?|\.\d[\d_]*)(?:[ed][-+]?\d+)?) [fl]?
      | (?P<hex>0x(?:[\da-f]+(?:\.[\da-f]*)?|\.[\da-f]+)p[-+]?\d+) [fl]?
      | \.?(?P<special>inf|infinity|nan)
    )""",
    re.VERBOSE | re.ASCII,
)


def parse_number(text: str) -> Number | None:
    """Parse a number as C, Python, YAML or MATLAB writes it. Other text gives None.

    Leading zeros never mean octal. A whole number that fits 64 bits is exact however it is
    written. A finite number beyond the range of float64 gives None.
    """
    match = _NUMBER.fullmatch(text.strip().lower().replace("\N{MINUS SIGN}", "-"))
    if not match:
        return None
    kind = match.lastgroup or ""
    literal = match[1] + match[kind]
    try:
        if kind == "special":
            return float(literal)
        if kind == "integer":
            whole = int(literal, 0 if match[kind][1:2].isalpha() else 10)
            if not whole and match[1] == "-":  # printf's %g writes a negative zero as `-0`.
                return -0.0
            return whole if -(2**63) <= whole < 2**64 else float(whole)
        literal = literal if kind == "hex" else literal.replace("d", "e")
        value = float.fromhex(literal) if kind == "hex" else float(literal)
    except (ValueError, OverflowError):
        return None
    if kind == "decimal" and EXACT <= abs(value) <= 2**64:
        exact = Late("decimal").Decimal(literal)
        if exact == int(exact) and -(2**63) <= exact < 2**64:
            return int(exact)
    return value if math.isfinite(value) else None


def parse_numbers(texts: Sequence[str]) -> list[Number] | None:
    """Many numbers, quickly where they are plain, or None if one is not a number."""
    try:
        plain: list[Number] = list(map(float, texts))
        if sum(map(abs, plain)) < EXACT or all(abs(number) < EXACT for number in plain):
            return plain
    except ValueError:
        with suppress(ValueError):
            plain = [int(text, 0) for text in texts]  # These are usually hex.
            if max(map(abs, plain)) < EXACT and "-0" not in texts:
                return plain
    numbers = [number for text in texts if (number := parse_number(text)) is not None]
    return numbers if len(numbers) == len(texts) else None


def counted(number: int, noun: str) -> str:
    """A number with its noun, for a message: `1 tensor` or `1,200 tensors`."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def from_numbers(name: str, numbers: Sequence[Number], shape: Shape) -> Hinted:
    """An untyped tensor: int64 or uint64 if all the numbers are whole and fit, else float64."""
    dtype, code = _holder(numbers)
    stored = numbers if code == "d" else map(int, numbers)
    content = struct.pack(f"<{len(numbers)}{code}", *stored)
    data = stream.held(content)
    return as_written(Tensor(name, DTYPES[dtype], shape, data))


def as_written(tensor: Tensor) -> Hinted:
    """Mark a tensor as read from text, which states no dtype, and no shape for a plain list."""
    return Hinted(tensor, Hints(untyped=True, flat=len(tensor.shape) == 1))


def _holder(numbers: Sequence[Number]) -> tuple[str, str]:
    if all(number.is_integer() for number in numbers if isinstance(number, float)):
        low, high = min(numbers, default=0), max(numbers, default=0)
        # Only a float keeps the sign of -0.0. Integers still win if a float would round one of
        # them.
        signed_zero = any(math.copysign(1, number) < 0 for number in numbers if not number)
        if not signed_zero or any(float(number) != number for number in numbers):
            if low >= -(2**63) and high < 2**63:
                return "int64", "q"
            if low >= 0 and high < 2**64:
                return "uint64", "Q"
    return "float64", "d"
