"""The definition of each tensor option."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from paramgen import dtypes, limits
from paramgen.errors import Error, Location
from paramgen.manifest import kinds
from paramgen.manifest.kinds import TEXT, Fields, either, integer, many, or_none, record, then
from paramgen.manifest.model import FoldBatchnorm, Options, Pad, Palette, Quantize, Split
from paramgen.manifest.syntax import Node
from paramgen.readers.numbers import parse_number

_UNITS = {"": 0, "k": 10, "m": 20, "g": 30}


def _bytes(text: str) -> int | None:
    match = re.fullmatch(
        r"(0x[0-9a-f_]{1,20}|\d[\d_.]{0,20}?) *([kmg]?)i?(?:b|bytes)?", text.lower()
    )
    number = parse_number(match[1]) if match else None
    return int(number * (1 << _UNITS[match[2]])) if match and number is not None else None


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
        "scheme": ("axis",),
    }
    way = next((key for key in allowed if key in values), None)
    if way is None:
        raise Error("`quantize` needs one of `scheme`, `scale` and `bias_of`")
    for key in values:
        if key != way and key not in allowed[way]:
            raise Error(f"`{key}` does not go with `{way}`; remove one", at[key])
    if way == "bias_of" and "input_scale" not in values:
        raise Error("`bias_of` needs `input_scale`, the scale of the layer's input")
    return Quantize(**values)


def _pieces(pieces: tuple[tuple[str, int | None], ...], _: Location) -> object:
    if len(dict(pieces)) < len(pieces):
        raise Error("`into` names a piece twice; give each its own name")
    return pieces


SIZE = kinds.scalar(
    "a size in bytes, such as 4096, 0x1000 or 4 KiB", _bytes, {"type": ["integer", "string"]}
)
DTYPE = kinds.scalar("a dtype", dtypes.parse, {"type": "string", "examples": list(dtypes.DTYPES)})
IDENTIFIER = kinds.matching("a C identifier", r"[A-Za-z_][A-Za-z0-9_]*")
SECTION = kinds.matching(
    "a section's name, of letters, digits and . _ $ -",
    r"[A-Za-z_.][A-Za-z0-9_.$-]*(,[A-Za-z0-9_.]+)?",
)
_AXIS = integer(-limits.RANK, limits.RANK - 1)
_COUNT = integer(0, limits.TENSOR_BYTES)
_SOME = integer(1, limits.TENSOR_BYTES)
_SHAPE = then(many(integer(-1, limits.TENSOR_BYTES)), _shape)
_POSITIVE = kinds.scalar("a positive number", _positive, {"type": ["number", "string"]})
_SCALE = either(_is_name, TEXT, many(_POSITIVE))
_SCHEME = kinds.choice("symmetric", "affine", "pow2")

_QUANTIZE = record(
    {
        "scheme": (_SCHEME, "how to choose the scales"),
        "axis": (_AXIS, "the channel axis; without it, one scale for the tensor"),
        "scale": (_SCALE, "a given scale: a number, a list, or a tensor's name"),
        "zero_point": (
            either(_is_name, TEXT, many(integer(-(2**31), 2**31 - 1))),
            "a given zero point: a number, a list, or a tensor's name",
        ),
        "bias_of": (TEXT, "the name of the layer's quantised weights"),
        "input_scale": (_SCALE, "the scale of the layer's input"),
        "output_scale": (_SCALE, "the scale of the layer's output, for multipliers and shifts"),
    },
    _quantize,
)
_PALETTE = record(
    {
        "bits": (integer(1, 7), "the bits of each index"),
        "axis": (_AXIS, "the channel axis; without it, one table for the tensor"),
    },
    _plain(Palette),
    ("bits",),
)
_BATCHNORM = record(
    {
        "name": (TEXT, "what the names of the BatchNorm's tensors start with"),
        "epsilon": (_POSITIVE, "the BatchNorm's epsilon; default: its framework's"),
        "axis": (_AXIS, "the weights' output-channel axis; default: their framework's"),
    },
    _plain(FoldBatchnorm),
    ("name",),
)
_INTO = either(
    kinds.is_mapping, kinds.table(TEXT, _SOME), many(then(TEXT, lambda name, _: (name, None)))
)
_SPLIT = record(
    {
        "axis": (_AXIS, "the axis to cut; default 0"),
        "into": (then(_INTO, _pieces), "the names of equal pieces, or each name with its size"),
    },
    _plain(Split),
    ("into",),
)
_PAD = record(
    {
        "axis": (_AXIS, "the axis to lengthen; default: the last"),
        "before": (_COUNT, "elements to add at the start"),
        "after": (_COUNT, "elements to add at the end"),
        "to": (_COUNT, "the size to reach"),
        "multiple": (_SOME, "reach a multiple of this"),
    },
    _plain(Pad),
)

OPTIONS: Fields = {
    "dtype": (DTYPE, "the element type on the device; default: the source's"),
    "shape": (_SHAPE, "the shape of a flat source; on any other, a check"),
    "reshape": (or_none(_SHAPE), "a new shape for the same elements"),
    "fold_batchnorm": (
        or_none(either(kinds.is_mapping, _BATCHNORM, then(TEXT, lambda n, _: FoldBatchnorm(n)))),
        "the BatchNorm to merge into these weights and their bias",
    ),
    "split": (or_none(_SPLIT), "cut into tensors named NAME.piece"),
    "flip": (or_none(many(_AXIS)), "the axes to reverse"),
    "quantize": (
        or_none(either(kinds.is_mapping, _QUANTIZE, then(_SCHEME, lambda s, _: Quantize(s)))),
        "store integers with a scale and a zero point",
    ),
    "palette": (or_none(_PALETTE), "store indices into a table of values"),
    "rounding": (kinds.choice("away", "even", "truncate"), "for integer results; default away"),
    "overflow": (kinds.choice("error", "saturate"), "for values out of range; default error"),
    "pad": (or_none(many(_PAD)), "lengthen axes with zeros"),
    "layout": (or_none(TEXT), "FROM -> TO, such as oihw -> ohwi"),
    "align": (then(SIZE, _align), "alignment in bytes; default 16, and 1 on AVR"),
    "section": (or_none(SECTION), "the linker section"),
    "keep": (kinds.BOOLEAN, "keep the tensor under --gc-sections even if it is unused"),
    "symbol": (IDENTIFIER, "the whole C name"),
}


def take_options(values: dict[str, Any], at: dict[str, Location]) -> Options:
    """Remove the tensor options from a record's values."""
    given = {key: values.pop(key) for key in OPTIONS if key in values}
    return Options({key: at[key] for key in given}, **given)
