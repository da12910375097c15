"""The weights and the bias of a layer, with the nodes after it that they can take in."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from paramgen.core.arrays import Array
from paramgen.core.errors import Error
from paramgen.core.tensor import Shape
from paramgen.network.graph import DAMAGED, Quantization, Value, constant
from paramgen.network.onnx.layout import Held
from paramgen.network.onnx.model import Constant, Node
from paramgen.network.onnx.translation import FLOAT, Coding, Translation


class Layer(NamedTuple):
    name: str  # of its output, which is that of the last node that it stands for
    input: Coding
    output: Coding
    weights: Value
    bias: Value
    settings: dict[str, Any]


def batch_norm_terms(t: Translation, node: Node) -> tuple[Array, Array]:
    """What a BatchNormalization multiplies each channel by, and what it then adds."""
    if node.get("training_mode") or any(map(t.is_used, node.outputs[1:])):
        raise Error("it is in training mode; call `eval()` on the model before exporting it")
    scale, bias, mean, variance = (
        t.fixed(name, "statistics").elements.astype(np.float64) for name in node.inputs[1:]
    )
    if (
        not scale.shape
        == bias.shape
        == mean.shape
        == variance.shape
        == t.shape(node.inputs[0])[1:2]
    ):
        raise Error("it needs one number of each kind for each channel; export it with `spatial=1`")
    with np.errstate(all="ignore"):
        factor = scale / np.sqrt(variance + node.get("epsilon", 1e-5))
        return factor, bias - mean * factor


def along(elements: Array, shape: Shape, axis: int) -> Array | None:
    """One number for each index of an axis, if a constant broadcasts to a shape in that way."""
    sizes = (1,) * (len(shape) - elements.ndim) + elements.shape
    if len(sizes) > len(shape) or elements.size not in (1, shape[axis]):
        return None
    return np.broadcast_to(elements.ravel(), shape[axis]) if sizes[axis] == elements.size else None


def _affine(t: Translation, node: Node, name: str, axis: int) -> tuple[Array, Array] | None:
    """The factor and the term for each channel, if that is all that a node does to a tensor."""
    shape, constants = t.shape(name), t.model.constants
    others = [constants.get(other) for other in node.inputs if other != name]
    if not all(others) or node.outputs[1:]:
        return None
    if node.kind == "BatchNormalization" and axis == 1 and node.inputs[0] == name:
        return batch_norm_terms(t, node)
    is_affine = node.kind in ("Add", "Mul") or (node.kind == "Sub" and node.inputs[0] == name)
    numbers = along(others[0].elements, shape, axis) if is_affine and others[0] else None
    if numbers is None:
        return None
    if node.kind == "Mul":
        return numbers, np.zeros(len(numbers))
    return np.ones(len(numbers)), numbers if node.kind == "Add" else -numbers


def layer(
    t: Translation,
    name: str,
    axis: int,
    source: Held,
    key: Hashable,
    arranged: Callable[[], Constant],
    bias: Array | None,
) -> Layer:
    """`name` is the output, whose channels lie along `axis`. `arranged` gives the weights with a
    row for each channel, and layers with one `key` share them."""
    weights, rows = t.once(("arranged", key), arranged), t.shape(name)[axis]
    bias = np.zeros(rows) if bias is None else bias.astype(np.float64).reshape(-1)
    if len(bias) != rows or len(weights.elements) != rows or not weights.elements.size:
        raise Error(f"its weights or its bias do not fit its {rows} outputs; {DAMAGED}")
    factor, scaled_by = np.ones(rows), []
    while (user := t.sole_user(name)) and (terms := _affine(t, user, name, axis)):
        if user.kind not in ("Add", "Sub"):
            if weights.scales is not None or weights.is_half:
                break  # Scaling would round such weights a second time.
            scaled_by.append(user.inputs)
        with np.errstate(all="ignore"):
            factor, bias, name = factor * terms[0], bias * terms[0] + terms[1], t.absorb(user)
    activation, name = t.fuse_activation(name)
    coding = FLOAT if weights.scales is None else t.target(name, source)
    integers = t.once(("integers", key), lambda: _integers(t, weights)) if coding != FLOAT else None
    if integers and integers.quantization:
        steps = source.value.scale * integers.quantization.scales.astype(np.float64)
        sums = t.integers(np.clip(np.rint(np.nan_to_num(bias / steps)), 1 - 2**31, 2**31 - 1))
        return Layer(name, Coding.of(source), coding, integers, sums, {"activation": activation})

    def reals() -> Value:
        by_row = factor.astype(np.float32).reshape(-1, *[1] * (weights.elements.ndim - 1))
        with np.errstate(all="ignore"):
            return t.constant(weights.elements * by_row if scaled_by else weights.elements)

    settings = {"activation": activation, "half_weights": weights.is_half}
    value = t.once(("reals", key, *scaled_by), reals)
    return Layer(name, FLOAT, FLOAT, value, t.constant(bias), settings)


def _integers(t: Translation, weights: Constant) -> Value | None:
    """The weights as int8, or None if a row has more than one scale.

    Only the dense kernel can take off a zero point, and only one. Other weights lose theirs here,
    which can take them past int8. Each is then stored as two, for a copy of the input each.
    """
    assert weights.scales is not None
    rows, coding = len(weights.elements), Coding.of(weights)
    scales = weights.scales.reshape(rows, -1)
    if (scales != scales[:, :1]).any():
        return None
    if len(weights.shape) == 2 and coding.is_int8:
        return t.constant(weights.elements, coding)
    with np.errstate(all="ignore"):
        steps = np.rint(np.nan_to_num(weights.elements / weights.scales))
    t.model.budget.spend(2 * steps.size)
    first = steps.clip(-128, 127)
    if coding.zero_point or (first != steps).any():
        first = np.concatenate([first, (steps - first).clip(-128, 127)], axis=-1)
    kept = scales[: 1 if coding.is_int8 else rows, 0].astype(np.float32)
    return constant(first, "int8", Quantization(kept, np.zeros(len(kept), np.int64)))


def with_copies(t: Translation, source: Value, depth: int, weights: Value) -> Value:
    """An input with each run of `depth` channels twice, if the weights were stored as two."""
    if weights.shape[-1] == depth:
        return source
    runs, coding = source.size // depth, Coding.of(Held.of(source))
    inputs = [t.reshaped(source, (runs, depth)), t.integers([1, 2])]
    doubled = t.add("TILE", inputs, coding.value((runs, 2 * depth)))
    return t.reshaped(doubled, (*source.shape[:-1], 2 * source.shape[-1]))
