"""The values that tensor options take, and how a manifest spells each."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from paramgen.core import limits
from paramgen.core.errors import Error, Location
from paramgen.core.numbers import Number, parse_number
from paramgen.manifest import kinds
from paramgen.manifest.kinds import SIZE, TEXT, either, integer, many, record, then
from paramgen.manifest.syntax import Node

Rounding = Literal["away", "even", "truncate"]
Scale = tuple[float, ...] | str  # one number, a number per channel, or a tensor's name


class Quantize(NamedTuple):
    """Exactly one of `scheme`, `scale` and `bias_of` is set."""

    scheme: Literal["symmetric", "affine", "pow2"] | None = None
    axis: int | None = None
    scale: Scale | None = None
    zero_point: tuple[int, ...] | str | None = None
    bias_of: str | None = None
    input_scale: Scale | None = None  # always set with `bias_of`
    output_scale: Scale | None = None
    shift: bool = False  # With `pow2`, this also stores the exponent of each scale.


class Pixels(NamedTuple):
    format: str
    background: tuple[int, ...] | None = None  # red, green and blue


class Palettize(NamedTuple):
    bits: int
    axis: int | None = None


class FoldBatchnorm(NamedTuple):
    name: str  # what the BatchNorm's tensors' names start with
    epsilon: float | None = None
    axis: int | None = None


class Split(NamedTuple):
    into: tuple[tuple[str, int | None], ...]  # names, and sizes unless the pieces are equal
    axis: int = 0


class Pad(NamedTuple):
    """Adds `before` and `after`, then more at the end to reach `to` or a `multiple`."""

    axis: int = -1
    before: int = 0
    after: int = 0
    to: int | None = None
    multiple: int | None = None


def _positive(text: str) -> float | None:
    number = parse_number(text)
    return float(number) if number is not None and 0 < number < 3e38 else None


def _is_name(node: Node) -> bool:
    return isinstance(node.value, str) and parse_number(node.value) is None


def _plain(cls: Callable[..., Any]) -> Callable[[dict[str, Any], object], Any]:
    return lambda values, _: cls(**values)


def _align(size: int, _: Location) -> int:
    if not 0 < size <= limits.ALIGN or size & size - 1:
        raise Error(f"`align` takes a power of two up to {limits.ALIGN:,}, but found {size:,}")
    return size


def _shape(sizes: tuple[int, ...], _: Location) -> tuple[int, ...]:
    if sizes.count(-1) > 1 or len(sizes) > limits.RANK:
        raise Error(f"a shape has at most {limits.RANK} sizes and one -1, but found {list(sizes)}")
    return sizes


def _quantize(values: dict[str, Any], at: dict[str, Location]) -> Quantize:
    allowed = {
        "bias_of": ("input_scale", "output_scale"),
        "scale": ("zero_point", "axis"),
        "scheme": ("axis", "shift"),
    }
    way = next((key for key in allowed if key in values), None)
    if way is None:
        raise Error("`quantize` needs one of `scheme`, `scale` and `bias_of`")
    for key in values:
        if key != way and key not in allowed[way]:
            raise Error(f"`{key}` does not go with `{way}`; remove one", at[key])
    if way == "bias_of" and "input_scale" not in values:
        raise Error("`bias_of` needs `input_scale`, the scale of the layer's input")
    if "shift" in values and values["scheme"] != "pow2":
        raise Error("`shift` needs `scheme: pow2`; change the scheme, or remove it", at["shift"])
    return Quantize(**values)


def _range(ends: tuple[Number, ...], _: Location) -> tuple[Number, ...]:
    if len(ends) != 2 or not ends[0] <= ends[1]:
        raise Error(f"`range` takes [least, greatest], such as [0, inf], but found {list(ends)}")
    return ends


def _colour(text: str) -> tuple[int, ...] | None:
    digits = {"black": "000000", "white": "ffffff"}.get(text.lower(), text.lower())
    match = re.fullmatch(r"(?:#|0x)?([0-9a-f]{6})", digits)
    return tuple(bytes.fromhex(match[1])) if match else None


def _pieces(pieces: tuple[tuple[str, int | None], ...], _: Location) -> object:
    if len(dict(pieces)) < len(pieces):
        raise Error("`into` names a piece twice; give each its own name")
    return pieces


AXIS = integer(-limits.RANK, limits.RANK - 1)
_COUNT = integer(0, limits.TENSOR_BYTES)
_SOME = integer(1, limits.TENSOR_BYTES)
SHAPE = then(many(integer(-1, limits.TENSOR_BYTES)), _shape)
_POSITIVE = kinds.scalar("a positive number", _positive, {"type": ["number", "string"]})
_SCALE = either(_is_name, TEXT, many(_POSITIVE))
_SCHEME = kinds.choice("symmetric", "affine", "pow2")

_QUANTIZE = record(
    {
        "scheme": (_SCHEME, "how to choose the scales"),
        "axis": (AXIS, "the channel axis; without it, one scale for the tensor"),
        "scale": (_SCALE, "a given scale: a number, a list, or a tensor's name"),
        "zero_point": (
            either(_is_name, TEXT, many(integer(-(2**31), 2**31 - 1))),
            "a given zero point: a number, a list, or a tensor's name",
        ),
        "bias_of": (TEXT, "the name of the layer's quantised weights"),
        "input_scale": (_SCALE, "the scale of the layer's input"),
        "output_scale": (_SCALE, "the scale of the layer's output, for multipliers and shifts"),
        "shift": (kinds.BOOLEAN, "with pow2, also store the power of two that each scale is"),
    },
    _quantize,
)
PALETTE = record(
    {
        "bits": (integer(1, 7), "the bits of each index"),
        "axis": (AXIS, "the channel axis; without it, one table for the tensor"),
    },
    _plain(Palettize),
    ("bits",),
)
_BATCHNORM = record(
    {
        "name": (TEXT, "what the names of the BatchNorm's tensors start with"),
        "epsilon": (_POSITIVE, "the BatchNorm's epsilon; default: its framework's"),
        "axis": (AXIS, "the weights' output-channel axis; default: their framework's"),
    },
    _plain(FoldBatchnorm),
    ("name",),
)
_INTO = either(
    kinds.is_mapping, kinds.table(TEXT, _SOME), many(then(TEXT, lambda name, _: (name, None)))
)
SPLIT = record(
    {
        "axis": (AXIS, "the axis to cut; default 0"),
        "into": (then(_INTO, _pieces), "the names of equal pieces, or each name with its size"),
    },
    _plain(Split),
    ("into",),
)
PAD = record(
    {
        "axis": (AXIS, "the axis to lengthen; default: the last"),
        "before": (_COUNT, "elements to add at the start"),
        "after": (_COUNT, "elements to add at the end"),
        "to": (_COUNT, "the size to reach"),
        "multiple": (_SOME, "reach a multiple of this"),
    },
    _plain(Pad),
)
QUANTIZE = either(kinds.is_mapping, _QUANTIZE, then(_SCHEME, lambda scheme, _: Quantize(scheme)))
BATCHNORM = either(kinds.is_mapping, _BATCHNORM, then(TEXT, lambda name, _: FoldBatchnorm(name)))
KERNEL_SUMS = record(
    {"input_zero_point": (integer(-128, 127), "the zero point of the layer's input")},
    lambda values, _: values["input_zero_point"],
    ("input_zero_point",),
)
RANGE = then(many(kinds.scalar("numbers", parse_number, {"type": ["number", "string"]})), _range)
_PIXEL_FORMAT = kinds.choice(
    "rgb565", "rgb565_swapped", "rgb888", "argb8888", "gray8", "mono", "mono_pages"
)
_COLOUR = kinds.scalar("white, black or a colour such as 0xff8000", _colour, kinds.ANY_SCALAR)
PIXELS = either(
    kinds.is_mapping,
    record(
        {
            "format": (_PIXEL_FORMAT, "how the display takes its pixels"),
            "background": (_COLOUR, "what shows through a transparent image; default black"),
        },
        _plain(Pixels),
        ("format",),
    ),
    then(_PIXEL_FORMAT, lambda format, _: Pixels(format)),
)
ALIGN = then(SIZE, _align)
