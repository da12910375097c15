"""Operators that combine two tensors element by element, with broadcasting."""

from __future__ import annotations

import numpy as np

from paramgen.core.errors import Error
from paramgen.network.graph import Operator
from paramgen.network.lowering.builder import Builder
from paramgen.network.lowering.operands import (
    element_type,
    factor,
    output_range,
    quick_factors,
    walk,
)
from paramgen.network.moves import View

# The bits by which each operand is raised before it is rescaled, as in kernels/binary.c.
_SUM_HEADROOM = {"int8": 20, "int16": 15}
_SQUARE_HEADROOM = {"int8": 7, "int16": 0}


def _scales(operator: Operator) -> tuple[float, float, float]:
    """Of the two operands and the result, which must have one type."""
    first, second, result = operator.input(0), operator.input(1), operator.output
    element_type(first, second, result)
    return first.scale, second.scale, result.scale


def _combine(
    builder: Builder, operator: Operator, first: float = 0, second: float = 0, last: float = 0
) -> None:
    """Takes the ratios for each operand and for their combination."""
    left, right, result = operator.input(0), operator.input(1), operator.output
    steps = (View.whole(value.shape).stretched(result.shape).steps for value in (left, right))
    builder.call(
        "binary",
        f"PG_{operator.kind}",
        element_type(left, result),
        element_type(right),
        first=builder.read(left),
        second=builder.read(right),
        output=builder.write(result),
        numbers=builder.numbers(
            left.zero_point,
            right.zero_point,
            *map(factor, (first, second, last)),
            output_range(result, operator.settings.activation),
        ),
        elements=walk(result.shape, *steps),
    )
    for operand in left, right:
        if operand.nbytes == result.nbytes and operand.type == result.type:
            builder.may_overlap(operand, result)


def add(builder: Builder, operator: Operator) -> None:
    """ADD and SUB."""
    first, second, result = _scales(operator)
    common = 2 * max(first, second)
    last = common / (result * 2 ** _SUM_HEADROOM[operator.output.type])
    sizes = {value.size for value in (operator.input(0), operator.input(1), operator.output)}
    if operator.kind == "ADD" and operator.output.type == "int8" and len(sizes) == 1:
        _add_int8(builder, operator, min(first, second) / common, last)
    else:
        _combine(builder, operator, first / common, second / common, last)


def _add_int8(builder: Builder, operator: Operator, fine_ratio: float, last: float) -> None:
    left, right, result = operator.input(0), operator.input(1), operator.output
    second_is_coarser = right.scale > left.scale
    coarse, fine = (right, left) if second_is_coarser else (left, right)
    step = 1 << _SUM_HEADROOM["int8"]
    if factor(fine_ratio)[1] == 0 and fine_ratio > 0.25:  # A half is not quick, but a quarter is.
        step, fine_ratio = 2 * step, 0.25
    multipliers, shifts = np.array([factor(fine_ratio), factor(last)]).T
    doubled, halvings = quick_factors(multipliers, shifts)
    if halvings[1] < 0:
        raise Error(f"its scales have a ratio of {last * step:g}; quantise the model again")
    builder.call(
        "add_int8",
        first=builder.read(left),
        second=builder.read(right),
        output=builder.write(result),
        numbers=builder.numbers(
            int(second_is_coarser),
            -coarse.zero_point << 19,
            (step, -fine.zero_point * step),
            np.column_stack([doubled, halvings]).reshape(-1).tolist(),
            output_range(result, operator.settings.activation),
        ),
        count=result.size,
    )
    builder.may_overlap(left, result)
    builder.may_overlap(right, result)


def squared_difference(builder: Builder, operator: Operator) -> None:
    first, second, result = _scales(operator)
    common = 2 * max(first, second)
    last = common * common / (result * 4 ** _SQUARE_HEADROOM[operator.output.type])
    _combine(builder, operator, first / common, second / common, last)


def multiply(builder: Builder, operator: Operator) -> None:
    first, second, result = _scales(operator)
    _combine(builder, operator, last=first * second / result)


def extreme(builder: Builder, operator: Operator) -> None:
    """Converters give the operands and the result one scale, so elements are compared as stored."""
    element_type(operator.input(0), operator.input(1))
    _combine(builder, operator)


def prelu(builder: Builder, operator: Operator) -> None:
    source, slopes, result = operator.input(0), operator.input(1), operator.output
    element_type(source, result)
    ratio = source.scale * slopes.scale / result.scale
    _combine(builder, operator, first=source.scale / result.scale, last=ratio)
