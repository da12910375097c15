"""Merges a BatchNorm into the layer before it: w * k and (b - mean) * k + offset, per channel."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import NamedTuple

import numpy as np

from paramgen.core import arrays
from paramgen.core.arrays import Array
from paramgen.core.dtypes import FLOAT32, DType
from paramgen.core.errors import Error, nearest
from paramgen.core.items import Item, Refused, hints_of, tensor_of
from paramgen.core.tensor import Tensor, show_shape
from paramgen.transforms import floats, moves, shapes
from paramgen.transforms.options import FoldBatchnorm


class Folded(NamedTuple):
    weights: Tensor
    bias: Tensor
    consumed: tuple[str, ...]  # the names of the BatchNorm's tensors


class _Naming(NamedTuple):
    framework: str
    mean: str
    variance: str
    scale: tuple[str, ...]
    offset: tuple[str, ...]


_NAMINGS = (
    _Naming("PyTorch", "running_mean", "running_var", ("weight", "gamma"), ("bias", "beta")),
    _Naming("Keras", "moving_mean:0", "moving_variance:0", ("gamma:0",), ("beta:0",)),
    _Naming("Keras", "moving_mean", "moving_variance", ("gamma",), ("beta",)),
    _Naming("Keras", "vars/2", "vars/3", ("vars/0",), ("vars/1",)),
    _Naming("Keras", "vars/0", "vars/1", (), ()),
    _Naming("Paddle", "_mean", "_variance", ("weight",), ("bias",)),
    _Naming("Paddle", "w_1", "w_2", ("w_0",), ("b_0",)),
    _Naming("Paddle", "mean", "variance", ("scale",), ("offset",)),
    _Naming("ONNX", "mean", "var", ("scale",), ("B", "bias")),
    _Naming("ONNX", "input_mean", "input_var", ("scale",), ("B", "bias")),
)
_BIASES = (
    (r"(?:depthwise_|pointwise_)?kernel(:0)?", r"bias\1"),
    (r"weights?", "bias"),
    (r"w(_0)?", r"b\1"),
    (r"W", "B"),
)
_LIKE_A_BIAS = re.compile(r"(.*)(?<![A-Za-z])(?:bias(?::0)?|b(?:_0)?|B|(?<=vars/)1)", re.DOTALL)


class _Norm(NamedTuple):
    framework: str
    stem: str  # what its tensors' names start with
    mean: Tensor
    variance: Tensor
    scale: Tensor | None
    offset: Tensor | None

    @property
    def tensors(self) -> list[Tensor]:
        return [t for t in (self.scale, self.offset, self.mean, self.variance) if t]


def bias_name(weights_name: str) -> str:
    """The name that its framework gives the bias beside these weights."""
    if numbered := re.fullmatch(r"(.*\bvars/)([0-9]{1,9})", weights_name):
        return f"{numbered[1]}{int(numbered[2]) + 1}"
    for ending, bias in _BIASES:
        name, found = re.subn(rf"(?<![A-Za-z]){ending}\Z", bias, weights_name, count=1)
        if found:
            return name
    return f"{weights_name}.bias"


def stray_biases(items: Mapping[str, Item]) -> list[Tensor]:
    """The biases whose layer has no other tensor, as happens when only the weights were renamed."""
    names = sorted(items)

    def is_alone(layer: str) -> bool:
        second = bisect_left(names, layer) + 1
        return second == len(names) or not names[second].startswith(layer)

    biases = ((tensor, _LIKE_A_BIAS.fullmatch(tensor.name)) for tensor in _usable(items))
    return [tensor for tensor, found in biases if found and is_alone(found[1])]


def _usable(items: Mapping[str, Item]) -> Iterator[Tensor]:
    return (tensor_of(item) for item in items.values() if not isinstance(item, Refused))


def fold(
    weights: Tensor, fold: FoldBatchnorm, items: Mapping[str, Item], strays: Sequence[Tensor]
) -> Folded:
    """The weights and bias of a layer that does the work of this one and of the BatchNorm."""
    norm = _find(fold.name, items)
    consumed = [tensor.name for tensor in norm.tensors]
    if weights.name in consumed:
        raise Error(f"it is part of BatchNorm {fold.name!r}; select only the layer's weights")
    bias = _bias(weights, norm, items, strays)
    vectors = [*norm.tensors, *([bias] if bias else [])]
    for tensor in (weights, *vectors):
        _check_float(tensor)
    of_weights, of_variance = (hints_of(items.get(t.name, t)) for t in (weights, norm.variance))
    if why := of_weights.unfoldable or of_variance.unfoldable:
        raise Error(f"BatchNorm {fold.name!r} cannot be folded: {why}; fold it before the export")
    axis = _channel_axis(weights, norm, of_weights.output_axis if fold.axis is None else fold.axis)
    channels = norm.mean.count
    for vector in vectors:
        if vector.count != channels or channels not in vector.shape:
            raise Error(
                f"{vector.name!r} has shape {show_shape(vector.shape)}, "
                f"but BatchNorm {fold.name!r} has {channels} channels"
            )
    usual = 1e-3 if norm.framework == "Keras" else 1e-5
    epsilon = next(e for e in (fold.epsilon, of_variance.epsilon, usual) if e is not None)
    dtype = weights.dtype if weights.dtype.bits > 32 else FLOAT32
    inner = prod(weights.shape[axis + 1 :])

    def scaled() -> Iterator[Array]:
        factors, done = _factors(norm, epsilon), 0

        def scale(rows: Array) -> Array:
            nonlocal done
            each = factors.take(np.arange(done, done + len(rows)) % channels)
            done += len(rows)
            return _rounded(lambda: floats.widen(rows, weights.dtype) * each[:, None], dtype)

        return moves.by_rows(weights, (inner,), scale) if weights.count else iter(())

    def shifted() -> Array:
        centred = _values(bias, 0) - _values(norm.mean, 0)
        return _rounded(lambda: centred * _factors(norm, epsilon) + _values(norm.offset, 0), dtype)

    counter = f"{norm.stem}num_batches_tracked"
    return Folded(
        replace(weights, dtype=dtype, data=arrays.joined_data(scaled, dtype)),
        Tensor(
            bias_name(weights.name),
            dtype,
            bias.shape if bias else (channels,),
            arrays.array_data(shifted, dtype),
        ),
        (*consumed, *([counter] if counter in items else [])),
    )


def _find(name: str, items: Mapping[str, Item]) -> _Norm:
    layer = name.rpartition("/")[2]
    for stem in (f"{name}.", f"{name}/", f"{name}_", f"{name}/{layer}/", name):
        for naming in _NAMINGS:
            mean, variance = items.get(stem + naming.mean), items.get(stem + naming.variance)
            if mean and variance:
                scale, offset = (
                    next((tensor_of(items[stem + e]) for e in ends if stem + e in items), None)
                    for ends in (naming.scale, naming.offset)
                )
                norm = _Norm(
                    naming.framework, stem, tensor_of(mean), tensor_of(variance), scale, offset
                )
                if not (scale and offset):
                    _check_complete(norm, items)
                return norm
    endings = "|".join(naming.variance for naming in _NAMINGS if naming.scale)
    prefixes = {m[1]: None for other in items if (m := re.fullmatch(f"(.+?).(?:{endings})", other))}
    raise Error(
        f"no BatchNorm's mean and variance have names that start with {name!r}, as "
        f"'{name}.running_mean' would; {nearest(name, prefixes)}"
    )


def _check_complete(norm: _Norm, items: Mapping[str, Item]) -> None:
    """Refuse a BatchNorm that seems to have its scale or offset under an unknown name."""
    known = {tensor.name for tensor in norm.tensors}
    for tensor in _usable(items):
        name = tensor.name
        if name.startswith(norm.stem) and tensor.shape == norm.mean.shape and name not in known:
            raise Error(
                f"cannot tell which of the BatchNorm's tensors, such as {name!r}, is which; "
                "`rename` them to end in moving_mean, moving_variance, and gamma or beta (Keras), "
                "or in running_mean, running_var, and weight or bias (all others)"
            )


def _bias(
    weights: Tensor, norm: _Norm, items: Mapping[str, Item], strays: Sequence[Tensor]
) -> Tensor | None:
    name = bias_name(weights.name)
    if name in (tensor.name for tensor in norm.tensors):
        raise Error(f"its bias would be {name!r}, which is the BatchNorm's; `rename` the weights")
    if name in items:
        return tensor_of(items[name])
    # The weights follow no framework's naming, so any vector could be their bias.
    any_name = name == f"{weights.name}.bias"
    for other in _usable(items) if any_name else strays:
        if other.shape == norm.mean.shape and other not in norm.tensors:
            raise Error(
                f"cannot tell whether {other.name!r} is its bias; `rename` the weights to "
                "LAYER.weight, and the layer's bias, if it has one, to LAYER.bias"
            )
    return None


def _check_float(tensor: Tensor) -> None:
    if tensor.dtype.kind != "float" or tensor.encoding:
        kind = f"{'quantised ' if tensor.encoding else ''}{tensor.dtype}"
        raise Error(
            f"a BatchNorm can be folded only in floats, and {tensor.name!r} is {kind}; "
            "start from the float checkpoint, and `quantize` the result"
        )


def _channel_axis(weights: Tensor, norm: _Norm, given: int | None) -> int:
    """The axis of the output channels. If two axes count them together, it is the later one."""
    shape, channels, name = weights.shape, norm.mean.count, weights.name.lower()
    transposed = "transpose" in name
    if given is not None:
        axis = given
    elif norm.framework == "Keras":
        axis = -2 if transposed else -1
        if len(shape) > 2 and not transposed and shape[-1] != channels == prod(shape[-2:]):
            # Depthwise weights count their channels as inputs times a multiplier.
            return len(shape) - 1
    elif len(shape) == 2 and (norm.framework == "ONNX" or "matmul" in name):
        if shape[0] == shape[1]:
            raise Error(
                f"either axis of shape {show_shape(shape)} could be the output channels; give "
                "`fold_batchnorm` an `axis`: 1 for MatMul, 0 for Gemm with transB"
            )
        axis = int(shape[1] == channels)
    else:
        axis = int(norm.framework == "Paddle" and (transposed or len(shape) == 2))
    axis = shapes.axis_of(weights, axis)
    if shape[axis] != channels:
        raise Error(
            f"the BatchNorm has {channels} channels, but axis {axis} of shape {show_shape(shape)} "
            f"has {shape[axis]}; name the BatchNorm after this layer, or give the output `axis`"
        )
    return axis


def _values(tensor: Tensor | None, absent: float) -> Array:
    if tensor is None:
        return np.array(absent, np.float64)
    return floats.widen(arrays.load(tensor), tensor.dtype).astype(np.float64).reshape(-1)


def _factors(norm: _Norm, epsilon: float) -> Array:
    variance = _values(norm.variance, 1)
    if len(bad := np.flatnonzero(~(variance + epsilon > 0))):
        raise Error(
            f"{norm.variance.name!r} has {variance[bad[0]]:g} at index {bad[0]}, and a variance "
            f"plus epsilon ({epsilon:g}) must be positive"
        )
    factors: Array = _values(norm.scale, 1) / np.sqrt(variance + epsilon)
    return factors


def _rounded(compute: Callable[[], Array], dtype: DType) -> Array:
    with np.errstate(all="ignore"):
        result = compute().astype(dtype.numpy)
    if not np.isfinite(result).all():
        raise Error(f"folding the BatchNorm gives a value that is not finite in {dtype}")
    return result
