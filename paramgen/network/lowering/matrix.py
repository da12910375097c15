"""The weights, biases and factors of one matrix, laid out for `kernels/matrix.h`.

Convolution, dense and recurrent layers all get their matrices here.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from paramgen.core.arrays import Array
from paramgen.core.errors import Error
from paramgen.network.graph import DAMAGED, Value
from paramgen.network.lowering.builder import Builder
from paramgen.network.lowering.operands import LARGEST_SHIFT, element_type
from paramgen.network.program import Field
from paramgen.transforms.scales import multiplier_and_shift

_LARGEST_WIDE_SHIFT = 14


class Form(NamedTuple):
    """The element types of a matrix product."""

    input: str
    weights: str
    output: str
    sums: str

    def __str__(self) -> str:
        """As the kernels' flags."""
        flags = {
            "PG_INPUT16": self.input == "int16",
            "PG_WEIGHTS4": self.weights == "int4",
            "PG_OUTPUT16": self.output == "int16",
            "PG_SUMS64": self.sums == "int64",
        }
        return " | ".join(flag for flag, is_set in flags.items() if is_set) or "PG_PLAIN"


def form_of(source: Value, weights: Value, result: Value, int32_sums: bool = False) -> Form:
    """`int32_sums` matters only for int16 activations, which otherwise sum in 64 bits."""
    if source.type == "float32" and weights.type in ("int8", "uint8", "int4"):
        raise Error(
            f"it has float32 activations with {weights.type} weights; quantise the activations "
            "too, by giving the converter a representative data set"
        )
    element_type(source, result)
    element_type(weights, allowed=("int8", "int4"))
    if source.type == "int16" and (source.zero_point or result.zero_point):
        raise Error("its int16 activations have a zero point; quantise them symmetrically")
    sums = "int32" if source.type == "int8" or int32_sums else "int64"
    return Form(source.type, weights.type, result.type, sums)


def _ratios(source: Value, weights: Value, output_scale: float, axis: int) -> Array:
    """What the sums are multiplied by: one ratio of scales, or one for each output channel."""
    stated = weights.quantization
    if stated is None:
        raise Error("its weights have no scale for each channel; quantise them that way")
    fits = stated.axis == axis and len(stated.scales) == weights.shape[axis]
    if len(stated.scales) > 1 and not fits:
        raise Error(f"its weights' scales do not lie along its output channels; {DAMAGED}")
    # The kernels take off one zero point, and only for the weights of a dense layer.
    takes_zero_point = weights.is_quantized and len(weights.shape) == 2
    if stated.zero_points[: len(stated.scales)].any() and not takes_zero_point:
        raise Error("its weights have a zero point; quantise them symmetrically")
    with np.errstate(all="ignore"):
        ratios: Array = source.scale * stated.scales.astype(np.float64) / output_scale
    return ratios


def matrix(
    builder: Builder,
    form: Form,
    source: Value,
    weights: Value,
    bias: Value | None,
    output_scale: float,
    output_range: Sequence[int],
    axis: int = 0,
) -> dict[str, Field]:
    """A `pg_matrix`, with a row for each index of the weights' `axis`."""
    rows = weights.shape[axis]
    ratios = _ratios(source, weights, output_scale, axis)
    largest = _LARGEST_WIDE_SHIFT if form.sums == "int64" else LARGEST_SHIFT
    if not ((ratios >= 0) & (ratios < 2 ** (largest - 1))).all():
        raise Error("its scales have a ratio that is negative or too large; quantise it again")
    multipliers, shifts = multiplier_and_shift(ratios)
    return {
        "weights": builder.store_once(weights, "weights", weights.elements, weights.type),
        "biases": builder.store("biases", biases(bias, rows, form.sums), form.sums),
        "numbers": builder.numbers(
            source.zero_point, weights.zero_point, output_range, multipliers.tolist()
        ),
        "shifts": builder.store("numbers", shifts, "int8"),
        "rows": rows,
        "depth": weights.size // rows,
        "factor_step": int(len(ratios) > 1),
    }


def biases(bias: Value | None, rows: int, sums: str) -> Array:
    """A layer with no bias gets zeros, because converters leave out a bias that is all zeros."""
    if bias is None:
        return np.zeros(rows, np.int32)
    if bias.size != rows or bias.type not in ("int16", "int32", sums):
        raise Error(f"its bias is {bias}, where {rows} {sums} elements are needed; {DAMAGED}")
    return bias.elements()
