"""Small tensors for the tests of steps that move elements, and what such tensors stand for."""

from dataclasses import replace

import numpy as np

from paramgen.core import arrays
from paramgen.core.dtypes import DTYPES
from paramgen.core.tensor import encoding_of


def counting(shape, dtype="int32"):
    """A tensor whose elements count from 1, and those elements."""
    values = np.arange(1, np.prod(shape, dtype=int) + 1).astype(dtype).reshape(shape)
    return arrays.from_array("w", values), values


def per_channel(shape, axis, dtype="int8", seed=0):
    """A random quantised tensor with a scale, zero point, multiplier and shift per channel."""
    rng = np.random.default_rng(seed)
    low, high = DTYPES[dtype].range
    channels = shape[axis]
    parts = {
        "scale": rng.uniform(2, 3, channels).astype("f4"),
        "zero_point": rng.integers(low, high + 1, channels, "i4"),
        "multiplier": rng.integers(1, 2**31, channels, "i4"),
        "shift": rng.integers(-9, 0, channels, "i4"),
    }
    tensor = arrays.from_array("w", rng.integers(low, high + 1, shape), DTYPES[dtype])
    parts = {kind: arrays.from_array(f"w_{kind}", part) for kind, part in parts.items()}
    return replace(tensor, encoding=encoding_of(parts), axis=axis)


def stored(tensor):
    """A tensor's elements, once its stream is seen to keep the rules of `Data`."""
    sizes = [len(chunk) for chunk in tensor.data()]
    assert sum(sizes) == tensor.nbytes
    assert all(size % tensor.dtype.bits == 0 for size in sizes[:-1])
    return arrays.load(tensor)


def real(tensor):
    """(element - zero_point) * scale, with each element's channel taken from the grid."""
    sizes, steps = zip(*tensor.channel_grid, strict=True)
    channel = np.tensordot(steps, np.indices(sizes), 1).reshape(tensor.shape)
    scale, zero = (stored(tensor.parts[kind]) for kind in ("scale", "zero_point"))
    zero = zero[channel] if len(zero) > 1 else zero[0]
    return (stored(tensor).astype(int) - zero) * (scale[channel] if len(scale) > 1 else scale[0])
