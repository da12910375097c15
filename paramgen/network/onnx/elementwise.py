"""Nodes that work element by element, in whatever order their operands lie."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from math import prod

import numpy as np

from paramgen.core.arrays import Array
from paramgen.core.errors import Error
from paramgen.network.functions import FUNCTIONS
from paramgen.network.graph import DAMAGED, Curve
from paramgen.network.onnx.layout import Frame, Held
from paramgen.network.onnx.model import REALS, Constant, Node, signed_offset
from paramgen.network.onnx.translation import FLOAT, Coding, Tensor, Translation, scalar

# Each kind of node, with its function and the defaults of its two parameters.
CURVES = {
    **{kind: Curve(kind.upper()) for kind in ("Abs", "Neg", "Sign", "Floor", "Ceil", "Round")},
    **{kind: Curve(kind.upper()) for kind in ("Reciprocal", "Sqrt", "Exp", "Log", "Erf", "Relu")},
    **{kind: Curve(kind.upper()) for kind in ("Tanh", "Softplus", "Softsign", "Mish", "Gelu")},
    "Sigmoid": Curve("LOGISTIC"),
    "HardSwish": Curve("HARD_SWISH"),
    "HardSigmoid": Curve("HARD_SIGMOID", 0.2, 0.5),
    "LeakyRelu": Curve("LEAKY_RELU", 0.01),
    "ThresholdedRelu": Curve("THRESHOLDED_RELU", 1),
    "Elu": Curve("SELU", 1),
    "Selu": Curve("SELU", 1.6732632, 1.050701),
    "Celu": Curve("CELU", 1),
    "Swish": Curve("SWISH", 1),
}
ARITHMETIC = {
    **{kind: kind.upper() for kind in ("Add", "Sub", "Mul", "Div", "Pow", "PRelu")},
    "Sum": "ADD",
    "Mean": "ADD",
    "Max": "MAXIMUM",
    "Min": "MINIMUM",
}
# Each with its operator, and whether the operands change places.
COMPARISONS = {
    "Greater": ("IS_ABOVE", False),
    "Less": ("IS_ABOVE", True),
    "GreaterOrEqual": ("IS_AT_LEAST", False),
    "LessOrEqual": ("IS_AT_LEAST", True),
    "Equal": ("IS_EQUAL", False),
    "And": ("MINIMUM", False),
    "Or": ("MAXIMUM", False),
    "Xor": ("SQUARED_DIFFERENCE", False),
}
_POWERS = {2: "SQUARE", 0.5: "SQRT", -0.5: "RSQRT", -1: "RECIPROCAL"}
_IN_TABLES: dict[str, Callable[[Array, Array], Array]] = {
    "ADD": np.add,
    "SUB": np.subtract,
    "MUL": np.multiply,
    "DIV": np.divide,
    "POW": np.power,
    "MAXIMUM": np.maximum,
    "MINIMUM": np.minimum,
    "PRELU": lambda x, slope: np.where(x < 0, x * slope, x),
}


def apply(t: Translation, curve: Curve, held: Held, coding: Coding = FLOAT) -> Held:
    """A function of each element. With an int8 coding, the operand must have one too."""
    if coding != FLOAT:
        return t.looked_up(held, lambda x: FUNCTIONS[curve.kind](x, *curve[1:]), coding)
    source = t.converted(held, FLOAT).value
    result = FLOAT.value(source.shape)
    return held._replace(
        value=t.add(curve.kind, [source], result, alpha=curve.alpha, beta=curve.beta)
    )


def combine(
    t: Translation,
    kind: str,
    first: Tensor,
    second: Tensor,
    coding: Coding = FLOAT,
    activation: str = "NONE",
) -> Held:
    """Two tensors, with broadcasting. With an int8 coding, the operands must have one too."""
    try:
        shape = np.broadcast_shapes(first.shape, second.shape)
    except ValueError:
        raise Error(f"its operands' shapes do not fit each other; {DAMAGED}") from None
    # The result lies as an operand of its size does. If one was rearranged, kernels want it so.
    whole = [x for x in (first, second) if isinstance(x, Held) and prod(x.shape) == prod(shape)]
    lead = min(whole, key=lambda held: held.is_plain, default=None)
    frame = Frame.around(lead._replace(shape=shape)) if lead else Frame.ordered(shape)
    stored, operands = frame.stored(shape), []
    is_flat = all(prod(x.shape) in (1, prod(shape)) for x in (first, second))
    stored = lead.value.shape if lead and is_flat else stored
    for x in first, second:
        own = (stored if prod(x.shape) == prod(shape) else ()) if is_flat else None
        operands.append(t.framed(x, frame, FLOAT if coding == FLOAT else None, own))
    return frame.holding(t.add(kind, operands, coding.value(stored), activation=activation), shape)


def function(t: Translation, node: Node) -> None:
    held, curve = t.activation(node.inputs[0]), CURVES[node.kind]
    beta = node.get("gamma", node.get("beta", curve.beta))
    kind = "GELU_TANH" if node.get("approximate") == "tanh" else curve.kind
    curve = Curve(kind, node.get("alpha", curve.alpha), beta)
    t.put(node.outputs[0], apply(t, curve, held, t.target(node.outputs[0], held)))


def clip(t: Translation, node: Node) -> None:
    held, curve = t.activation(node.inputs[0]), Curve("CLIP", *t.clip_range(node))
    t.put(node.outputs[0], apply(t, curve, held, t.target(node.outputs[0], held)))


def arithmetic(t: Translation, node: Node) -> None:
    kind, name = ARITHMETIC[node.kind], node.outputs[0]
    operands = [t.real(each) for each in node.inputs]
    if len(operands) != 2 or node.kind == "Mean":
        total = reduce(lambda a, b: combine(t, kind, a, b), operands)
        t.put(
            name, combine(t, "DIV", total, scalar(len(operands))) if node.kind == "Mean" else total
        )
        return
    first, second = operands
    for held, other, order in (first, second, 1), (second, first, -1):
        if isinstance(held, Held) and isinstance(other, Constant) and other.elements.size == 1:
            number = other.elements.reshape(())
            if (coding := t.target(name, held)) != FLOAT:
                t.put(name, _with_number(t, kind, held, number, order, coding))
                return
            if kind == "POW" and order == 1 and float(number) in _POWERS:
                t.put(name, apply(t, Curve(_POWERS[float(number)]), held))
                return
    activation, coding = "NONE", FLOAT
    if kind in ("ADD", "SUB", "MUL"):
        activation, name = t.fuse_activation(name)
    if kind in ("ADD", "SUB", "MUL", "PRELU"):
        coding = t.target(name, first, second)
    t.finish(name, combine(t, kind, first, second, coding, activation))


def _with_number(
    t: Translation, kind: str, held: Held, number: Array, order: int, coding: Coding
) -> Held:
    """With one number as the other operand, arithmetic is a function of each element."""
    return t.looked_up(held, lambda x: _IN_TABLES[kind](*(x, number)[::order]), coding)


def comparison(t: Translation, node: Node) -> None:
    kind, is_swapped = COMPARISONS[node.kind]
    first, second = (
        t.real(name, or_truth=True) for name in node.inputs[:: -1 if is_swapped else 1]
    )
    t.put(node.outputs[0], combine(t, kind, first, second))


def negation(t: Translation, node: Node) -> None:
    t.put(node.outputs[0], combine(t, "SUB", scalar(1), t.real(node.inputs[0], or_truth=True)))


def where(t: Translation, node: Node) -> None:
    if t.model.stated[node.outputs[0]].type not in REALS:
        raise Error("it chooses between integers; use float32, or do this step in C")
    truth, first, second = (t.real(name, or_truth=True) for name in node.inputs)
    parts = combine(t, "KEEP_IF", first, truth), combine(t, "KEEP_UNLESS", second, truth)
    t.put(node.outputs[0], combine(t, "ADD", *parts))


def scaler(t: Translation, node: Node) -> None:
    offset, scale = (Constant(np.array(node.get(*key))) for key in (("offset", 0), ("scale", 1)))
    centred = combine(t, "SUB", t.real(node.inputs[0]), offset)
    t.put(node.outputs[0], combine(t, "MUL", centred, scale))


def _read_as(t: Translation, held: Held, coding: Coding) -> Held:
    """The same integers, standing for other numbers."""
    if Coding.of(held) == coding:
        return held
    source = held.value
    return held._replace(value=t.add("RESHAPE", [source], coding.value(source.shape)))


def quantize(t: Translation, node: Node) -> None:
    t.put(node.outputs[0], t.converted(t.activation(node.inputs[0]), t.stated_coding(node)))


def dequantize(t: Translation, node: Node) -> None:
    held = t.held(node.inputs[0])
    held = _read_as(t, held, t.stated_coding(node, held.value.type))
    t.put(node.outputs[0], t.converted(held, t.stated_coding(node)))


def cast(t: Translation, node: Node) -> None:
    old, new = (t.model.stated[name].type for name in (node.inputs[0], node.outputs[0]))
    held = t.held(node.inputs[0])
    if new in REALS and old in ("int8", "uint8", "int16", "uint16"):
        type = held.value.type
        held = _read_as(t, held, Coding(type, 1, 0 if type == old else -signed_offset(old)))
        held = t.converted(held, FLOAT)
    elif new != old and not (new in REALS and old in (*REALS, "bool")):
        held = _cast_positions(t, held, old, new)
    t.put(node.outputs[0], held)


def _cast_positions(t: Translation, held: Held, old: str, new: str) -> Held:
    """What an ArgMax gives, or takes from a table, can be made in another type."""
    maker = t.maker(held.value)
    if new in ("int32", "int64") and maker and maker.kind in ("ARG_MAX", "ARG_MIN", "TAKE"):
        inputs, result = maker.inputs, Coding(new).value(maker.output.shape)
        if maker.kind != "TAKE":
            return held._replace(value=t.add(maker.kind, inputs, result, keep_axes=True))
        if maker.input().constant:
            table = t.constant(maker.input().elements(), Coding(new))
            value = t.add("TAKE", [table, maker.input(1)], result, axis=maker.settings.axis)
            return held._replace(value=value)
    raise Error(f"it turns {old} into {new} as the model runs; do this step in C")
