"""What a tensor's stored elements stand for: scales and zero points, or something unknown."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from math import gcd, prod

from paramgen.core import stream
from paramgen.core.dtypes import DTYPES, FLOAT32, INT32, DType
from paramgen.core.errors import Error
from paramgen.core.items import Refused
from paramgen.core.late import arrays, np
from paramgen.core.stream import Chunk, Data
from paramgen.core.tensor import Layout, Opaque, Part, Shape, Tensor

_SCALE_TYPES = ("float16", "bfloat16", "float32", "float64")


def quantized(
    tensor: Tensor,
    scale: Tensor | Refused,
    zero_point: Tensor | Refused | None,
    axis: int,
    block: int = 0,
) -> Tensor:
    """`tensor` with one scale, one for each index of `axis`, or one for each `block` along it."""
    if isinstance(scale, Refused) or scale.dtype.name not in _SCALE_TYPES:
        return undecodable(tensor, "its scales are not ordinary floats")
    if zero_point is None:
        zeros = stream.computed(partial(bytes, 4 * scale.count))
        zero_point = Tensor("", INT32, scale.shape, zeros)
    if isinstance(zero_point, Refused) or zero_point.count not in (1, scale.count):
        return undecodable(tensor, "its zero points do not match its scales")
    parts: dict[Part, Tensor] = {
        "scale": _part(scale, FLOAT32, scale.count),
        "zero_point": _part(zero_point, INT32, scale.count),
    }
    if scale.count == 1:
        return tensor.with_parts(parts)
    shape = tensor.shape
    if not -len(shape) <= axis < len(shape) or block < 0:
        return undecodable(tensor, f"it has no axis {axis} for its scales to lie along")
    axis %= len(shape)
    outer, size, inner = prod(shape[:axis]), shape[axis], prod(shape[axis + 1 :])
    if scale.count != (outer * -(-size // block) * inner if block else size):
        return undecodable(tensor, f"its {scale.count:,} scales do not fit its shape")
    if not block:
        return replace(tensor.with_parts(parts), axis=axis)
    # A grid cannot have a short last block, so smaller blocks of equal size stand in.
    step = gcd(size, block)
    if step != block:
        parts = {key: _reblocked(part, size, inner, block, step) for key, part in parts.items()}
    grid = (outer, size // step * inner), (size // step, inner), (step, 0), (inner, 1)
    return replace(tensor.with_parts(parts), axis=axis, grid=grid)


def bit_patterns(name: str, encoding: str, bits: int, shape: Shape, data: Data) -> Tensor:
    """Elements of a type that has no dtype here. They pass through as unsigned integers."""
    tensor = Tensor(name, DTYPES[f"uint{bits}"], shape, data, layout=Layout(encoding, shape))
    return undecodable(tensor, f"it is of type {encoding}, which cannot be converted")


def undecodable(tensor: Tensor, why: str) -> Tensor:
    """`tensor`, whose stored elements can be embedded but never taken for its real values."""

    def fail() -> Iterator[Chunk]:
        raise Error(
            f"the real values of {tensor.name!r} are unknown: {why}; "
            "remove its `dtype` to embed it as it is stored"
        )

    shape = tensor.layout.logical_shape if tensor.layout else tensor.shape
    return replace(tensor, encoding=Opaque(Tensor(tensor.name, FLOAT32, shape, fail)))


def _part(tensor: Tensor, dtype: DType, count: int) -> Tensor:
    if tensor.dtype == dtype and tensor.count == count:
        return Tensor(tensor.name, dtype, (count,), tensor.data)

    def widen() -> Chunk:
        values = arrays.load(tensor).reshape(-1)
        if tensor.dtype.name == "bfloat16":
            values = (values.astype("<u4") << 16).view("<f4")
        with np.errstate(all="ignore"):
            wide = values.astype(dtype.numpy)
        if dtype == INT32 and (wide != values).any():
            raise Error(f"the zero point {values[wide != values][0]} is not a 32-bit integer")
        return arrays.pack(np.broadcast_to(wide, count), dtype)

    name = tensor.name if tensor.count == count else ""
    return Tensor(name, dtype, (count,), stream.computed(widen))


def _reblocked(part: Tensor, size: int, inner: int, block: int, step: int) -> Tensor:
    """A value for each `block` of an axis, repeated to give one for each `step`."""
    blocks = -(-size // block)

    def repeat() -> Chunk:
        values = arrays.load(part).reshape(-1, blocks, inner)
        return arrays.pack(values[:, [at // block for at in range(0, size, step)]], part.dtype)

    return Tensor("", part.dtype, (part.count // blocks * size // step,), stream.computed(repeat))
