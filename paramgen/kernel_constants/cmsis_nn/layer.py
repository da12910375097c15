"""What every kind of layer has in common: its names, its operands and its output stage."""

from __future__ import annotations

from collections.abc import Mapping
from math import inf
from typing import Any, NamedTuple

import numpy as np

from paramgen.core import arrays
from paramgen.core.dtypes import DTYPES, FLOAT32, INT32, DType
from paramgen.core.items import Macro
from paramgen.core.tensor import Shape, Tensor, show_shape
from paramgen.network import tflm_arithmetic
from paramgen.network.graph import Operator, Settings, Value

_CLAMPS = {"NONE": (None, None), "RELU": (0, None), "RELU_N1_TO_1": (-1, 1), "RELU6": (0, 6)}
_MOST_SIZE = 2**16 - 1  # the kernels keep sizes in uint16_t


class Unserved(Exception):
    """CMSIS-NN cannot compute a layer. The reason goes in the header, so it quotes no values."""


def scale_and_zero_point(value: Value) -> tuple[float | None, int]:
    """As the file states them. The scale is None unless the whole tensor has a usable one."""
    stated = value.quantization
    if stated is None or len(stated.scales) != 1 or not 0 < stated.scales[0] < inf:
        return None, 0
    return float(stated.scales[0]), int(stated.zero_points[0])


class Activation(NamedTuple):
    """An operand that the kernels can take: int8 or int16, with one scale."""

    dtype: DType
    shape: Shape
    size: int
    scale: float
    zero_point: int

    @classmethod
    def of(cls, operand: Value, role: str) -> Activation:
        if operand.type not in ("int8", "int16"):
            raise Unserved(f"its {role} is {operand.type}, not int8 or int16")
        dtype, (scale, zero_point) = DTYPES[operand.type], scale_and_zero_point(operand)
        if scale is None or not dtype.range[0] <= zero_point <= dtype.range[1]:
            raise Unserved(f"its {role} lacks one valid scale and zero point")
        if not 0 < operand.size < 2**31:
            raise Unserved(f"its {role} has shape {show_shape(operand.shape)}")
        return cls(dtype, operand.shape, operand.size, scale, zero_point)


class Layer:
    """Collects the tensors and macros under one prefix, such as `op3`."""

    def __init__(self, prefix: str, producers: Mapping[Value, int]) -> None:
        self.prefix = prefix
        self.producers = producers  # the number of the layer that writes each value
        self.facts: dict[str, Any] = {}  # what the plain macros say, by their short names
        self.tensors: list[Tensor] = []
        self.macros: list[Macro] = []
        self.header_checks: list[str] = []
        self.source_checks: list[str] = []

    def add(self, name: str, tensor: Tensor) -> None:
        self.tensors.append(
            Tensor(
                f"{self.prefix}.{name}",
                *(tensor.dtype, tensor.shape, tensor.data, tensor.encoding, tensor.axis),
            )
        )

    def values(self, dtype: DType = INT32, /, **named: Any) -> None:
        """Numbers that retraining may change, which therefore stay out of the header."""
        for name, value in named.items():
            self.add(name, arrays.from_array(name, np.asarray(value, dtype.numpy), dtype))

    def define(self, **named: int | str) -> None:
        """Macros for facts of the model's structure."""
        self.facts.update(named)
        for name, value in named.items():
            text = f"({value})" if isinstance(value, int) and value < 0 else str(value)
            self.macros.append(Macro(f"{self.prefix}.{name}", text))

    def kernel(self, name: str, on_helium: str = "") -> None:
        """The function to call, and the one for Helium if the first is wrong there."""
        self.facts.update(kernel=name, is_wrong_on_helium=bool(on_helium))
        self.macros.append(Macro(f"{self.prefix}.kernel", name, (), on_helium))

    def listing(self, name: str, *fields: Field, braces: bool = True) -> None:
        """A macro for a struct's initialiser or, without braces, for a run of arguments."""
        uses: list[str] = []

        def render(field: Field) -> str:
            if isinstance(field, Symbol):
                uses.append(f"{self.prefix}.{field.name}")
                return field.form % f"{{{len(uses) - 1}}}"
            if isinstance(field, int):
                return str(field)
            return "{{" + ", ".join(map(render, field)) + "}}"

        text = render(fields) if braces else ", ".join(map(render, fields))
        self.macros.append(Macro(f"{self.prefix}.{name}", text, tuple(uses)))

    def dims(self, role: str, shape: Shape) -> None:
        """A `cmsis_nn_dims`, and each of its sizes."""
        self.listing(f"{role}_dims", *shape)
        self.define(**{f"{role}_{axis}": size for axis, size in zip("nhwc", shape, strict=True)})


class Symbol(NamedTuple):
    """A use in a macro of one of the layer's tensors. In `form`, `%s` stands for its C name."""

    name: str
    form: str = "%s[0]"


Field = int | Symbol | tuple["Field", ...]


def pointer(name: str, c_type: str = "int32_t") -> Symbol:
    """For a field that CMSIS-NN only reads but does not declare const. It suits -Wcast-qual."""
    return Symbol(name, f"({c_type} *)(uintptr_t)%s")


def operand(op: Operator, index: int) -> Value:
    if index >= len(op.inputs) or (found := op.inputs[index]) is None:
        raise Unserved(f"it lacks input {index}")
    return found


def ends(op: Operator) -> tuple[Activation, Activation]:
    """The input and output of a layer that keeps its type."""
    source, result = Activation.of(operand(op, 0), "input"), Activation.of(op.outputs[0], "output")
    if source.dtype != result.dtype:
        raise Unserved(f"its input is {source.dtype} and its output is {result.dtype}")
    if source.dtype.bits == 16 and (source.zero_point or result.zero_point):
        raise Unserved("its int16 activations have a zero point")
    return source, result


def clamp(layer: Layer, function: str, result: Activation) -> tuple[Field, Field]:
    """The range that a fused activation function leaves, as a `cmsis_nn_activation`."""
    if function not in _CLAMPS:
        raise Unserved("its fused activation is not a ReLU")
    least, most = (
        limit if real is None else tflm_arithmetic.quantize(real, result.scale, result.zero_point)
        for real, limit in zip(_CLAMPS[function], result.dtype.range, strict=True)
    )
    layer.values(
        activation_min=max(least, result.dtype.range[0]),
        activation_max=min(most, result.dtype.range[1]),
    )
    return Symbol("activation_min"), Symbol("activation_max")


def output_stage(layer: Layer, result: Activation) -> Symbol:
    layer.values(output_offset=result.zero_point)
    layer.values(FLOAT32, output_scale=result.scale)
    return Symbol("output_offset")


def slide(
    layer: Layer, given: Settings, source: Shape, result: Shape
) -> tuple[Field, Field, Field]:
    """The dims of both images, and the stride, padding and dilation as `cmsis_nn_tile`s."""
    if len(source) != 4 or len(result) != 4 or source[0] != result[0]:
        raise Unserved(f"{show_shape(source)} and {show_shape(result)} are not NHWC images")
    sizes = (*source, *result, *given.window, *given.stride, *given.dilation)
    if not 0 < min(sizes) <= max(sizes) <= _MOST_SIZE:
        raise Unserved(f"one of its sizes is outside 1 to {_MOST_SIZE:,}")
    padding = []
    for axis in range(2):
        before, after, stride = source[1 + axis], result[1 + axis], given.stride[axis]
        reach = (given.window[axis] - 1) * given.dilation[axis] + 1
        if after != -(-(before if given.same_padding else before - reach + 1) // stride):
            raise Unserved(f"its filter does not make {show_shape(result)} of {show_shape(source)}")
        # An odd row or column goes at the end, where the output's size implies it.
        padding.append(max((after - 1) * stride + reach - before, 0) // 2)
    layer.dims("input", source)
    layer.dims("output", result)
    tiles = {"stride": given.stride, "padding": tuple(padding), "dilation": given.dilation}
    for name, (height, width) in tiles.items():
        layer.define(**{f"{name}_h": height, f"{name}_w": width})
    return given.stride[::-1], tuple(padding[::-1]), given.dilation[::-1]
