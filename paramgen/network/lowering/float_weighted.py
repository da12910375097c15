"""Convolutions, dense layers and matrix products in float32."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod

import numpy as np

from paramgen.core.arrays import Array
from paramgen.core.errors import Error
from paramgen.network import shapes
from paramgen.network.graph import DAMAGED, Operator, Value
from paramgen.network.lowering import float_windows, products
from paramgen.network.lowering.builder import Builder
from paramgen.network.lowering.float_elements import activate, check_floats, read
from paramgen.network.lowering.float_windows import Units
from paramgen.network.moves import View
from paramgen.network.program import Field, Place
from paramgen.network.shapes import Slide

_WIDTHS = 8, 6, 4, 2, 1  # of the blocks in kernels/float_matrix.h
_WEIGHTED = "CONV", "FULLY_CONNECTED", "MATMUL", "SEQUENCE", "SVDF"  # in the kinds' names


def has_float_weights(operator: Operator) -> bool:
    is_float = any(value.type == "float32" for value in operator.outputs)
    return is_float and any(word in operator.kind for word in _WEIGHTED)


def form(operator: Operator) -> str:
    return "PG_HALF_WEIGHTS" if operator.settings.half_weights else "PG_FLOAT_WEIGHTS"


def store_weights(
    builder: Builder,
    operator: Operator,
    weights: Sequence[Value],
    layout: str,
    arrange: Callable[..., Array],
) -> Place:
    """`arrange` takes the elements of each of `weights`, and `layout` names what it does."""
    if integers := {value.type for value in weights} & {"int8", "uint8", "int4"}:
        raise Error(
            f"it has float32 activations with {min(integers)} weights; quantise the activations "
            "too, by giving the converter a representative data set"
        )
    check_floats(*weights)
    type = "float16" if operator.settings.half_weights else "float32"

    def make() -> Array:
        elements = arrange(*(value.elements() for value in weights))
        with np.errstate(over="ignore"):
            stored = elements.astype(type, copy=False)
        if type == "float16" and not np.isfinite(stored).all():
            found = elements[~np.isfinite(stored)][0]
            raise Error(f"float16 cannot hold its weight of {found:g}; use `dtype: float32`")
        return stored

    return builder.store_once((*weights, layout, type), "weights", make, type)


def in_blocks(rows: Array, groups: int = 1) -> Array:
    """The order in which the kernels read a matrix."""
    rest = rows.reshape(groups, len(rows) // groups, -1)
    pieces, depth = [np.zeros((groups, rest[0].size % 2), rows.dtype)], rest.shape[2]
    for width in _WIDTHS:
        count = rest.shape[1] // width
        blocks = rest[:, : count * width].reshape(groups, count, width, depth)
        pieces.insert(-1, blocks.swapaxes(2, 3).reshape(groups, -1))
        rest = rest[:, count * width :]
    return np.concatenate(pieces, axis=1).reshape(-1)


def biases(bias: Value | None, rows: int) -> Array:
    """A layer with no bias gets zeros, because converters leave out a bias that is all zeros."""
    if bias is None:
        return np.zeros(rows, np.float32)
    if bias.size != rows or bias.type != "float32":
        raise Error(f"its bias is {bias}, where {rows} float32 elements are needed; {DAMAGED}")
    return bias.elements().reshape(-1)


def matrix(
    builder: Builder,
    operator: Operator,
    weights: Value,
    bias: Value | None,
    groups: int = 1,
    axis: int = 0,
) -> Field:
    """A `pg_float_matrix`, with a row for each index of the weights' `axis`."""
    rows = weights.shape[axis]

    def arrange(elements: Array) -> Array:
        return in_blocks(np.moveaxis(elements, axis, 0), groups)

    return {
        "weights": store_weights(builder, operator, [weights], f"{groups} {axis}", arrange),
        "biases": builder.store("biases", biases(bias, rows), "float32"),
        "rows": rows // groups,
        "depth": weights.size // rows,
    }


def _dense(builder: Builder, operator: Operator, filters: Field, columns: int) -> None:
    builder.call(
        "dense_float",
        form(operator),
        input=read(builder, operator.input()),
        output=(output := builder.write(operator.output)),
        matrix=filters,
        columns=columns,
    )
    activate(builder, operator, output)


def _slide(
    builder: Builder,
    operator: Operator,
    kernel: str,
    source: Value,
    filters: Field,
    slides: Sequence[Slide],
    groups: int,
    depth: int,
) -> None:
    """`depth` is the number of inputs that an output takes from each tap."""
    result, (down, across) = operator.output, slides
    cut = float_windows.backward if operator.kind == "TRANSPOSE_CONV" else float_windows.forward
    pixel = Units(source.shape[3], result.shape[3], depth)
    row = Units(pixel.input * across.input, pixel.output * across.output, depth * across.taps)
    builder.call(
        kernel,
        form(operator),
        input=read(builder, source),
        output=(output := builder.write(result)),
        matrix=filters,
        y=cut(down, row),
        x=cut(across, pixel),
        batches=source.shape[0],
        input_size=prod(source.shape[1:]),
        output_size=prod(result.shape[1:]),
        groups=groups,
        group_inputs=depth,
    )
    activate(builder, operator, output)


def convolution(builder: Builder, operator: Operator) -> None:
    source, weights = operator.input(0), operator.input(1)
    slides, depth = shapes.slides(operator, source.shape, weights.shape[1:3]), weights.shape[3]
    groups = source.shape[3] // depth
    builder.multiply_adds = operator.output.size * prod(weights.shape[1:])
    filters = matrix(builder, operator, weights, operator.optional(2), groups)
    if groups == 1 and all(s.taps == s.stride == 1 and s.input == s.output for s in slides):
        _dense(builder, operator, filters, source.size // depth)
    else:
        _slide(builder, operator, "convolution_float", source, filters, slides, groups, depth)


def depthwise(builder: Builder, operator: Operator) -> None:
    """With several outputs for each channel, it is a convolution with a group for each."""
    source, weights = operator.input(0), operator.input(1)
    slides, channels = shapes.slides(operator, source.shape, weights.shape[1:3]), source.shape[3]
    is_plain = weights.shape[3] == channels
    kernel, groups = ("depthwise_float", 1) if is_plain else ("convolution_float", channels)
    builder.multiply_adds = operator.output.size * prod(weights.shape[1:3])
    filters = matrix(builder, operator, weights, operator.optional(2), groups, axis=3)
    _slide(builder, operator, kernel, source, filters, slides, groups, 1)


def transposed(builder: Builder, operator: Operator) -> None:
    weights, source, result = operator.input(1), operator.input(2), operator.output
    # The padding is that of the convolution that leads from the output back to the input.
    back = shapes.slides(operator, shapes.ranked(result, 4), weights.shape[1:3])
    slides = [
        slide._replace(input=size, output=slide.input)
        for slide, size in zip(back, source.shape[1:3], strict=True)
    ]
    depth, groups = weights.shape[3], source.shape[3] // weights.shape[3]
    builder.multiply_adds = prod(source.shape[:3]) * weights.size
    filters = matrix(builder, operator, weights, operator.optional(3), groups)
    _slide(builder, operator, "convolution_float", source, filters, slides, groups, depth)


def dense(builder: Builder, operator: Operator) -> None:
    source, weights, bias = operator.input(0), operator.input(1), operator.optional(2)
    depth = weights.shape[1]
    if operator.settings.shuffled:
        raise Error("its weights are shuffled for another runtime; export it with plain weights")
    if not weights.constant and not bias:
        rows = View.whole((source.size // depth, depth))
        _product(builder, operator, rows, View.whole(weights.shape).transposed((1, 0)))
        return
    builder.multiply_adds = operator.output.size * depth
    _dense(builder, operator, matrix(builder, operator, weights, bias), source.size // depth)


def matrix_product(builder: Builder, operator: Operator) -> None:
    first, second, flips = operator.input(0), operator.input(1), operator.settings.transposed
    if second.constant and second.size == prod(second.shape[-2:]) and not flips[0]:
        filters = matrix(builder, operator, second, None, axis=-2 if flips[1] else -1)
        builder.multiply_adds = operator.output.size * first.shape[-1]
        _dense(builder, operator, filters, prod(first.shape[:-1]))
        return
    _product(builder, operator, *products.operand_views(operator))


def _product(builder: Builder, operator: Operator, left: View, right: View) -> None:
    """The product of two operands, neither of which need be constant."""
    result = operator.output
    builder.multiply_adds = result.size * left.shape[-1]
    builder.call(
        "product_float",
        first=read(builder, operator.input(0)),
        second=read(builder, operator.input(1)),
        output=(output := builder.write(result)),
        **products.loops(operator, left, right),
    )
    activate(builder, operator, output)
