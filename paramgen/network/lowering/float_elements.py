"""The float32 operators that have no weights."""

from __future__ import annotations

from math import inf, prod

import numpy as np

from paramgen.core.errors import Error
from paramgen.network import shapes
from paramgen.network.graph import Operator, Value
from paramgen.network.lowering import activations
from paramgen.network.lowering.builder import Builder
from paramgen.network.lowering.operands import walk, window
from paramgen.network.moves import View
from paramgen.network.program import Field, Place

# kernels/float_pairs.h has each as `pg_each_kind`.
PAIRS = (
    *("ADD", "SUB", "MUL", "DIV", "POW", "SQUARED_DIFFERENCE", "MAXIMUM", "MINIMUM", "PRELU"),
    *("IS_ABOVE", "IS_AT_LEAST", "IS_EQUAL", "KEEP_IF", "KEEP_UNLESS"),
)
# How the terms are folded, how the pieces are joined, and the result of no terms.
FOLDS = {
    "SUM": ("sum", "sum", 0),
    "MEAN": ("sum", "sum", 0),
    "SUM_OF_SQUARES": ("squares", "sum", 0),
    "MEAN_OF_SQUARES": ("squares", "sum", 0),
    "REDUCE_PROD": ("product", "product", 1),
    "REDUCE_MAX": ("maximum", "maximum", -inf),
    "REDUCE_MIN": ("minimum", "minimum", inf),
}


def check_floats(*values: Value) -> None:
    if others := sorted({value.type for value in values} - {"float32"}):
        raise Error(
            f"it mixes float32 with {' and '.join(others)}; export it all as float32, or quantise "
            "the whole model to int8, with a representative data set"
        )


def read(builder: Builder, value: Value) -> Place:
    check_floats(value)
    return builder.read(value)


def reals(builder: Builder, *numbers: float) -> Place:
    with np.errstate(over="ignore"):
        return builder.store("numbers", numbers, "float32")


def activate(builder: Builder, operator: Operator, output: Place) -> None:
    """Applies the fused activation to the output that the layer has just written."""
    activation, count = operator.settings.activation, operator.output.size
    if activation.startswith("RELU"):
        builder.call("clamp_float", f"PG_CLAMP_{activation}", elements=output, count=count)
    elif activation != "NONE":
        raise Error(f"it has {activation} fused to it; make that a layer of its own")


def function_name(kind: str) -> str:
    return f"pg_f_{kind.lower()}"


def _ends(builder: Builder, operator: Operator) -> dict[str, Field]:
    return {"input": read(builder, operator.input()), "output": builder.write(operator.output)}


def function(builder: Builder, operator: Operator) -> None:
    builder.call(
        "function_float",
        function_name(operator.kind),
        **_ends(builder, operator),
        parameters=reals(builder, operator.settings.alpha, operator.settings.beta),
        count=operator.output.size,
    )
    builder.may_overlap(operator.input(), operator.output)


def quantize(builder: Builder, operator: Operator) -> None:
    """A float32 input is often the largest tensor of all, so its integers may take its place."""
    activations.quantize(builder, operator)
    if operator.input().type == "float32" and operator.output.dtype.bits == 8:
        builder.may_overlap(operator.input(), operator.output)


def pair(builder: Builder, operator: Operator) -> None:
    left, right, result = operator.input(0), operator.input(1), operator.output
    steps = (View.whole(value.shape).stretched(result.shape).steps for value in (left, right))
    builder.call(
        "binary_float",
        f"pg_each_{operator.kind.lower()}",
        first=read(builder, left),
        second=read(builder, right),
        output=(output := builder.write(result)),
        elements=walk(result.shape, *steps),
    )
    for operand in left, right:
        if operand.size == result.size:
            builder.may_overlap(operand, result)
    activate(builder, operator, output)


def fold(builder: Builder, operator: Operator) -> None:
    source, axes = operator.input(), shapes.reduced_axes(operator)
    whole, (each, join, start) = View.whole(source.shape), FOLDS[operator.kind]
    kept = whole.transposed([axis for axis in range(len(source.shape)) if axis not in axes])
    terms = whole.transposed(axes)
    builder.call(
        "reduce_float",
        f"pg_fold_{each}",
        f"pg_fold_{join}",
        **_ends(builder, operator),
        numbers=reals(builder, start, terms.size if operator.kind.startswith("MEAN") else 1),
        outputs=walk(kept.shape, kept.steps),
        terms=walk(terms.shape, terms.steps),
    )


def softmax(builder: Builder, operator: Operator) -> None:
    """SOFTMAX and LOG_SOFTMAX."""
    source, depth = operator.input(), prod(operator.input().shape[-1:])
    builder.call(
        "shares_float",
        f"PG_{operator.kind}",
        **_ends(builder, operator),
        beta=reals(builder, operator.settings.beta if operator.kind == "SOFTMAX" else 1),
        rows=source.size // depth,
        depth=depth,
    )


def pool(builder: Builder, operator: Operator) -> None:
    image = operator.input().shape
    builder.call(
        "pool_float",
        "PG_MAXIMUM" if operator.kind == "MAX_POOL_2D" else "PG_ADD",
        input=read(builder, operator.input()),
        output=(output := builder.write(operator.output)),
        window=window(image, *shapes.slides(operator, image, operator.settings.window)),
    )
    activate(builder, operator, output)
