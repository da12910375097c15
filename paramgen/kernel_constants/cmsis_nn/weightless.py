"""Add, pooling, softmax, reshape, and the conversions at the ends of a model with float I/O."""

from __future__ import annotations

from math import inf, isclose

from paramgen.core.dtypes import DTYPES, FLOAT32
from paramgen.core.items import Refused
from paramgen.core.tensor import Tensor
from paramgen.kernel_constants.cmsis_nn import versions
from paramgen.kernel_constants.cmsis_nn.layer import (
    Activation,
    Layer,
    Symbol,
    Unserved,
    clamp,
    ends,
    operand,
    output_stage,
    slide,
)
from paramgen.network import tflm_arithmetic
from paramgen.network.graph import Operator

# By the bits of the input and the output: the kernel, and the scale and zero point that it writes.
_SOFTMAX = {
    (8, 8): ("arm_softmax_s8", 2**-8, -128),
    (8, 16): ("arm_softmax_s8_s16", 2**-16, -32768),
    (16, 16): ("arm_softmax_s16", 2**-15, 0),
}


def add(layer: Layer, op: Operator) -> None:
    first, result = ends(op)
    second = Activation.of(operand(op, 1), "second input")
    if second.dtype != first.dtype or (second.dtype.bits == 16 and second.zero_point):
        raise Unserved("its inputs are not quantised alike")
    if not first.size == second.size == result.size:
        raise Unserved("it broadcasts")

    left_shift = 20 if result.dtype.bits == 8 else 15
    common_scale = 2 * max(first.scale, second.scale)
    arguments = []
    for index, source in enumerate((first, second)):
        name, stated = f"input{index + 1}", operand(op, index)
        multiplier, shift = tflm_arithmetic.fixed(source.scale / common_scale)
        values = {"offset": -source.zero_point, "multiplier": multiplier, "shift": shift}
        layer.values(**{f"{name}_{key}": value for key, value in values.items()})
        arguments += [Symbol(f"{name}_{key}") for key in values]
        layer.define(**{f"{name}_op": layer.producers.get(stated, -1)})
        if constant := stated.constant:
            if isinstance(constant, Refused):
                raise Unserved(f"an input is {constant.why}")
            layer.add(name, Tensor("", constant.dtype, constant.shape, constant.data))
    layer.listing("input_args", *arguments, left_shift, braces=False)

    multiplier, shift = tflm_arithmetic.fixed(common_scale / (2**left_shift * result.scale))
    if shift > 0:
        raise Unserved("its output's scale is too small beside its inputs'")
    layer.values(multiplier=multiplier, shift=shift)
    output = output_stage(layer, result), Symbol("multiplier"), Symbol("shift")
    activation = clamp(layer, op.settings.activation, result)
    layer.listing("output_args", *output, *activation, result.size, braces=False)
    layer.define(kernel=f"arm_elementwise_add_s{result.dtype.bits}", left_shift=left_shift)


def pool(layer: Layer, op: Operator) -> None:
    source, result = ends(op)
    if abs(source.scale - result.scale) > 1e-6 or source.zero_point != result.zero_point:
        raise Unserved("its input and output are not quantised alike")
    tiles = slide(layer, op.settings, source.shape, result.shape)
    if source.shape[3] != result.shape[3]:
        raise Unserved("its input and output differ in channels")
    if source.shape[0] > 1:
        layer.header_checks.append(versions.needs_version(6, "pooling_a_batch"))
    layer.dims("filter", (1, *op.settings.window, 1))
    output_stage(layer, result)
    layer.listing("pool_params", *tiles[:2], clamp(layer, op.settings.activation, result))
    family = "arm_max_pool" if op.kind == "MAX_POOL_2D" else "arm_avgpool"
    layer.define(kernel=f"{family}_s{source.dtype.bits}")


def softmax(layer: Layer, op: Operator) -> None:
    source, result = Activation.of(operand(op, 0), "input"), Activation.of(op.outputs[0], "output")
    kernel, scale, zero_point = _SOFTMAX.get((source.dtype.bits, result.dtype.bits), ("", 0, 0))
    if not isclose(result.scale, scale, rel_tol=1e-3) or result.zero_point != zero_point:
        raise Unserved("its output is not quantised as the kernels write it")
    if not source.shape or source.size != result.size:
        raise Unserved("its input and output differ in shape")
    beta = op.settings.beta
    if not 2**-26 < beta * source.scale < inf:
        raise Unserved("its beta times its input's scale is out of range")

    if source.dtype.bits == 8:
        multiplier, shift, diff_min = tflm_arithmetic.softmax_int8(source.scale, beta)
        layer.values(multiplier=multiplier, shift=shift, diff_min=diff_min)
    else:
        multiplier, shift = tflm_arithmetic.softmax_int16(source.scale, beta)
        layer.values(multiplier=multiplier, shift=shift)
        tables = tflm_arithmetic.exp_table(), tflm_arithmetic.reciprocal_table()
        layer.values(DTYPES["int16"], exp_lut=tables[0], one_by_one_lut=tables[1])
        layer.listing("softmax_params", Symbol("exp_lut", "%s"), Symbol("one_by_one_lut", "%s"))
    output_stage(layer, result)
    row_size = source.shape[-1]
    layer.define(kernel=kernel, num_rows=source.size // row_size, row_size=row_size)


def reshape(layer: Layer, op: Operator) -> None:
    """Nothing to compute: the next layer reads the same buffer."""
    source, result = ends(op)
    if source.size != result.size:
        raise Unserved("its input and output differ in size")


def convert(layer: Layer, op: Operator) -> None:
    """QUANTIZE from float32, or DEQUANTIZE to it."""
    real, stored = operand(op, 0), op.outputs[0]
    if op.kind == "DEQUANTIZE":
        real, stored = stored, real
    if real.type != "float32":
        raise Unserved("it converts between integer types")
    quantized = Activation.of(stored, "input" if op.kind == "DEQUANTIZE" else "output")
    layer.values(FLOAT32, scale=quantized.scale)
    layer.values(zero_point=quantized.zero_point)
