"""A network as operators and the values between them. It knows no file format and no kernels."""

from __future__ import annotations

from dataclasses import dataclass
from math import inf, prod
from typing import NamedTuple

import numpy as np

from paramgen.core import arrays
from paramgen.core.arrays import Array
from paramgen.core.dtypes import DTYPES, DType
from paramgen.core.errors import Error
from paramgen.core.items import Refused
from paramgen.core.tensor import Shape, Tensor, show_shape

DAMAGED = "the model is damaged, so export it again"
_MOST_LINES = 30  # of one error


class Quantization(NamedTuple):
    """An element stands for (element - zero point) * scale."""

    scales: Array  # one, or one for each index of `axis`
    zero_points: Array
    axis: int = 0


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor that operators read or write. Two values are equal only if they are one object."""

    type: str  # a dtype's name, "resource" for a variable's handle, or another format's own word
    shape: Shape
    quantization: Quantization | None = None
    constant: Tensor | Refused | None = None
    is_state: bool = False  # a recurrent layer updates it in place, and it lasts between runs
    is_open: bool = False  # the file leaves some of its sizes open, so `shape` is only a guess

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def dtype(self) -> DType:
        if self.type not in DTYPES:
            raise Error(f"a tensor of type {self.type} cannot be used here; quantise it to int8")
        return DTYPES[self.type]

    @property
    def nbytes(self) -> int:
        return self.dtype.nbytes(self.size)

    @property
    def is_quantized(self) -> bool:
        """Whether it holds integers, and one usable scale serves them all."""
        stated = self.quantization
        is_integer = self.type in DTYPES and self.dtype.is_integer
        return bool(
            is_integer and stated and len(stated.scales) == 1 and 0 < stated.scales[0] < inf
        )

    @property
    def scale(self) -> float:
        if not (self.quantization and self.is_quantized):
            raise Error(f"its {self} tensor needs one positive scale; quantise the model again")
        return float(self.quantization.scales[0])

    @property
    def zero_point(self) -> int:
        if not (self.quantization and self.is_quantized and len(self.quantization.zero_points)):
            return 0
        zero_point, (least, most) = int(self.quantization.zero_points[0]), self.dtype.range
        if not least <= zero_point <= most:
            raise Error(f"its {self} tensor has the zero point {zero_point}; {DAMAGED}")
        return zero_point

    def elements(self) -> Array:
        """A constant's stored elements."""
        if self.constant is None:
            raise Error(
                f"its {self} operand is computed as the model runs, and must be a constant; "
                "export the model with fixed shapes and frozen weights"
            )
        if isinstance(self.constant, Refused):
            raise Error(f"its {self} constant is {self.constant.why}")
        return arrays.load(self.constant).reshape(self.shape)

    def integers(self) -> list[int]:
        """A constant that holds sizes, axes or indices."""
        if self.type not in ("int32", "int64") or self.size > 4096:
            raise Error(f"its {self} operand is not a short list of integers; {DAMAGED}")
        return [int(number) for number in self.elements().flat]

    def __str__(self) -> str:
        return f"{self.type} {show_shape(self.shape)}"


def constant(elements: Array, type: str, quantization: Quantization | None = None) -> Value:
    """A value that holds these elements."""
    dtype = DTYPES[type]
    stored = arrays.from_array("", np.asarray(elements, dtype.numpy), dtype)
    return Value(type, stored.shape, quantization, stored)


class Curve(NamedTuple):
    """A row of `functions.FUNCTIONS`, with its parameters."""

    kind: str
    alpha: float = 0.0
    beta: float = 1.0


class Settings(NamedTuple):
    """An operator's options. Each kind heeds those that apply to it. Pairs are (height, width)."""

    activation: str = "NONE"  # the kind of operator that is fused to its output, such as "RELU"
    # Convolution and pooling. Without `same_padding`, the padding is as given here.
    same_padding: bool = False
    padding_before: Shape = (0, 0)
    padding_after: Shape = (0, 0)
    stride: Shape = (1, 1)
    dilation: Shape = (1, 1)
    window: Shape = (1, 1)  # of a pooling layer
    # Dense layers and matrix products.
    shuffled: bool = False  # the weights are in an order that is private to another runtime
    int32_sums: bool = False  # asked for by a 16x8 layer that has no bias to show it
    transposed: tuple[bool, bool] = (False, False)  # for each factor
    # Axes and shapes.
    axis: int = 0
    axes: Shape = ()  # those that SQUEEZE drops; none means all of size 1
    keep_axes: bool = False
    new_shape: Shape | None = None
    block: int = 1  # the side of the square that moves between space and depth
    batch_axes: int = 0  # of GATHER
    mirrors_edge: bool = False  # whether MIRROR_PAD repeats the outermost element
    # STRIDED_SLICE. Each mask has a bit for each entry of its `begin` operand.
    begin_mask: int = 0
    end_mask: int = 0
    ellipsis_mask: int = 0
    new_axis_mask: int = 0
    shrink_mask: int = 0
    end_is_length: bool = False
    # Resizing.
    align_corners: bool = False
    half_pixel_centers: bool = False
    # For RESAMPLE: where in the input each row of the output lies, and each column.
    samples: tuple[tuple[float, ...], tuple[float, ...]] = ((), ())
    blends: bool = False  # whether those may lie between pixels
    # Activations and recurrent layers.
    alpha: float = 0.0  # a function's first parameter, such as the slope of LEAKY_RELU below zero
    beta: float = 1.0  # its second; it multiplies the input of SOFTMAX
    gate: Curve = Curve("LOGISTIC")  # of a SEQUENCE layer
    curve: Curve = Curve("TANH")
    backwards: bool = False
    time_major: bool = False
    cell_clip: float = 0.0
    rank: int = 1  # the filters for each output of SVDF
    # Layers in float32.
    half_weights: bool = False  # they are stored as float16
    is_tail: bool = False  # it ends an integer model, whose outputs have the reference's last bits


class Operator(NamedTuple):
    """One layer. Images are batch, height, width, channels."""

    number: int  # its position in the file, by which users know it
    kind: str  # a key of `operators.OPERATORS`, if it can run
    inputs: tuple[Value | None, ...]  # None for one that is left out
    outputs: tuple[Value, ...]
    settings: Settings = Settings()
    refusal: str = ""  # why the importer knows that it cannot run, and what to do
    node: str = ""  # its kind and name in a file of nodes, each of which may give several layers

    def optional(self, position: int) -> Value | None:
        return self.inputs[position] if position < len(self.inputs) else None

    def input(self, position: int = 0) -> Value:
        if (value := self.optional(position)) is None:
            raise Error(f"it lacks input {position}; {DAMAGED}")
        return value

    @property
    def output(self) -> Value:
        if len(self.outputs) != 1:
            raise Error(f"it has {len(self.outputs)} outputs where one is needed; {DAMAGED}")
        return self.outputs[0]


class Graph(NamedTuple):
    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...]
    operators: tuple[Operator, ...]  # in the order in which they run
    setup: tuple[Operator, ...] = ()  # run once, to give the variables their first values
    # Whether a scaled sum is rounded once, as in ONNX, or twice, as in TensorFlow Lite Micro.
    rounds_once: bool = False


class Faults:
    """The layers that cannot run, gathered over all stages so that one error names them all."""

    def __init__(self) -> None:
        self._found: dict[int, tuple[str, str]] = {}
        self._word = "layer"

    def add(self, operator: Operator, error: Error) -> None:
        self._found.setdefault(operator.number, (operator.node or operator.kind, error.message))
        self._word = "node" if operator.node else self._word

    def __contains__(self, operator: Operator) -> bool:
        return operator.number in self._found

    def check(self) -> None:
        """Raises the error, if there is any fault. Layers with the same one share a line."""
        groups: dict[tuple[str, str], list[int]] = {}
        for number, fault in sorted(self._found.items()):
            groups.setdefault(fault, []).append(number)
        lines = [
            f"{self._word}{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))} ({kind}): {why}"
            for (kind, why), numbers in groups.items()
        ]
        if len(lines) > _MOST_LINES:
            lines[_MOST_LINES:] = [f"and {len(lines) - _MOST_LINES:,} more"]
        if lines:
            raise Error("\n  ".join(["the model cannot run:", *lines]))
