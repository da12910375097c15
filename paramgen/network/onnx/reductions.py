"""Nodes that look along whole axes: sums, extremes, softmax and the normalisations."""

from __future__ import annotations

from collections.abc import Collection
from math import prod

import numpy as np

from paramgen.core.errors import Error
from paramgen.core.tensor import Shape
from paramgen.network.graph import DAMAGED, Curve
from paramgen.network.onnx import images, weights
from paramgen.network.onnx.elementwise import apply, combine
from paramgen.network.onnx.layout import Frame, Held
from paramgen.network.onnx.model import Constant, Node
from paramgen.network.onnx.translation import FLOAT, Coding, Tensor, Translation, with_shape
from paramgen.network.shapes import axis_of

# Each with the function before it, its operator, and the function after it.
REDUCTIONS = {
    "ReduceMean": ("", "MEAN", ""),
    "ReduceSum": ("", "SUM", ""),
    "ReduceMax": ("", "REDUCE_MAX", ""),
    "ReduceMin": ("", "REDUCE_MIN", ""),
    "ReduceProd": ("", "REDUCE_PROD", ""),
    "ReduceSumSquare": ("", "SUM_OF_SQUARES", ""),
    "ReduceL1": ("ABS", "SUM", ""),
    "ReduceL2": ("", "SUM_OF_SQUARES", "SQRT"),
    "ReduceLogSum": ("", "SUM", "LOG"),
    "GlobalAveragePool": ("", "MEAN", ""),
    "GlobalMaxPool": ("", "REDUCE_MAX", ""),
}
_FINE_SHARES = Coding("int16", 2.0**-16, -32768)  # what the integer softmax can give
_MOST_SHARES = 4095  # Beyond these, the integer softmax's sum may overflow.
_TINY = float(np.finfo(np.float32).tiny)


def _reduced(
    t: Translation,
    kind: str,
    held: Held,
    axes: Collection[int],
    source: Coding = FLOAT,
    result: Coding = FLOAT,
) -> Held:
    """The axes stay, with one element each."""
    shape = tuple(1 if axis in axes else size for axis, size in enumerate(held.shape))
    frame = Frame.around(held, whole=axes if kind.startswith("ARG") else ())
    inputs = [t.framed(held, frame, source), t.integers(frame.axes(axes))]
    value = t.add(kind, inputs, result.value(frame.stored(shape)), keep_axes=True)
    return frame.holding(value, shape)


def reduction(t: Translation, node: Node) -> None:
    held, name = t.activation(node.inputs[0]), node.outputs[0]
    (before, kind, after), rank = REDUCTIONS[node.kind], len(held.shape)
    axes = [axis_of(axis, rank) for axis in t.option(node, "axes", 1, [])]
    if not axes and not node.get("noop_with_empty_axes"):
        axes = list(range(2 if node.kind.startswith("Global") else 0, rank))
    if not axes:  # Each element is reduced alone, along an axis that is added for it.
        held, axes = held._replace(shape=(*held.shape, 1)), [rank]
    held = apply(t, Curve(before), held) if before else held
    source = result = FLOAT
    if kind in ("REDUCE_MAX", "REDUCE_MIN"):
        source = result = Coding.of(held)
    elif kind in ("MEAN", "SUM") and not after and (result := t.target(name, held)) != FLOAT:
        source = Coding.of(held)
    held = _reduced(t, kind, held, axes, source, result)
    t.put(name, apply(t, Curve(after), held) if after else held)


def position(t: Translation, node: Node) -> None:
    held, kind = t.held(node.inputs[0]), "ARG_MAX" if node.kind == "ArgMax" else "ARG_MIN"
    if node.get("select_last_index"):
        raise Error("it takes the last of equal elements; export it without `select_last_index`")
    axes = [axis_of(node.get("axis"), len(held.shape))]
    t.put(node.outputs[0], _reduced(t, kind, held, axes, Coding.of(held), Coding("int64")))


def softmax(t: Translation, node: Node) -> None:
    """Softmax and LogSoftmax. Before opset 13 they take in all the axes from the one they name."""
    held, name, is_old = t.activation(node.inputs[0]), node.outputs[0], node.opset < 13
    first = axis_of(node.get("axis", 1 if is_old else -1), len(held.shape))
    axes = range(first, len(held.shape) if is_old else first + 1)
    frame, depth = Frame.around(held, last=axes), prod(held.shape[axis] for axis in axes)
    shape = prod(held.shape) // depth, depth
    kind = "SOFTMAX" if node.kind == "Softmax" else "LOG_SOFTMAX"
    coding = t.target(name, held) if kind == "SOFTMAX" and depth <= _MOST_SHARES else FLOAT
    source = t.framed(held, frame, FLOAT if coding == FLOAT else None, shape)
    result = t.add(kind, [source], (FLOAT if coding == FLOAT else _FINE_SHARES).value(shape))
    t.put(name, t.converted(frame.holding(result, held.shape), coding))


def batch_normalization(t: Translation, node: Node) -> None:
    held = t.activation(node.inputs[0])
    images.per_channel(t, node.outputs[0], held, *weights.batch_norm_terms(t, node))


def _normalized(t: Translation, node: Node, held: Held, axes: Collection[int]) -> Held:
    if any(map(t.is_used, node.outputs[1:])):
        raise Error("its statistics are used; call `eval()` on the model before exporting it")
    held = t.converted(held, FLOAT)
    if node.kind != "RMSNormalization":
        held = combine(t, "SUB", held, _reduced(t, "MEAN", held, axes))
    variance = _reduced(t, "MEAN_OF_SQUARES", held, axes)
    return combine(t, "MUL", held, apply(t, Curve("RSQRT", node.get("epsilon", 1e-5)), variance))


def _scaled(t: Translation, node: Node, held: Held, shape: Shape | None = None) -> None:
    """Applies the scale and any bias, which are first given a shape."""
    for kind, name in ("MUL", node.input(1)), ("ADD", node.input(2)):
        if name:
            operand: Tensor = t.real(name)
            if shape and prod(operand.shape) != prod(shape):
                raise Error(f"its scale or its bias does not fit its channels; {DAMAGED}")
            held = combine(t, kind, held, with_shape(operand, shape) if shape else operand)
    t.put(node.outputs[0], held)


def layer_normalization(t: Translation, node: Node) -> None:
    """LayerNormalization and RMSNormalization."""
    held = t.activation(node.inputs[0])
    axes = range(axis_of(node.get("axis", -1), len(held.shape)), len(held.shape))
    _scaled(t, node, _normalized(t, node, held, axes))


def group_normalization(t: Translation, node: Node) -> None:
    """GroupNormalization, and InstanceNormalization, which has a group for each channel."""
    held = t.activation(node.inputs[0])
    batches, channels = held.shape[0], held.shape[axis_of(1, len(held.shape))]
    groups, size = node.get("num_groups", channels), prod(held.shape[2:])
    if groups < 1 or channels % groups:
        raise Error(f"its {groups} groups do not divide its {channels} channels; {DAMAGED}")
    grouped = held._replace(shape=(batches, groups, channels // groups, size))
    is_by_group = node.kind == "GroupNormalization" and node.opset < 21
    shape = groups, 1 if is_by_group else channels // groups, 1
    _scaled(t, node, _normalized(t, node, grouped, (2, 3)), shape)


def unit_length(t: Translation, node: Node) -> None:
    """LpNormalization, and scikit-learn's Normalizer."""
    held = t.converted(t.activation(node.inputs[0]), FLOAT)
    axes, norm = [axis_of(node.get("axis", -1), len(held.shape))], node.get("p", 2)
    norm = node.get("norm", "MAX") if node.kind == "Normalizer" else f"L{norm}"
    if norm == "L2":
        length = apply(t, Curve("SQRT"), _reduced(t, "SUM_OF_SQUARES", held, axes))
    elif norm == "L1":
        length = _reduced(t, "SUM", apply(t, Curve("ABS"), held), axes)
    else:
        raise Error(f"its norm is {norm!r}; use L1 or L2")
    length = combine(t, "MAXIMUM", length, Constant(np.array(_TINY)))
    t.put(node.outputs[0], combine(t, "DIV", held, length))
