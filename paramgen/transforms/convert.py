"""Conversion between dtypes, always through the real values that stored elements stand for."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from paramgen.core import arrays
from paramgen.core.arrays import Array
from paramgen.core.dtypes import DTYPES, FLOAT32, DType
from paramgen.core.errors import Error
from paramgen.core.stream import Chunk, Data
from paramgen.core.tensor import Shape, Tensor
from paramgen.manifest.model import Options
from paramgen.transforms import channels, floats
from paramgen.transforms.rounding import (
    Fitted,
    ends_at_one,
    fit_floats,
    fit_integers,
    round_in_place,
    show_element,
    show_range,
    working_type,
)
from paramgen.transforms.work import Conversion, Converted

# It converts a block, given the flat index at which that starts.
Fit = Callable[[int, Array], Fitted]


def convert(tensor: Tensor, dtype: DType, options: Options) -> Converted:
    """The tensor's real values in another dtype."""
    if dtype == tensor.dtype and tensor.encoding is None:
        return Converted(tensor)
    source = real_values(tensor)
    if source.dtype.kind == "complex" and dtype.kind != "complex":
        raise Error(
            f"{tensor.dtype} cannot become {dtype}, which would lose the imaginary parts; "
            "choose a complex dtype, or save the parts as two tensors"
        )
    if dtype == source.dtype:
        return Converted(source)
    step = {"float": _to_float, "complex": _to_complex}.get(dtype.kind, _to_integer)
    compute = partial(step, dtype, options, source.shape)
    data = arrays.mapped(lambda start, block: compute(start, block).stored, source, dtype)
    counter = clip_counter(lambda: compute, source, options)
    return Converted(replace(source, dtype=dtype, data=data), Conversion(tensor, counter))


def clip_counter(
    prepare: Callable[[], Fit], source: Tensor, options: Options
) -> Callable[[], int] | None:
    """A function that counts the values that `overflow: saturate` clips, if that is set."""

    def count() -> int:
        compute = prepare()
        masks = arrays.map_blocks(lambda start, block: compute(start, block).clipped, source)
        return sum(int(np.count_nonzero(mask)) for mask in masks if mask is not None)

    return count if options["overflow"] == "saturate" else None


def real_values(tensor: Tensor) -> Tensor:
    """What the stored elements stand for, with no parts, in a dtype that numpy computes with."""
    if not tensor.dtype.is_number:
        raise Error(f"{tensor.name!r} holds {tensor.dtype}s, but plain numbers are needed here")
    if tensor.decoded is not None:
        return replace(real_values(tensor.decoded), name=tensor.name)
    if tensor.dtype.kind == "palette":
        palette = tensor.parts["palette"].dtype
        tensor = replace(tensor, dtype=palette, data=_looked_up(tensor))
    is_quantized = "scale" in tensor.parts and not tensor.dtype.needs_scale
    dtype, data = _dequantized(tensor) if is_quantized else _widened(tensor)
    return Tensor(tensor.name, dtype, tensor.shape, data, layout=tensor.layout)


def _looked_up(tensor: Tensor) -> Data:
    def data() -> Iterable[Chunk]:
        palette = tensor.parts["palette"]
        table = arrays.load(palette)

        def compute(start: int, indices: Array) -> Array:
            places = channels.row_offsets(table, tensor.channel_grid, start, len(indices))
            places += indices
            return table.take(places)

        return arrays.mapped(compute, tensor, palette.dtype)()

    return data


def _dequantized(tensor: Tensor) -> tuple[DType, Data]:
    """As the runtime computes it: (float)(element - zero_point) * scale."""

    def data() -> Iterable[Chunk]:
        dtype, grid = tensor.dtype, tensor.channel_grid
        scale = arrays.load(tensor.parts["scale"]).reshape(-1)
        zero = arrays.load(tensor.parts["zero_point"]).reshape(-1)
        shifted = zero.any()
        # Subtract in a type that holds both sides exactly, so that the result is rounded only once.
        wide = dtype.bits > 16 or (zero.astype(np.float32) != zero).any()
        exact = np.float64 if shifted and wide else np.float32
        zero = zero.astype(exact)

        def compute(start: int, block: Array) -> Array:
            values = (floats.widen(block, dtype) if dtype.kind == "float" else block).astype(exact)
            if shifted:
                channels.apply(np.subtract, values, zero, grid, start, values)
            values = values.astype(np.float32, copy=False)
            return channels.apply(np.multiply, values, scale, grid, start, values)

        return arrays.mapped(compute, tensor, FLOAT32)()

    return FLOAT32, data


def _widened(tensor: Tensor) -> tuple[DType, Data]:
    dtype = tensor.dtype
    compute: Callable[[int, Array], Array]
    if dtype.kind == "fixed":
        wide = DTYPES[np.dtype(working_type(dtype)).name]
        unit = 2.0**-dtype.fraction
        compute = lambda _, block: np.multiply(block, unit, dtype=wide.numpy)  # noqa: E731
    elif dtype.name == "complex32":
        wide = DTYPES["complex64"]
        compute = lambda _, block: block.view("<f2").astype("<f4").view("<c8")  # noqa: E731
    elif dtype.kind == "float" and np.dtype(dtype.numpy).kind != "f":
        wide = FLOAT32
        compute = lambda _, block: floats.widen(block, dtype)  # noqa: E731
    elif dtype.bits < 8:
        wide = DTYPES[f"{dtype.kind}8"]
        compute = lambda _, block: block  # noqa: E731
    else:
        return dtype, tensor.data
    return wide, arrays.mapped(compute, tensor, wide)


def _to_float(dtype: DType, options: Options, shape: Shape, start: int, values: Array) -> Fitted:
    if values.dtype == np.float16:
        values = floats.widen(values, DTYPES["float16"])
    fitted = fit_floats(values, dtype)
    _check(fitted.clipped, values, dtype, options, shape, start)
    return fitted


def _to_complex(dtype: DType, options: Options, shape: Shape, start: int, values: Array) -> Fitted:
    half = DTYPES[f"float{dtype.bits // 2}"]
    if values.dtype.kind == "c":
        halves = values.view(values.real.dtype)
    else:
        halves = np.zeros(2 * len(values), values.dtype)
        halves[::2] = values
    stored, outside = fit_floats(halves, half)
    if outside is not None:
        outside = outside[::2] | outside[1::2]
        _check(outside, values, half, options, shape, start)
    return Fitted(stored.view(dtype.numpy), outside)


def _to_integer(dtype: DType, options: Options, shape: Shape, start: int, values: Array) -> Fitted:
    inexact = None
    # A float64 would round a wide integer, so one that becomes 64-bit fixed point is shifted.
    is_exact = values.dtype.kind != "f" and (dtype.kind != "fixed" or dtype.bits == 64)
    if is_exact:
        whole = values
    else:
        precision = np.result_type(values.dtype, working_type(dtype))
        if dtype.kind == "fixed":
            whole = np.multiply(values, 2.0**dtype.fraction, dtype=precision)
            round_in_place(whole, options["rounding"], dtype)
        elif options["rounding"]:
            whole = round_in_place(values.astype(precision), options["rounding"], dtype)
        else:
            whole = np.rint(values, dtype=precision)
            inexact = whole != values
    shift = dtype.fraction if is_exact else 0
    low, high = dtype.range
    stored, outside = fit_integers(whole, values, dtype, (-(-low >> shift), high >> shift))
    if shift:
        stored <<= shift
        if outside is not None:
            stored[outside] = np.array([low, high], stored.dtype)[(values[outside] > 0).astype(int)]
    if outside is not None:
        if ends_at_one(dtype):
            outside &= ~((values > 0) & (values <= 1))
        inexact = np.isnan(values) if inexact is None else inexact
    _check(outside, values, dtype, options, shape, start, inexact)
    return Fitted(stored, outside)


def _check(
    outside: Array | None,
    values: Array,
    dtype: DType,
    options: Options,
    shape: Shape,
    start: int,
    inexact: Array | None = None,
) -> None:
    """Refuse the first value that is out of range and may not be clipped, or has no integer."""
    refused = (inexact, None if options["overflow"] == "saturate" else outside)
    firsts = [int(mask.argmax()) for mask in refused if mask is not None and mask.any()]
    if not firsts:
        return
    first = min(firsts)
    value = values[first]
    found = show_element(value, start + first, shape)
    if inexact is None or not inexact[first]:
        raise Error(
            f"{found} does not fit {dtype}, which holds {show_range(dtype)}; "
            "choose a dtype with a wider range, or clip it with `overflow: saturate`"
        )
    if np.isnan(value):
        raise Error(
            f"{found} cannot become {dtype}, which has no NaN; fix it, or keep a float dtype"
        )
    raise Error(
        f"{found} is not a whole number, as {dtype} needs; scale the tensor with "
        "`quantize: {scheme: symmetric}`, or round it with `rounding: away`, `even` or `truncate`"
    )
