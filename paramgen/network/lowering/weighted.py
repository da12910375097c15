"""Convolutions, dense layers and matrix products."""

from __future__ import annotations

from paramgen.core.errors import Error
from paramgen.network import shapes
from paramgen.network.graph import Operator, Value
from paramgen.network.lowering import filters, products
from paramgen.network.lowering.builder import Builder
from paramgen.network.lowering.layouts import LANES, MOST_TAPS
from paramgen.network.lowering.matrix import (
    Form,
    Rows,
    column_matrix,
    form_of,
    plain_matrix,
    rows_of,
)
from paramgen.network.lowering.operands import element_type, factor, output_range, window
from paramgen.network.moves import View

_MOST_TUNED_GROUPS = 64  # Each takes a descriptor.


def _form(operator: Operator) -> Form:
    """The bias's type, or else an option, says how wide the sums are."""
    bias = operator.optional(2)
    int32_sums = bias.type == "int32" if bias else operator.settings.int32_sums
    return form_of(operator.input(0), operator.input(1), operator.output, int32_sums)


def _rows(operator: Operator, form: Form, source: Value, bias: Value | None, axis: int = 0) -> Rows:
    weights, result = operator.input(1), operator.output
    limits = output_range(result, operator.settings.activation)
    return rows_of(form, source, weights, bias, result.scale, limits, axis)


def convolution(builder: Builder, operator: Operator) -> None:
    source, weights, result = operator.input(0), operator.input(1), operator.output
    form, (down, across) = _form(operator), filters.slides(operator)
    depth, groups = weights.size // weights.shape[0], source.shape[3] // weights.shape[3]
    builder.multiply_adds = result.size * depth
    rows = _rows(operator, form, source, operator.optional(2))
    is_plain_pointwise = filters.is_pointwise(down, across) and not form.is_tuned
    if groups == 1 and (filters.covers_image(down, across) or is_plain_pointwise):
        _dense(builder, operator, form, rows, depth)
    elif form.is_tuned and groups <= _MOST_TUNED_GROUPS:
        filters.convolution(builder, operator, form, rows, weights.elements())
    else:
        builder.call(
            "convolution",
            str(form),
            input=builder.read(source),
            output=builder.write(result),
            patch=builder.scratch(source.dtype.nbytes(depth)),
            matrix=plain_matrix(builder, form, weights, rows),
            window=window(source.shape, down, across),
            groups=groups,
        )


def depthwise(builder: Builder, operator: Operator) -> None:
    source, weights, result = operator.input(0), operator.input(1), operator.output
    form, (down, across) = form_of(source, weights, result), filters.slides(operator)
    channels, count = source.shape[3], result.shape[3]
    builder.multiply_adds = result.size * down.taps * across.taps
    rows = _rows(operator, form, source, operator.optional(2), axis=3)
    if form.is_tuned and channels == 1:  # Every filter sees the whole input.
        filters.convolution(builder, operator, form, rows, weights.elements().transpose(3, 1, 2, 0))
        return
    if form.is_tuned and channels == count >= LANES and down.taps * across.taps <= MOST_TAPS:
        filters.depthwise(builder, operator, form, rows)
    else:
        builder.call(
            "depthwise",
            str(form),
            input=builder.read(source),
            output=builder.write(result),
            matrix=plain_matrix(builder, form, weights, rows),
            window=window(source.shape, down, across),
        )
    # Unlike a convolution, it writes a pixel while it is still reading that pixel's window.
    lead = filters.lead(source.shape, down, across, count) + count
    builder.may_overlap(source, result, source.dtype.nbytes(lead))


def transposed_convolution(builder: Builder, operator: Operator) -> None:
    weights, source, result = operator.input(1), operator.input(2), operator.output
    form = form_of(source, weights, result)
    # The padding is that of the convolution that leads from the output back to the input.
    down, across = (
        slide._replace(input=size, output=slide.input)
        for slide, size in zip(
            shapes.slides(operator, shapes.ranked(result, 4), weights.shape[1:3]),
            source.shape[1:3],
            strict=True,
        )
    )
    builder.multiply_adds = source.size * weights.size // source.shape[3]
    builder.call(
        "transposed_convolution",
        str(form),
        input=builder.read(source),
        output=builder.write(result),
        patch=builder.scratch(source.dtype.nbytes(weights.size // weights.shape[0])),
        matrix=column_matrix(
            builder, form, weights, _rows(operator, form, source, operator.optional(3))
        ),
        window=window(source.shape, down, across),
    )


def dense(builder: Builder, operator: Operator) -> None:
    source, weights, result = operator.input(0), operator.input(1), operator.output
    bias, depth = operator.optional(2), weights.shape[1]
    if operator.settings.shuffled:
        raise Error("its weights are shuffled for another runtime; export it with plain weights")
    if not weights.constant and not bias:
        rows = View.whole((source.size // depth, depth))
        _product(builder, operator, rows, View.whole(weights.shape).transposed((1, 0)))
        return
    form = _form(operator)
    builder.multiply_adds = result.size * depth
    _dense(builder, operator, form, _rows(operator, form, source, bias), depth)


def _dense(builder: Builder, operator: Operator, form: Form, rows: Rows, depth: int) -> None:
    builder.call(
        "dense",
        str(form),
        input=builder.read(operator.input()),
        output=builder.write(operator.output),
        matrix=column_matrix(builder, form, operator.input(1), rows),
        columns=operator.input().size // depth,
    )


def matrix_product(builder: Builder, operator: Operator) -> None:
    _product(builder, operator, *products.operand_views(operator))


def _product(builder: Builder, operator: Operator, left: View, right: View) -> None:
    """The product of two operands, neither of which need be constant."""
    first, second, result = operator.input(0), operator.input(1), operator.output
    type = element_type(first, second, result)
    builder.multiply_adds = result.size * left.shape[-1]
    builder.call(
        "product",
        type,
        first=builder.read(first),
        second=builder.read(second),
        output=builder.write(result),
        numbers=builder.numbers(
            first.zero_point,
            second.zero_point,
            factor(first.scale * second.scale / result.scale),
            output_range(result, operator.settings.activation),
        ),
        **products.loops(operator, left, right),
    )
