"""LSTM, GRU and RNN, which run in float32 and keep nothing between runs."""

from __future__ import annotations

from functools import partial

import numpy as np

from paramgen.core.errors import Error
from paramgen.network.graph import DAMAGED, Curve, Value
from paramgen.network.onnx.elementwise import CURVES
from paramgen.network.onnx.layout import Frame, Held
from paramgen.network.onnx.model import Constant, Node
from paramgen.network.onnx.moves import sliced
from paramgen.network.onnx.translation import FLOAT, Tensor, Translation

_GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
_ACTIVATIONS = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}
_DIRECTIONS = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}
# How many of alpha and beta each activation takes from the node's lists.
_PARAMETERS = {"LeakyRelu": 1, "ThresholdedRelu": 1, "Elu": 1, "HardSigmoid": 2}


def _curves(node: Node, directions: int) -> list[list[Curve]]:
    """The activations of each direction."""
    known = {kind.lower(): kind for kind in CURVES}
    alphas, betas = (iter(node.get(f"activation_{key}", [])) for key in ("alpha", "beta"))
    count, curves = len(_ACTIVATIONS[node.kind]), []
    for name in node.get("activations", _ACTIVATIONS[node.kind] * directions):
        if name.lower() not in known:
            raise Error(f"its activation {name[:80]!r} cannot run; use tanh and sigmoid")
        curve, takes = CURVES[known[name.lower()]], _PARAMETERS.get(known[name.lower()], 0)
        alpha = next(alphas, curve.alpha) if takes else curve.alpha
        curves.append(
            Curve(curve.kind, alpha, next(betas, curve.beta) if takes > 1 else curve.beta)
        )
    found = [curves[at * count : (at + 1) * count] for at in range(directions)]
    if len(found[-1]) < count or any(len(set(own[1:])) > 1 for own in found):
        raise Error("its list of activations is short, or its cell has two; use tanh and sigmoid")
    return found


def _matrices(t: Translation, node: Node, direction: int, units: int) -> list[Value]:
    """The weights and the biases of each of the kernel's matrices."""
    inputs, hidden = (t.fixed(name, "weights").elements[direction] for name in node.inputs[1:3])
    biases = t.fixed(node.inputs[3], "bias").elements[direction] if node.input(3) else None
    first, second = np.zeros((2, len(inputs))) if biases is None else biases.reshape(2, -1)
    parts = [inputs, first, hidden, second]
    if node.kind == "GRU" and not node.get("linear_before_reset"):
        cut = 2 * units
        parts[2:] = hidden[:cut], second[:cut], hidden[cut:], second[cut:]
    return [t.constant(part) for part in parts]


def _first_state(t: Translation, name: str, direction: int, axis: int, like: Value) -> Value:
    state: Tensor = t.real(name) if name else Constant(np.zeros(like.shape))
    if isinstance(state, Held):
        state = sliced(t, state, {axis: range(direction, direction + 1)})
    elif name:
        state = state.moved(lambda elements: elements.take(direction, axis))
    return t.framed(state, Frame.ordered(state.shape), FLOAT, like.shape)


def recurrent(t: Translation, node: Node) -> None:
    source, layout = t.activation(node.inputs[0]), int(bool(node.get("layout")))
    backwards = _DIRECTIONS.get(node.get("direction", "forward"), [])
    count, (batches, steps) = len(backwards), source.shape[:2][:: 1 if layout else -1]
    units = (0, *t.shape(node.inputs[2]))[-1]
    rows, state = (
        _GATES[node.kind] * units,
        (batches, count, units) if layout else (count, batches, units),
    )
    shapes = {1: (count, rows, source.shape[2]), 2: (count, rows, units), 3: (count, 2 * rows)}
    for at, shape in (*shapes.items(), (5, state), (6, state)):
        if not units or (node.input(at) and t.shape(node.inputs[at]) != shape):
            raise Error(f"its weights or its first states do not fit its input; {DAMAGED}")
    if set(t.option(node, "sequence lengths", 4, [steps])) != {steps}:
        raise Error("its sequences are shorter than its input; export it with their real length")
    if any(t.option(node, "peepholes", 7, [])) or node.get("clip") or node.get("input_forget"):
        raise Error("it has peepholes, clipping or coupled gates; use a plain layer")

    sequence, results = t.plain(source, FLOAT), []
    for direction, curves in enumerate(_curves(node, count)):
        lasts = [FLOAT.value((batches, units)) for _ in range(1 + (node.kind == "LSTM"))]
        firsts = [
            _first_state(t, node.input(at), direction, layout, last)
            for at, last in enumerate(lasts, 5)
        ]
        key = node.inputs[1:4], node.kind, node.get("linear_before_reset"), direction
        matrices = t.once(key, partial(_matrices, t, node, direction, units))
        results.append([FLOAT.value((*source.shape[:2], units)), *lasts])
        t.add(
            f"{node.kind}_SEQUENCE",
            [sequence, *firsts, *matrices],
            *results[-1],
            time_major=not layout,
            backwards=backwards[direction],
            gate=curves[0],
            curve=curves[-1],
            half_weights=t.fixed(node.inputs[1], "weights").is_half,
        )

    # The directions lie side by side at each step, which is how the next layer wants them.
    for name, values in zip(node.outputs, zip(*results, strict=True), strict=False):
        if name:
            outer, value = values[0].shape[:-1], values[0]
            if count > 1:
                value = t.add("CONCATENATION", values, FLOAT.value((*outer, 2 * units)), axis=-1)
            order = list(range(len(outer) + 2))
            if not layout:
                order[-3:-1] = order[-2], order[-3]
            t.put(name, t.transposed(Held.of(value, (*outer, count, units)), order))
