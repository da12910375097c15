"""The types that a C table can have, and the ones that need no header."""

from __future__ import annotations

from typing import NamedTuple

from paramgen.core.dtypes import DTYPES, DType
from paramgen.core.tensor import Shape
from paramgen.sources.c.c_numbers import Unreadable


class Scalar(NamedTuple):
    dtype: DType | None  # None for a type that nothing declares
    name: str = ""  # "char" and "long" differ between targets


class ArrayOf(NamedTuple):
    element: Type
    length: int | None  # None where the initializer decides


class Struct(NamedTuple):
    """Its members all have one shape, so it is one more axis."""

    names: tuple[str, ...]
    members: tuple[Type, ...]


Type = Scalar | ArrayOf | Struct

KEYWORDS = {"signed", "unsigned", "char", "short", "int", "long", "float", "double", "_Bool"}
_BY_KEYWORDS = {"": "int32", "short": "int16", "long": "int32", "long long": "int64"}
_BY_KEYWORDS |= {"char": "int8", "_Bool": "bool", "float": "float32"}
_BY_KEYWORDS |= {"double": "float64", "double long": "float64"}

_NAMES = {
    f"{sign}int{kind}{bits}_t": f"{sign}int{max(bits, 32) if kind == '_fast' else bits}"
    for sign in ("", "u")
    for kind in ("", "_least", "_fast")
    for bits in (8, 16, 32, 64)
}
_NAMES |= {"intmax_t": "int64", "uintmax_t": "uint64", "intptr_t": "int32", "uintptr_t": "uint32"}
_NAMES |= {"size_t": "uint32", "bool": "bool", "_Float16": "float16", "__fp16": "float16"}
# CMSIS's names, for the many tables that are kept without its headers.
_NAMES |= {"q7_t": "int8", "q15_t": "int16", "q31_t": "int32", "q63_t": "int64"}
_NAMES |= {f"float{bits}_t": f"float{bits}" for bits in (16, 32, 64)}
BUILT_IN = {name: Scalar(DTYPES[dtype]) for name, dtype in _NAMES.items()}


def from_keywords(words: list[str]) -> Scalar:
    """The type that words such as `unsigned long int` name."""
    size = " ".join(sorted(word for word in words if word not in ("signed", "unsigned", "int")))
    name = "u" * ("unsigned" in words or words == ["char"]) + _BY_KEYWORDS.get(size, "?")
    if name not in DTYPES:
        raise Unreadable(f"of type {' '.join(words)}, which has no dtype here")
    return Scalar(DTYPES[name], size if words == ["char"] or size == "long" else "")


def shape_of(type: Type) -> Shape:
    if isinstance(type, ArrayOf):
        return type.length or 0, *shape_of(type.element)
    return () if isinstance(type, Scalar) else (len(type.members), *shape_of(type.members[0]))


def scalars_of(type: Type) -> set[Scalar]:
    """The types of all the numbers in it."""
    found, level = set(), [type]
    while level:
        found |= {each for each in level if isinstance(each, Scalar)}
        inner = [each.element for each in level if isinstance(each, ArrayOf)]
        inner += [member for each in level if isinstance(each, Struct) for member in each.members]
        level = list({id(each): each for each in inner}.values())  # members often share a type
    return found
