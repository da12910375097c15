"""Functions of one element. From 8 bits to 8 bits, each is a table that is computed here."""

from __future__ import annotations

from math import log2

import numpy as np

from paramgen.core.arrays import Array
from paramgen.core.errors import Error
from paramgen.network import tflm_arithmetic
from paramgen.network.graph import Operator, Value
from paramgen.network.lowering import fixed_point, floats
from paramgen.network.lowering.builder import Builder
from paramgen.network.lowering.operands import QUANTIZED, element_type, factor, output_range
from paramgen.network.program import Field, Place

_INTEGERS = ("int8", "uint8", "int16", "int32")


def _each(builder: Builder, operator: Operator, kernel: str, *variant: str, **more: Field) -> None:
    source, result = operator.input(), operator.output
    places = {"input": builder.read(source), "output": builder.write(result)}
    builder.call(kernel, *variant, **places, **more, count=source.size)
    if result.dtype.bits == 8:  # A result is then written no further on than its element lies.
        builder.may_overlap(source, result)


def _steps(source: Value) -> Array:
    """Each element of an 8-bit type less its zero point, in the order of their bit patterns."""
    return np.arange(256, dtype=np.uint8).view(source.type).astype(np.int64) - source.zero_point


def _look_up(builder: Builder, operator: Operator, results: Array) -> None:
    result = operator.output
    table = builder.store("table", np.clip(results, *result.dtype.range), result.type)
    _each(builder, operator, "lookup", table=table)


def _slopes(
    builder: Builder, operator: Operator, above: float, below: float, limits: tuple[int, int, int]
) -> None:
    """A function with one slope from zero up and another below it, clamped to a range."""
    source, result = operator.input(), operator.output
    rising, falling, sign = factor(above), factor(abs(below)), -1 if below < 0 else 1
    if source.dtype.bits == result.dtype.bits == 8:
        steps, (zero, least, most) = _steps(source), limits
        up, down = fixed_point.scale(steps, rising), sign * fixed_point.scale(steps, falling)
        _look_up(builder, operator, np.clip(np.where(steps >= 0, up, down) + zero, least, most))
        return
    types = (element_type(value, allowed=_INTEGERS) for value in (source, result))
    numbers = builder.numbers(source.zero_point, rising, falling, sign, limits)
    _each(builder, operator, "rescale", *types, numbers=numbers)


def quantize(builder: Builder, operator: Operator) -> None:
    source, result = operator.input(), operator.output
    if source.type == "float32":
        type = element_type(result, allowed=("uint8", *QUANTIZED))
        _each(builder, operator, "quantize", type, quantization=builder.quantization(result))
        return
    for value in source, result:
        element_type(value, allowed=_INTEGERS)
    ratio = source.scale / result.scale
    _slopes(builder, operator, ratio, ratio, output_range(result))


def dequantize(builder: Builder, operator: Operator) -> None:
    source = operator.input()
    type = element_type(source, allowed=("uint8", *QUANTIZED))
    element_type(operator.output, allowed=("float32",))
    _each(builder, operator, "dequantize", type, quantization=builder.quantization(source))


def _ends(operator: Operator) -> tuple[Value, Value]:
    element_type(operator.input(), operator.output)
    return operator.input(), operator.output


def relu(builder: Builder, operator: Operator) -> None:
    source, result = _ends(operator)
    ratio = source.scale / result.scale
    _slopes(builder, operator, ratio, ratio, output_range(result, operator.kind))


def relu6(builder: Builder, operator: Operator) -> None:
    """The reference clamps the stored elements, and takes no notice of the output's scale."""
    source, _ = _ends(operator)
    _slopes(builder, operator, 1, 1, output_range(source, "RELU6"))


def leaky_relu(builder: Builder, operator: Operator) -> None:
    source, result = _ends(operator)
    above, below = (
        source.scale / result.scale,
        source.scale * operator.settings.alpha / result.scale,
    )
    _slopes(builder, operator, above, below, output_range(result))


def hard_swish(builder: Builder, operator: Operator) -> None:
    """x * relu6(x + 3) / 6, in the reference's 16-bit arithmetic."""
    source, result = operator.input(), operator.output
    element_type(source, result, allowed=("int8",))
    steps, fine_scale = _steps(source) << 7, source.scale / 128

    def short_factor(scale: float) -> tuple[int, int]:
        multiplier, shift = factor(fine_scale / scale)
        return min(multiplier + (1 << 15) >> 16, 32767), shift

    multiplier, shift = short_factor(3 / 32768)
    gate = fixed_point.multiply(
        fixed_point.shift_left(steps, max(shift - 1, 0), 16), multiplier, 15
    )
    gate = (
        fixed_point.shift_left(gate, 1, 16) if shift > 0 else fixed_point.shift_right(gate, -shift)
    )
    multiplier, shift = short_factor(result.scale)
    if shift > 0:
        raise Error("its output's scale is too small for its input's; quantise the model again")
    product = ((gate + (1 << 15)) >> 1) * fixed_point.multiply(steps, multiplier, 15)
    truncated = np.sign(product) * (np.abs(product) >> 15)
    _look_up(builder, operator, fixed_point.shift_right(truncated, -shift) + result.zero_point)


def sigmoid(builder: Builder, operator: Operator) -> None:
    """LOGISTIC and TANH, whose outputs have fixed scales."""
    source, result, is_tanh = operator.input(), operator.output, operator.kind == "TANH"
    if source.type == result.type == "float32" and not is_tanh:
        _each(builder, operator, "logistic_float", tables=floats.tables(builder))
        return
    _ends(operator)
    if source.type == "int16":
        fixed_output(result, 2.0**-15, 0)
        numbers = builder.numbers(_sigmoid_input(source, is_tanh))
        table = sigmoid_table(builder)
        _each(builder, operator, "sigmoid", f"PG_{operator.kind}", table=table, numbers=numbers)
        return
    fixed_output(result, *((2.0**-7, 0) if is_tanh else (2.0**-8, -128)))
    steps, to_q4 = _steps(source), tflm_arithmetic.fixed(min(source.scale, 16) * 2**27)
    radius = int(15 * 2.0 ** (27 - to_q4[1]))
    inputs = fixed_point.scale(np.where(np.abs(steps) < radius, steps, 0), to_q4)
    if is_tanh:
        results = fixed_point.shift_right(fixed_point.tanh(inputs), 24)
    else:
        results = fixed_point.shift_right(fixed_point.logistic(inputs), 23) - 128
    _look_up(
        builder, operator, np.select([steps <= -radius, steps >= radius], [-128, 127], results)
    )


def fixed_output(result: Value, scale: float, zero_point: int) -> None:
    """Checks an output whose quantisation the kernel takes for granted."""
    if abs(result.scale / scale - 1) > 0.01 or result.zero_point != zero_point:
        raise Error(
            f"its output must have the scale 1/{1 / scale:g} and the zero point {zero_point}, but "
            f"has {result.scale:g} and {result.zero_point}; quantise the model again"
        )


def _sigmoid_input(source: Value, is_tanh: bool) -> tuple[int, int]:
    """The multiplier and the right shift that give three times the input, with 12 fraction bits."""
    if source.zero_point:
        raise Error("its int16 input has a zero point; quantise it symmetrically")
    power = log2(source.scale) + 12
    if abs(power - round(power)) < 1e-3 and round(power) in (0, is_tanh):
        return 3 << round(power), 0
    multiplier, shift = source.scale * 4096 * 3, 0
    while multiplier <= 32767 / 2 and shift <= 30:
        multiplier, shift = 2 * multiplier, shift + 1
    if multiplier >= 2**16:
        raise Error(f"its input has a scale of {source.scale:g}; quantise the model again")
    return int(multiplier), shift


def sigmoid_table(builder: Builder) -> Place:
    """The logistic function at steps of 1/24, each moved to halve the error of interpolating."""

    def make() -> Array:
        curve = 65536 / (1 + np.exp(-np.arange(511) / 48))
        samples, middles = curve[::2], curve[1::2]
        errors = (samples[:-1] + samples[1:]) / 2 - middles
        return np.append(np.round(samples[:-1] - errors / 2), 65535)

    return builder.store_once("sigmoid", "table", make, "uint16")
