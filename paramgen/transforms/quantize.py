"""Quantisation: elements that stand for (element - zero_point) * scale."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from math import lcm, prod
from typing import NamedTuple

import numpy as np

from paramgen.core import arrays
from paramgen.core.arrays import Array
from paramgen.core.dtypes import FLOAT32, INT32, DType
from paramgen.core.errors import Error
from paramgen.core.stream import Chunk, Data
from paramgen.core.tensor import Grid, Part, Shape, Tensor, axis_grid, show_shape
from paramgen.manifest.model import Options
from paramgen.transforms import channels, floats
from paramgen.transforms.convert import Fit, clip_counter, real_values
from paramgen.transforms.options import Quantize, Scale
from paramgen.transforms.rounding import (
    Fitted,
    fit_floats,
    fit_integers,
    round_in_place,
    show_element,
    show_range,
    working_type,
)
from paramgen.transforms.scales import (
    Scales,
    check_scheme,
    choose,
    multiplier_and_shift,
    stored_range,
)
from paramgen.transforms.work import Conversion, Converted

Find = Callable[[str], Tensor]
Biases = Sequence[tuple[Tensor, Options]]


class _Task(NamedTuple):
    source: Tensor  # These are the real values.
    dtype: DType
    options: Options
    how: Quantize
    axis: int | None

    @property
    def grid(self) -> Grid:
        return axis_grid(self.source.shape, self.axis)

    @property
    def channels(self) -> int:
        return 1 if self.axis is None else self.source.shape[self.axis]


def quantize(
    tensor: Tensor, dtype: DType, options: Options, find: Find, biases: Biases = ()
) -> Converted:
    """The tensor's real values, quantised as `options["quantize"]` says.

    `biases` are the tensors whose `bias_of` names this one, before their own conversion.
    """
    how, source = options["quantize"], real_values(tensor)
    assert how is not None
    if not dtype.can_hold_quantized:
        raise Error(
            f"`quantize` needs an integer or 8-bit float `dtype`, such as int8, not {dtype}"
        )
    if source.dtype.kind == "complex":
        raise Error(f"{tensor.dtype} cannot be quantised; save the parts as two real tensors")
    task = _Task(source, dtype, options, how, _axis(how.axis, source.shape))
    if how.scheme:
        check_scheme(how.scheme, dtype)
        chosen = _Chosen(task, how.scheme, partial(_least_scales, task, biases, find))
        parts: dict[Part, Tensor] = {
            "scale": _part(task, FLOAT32, lambda: chosen.scales().scale),
            "zero_point": _part(task, INT32, lambda: chosen.scales().zero_point),
        }
        if how.shift:
            parts["shift"] = _part(task, INT32, lambda: np.frexp(chosen.scales().scale)[1] - 1)
        data: Data = chosen.data
        counter = None
    else:
        if how.bias_of is not None:
            task, parts = _bias_parts(task, how.bias_of, find)
        else:
            parts = _given_parts(task, find)

        def prepare() -> Fit:
            scales = Scales(arrays.load(parts["scale"]), arrays.load(parts["zero_point"]))
            return partial(_apply_given, task, scales)

        data = partial(_stream, task, prepare)
        counter = clip_counter(prepare, source, options)
    result = replace(source.with_parts(parts), dtype=dtype, data=data, axis=task.axis)
    return Converted(result, Conversion(tensor, counter))


def _axis(axis: int | None, shape: Shape) -> int | None:
    if axis is not None and not -len(shape) <= axis < len(shape):
        raise Error(
            f"`quantize` has axis {axis}, which shape {show_shape(shape)} lacks; "
            "count axes from 0, or leave `axis` out for one scale"
        )
    return None if axis is None else axis % len(shape)


def _part(task: _Task, dtype: DType, make: Callable[[], Array], name: str = "") -> Tensor:
    """A part with an entry per channel, from that many entries or from one."""
    shape = (task.channels,)
    return Tensor(
        name, dtype, shape, arrays.array_data(lambda: np.broadcast_to(make(), shape), dtype)
    )


def _stream(task: _Task, prepare: Callable[[], Fit]) -> Iterator[Chunk]:
    compute = prepare()
    yield from arrays.mapped(
        lambda start, block: compute(start, block).stored, task.source, task.dtype
    )()


def _apply(task: _Task, grid: Grid, scales: Scales, start: int, values: Array) -> Fitted:
    """Quantise a block in the precision of TFLite and ONNX: float32, if that holds the result."""
    dtype, precision = task.dtype, working_type(task.dtype)
    single = values.astype(precision, copy=False)
    scaled = np.empty_like(single) if single is values else single
    if scales.inverse is None:
        channels.apply(np.divide, single, scales.scale, grid, start, scaled)
    else:
        channels.apply(np.multiply, single, scales.inverse, grid, start, scaled)
    if dtype.kind == "float":
        limit = 2 * floats.largest(dtype)  # This is out of range, but still finite.
        return fit_floats(np.clip(scaled, -limit, limit, out=scaled), dtype)
    round_in_place(scaled, task.options["rounding"], dtype)
    if scales.zero_point.any():
        channels.apply(np.add, scaled, scales.zero_point.astype(precision), grid, start, scaled)
    # The greatest magnitude becomes the greatest element, so nothing needs clipping.
    if scales.inverse is not None:
        return Fitted(scaled.astype(dtype.numpy))
    return fit_integers(scaled, values, dtype, stored_range(task.how.scheme, dtype))


def _refuse(task: _Task, start: int, values: Array, refused: Array, reason: str = "") -> None:
    """Raise an error for the first refused value, if any. A finite one is refused for `reason`."""
    if refused.any():
        first = int(refused.argmax())
        found = show_element(values[first], start + first, task.source.shape)
        if not np.isfinite(values[first]):
            reason = "cannot be quantised; fix the source, or keep a float dtype"
        raise Error(f"{found} {reason}")


class _Chosen:
    """Quantises with the scales that a scheme chooses, and keeps them once they are known."""

    def __init__(self, task: _Task, scheme: str, floor: Callable[[], Array]) -> None:
        self._task, self._scheme, self._floor = task, scheme, floor
        self._scales: Scales | None = None

    def scales(self) -> Scales:
        if self._scales is None:
            task = self._task
            least, most = np.zeros(task.channels), np.zeros(task.channels)
            for found in arrays.map_blocks(self._extremes, task.source):
                for span, low, high in found:
                    np.minimum(least[span], low, out=least[span])
                    np.maximum(most[span], high, out=most[span])
            with np.errstate(all="ignore"):
                self._scales = choose(self._scheme, task.dtype, least, most, self._floor())
        return self._scales

    def data(self) -> Iterator[Chunk]:
        task = self._task
        row = task.source.count // max(task.channels, 1)
        leading = task.axis is None or prod(task.source.shape[: task.axis]) == 1
        if leading and 0 < row <= arrays.BLOCK:
            return self._in_one_pass(row)
        return _stream(task, lambda: partial(_apply, task, task.grid, self.scales()))

    def _in_one_pass(self, row: int) -> Iterator[Chunk]:
        """Where a block holds whole channels, find their scales while it is in the cache."""
        task, floor = self._task, self._floor()

        def compute(start: int, values: Array) -> tuple[Chunk, Scales]:
            [(span, least, most)] = self._extremes(start, values)
            scales = choose(self._scheme, task.dtype, least, most, floor[span])
            stored = _apply(task, ((len(least), 1), (row, 0)), scales, 0, values).stored
            return arrays.pack(stored, task.dtype), scales

        found = []
        for chunk, scales in arrays.map_blocks(compute, task.source, lcm(row, 8)):
            found.append((scales.scale, scales.zero_point))
            yield chunk
        self._scales = Scales(*map(np.concatenate, zip(*found, strict=True)))

    def _extremes(self, start: int, values: Array) -> list[tuple[slice, Array, Array]]:
        """Runs of channels, with the least and greatest value that the block has in each."""
        single, found = values.astype(working_type(self._task.dtype), copy=False), []
        for box in channels.boxes(self._task.grid, start, len(values)):
            others = tuple(axis for axis, size in enumerate(box.channels.shape) if size == 1)
            low = box.of(single).min(others, initial=0).reshape(-1)
            high = box.of(single).max(others, initial=0).reshape(-1)
            if not (low.min() >= -_LARGEST and high.max() <= _LARGEST):
                reason = f"is too large to quantise; the limit is {_LARGEST:.3g}"
                _refuse(self._task, start, values, ~(np.abs(single) <= _LARGEST), reason)
            first = box.channels.item(0)
            found.append((slice(first, first + len(low)), low, high))
        return found


_LARGEST = floats.largest(FLOAT32)


def _apply_given(task: _Task, scales: Scales, start: int, values: Array) -> Fitted:
    fitted = _apply(task, task.grid, scales, start, values)
    if fitted.clipped is None:
        return fitted
    refused = ~np.isfinite(values)
    if task.options["overflow"] != "saturate":
        refused |= fitted.clipped
    if refused.any():
        box = next(channels.boxes(task.grid, start + int(refused.argmax()), 1))
        scale, zero = (table[box.channels.item()] for table in scales[:2])
        cure = "give a larger scale"
        if task.how.bias_of is not None:
            cure = f"its weights are too small for it: quantise {task.how.bias_of!r} with no `axis`"
        reason = (
            f"does not fit {task.dtype} ({show_range(task.dtype)}) with scale {scale!s} and zero "
            f"point {zero}; {cure}, choose a wider dtype, or clip it with `overflow: saturate`"
        )
        _refuse(task, start, values, refused, reason)
    return fitted


def _numbers(key: str, given: Scale, find: Find) -> Tensor:
    """Numbers written in the manifest, or the values of the tensor that it names."""
    if not isinstance(given, str):
        return arrays.from_array("", np.array(given, np.float64))
    named = replace(real_values(find(given)), name=given)
    if named.dtype.kind == "complex":
        raise Error(f"`{key}` names {given!r}, which is complex; name a tensor of real numbers")
    return named


def _positive(key: str, numbers: Array) -> Array:
    """Scales as the device will hold them."""
    with np.errstate(all="ignore"):
        single = numbers.astype(np.float32).reshape(-1)
    if (bad := ~(np.isfinite(single) & (single > 0))).any():
        raise Error(
            f"{key} is {numbers.flat[bad.argmax()]!s} at index {bad.argmax()}; "
            "a scale must be positive and finite as a float32"
        )
    return single


def _given_parts(task: _Task, find: Find) -> dict[Part, Tensor]:
    assert task.how.scale is not None
    scale = _numbers("scale", task.how.scale, find)
    zero = _numbers("zero_point", task.how.zero_point or (0,), find)
    for key, numbers in ("scale", scale), ("zero_point", zero):
        if numbers.count not in (1, task.channels):
            raise Error(
                f"`{key}` has {numbers.count} values for shape {show_shape(task.source.shape)}; "
                + (
                    "give one, or say which `axis` they go along"
                    if task.axis is None
                    else f"give one, or {task.channels} for axis {task.axis}"
                )
            )

    def zero_points() -> Array:
        points = arrays.load(zero).astype(np.float64).reshape(-1)
        low, high = (0, 0) if task.dtype.kind == "float" else task.dtype.range
        low, high = max(low, INT32.range[0]), min(high, INT32.range[1])
        if (bad := (points != np.floor(points)) | (points < low) | (points > high)).any():
            allowed = f"a whole number from {low} to {high}" if high else "0"
            raise Error(
                f"`zero_point` is {points[bad.argmax()]:.12g} at index {bad.argmax()}; "
                f"for {task.dtype} it must be {allowed}"
            )
        return points

    scales = cache(lambda: _positive("`scale`", arrays.load(scale)))
    return {
        "scale": _part(task, FLOAT32, scales, scale.name),
        "zero_point": _part(task, INT32, cache(zero_points), zero.name),
    }


def _bias_parts(task: _Task, name: str, find: Find) -> tuple[_Task, dict[Part, Tensor]]:
    """The parts of the bias that goes with the weights `name`, and the task with its axis."""
    if task.dtype.kind != "int":
        raise Error(f"a bias is a signed integer, not {task.dtype}; use `dtype: int32` or int64")
    weights = find(name).parts.get("scale")
    if weights is None:
        raise Error(f"`bias_of` names {name!r}, which is not quantised; give it a `quantize` too")
    shape = task.source.shape
    if task.axis is None and weights.count != 1 and task.source.count in shape:
        task = task._replace(axis=shape.index(task.source.count))
    if weights.count not in (1, task.channels):
        raise Error(
            f"{name!r} has {weights.count} scales, which do not match a bias of shape "
            f"{show_shape(shape)}; quantise it along its output channels, or with no `axis`"
        )

    input_scale = _activation_scale("input_scale", task.how.input_scale, find)
    product = cache(lambda: input_scale() * arrays.load(weights).reshape(-1))
    parts: dict[Part, Tensor] = {
        "scale": _part(
            task,
            FLOAT32,
            lambda: _positive(f"`input_scale` times the scale of {name!r}", product()),
        ),
        "zero_point": _part(task, INT32, lambda: np.zeros(1)),
    }
    if task.how.output_scale is not None:
        output_scale = _activation_scale("output_scale", task.how.output_scale, find)
        rescale = cache(lambda: multiplier_and_shift(product() / output_scale()))
        parts["multiplier"] = _part(task, INT32, lambda: rescale()[0])
        parts["shift"] = _part(task, INT32, lambda: rescale()[1])
    return task, parts


def _activation_scale(key: str, given: Scale | None, find: Find) -> Callable[[], Array]:
    assert given is not None
    numbers = _numbers(key, given, find)
    if numbers.count != 1:
        raise Error(f"`{key}` has {numbers.count} values; an activation has one scale")
    return lambda: _positive(f"`{key}`", arrays.load(numbers)).astype(np.float64)


def _least_scales(task: _Task, biases: Biases, find: Find) -> Array:
    """The least weight scales at which each bias fills at most half its range, as in TFLite.

    Trained networks have dead channels, whose own scales would leave their biases no room.
    """
    least = np.zeros(task.channels)
    for bias, options in biases:
        assert options["quantize"] is not None
        if options["dtype"] and options["dtype"].bits >= 32 and task.channels in (1, bias.count):
            sizes = np.abs(arrays.load(real_values(bias))).astype(np.float64).reshape(-1)
            sizes[~np.isfinite(sizes)] = 0  # These are refused when the bias itself is quantised.
            input_scale = _activation_scale("input_scale", options["quantize"].input_scale, find)()
            needed = 2 * sizes / (float(options["dtype"].range[1]) * input_scale)
            least = np.maximum(least, needed.max(initial=0) if task.channels == 1 else needed)
    return least
