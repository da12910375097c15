"""Convolution, depthwise convolution and fully connected layers."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from paramgen.core import arrays
from paramgen.core.arrays import Array
from paramgen.core.dtypes import DTYPES, INT32
from paramgen.core.tensor import Shape, Tensor, show_shape
from paramgen.kernel_constants.cmsis_nn import versions
from paramgen.kernel_constants.cmsis_nn.layer import (
    Activation,
    Field,
    Layer,
    Symbol,
    Unserved,
    clamp,
    ends,
    operand,
    output_stage,
    pointer,
    slide,
)
from paramgen.network.graph import Operator, Settings
from paramgen.transforms.kernel_sums import kernel_sums
from paramgen.transforms.scales import multiplier_and_shift

_INT64 = DTYPES["int64"]
_VARIANTS = {("int8", "int8"): "s8", ("int8", "int4"): "s4", ("int16", "int8"): "s16"}


class Weighted(NamedTuple):
    """A layer's checked operands."""

    source: Activation
    result: Activation
    weights: Tensor
    bias: Tensor
    variant: str  # what the kernel's name ends in
    rescale: Array  # from an accumulator to the output: one factor, or one for each channel
    zero_point: int  # of the weights
    function: str  # the fused activation


def convolution(layer: Layer, op: Operator) -> None:
    found = _weighted(op, rank=4, axis=0)
    shape = found.weights.shape
    _convolve(layer, found, op.settings, found.source.shape, found.result.shape, shape)


def depthwise(layer: Layer, op: Operator) -> None:
    found = _weighted(op, rank=4, axis=3)
    source, result, shape = found.source.shape, found.result.shape, found.weights.shape
    tiles = slide(layer, op.settings._replace(window=shape[1:3]), source, result)
    if shape[0] != 1 or shape[3] % source[3]:
        raise Unserved(f"its {show_shape(shape)} filter does not fit {source[3]} channels")
    plain = shape[3] == source[3] and source[0] == 1 and op.settings.dilation == (1, 1)
    if found.variant == "s4" and source[3] % 2 and not plain:
        raise Unserved(
            "with an odd number of input channels, the int4 kernel is wrong for a depth "
            "multiplier, dilation or a batch"
        )
    if found.variant == "s16" and found.bias.dtype != _INT64:
        narrow = found.bias
        wide = arrays.array_data(lambda: arrays.load(narrow), _INT64)
        found = found._replace(bias=Tensor("", _INT64, narrow.shape, wide))
    input_offset, output_offset, activation = _constants(layer, found, shape)
    _per_channel(layer, found)
    ch_mult = shape[3] // source[3]
    on_helium = ""
    if found.variant == "s4" and plain:  # there, the kernel that the wrapper picks is wrong
        on_helium = versions.NO_KERNEL if source[3] % 2 else "arm_depthwise_conv_s4"
    layer.kernel(f"arm_depthwise_conv_wrapper_{found.variant}", on_helium)
    layer.define(ch_mult=ch_mult)
    layer.listing("dw_conv_params", input_offset, output_offset, ch_mult, *tiles, activation)


def fully_connected(layer: Layer, op: Operator) -> None:
    if op.settings.shuffled:
        raise Unserved("its weights are shuffled")
    found = _weighted(op, rank=2, axis=0)
    channels, depth = found.weights.shape
    batches = found.result.size // channels
    if found.source.size != batches * depth:
        raise Unserved(f"its input of {show_shape(found.source.shape)} does not fit its weights")
    source, result = (batches, 1, 1, depth), (batches, 1, 1, channels)

    per_channel = len(found.rescale) > 1
    narrow_bias = found.variant == "s16" and found.bias.dtype != _INT64
    if found.variant != "s8" and (per_channel or narrow_bias):
        # No fully connected kernel takes these, but a 1x1 convolution does the same sums.
        _convolve(layer, found, Settings(), source, result, (channels, 1, 1, depth))
        return

    layer.dims("input", source)
    layer.dims("output", result)
    input_offset, output_offset, activation = _constants(layer, found, (depth, 1, 1, channels))
    layer.values(filter_offset=-found.zero_point)
    layer.listing("fc_params", input_offset, Symbol("filter_offset"), output_offset, activation)
    if per_channel:
        layer.define(kernel="arm_fully_connected_per_channel_s8")
        _per_channel(layer, found)
    else:
        layer.define(kernel=f"arm_fully_connected_{found.variant}")
        _multipliers(layer, found.rescale)
        layer.listing("quant_params", Symbol("multiplier"), Symbol("shift"))
    if found.variant == "s8":
        layer.add("kernel_sums", kernel_sums(found.weights, found.bias, found.source.zero_point))
        layer.header_checks.append(versions.needs_version(7, "kernel_sums", only_on_helium=True))
        if found.zero_point:
            layer.source_checks.append(versions.needs_version(6, "a_filter_offset"))
        layer.listing("context", pointer("kernel_sums", "void"), INT32.nbytes(channels))
    else:
        layer.listing("context", 0, 0)


def _convolve(
    layer: Layer, found: Weighted, given: Settings, source: Shape, result: Shape, shape: Shape
) -> None:
    tiles = slide(layer, given._replace(window=shape[1:3]), source, result)
    groups, rest = divmod(source[3], shape[3])
    if rest or shape[0] % groups:
        raise Unserved(f"its {show_shape(shape)} filter does not fit {source[3]} channels")
    if groups > 1 and found.variant != "s8":
        raise Unserved("it is grouped, which only the int8 kernel supports")
    input_offset, output_offset, activation = _constants(layer, found, shape)
    _per_channel(layer, found)
    if groups > 1:
        layer.header_checks.append(versions.needs_version(6, "grouped_convolution"))
    on_helium = ""
    is_strided_row = source[1] == shape[1] == 1 and shape[2] > 1 and given.stride[1] > 1
    if is_strided_row and found.variant != "s16":  # there, the wrapper's 1xN kernel is wrong
        on_helium = f"PARAMGEN_CONVOLVE_{found.variant.upper()}"
        layer.header_checks.append(versions.general_convolution(found.variant))
    layer.kernel(f"arm_convolve_wrapper_{found.variant}", on_helium)
    layer.listing("conv_params", input_offset, output_offset, *tiles, activation)
    if found.variant == "s16":
        layer.listing("bias_data", Symbol("bias", "%s"), int(found.bias.dtype == INT32))


def _weighted(op: Operator, rank: int, axis: int) -> Weighted:
    """`axis` is where the weights have their output channels."""
    source, result = ends(op)
    weights = _constant(op, 1, "filter")
    variant = _VARIANTS.get((source.dtype.name, weights.dtype.name))
    if variant is None:
        raise Unserved(f"it has {weights.dtype} weights for {source.dtype} activations")
    if (
        len(weights.shape) != rank
        or not weights.count
        or result.shape[-1:] != (weights.shape[axis],)
    ):
        raise Unserved(f"its {show_shape(weights.shape)} filter does not fit its output")
    if "scale" not in weights.parts or weights.grid or weights.axis not in (None, axis):
        raise Unserved("its weights are not quantised per tensor or per output channel")
    scales = arrays.load(weights.parts["scale"]).reshape(-1)
    zero_points = arrays.load(weights.parts["zero_point"]).reshape(-1)
    if not (np.isfinite(scales) & (scales >= 0)).all():
        raise Unserved("a scale of its weights is negative or not finite")
    if zero_points.any() and (op.kind != "FULLY_CONNECTED" or variant != "s8" or len(scales) > 1):
        raise Unserved("its weights have a zero point")

    bias = _bias(op, variant, weights.shape[axis])
    rescale = source.scale * scales.astype(np.float64) / result.scale
    function = op.settings.activation
    return Weighted(source, result, weights, bias, variant, rescale, int(zero_points[0]), function)


def _bias(op: Operator, variant: str, channels: int) -> Tensor:
    """Zeros for a layer that has none, so that every call looks the same."""
    allowed = (_INT64, INT32) if variant == "s16" else (INT32,)
    if len(op.inputs) < 3 or op.inputs[2] is None:
        narrow = op.settings.int32_sums
        return arrays.from_array("", np.zeros(channels, (INT32 if narrow else allowed[0]).numpy))
    bias = _constant(op, 2, "bias")
    if bias.dtype not in allowed or bias.count != channels:
        raise Unserved(f"its bias is {bias.count} of {bias.dtype}, not {channels} of {allowed[0]}")
    return Tensor("", bias.dtype, (channels,), bias.data)  # no kernel needs its scales


def _constant(op: Operator, index: int, role: str) -> Tensor:
    tensor = operand(op, index).constant
    if not isinstance(tensor, Tensor):
        raise Unserved(f"its {role} is {tensor.why if tensor else 'not a constant'}")
    return tensor


def _constants(layer: Layer, found: Weighted, filter_dims: Shape) -> tuple[Field, Field, Field]:
    """The weights and bias, and then the input offset, output offset and activation range."""
    layer.add("weights", found.weights)
    layer.add("bias", found.bias)
    layer.dims("filter", filter_dims)
    layer.listing("bias_dims", 1, 1, 1, found.bias.count)
    layer.values(input_offset=-found.source.zero_point)
    output_offset = output_stage(layer, found.result)
    return Symbol("input_offset"), output_offset, clamp(layer, found.function, found.result)


def _per_channel(layer: Layer, found: Weighted) -> None:
    _multipliers(layer, np.broadcast_to(found.rescale, found.bias.shape))
    layer.listing("quant_params", pointer("multiplier"), pointer("shift"))


def _multipliers(layer: Layer, rescale: Array) -> None:
    if rescale.max() >= 2**30:
        raise Unserved("its output's scale is too small for a 32-bit multiplier")
    multiplier, shift = multiplier_and_shift(rescale)
    layer.values(multiplier=multiplier, shift=shift)
