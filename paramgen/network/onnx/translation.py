"""What a node's translation works with.

A tensor of real numbers is held as float32, or as the integers that a QuantizeLinear made of it.
DequantizeLinear therefore does nothing. A node runs on an integer kernel if its inputs are held as
int8 and its output is about to be quantised, and otherwise asks for its inputs as floats.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from math import prod
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from paramgen.core.arrays import Array
from paramgen.core.errors import Error
from paramgen.core.tensor import Shape
from paramgen.network.graph import DAMAGED, Operator, Quantization, Settings, Value, constant
from paramgen.network.onnx.layout import Frame, Held
from paramgen.network.onnx.model import REALS, Constant, Model, Node, signed_offset

T = TypeVar("T")
Tensor = Held | Constant

# Quantising before these gives the same integers as quantising after them.
_KEEP_STEPS = "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Identity", "MaxPool"
_CLAMPS = {(0, np.inf): "RELU", (0, 6): "RELU6", (-1, 1): "RELU_N1_TO_1"}
_FARTHEST_LOOK = 16  # in nodes ahead, or in operators back


class Coding(NamedTuple):
    """How a value's elements stand for numbers."""

    type: str
    scale: float = 0.0  # 0 where they stand for themselves
    zero_point: int = 0

    @classmethod
    def of(cls, tensor: Tensor) -> Coding:
        if isinstance(tensor, Held):
            value = tensor.value
            return cls(value.type, value.scale if value.quantization else 0, value.zero_point)
        if tensor.scales is None or tensor.zero_point is None or not tensor.scales.size:
            return FLOAT
        return cls("int8", float(tensor.scales.flat[0]), tensor.zero_point)

    @property
    def is_int8(self) -> bool:
        return self.type == "int8" and self.scale > 0

    @property
    def quantization(self) -> Quantization | None:
        scales, zero_points = np.array([self.scale], np.float32), np.array([self.zero_point])
        return Quantization(scales, zero_points) if self.scale else None

    def value(self, shape: Iterable[int]) -> Value:
        return Value(self.type, tuple(shape), self.quantization)

    def encoded(self, numbers: Array) -> Array:
        with np.errstate(all="ignore"):
            if self.scale:
                steps = np.rint(np.nan_to_num(numbers / self.scale)) + self.zero_point
                numbers = np.clip(steps, np.iinfo(self.type).min, np.iinfo(self.type).max)
            return np.asarray(numbers).astype(self.type, copy=False)


FLOAT = Coding("float32")


class Translation:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.operators: list[Operator] = []
        self.unpadded: dict[Held, tuple[Held, Array]] = {}  # what was padded with zeros, and how
        self._held: dict[str, Tensor] = {}
        self._made: dict[Hashable, object] = {}
        self._named = Operator(0, "", (), (), node="an input")  # names the current node
        self._absorbed: set[tuple[str, ...]] = set()  # the outputs of nodes that others stand for
        self._unknown: set[str] = set()
        self._users: dict[str, list[Node | None]] = defaultdict(list)  # None for the model itself
        for node in model.nodes:
            for name in node.inputs:
                self._users[name].append(node)
        for name in model.outputs:
            self._users[name].append(None)

    # The model's ends, and each node's.

    def input(self, name: str) -> Value:
        type, shape = self.model.stated[name]
        coding, user = Coding(type), next(iter(self._users[name]), None)
        if user and user.kind == "DequantizeLinear" and self._has_one_scale(user):
            coding = self.stated_coding(user, type)
        self._held[name] = Held.of(value := coding.value(shape))
        return value

    def output(self, name: str) -> Value:
        (type, shape), tensor = self.model.stated[name], self.get(name)
        if type not in ("float32", "int8", "uint8", "int16", "int32", "int64"):
            raise Error(f"its output {name!r} is {type}; export the model with float32 outputs")
        if isinstance(tensor, Constant):
            return self.constant(tensor.elements, Coding(type))
        held = Held.of(self.stored(tensor))  # Integers are cheaper to move than floats.
        coding = Coding.of(held)
        if type == "float32":
            coding = FLOAT
        elif coding.type != type:
            coding = Coding(type, coding.scale, coding.zero_point + signed_offset(type))
        return self.reshaped(self.converted(held, coding).value, shape)

    def start(self, node: Node) -> bool:
        """Gives whether the node is still to be translated."""
        self._named = node.operator()
        if node.outputs in self._absorbed:
            return False
        if self._unknown.intersection(node.inputs):
            self.assume_written(node)
            return False
        stated = self.model.stated
        if not any(stated[name].size for name in node.outputs if name):
            for name in filter(None, node.outputs):
                self._held[name] = Constant(np.zeros(stated[name].shape, np.float32))
            return False
        if node.kind != "Concat" and not stated[node.inputs[0]].size:
            raise Error("one of its operands is empty; remove the node")
        return True

    def assume_written(self, node: Node) -> None:
        """Keeps a node's fault from showing again in the nodes after it."""
        self._unknown.update(filter(None, node.outputs))

    # Tensors, by their names.

    def shape(self, name: str) -> Shape:
        return self.model.stated[name].shape

    def is_used(self, name: str) -> bool:
        return bool(name and self._users[name])

    def get(self, name: str) -> Tensor:
        tensor = self._held.get(name) or self.model.constants.get(name)
        if tensor is None:
            raise Error(f"nothing can compute {name!r}; export the model for inference, without it")
        return tensor

    def held(self, name: str) -> Held:
        """An operand that is moved about, so it may be of any type."""
        tensor = self.get(name)
        if isinstance(tensor, Held):
            return tensor
        type = self.model.stated[name].type
        coding = (
            Coding.of(tensor) if type in (*REALS, "bool") else Coding(tensor.elements.dtype.name)
        )
        return Held.of(self.constant(tensor.elements, coding))

    def real(self, name: str, or_truth: bool = False) -> Tensor:
        """An operand to compute with. A truth value is held as 1 or 0."""
        type, tensor = self.model.stated[name].type, self.get(name)
        if not (type in REALS or isinstance(tensor, Constant) or (or_truth and type == "bool")):
            raise Error(f"it computes with {type} tensors; use float32, or do this step in C")
        return tensor

    def activation(self, name: str) -> Held:
        self.real(name)
        return self.held(name)

    def fixed(self, name: str, role: str) -> Constant:
        if not isinstance(tensor := self.get(name), Constant):
            raise Error(
                f"its {role} must be constant, and would be computed as the model runs; export the "
                "model with fixed shapes and frozen weights"
            )
        return tensor

    def option(self, node: Node, attribute: str, position: int, default: Any = None) -> Any:
        """A list that old opsets give as an attribute, and new ones as an input."""
        if not node.input(position):
            return node.get(attribute, default)
        elements = self.fixed(node.input(position), attribute).elements
        self.model.budget.spend(32 * elements.size)
        return elements.reshape(-1).tolist()

    def put(self, name: str, tensor: Tensor) -> None:
        """Gives a name its tensor, in the shape that ONNX says."""
        shape = self.shape(name)
        if prod(tensor.shape) != prod(shape):
            found = list(tensor.shape)
            raise Error(f"its operands give {found}, but its options {list(shape)}; {DAMAGED}")
        self._held[name] = with_shape(tensor, shape)

    # Looking ahead.

    def sole_user(self, name: str) -> Node | None:
        return self._users[name][0] if len(self._users[name]) == 1 else None

    def absorb(self, node: Node) -> str:
        """Says that the current node does a later one's work, and gives that one's output."""
        self._absorbed.add(node.outputs)
        self.assume_written(node)  # in case the current node fails before it gives the output
        return node.outputs[0]

    def finish(self, name: str, tensor: Tensor) -> None:
        """Like `put`, for the output of the last node that was absorbed."""
        self.put(name, tensor)
        self._unknown.discard(name)

    def fuse_activation(self, name: str) -> tuple[str, str]:
        """The activation that a layer can apply itself, and the name of the result."""
        user, constants = self.sole_user(name), self.model.constants
        is_clamp = user and user.kind in ("Relu", "Clip")
        if user and is_clamp and all(not one or one in constants for one in user.inputs[1:]):
            limits = self.clip_range(user) if user.kind == "Clip" else (0, np.inf)
            if limits in _CLAMPS:
                return _CLAMPS[limits], self.absorb(user)
        return "NONE", name

    def clip_range(self, node: Node) -> tuple[float, float]:
        least = np.ravel(self.option(node, "min", 1, -np.inf))
        most = np.ravel(self.option(node, "max", 2, np.inf))
        if least.size != 1 or most.size != 1:
            raise Error(f"its limits are not single numbers; {DAMAGED}")
        return float(least[0]), float(most[0])

    def _has_one_scale(self, node: Node) -> bool:
        given = [self.model.constants.get(name) for name in node.inputs[1:] if name]
        return all(one and one.elements.size == 1 for one in given)

    def stated_coding(self, node: Node, held_as: str = "") -> Coding:
        """What a QuantizeLinear or a DequantizeLinear says of its integers."""
        integers = node.outputs[0] if node.kind == "QuantizeLinear" else node.inputs[0]
        type = self.model.stated[integers].type
        if type not in ("int8", "uint8", "int16", "uint16") or not self._has_one_scale(node):
            raise Error(
                "an activation needs 8 or 16 bits and one constant scale; quantise the model with "
                "ONNX Runtime's `quantize_static`"
            )
        scale, zero_point = self.option(node, "scale", 1)[0], self.option(node, "zero", 2, [0])[0]
        if not 0 < scale < np.inf:
            raise Error(f"its scale is {scale:g}; quantise the model again")
        if held_as == type:
            return Coding(type, scale, zero_point)
        return Coding(type.removeprefix("u"), scale, zero_point - signed_offset(type))

    def target(self, name: str, *operands: Tensor) -> Coding:
        """The int8 coding that a result is about to get, if its operands have one. Else FLOAT."""
        if not all(Coding.of(operand).is_int8 for operand in operands):
            return FLOAT
        for _ in range(_FARTHEST_LOOK):
            user = self.sole_user(name)
            if not user or user.kind not in _KEEP_STEPS:
                break
            name = user.outputs[0]
        codings = {
            self.stated_coding(user)
            if user and user.kind == "QuantizeLinear" and self._has_one_scale(user)
            else FLOAT
            for user in self._users[name]
        }
        coding = codings.pop() if len(codings) == 1 else FLOAT
        return coding if coding.is_int8 else FLOAT

    # Operators and their values.

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._made:
            self._made[key] = make()
        return cast(T, self._made[key])

    def add(
        self, kind: str, inputs: Iterable[Value | None], *outputs: Value, **settings: Any
    ) -> Value:
        """Adds an operator, and gives its first output."""
        self.operators.append(
            self._named._replace(
                kind=kind, inputs=tuple(inputs), outputs=outputs, settings=Settings(**settings)
            )
        )
        return outputs[0]

    def maker(self, value: Value) -> Operator | None:
        """The operator that computes a value, if it is one of the last few."""
        recent = self.operators[-_FARTHEST_LOOK:]
        return next((operator for operator in recent if value in operator.outputs), None)

    def constant(self, numbers: ArrayLike, coding: Coding = FLOAT) -> Value:
        self.model.budget.spend(np.size(numbers) * np.dtype(coding.type).itemsize)
        return constant(coding.encoded(np.asarray(numbers)), coding.type, coding.quantization)

    def integers(self, numbers: ArrayLike) -> Value:
        return self.constant(numbers, Coding("int32"))

    def reshaped(self, value: Value, shape: Shape) -> Value:
        if value.shape == shape:
            return value
        result = Value(value.type, shape, value.quantization)
        return self.once((value, shape), lambda: self.add("RESHAPE", [value], result))

    def converted(self, held: Held, coding: Coding) -> Held:
        """The same numbers in another coding, in the same order."""
        if Coding.of(held) == coding:
            return held
        kind, source = "DEQUANTIZE" if coding == FLOAT else "QUANTIZE", held.value

        def convert() -> Value:
            if coding.is_int8 and Coding.of(held).is_int8:  # QUANTIZE would round twice.
                return self.looked_up(held, np.asarray, coding).value
            return self.add(kind, [source], coding.value(source.shape))

        return held._replace(value=self.once((source, kind, coding), convert))

    def looked_up(self, held: Held, compute: Callable[[Array], Array], coding: Coding) -> Held:
        """Any function from int8 to int8, as a table."""
        source = held.value
        steps = np.arange(256).astype(np.int8).astype(np.float64) - source.zero_point
        with np.errstate(all="ignore"):
            table = self.constant(compute(steps * source.scale), coding)
        return held._replace(value=self.add("LOOKUP", [source, table], coding.value(source.shape)))

    def stored(self, held: Held) -> Value:
        """A value, of any shape, that has a tensor's elements in ONNX's order."""

        def move() -> Value:
            runs, source = sorted(held.runs, key=lambda run: -run[1]), held.value
            source = self.reshaped(source, tuple(count for count, _ in runs))
            order = self.integers([runs.index(run) for run in held.runs])
            result = Coding.of(held).value(count for count, _ in held.runs)
            return self.add("TRANSPOSE", [source, order], result)

        return held.value if held.is_plain else self.once((held.value, "runs", held.runs), move)

    def transposed(self, tensor: Tensor, order: Sequence[int]) -> Tensor:
        if isinstance(tensor, Constant):
            return tensor.moved(lambda elements: elements.transpose(order))
        result = tensor.transposed(order)
        return result or self.transposed(Held.of(self.stored(tensor), tensor.shape), order)

    def framed(
        self, tensor: Tensor, frame: Frame, coding: Coding | None = None, shape: Shape | None = None
    ) -> Value:
        """A tensor as an operand: in a frame's order, and perhaps in another coding or shape."""
        coding = coding or Coding.of(tensor)
        arranged = self.transposed(with_shape(tensor, frame.cut(tensor.shape)), frame.order)
        shape = arranged.shape if shape is None else shape
        if isinstance(arranged, Constant):
            return self.constant(arranged.elements.reshape(shape), coding)
        return self.reshaped(self.converted(Held.of(self.stored(arranged)), coding).value, shape)

    def plain(self, tensor: Tensor, coding: Coding | None = None) -> Value:
        """A tensor as an operand, in ONNX's own order and shape."""
        return self.framed(tensor, Frame.ordered(tensor.shape), coding)


def with_shape(tensor: Tensor, shape: Shape) -> Tensor:
    if isinstance(tensor, Constant):
        return tensor.moved(lambda elements: elements.reshape(shape))
    return tensor._replace(shape=shape)


def scalar(number: float) -> Constant:
    return Constant(np.array(number, np.float32))
