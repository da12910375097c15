"""Operators that look along whole axes: sums, extremes and softmax."""

from __future__ import annotations

from math import isfinite, prod

import numpy as np

from paramgen.core.arrays import Array
from paramgen.core.errors import Error
from paramgen.network import shapes, tflm_arithmetic
from paramgen.network.graph import Operator, Value
from paramgen.network.lowering import fixed_point, floats
from paramgen.network.lowering.activations import fixed_output
from paramgen.network.lowering.builder import Builder, float_bits
from paramgen.network.lowering.operands import QUANTIZED, element_type, factor, output_range, walk
from paramgen.network.moves import View
from paramgen.network.program import Field


def _reduce(builder: Builder, operator: Operator, operation: str, scaling: tuple[int, int]) -> None:
    source, result, axes = operator.input(), operator.output, shapes.reduced_axes(operator)
    whole = View.whole(source.shape)
    kept = whole.transposed([axis for axis in range(len(source.shape)) if axis not in axes])
    terms = whole.transposed(axes)
    builder.call(
        "reduce",
        operation,
        element_type(source, result),
        input=builder.read(source),
        output=builder.write(result),
        numbers=builder.numbers(source.zero_point, scaling, output_range(result)),
        outputs=walk(kept.shape, kept.steps),
        terms=walk(terms.shape, terms.steps),
    )


def total(builder: Builder, operator: Operator) -> None:
    """SUM, and MEAN, whose division is folded into the factor."""
    source, result = operator.input(), operator.output
    element_type(source, result)
    multiplier, shift = factor(source.scale / result.scale)
    if operator.kind == "MEAN":
        count = source.size // result.size
        bits = min(count.bit_length() - 1, 31 + shift)
        multiplier, shift = (multiplier << bits) // count, shift - bits
    _reduce(builder, operator, "PG_ADD", (multiplier, shift))


def extreme(builder: Builder, operator: Operator) -> None:
    source, result = operator.input(), operator.output
    element_type(source, result)
    operation = "PG_MAXIMUM" if operator.kind == "REDUCE_MAX" else "PG_MINIMUM"
    _reduce(builder, operator, operation, factor(source.scale / result.scale))


def position(builder: Builder, operator: Operator) -> None:
    source, result = operator.input(), operator.output
    axis = shapes.axis_of(shapes.one_integer(operator.input(1)), len(source.shape))
    builder.call(
        "position",
        "PG_MAXIMUM" if operator.kind == "ARG_MAX" else "PG_MINIMUM",
        element_type(source, allowed=(*QUANTIZED, "uint8", "int32", "float32")),
        element_type(result, allowed=("int32", "int64")),
        input=builder.read(source),
        output=builder.write(result),
        outer=prod(source.shape[:axis]),
        count=source.shape[axis],
        inner=prod(source.shape[axis + 1 :]),
    )


def _rows(builder: Builder, operator: Operator, kernel: str, *variant: str, **more: Field) -> None:
    """Calls a kernel that works along the last axis."""
    source, depth = operator.input(), prod(operator.input().shape[-1:])
    places = {"input": builder.read(source), "output": builder.write(operator.output)}
    builder.call(kernel, *variant, **places, **more, rows=source.size // depth, depth=depth)


def _float_rows(builder: Builder, operator: Operator, beta: float) -> None:
    element_type(operator.input(), operator.output, allowed=("float32",))
    tables, numbers = floats.tables(builder), builder.numbers(float_bits(beta))
    _rows(builder, operator, "softmax_float", f"PG_{operator.kind}", tables=tables, beta=numbers)


def _exponentials(source: Value, beta: float) -> tuple[Array, tuple[int, int], int]:
    """exp in Q0 for each distance below a row's maximum; the factor that makes a distance Q5; and
    the least difference that counts."""
    if not (isfinite(beta) and source.scale * beta > 2.0**-26):
        raise Error("its input's scale or its beta is too small; quantise the model again")
    multiplier, shift, least = tflm_arithmetic.softmax_int8(source.scale, beta)
    differences = -np.arange(256, dtype=np.int64)
    scaled = fixed_point.scale(np.maximum(differences, least), (multiplier, shift))
    table = np.where(differences >= least, fixed_point.exponential(scaled, 5), 0)
    return table, (multiplier, shift), least


def softmax(builder: Builder, operator: Operator) -> None:
    source, result, beta = operator.input(), operator.output, operator.settings.beta
    if source.type == "float32":
        _float_rows(builder, operator, beta)
    elif source.type == "int8":
        type = element_type(result)
        fixed_output(result, 2.0**-result.dtype.bits, result.dtype.range[0])
        table = builder.store("table", _exponentials(source, beta)[0])
        _rows(builder, operator, "softmax", type, exponentials=table)
    else:
        element_type(source, result)
        fixed_output(result, 2.0**-15, 0)
        factor(source.scale * beta * 65535)  # refuses what the next call cannot represent
        _rows(
            builder,
            operator,
            "softmax_int16",
            exponentials=builder.store_once("exp", "table", tflm_arithmetic.exp_table, "int16"),
            reciprocals=builder.store_once(
                "1/x", "table", tflm_arithmetic.reciprocal_table, "int16"
            ),
            factor=builder.numbers(tflm_arithmetic.softmax_int16(source.scale, beta)),
        )


def log_softmax(builder: Builder, operator: Operator) -> None:
    source, result = operator.input(), operator.output
    if source.type == "float32":
        _float_rows(builder, operator, 1)
        return
    element_type(source, result, allowed=("int8",))
    fixed_output(result, 1 / 16, 127)
    table, (multiplier, shift), least = _exponentials(source, 1)
    back = factor(2 ** (31 - shift) / multiplier)
    numbers = builder.numbers(multiplier, shift, back, least)
    _rows(
        builder,
        operator,
        "log_softmax",
        exponentials=builder.store("table", table),
        numbers=numbers,
    )
