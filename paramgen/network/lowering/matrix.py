"""The weights, biases and factors of one matrix, laid out for `kernels/matrix.h`.

Convolution, dense and recurrent layers all get their matrices here.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from paramgen.core.arrays import Array
from paramgen.core.errors import Error
from paramgen.network.graph import DAMAGED, Value
from paramgen.network.lowering.builder import Builder
from paramgen.network.lowering.layouts import MICROKERNELS, in_blocks
from paramgen.network.lowering.operands import LARGEST_SHIFT, element_type, quick_factors
from paramgen.network.program import Field, Place
from paramgen.transforms.scales import multiplier_and_shift

_LARGEST_WIDE_SHIFT = 14


class Form(NamedTuple):
    """The element types of a matrix product."""

    input: str
    weights: str
    output: str
    sums: str

    @property
    def is_tuned(self) -> bool:
        """Whether the microkernels take it."""
        return self.input == self.weights == "int8"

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


class Rows(NamedTuple):
    """What turns each row's sum into an element."""

    biases: Array
    multipliers: Array  # one, or one for each row
    shifts: Array
    input_zero: int
    weight_zero: int
    output_range: Sequence[int]

    def each(self, chosen: slice | Array) -> Rows:
        """Some of the rows, each with a factor of its own."""
        biases, multipliers, shifts = (a[chosen] for a in np.broadcast_arrays(*self[:3]))
        return self._replace(biases=biases, multipliers=multipliers, shifts=shifts)

    def folded(self, weights: Array) -> Rows:
        """With the input's zero point in the biases, given the weights as rows x depth."""
        totals = weights.sum(1, dtype=np.int64) - self.weight_zero * weights.shape[1]
        return self._replace(biases=self.biases - self.input_zero * totals)


def rows_of(
    form: Form,
    source: Value,
    weights: Value,
    bias: Value | None,
    output_scale: float,
    output_range: Sequence[int],
    axis: int = 0,
) -> Rows:
    """There is a row for each index of the weights' `axis`."""
    ratios = _ratios(source, weights, output_scale, axis)
    largest = _LARGEST_WIDE_SHIFT if form.sums == "int64" else LARGEST_SHIFT
    if not ((ratios >= 0) & (ratios < 2 ** (largest - 1))).all():
        raise Error("its scales have a ratio that is negative or too large; quantise it again")
    multipliers, shifts = multiplier_and_shift(ratios)
    # A factor of zero is stored as a tiny one, which only a huge bias could outweigh.
    stated = biases(bias, weights.shape[axis], form.sums).reshape(-1)
    kept = np.where(multipliers == 0, 0, stated).astype(np.int64)
    return Rows(kept, multipliers, shifts, source.zero_point, weights.zero_point, output_range)


def stored(
    builder: Builder, form: Form, weights: Place, rows: Rows, depth: int, padding: int = 0
) -> dict[str, Field]:
    """A `pg_matrix`. `padding` counts the rows that only fill the last tile."""
    has_own = len(rows.multipliers) == len(rows.biases)
    doubled, halvings = (
        np.repeat(part, 1 if has_own else 4)
        for part in quick_factors(rows.multipliers, rows.shifts)
    )
    if form.sums == "int64":  # These are never quick, and can be large enough to need a true zero.
        doubled = np.where(np.resize(rows.multipliers, len(doubled)), doubled, 0)
    is_quick = int((halvings >= 0).all())
    return {
        "weights": weights,
        "biases": builder.store(
            "biases", np.append(rows.biases, np.zeros(padding, int)), form.sums
        ),
        "numbers": builder.store(
            "numbers",
            np.hstack([rows.input_zero, rows.weight_zero, is_quick, rows.output_range, doubled]),
        ),
        "shifts": builder.store("numbers", halvings, "int8"),
        "rows": len(rows.biases),
        "depth": depth,
        "factor_step": int(has_own),
    }


def plain_matrix(builder: Builder, form: Form, weights: Value, rows: Rows) -> dict[str, Field]:
    """With the weights in the order of the file."""
    place = builder.store_once(weights, "weights", weights.elements, weights.type)
    return stored(builder, form, place, rows, weights.size // len(rows.biases))


def column_matrix(builder: Builder, form: Form, weights: Value, rows: Rows) -> dict[str, Field]:
    """For `pg_multiply_column`."""
    if not form.is_tuned:
        return plain_matrix(builder, form, weights, rows)
    elements = weights.elements().reshape(len(rows.biases), -1)
    blocks = partial(in_blocks, MICROKERNELS[builder.options.instruction_set], elements)
    place = builder.store_once((weights, "blocks"), "weights", blocks, "int8")
    return stored(builder, form, place, rows.folded(elements), elements.shape[1])


def matrix(
    builder: Builder,
    form: Form,
    source: Value,
    weights: Value,
    bias: Value | None,
    output_scale: float,
    output_range: Sequence[int],
) -> dict[str, Field]:
    """A `pg_matrix` for `pg_multiply_column`, straight from a layer's operands."""
    rows = rows_of(form, source, weights, bias, output_scale, output_range)
    return column_matrix(builder, form, weights, rows)


def biases(bias: Value | None, rows: int, sums: str) -> Array:
    """A layer with no bias gets zeros, because converters leave out a bias that is all zeros."""
    if bias is None:
        return np.zeros(rows, np.int32)
    if bias.size != rows or bias.type not in ("int16", "int32", sums):
        raise Error(f"its bias is {bias}, where {rows} {sums} elements are needed; {DAMAGED}")
    return bias.elements()
