"""The one table of element types."""

from __future__ import annotations

import re
from collections.abc import Iterable
from math import prod
from typing import Literal, NamedTuple

from paramgen.core.errors import Error, nearest


class DType(NamedTuple):
    name: str
    code: int  # This is its paramgen_dtype in C. Packs store it, so it never changes.
    kind: Literal["bool", "int", "uint", "fixed", "float", "complex", "palette", "record", "string"]
    bits: int
    c_type: str  # The header declares the array with this type.
    # numpy holds an element in this type. If numpy lacks the dtype, it holds the bit pattern.
    numpy: str
    mantissa: int = 0  # A float, or each half of a complex number, stores this many fraction bits.
    fraction: int = 0  # the bits of a fixed-point number that are below its point
    fields: tuple[Field, ...] = ()  # Only a record has fields. Its `bits` include its padding.

    def __str__(self) -> str:
        return self.name

    @property
    def is_integer(self) -> bool:
        return self.kind in ("int", "uint")

    @property
    def is_number(self) -> bool:
        return self.kind not in ("record", "string")

    @property
    def needs_scale(self) -> bool:
        """Whether it is fixed point that the runtime sees as an integer, and so needs a scale."""
        return self.kind == "fixed" and self.name not in DTYPES

    @property
    def scalars(self) -> list[DType]:
        """The types of a record's fields, or else this type."""
        return [field.dtype for field in self.fields] or [self]

    @property
    def can_hold_quantized(self) -> bool:
        return self.is_integer or (self.kind == "float" and self.bits == 8)

    @property
    def range(self) -> tuple[int, int]:
        """The least and greatest stored integer."""
        if self.kind in ("int", "fixed") and "u" not in self.numpy:
            return -(1 << self.bits - 1), (1 << self.bits - 1) - 1
        return 0, 1 if self.kind == "bool" else (1 << self.bits) - 1

    @property
    def word(self) -> int:
        """The size of the unit whose bytes are swapped for the other byte order.

        It is 1 for a record, whose fields are swapped one by one.
        """
        return 1 if self.fields else max(1, self.bits // (16 if self.kind == "complex" else 8))

    @property
    def align(self) -> int:
        """The natural alignment."""
        return max(scalar.word for scalar in self.scalars) if self.fields else self.word

    def nbytes(self, count: int) -> int:
        return (count * self.bits + 7) // 8


class Field(NamedTuple):
    """One member of a record."""

    name: str
    dtype: DType
    shape: tuple[int, ...]
    offset: int = 0
    unit: str | None = None
    doc: str | None = None

    @property
    def nbytes(self) -> int:
        return self.dtype.nbytes(prod(self.shape))


DTYPES = {
    dtype.name: dtype
    for dtype in (
        DType("bool", 0, "bool", 8, "uint8_t", "?"),
        DType("int2", 1, "int", 2, "uint8_t", "i1"),
        DType("uint2", 2, "uint", 2, "uint8_t", "u1"),
        DType("int4", 3, "int", 4, "uint8_t", "i1"),
        DType("uint4", 4, "uint", 4, "uint8_t", "u1"),
        DType("int8", 5, "int", 8, "int8_t", "i1"),
        DType("uint8", 6, "uint", 8, "uint8_t", "u1"),
        DType("int16", 7, "int", 16, "int16_t", "<i2"),
        DType("uint16", 8, "uint", 16, "uint16_t", "<u2"),
        DType("int32", 9, "int", 32, "int32_t", "<i4"),
        DType("uint32", 10, "uint", 32, "uint32_t", "<u4"),
        DType("int64", 11, "int", 64, "int64_t", "<i8"),
        DType("uint64", 12, "uint", 64, "uint64_t", "<u8"),
        DType("float8_e4m3fn", 13, "float", 8, "uint8_t", "u1", 3),
        DType("float8_e5m2", 14, "float", 8, "uint8_t", "u1", 2),
        DType("float16", 15, "float", 16, "paramgen_float16", "<f2", 10),
        DType("bfloat16", 16, "float", 16, "paramgen_bfloat16", "<u2", 7),
        DType("float32", 17, "float", 32, "float", "<f4", 23),
        DType("float64", 18, "float", 64, "double", "<f8", 52),
        DType("complex32", 19, "complex", 32, "paramgen_complex32", "<u4", 10),
        DType("complex64", 20, "complex", 64, "paramgen_complex64", "<c8", 23),
        DType("complex128", 21, "complex", 128, "paramgen_complex128", "<c16", 52),
        DType("q7", 22, "fixed", 8, "int8_t", "i1", fraction=7),
        DType("q15", 23, "fixed", 16, "int16_t", "<i2", fraction=15),
        DType("q31", 24, "fixed", 32, "int32_t", "<i4", fraction=31),
    )
}
UINT8, INT32, UINT32, FLOAT32 = (DTYPES[n] for n in ("uint8", "int32", "uint32", "float32"))
STRING = UINT8._replace(name="string", kind="string")  # core/strings.py describes the bytes

_SHORT = {"f": "float", "fp": "float", "bf": "bfloat", "i": "int", "s": "int", "u": "uint"}
_SYNONYMS = {"half": "float16", "float": "float32", "single": "float32", "double": "float64"}


def palette_indices(bits: int) -> DType:
    """The type of a tensor that is stored as indices into its palette."""
    return DType("palette", 25, "palette", bits, "uint8_t", "u1")


def record(fields: Iterable[Field]) -> DType:
    """The type with these fields in this order, each at a multiple of its element's size."""
    placed, end = [], 0
    for field in fields:
        placed.append(field._replace(offset=end + -end % field.dtype.word))
        end = placed[-1].offset + field.nbytes
    size = end + -end % max(field.dtype.word for field in placed)
    return UINT8._replace(
        name="record", kind="record", bits=8 * size, numpy=f"V{size}", fields=tuple(placed)
    )


def _fixed_point(unsigned: str, whole: int, fraction: int) -> DType:
    name, bits = f"{unsigned}q{whole}.{fraction}", whole + fraction
    if bits not in (8, 16, 32, 64):
        hint = f"; did you mean 'q{whole + 1}.{fraction}'?"
        raise Error(
            f"{name} has {bits} bits, but qM.N needs 8, 16, 32 or 64 in all, the sign included"
            + hint * (not unsigned and bits + 1 in (8, 16, 32, 64))
        )
    if not unsigned and whole == 1 and bits < 64:
        return DTYPES[f"q{fraction}"]
    return DTYPES[f"{unsigned}int{bits}"]._replace(name=name, kind="fixed", fraction=fraction)


def parse(spelling: str) -> DType:
    """The dtype that a user means by `float32`, `Float32`, `f32`, `fp32`, `float32_t` or `q8.8`."""
    if fixed := re.fullmatch(r"(u?)q([0-9]{1,3})\.([0-9]{1,3})", spelling.strip().lower()):
        return _fixed_point(fixed[1], int(fixed[2]), int(fixed[3]))
    name = spelling.strip().lower().removesuffix("_t").rpartition(".")[2]
    if (short := re.fullmatch(r"([a-z]+)(\d+)", name)) and short[1] in _SHORT:
        name = _SHORT[short[1]] + short[2]
    if dtype := DTYPES.get(_SYNONYMS.get(name, name)):
        return dtype
    raise Error(f"unknown dtype {spelling!r}; {nearest(name, DTYPES)}")


def from_numpy(kind: str, itemsize: int) -> DType | None:
    """The dtype for numpy's kind letter and item size, if there is one."""
    stem = {"i": "int", "u": "uint", "f": "float", "c": "complex"}.get(kind)
    return DTYPES.get("bool" if kind == "b" else f"{stem}{8 * itemsize}")
