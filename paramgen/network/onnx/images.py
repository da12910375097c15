"""Nodes that slide over images. Their kernels take the channels last, and a signal as one row."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from paramgen.core.arrays import Array
from paramgen.core.errors import Error
from paramgen.core.tensor import Shape
from paramgen.network import limits
from paramgen.network.graph import DAMAGED, Value, constant
from paramgen.network.onnx import moves, weights
from paramgen.network.onnx.layout import Frame, Held
from paramgen.network.onnx.model import Constant, Node
from paramgen.network.onnx.translation import FLOAT, Coding, Translation


def _frame(shape: Shape) -> Frame:
    if len(shape) not in (3, 4):
        raise Error(f"it works in {len(shape) - 2} dimensions, and only 1 or 2 can run")
    return Frame.ordered(shape, (0, *range(2, len(shape)), 1))


def _pair(sizes: Sequence[int], default: int = 1) -> Shape:
    return (default, *sizes)[-2:]


def _image_shape(shape: Shape) -> Shape:
    return shape[0], *_pair(shape[2:]), shape[1]


def _image(t: Translation, held: Held, coding: Coding) -> Value:
    return t.framed(held, _frame(held.shape), coding, _image_shape(held.shape))


def _finish(
    t: Translation, name: str, kind: str, inputs: list[Value], coding: Coding, **settings: Any
) -> None:
    shape = t.shape(name)
    result = t.add(kind, inputs, coding.value(_image_shape(shape)), **settings)
    t.finish(name, _frame(shape).holding(result, shape))


def _geometry(node: Node, wide: Shape, narrow: Shape, window: Sequence[int]) -> Array:
    """A row each for the strides, the dilations, and the padding before and after. The window
    slides over the `wide` sizes, and stops as often as the `narrow` ones say."""
    count, mode = len(wide), node.get("auto_pad", "NOTSET")
    pads = node.get("pads", []) if mode != "VALID" else []
    given = [node.get(key, []) or [1] * count for key in ("strides", "dilations")]
    given += [pads[:count] or [0] * count, pads[count:] or [0] * count, list(window)]
    if any(len(each) != count or max(map(abs, each)) >= limits.WINDOW for each in given):
        raise Error(f"its window does not fit its input, or is over the limit of {limits.WINDOW:,}")
    rows = np.array(given[:4])
    if mode.startswith("SAME") or "output_shape" in node.attributes:
        total = _covered(rows, narrow, window) + node.get("output_padding") - np.array(wide)
        total = np.maximum(total, 0)
        rows[2] = total // 2 if mode == "SAME_UPPER" else total - total // 2
        rows[3] = total - rows[2]
    return rows


def _covered(geometry: Array, stops: Shape, window: Sequence[int]) -> Array:
    """The elements from the start of the first window to the end of the last."""
    return np.asarray(
        (np.array(stops) - 1) * geometry[0] + (np.array(window) - 1) * geometry[1] + 1
    )


def _sliding(geometry: Array) -> dict[str, Shape]:
    stride, dilation, before, after = geometry.tolist()
    padding = {"padding_before": _pair(before, 0), "padding_after": _pair(after, 0)}
    return {"stride": _pair(stride), "dilation": _pair(dilation), **padding}


def _bias(t: Translation, node: Node) -> Array | None:
    return t.fixed(node.inputs[2], "bias").elements if node.input(2) else None


def convolution(t: Translation, node: Node) -> None:
    source, filter = t.activation(node.inputs[0]), t.fixed(node.inputs[1], "weights")
    name, groups, order = node.outputs[0], node.get("group", 1), _frame(source.shape).order
    if len(filter.shape) != len(order) or filter.shape[1] * groups != source.shape[1]:
        raise Error(f"its weights do not fit its input's {source.shape[1]} channels; {DAMAGED}")
    geometry = _geometry(node, source.shape[2:], t.shape(name)[2:], filter.shape[2:])
    if source in t.unpadded and not t.unpadded[source][1][:, :2].any():
        source, padding = t.unpadded[source]
        geometry[2:] += padding[:, 2:]

    def arranged() -> Constant:
        return filter.moved(lambda w: w.transpose(order).reshape(_image_shape(filter.shape)))

    layer = weights.layer(t, name, 1, source, (node.inputs[1], "Conv"), arranged, _bias(t, node))
    is_depthwise = groups > 1 and layer.weights.shape[3] == 1
    kind, filters = "CONV_2D", layer.weights
    if is_depthwise:
        kind, filters = (
            "DEPTHWISE_CONV_2D",
            t.once((filters, "depthwise"), lambda: _by_tap(filters)),
        )
    image = weights.with_copies(t, _image(t, source, layer.input), filter.shape[1], layer.weights)
    inputs = [image, filters, layer.bias]
    _finish(t, layer.name, kind, inputs, layer.output, **layer.settings, **_sliding(geometry))


def _by_tap(filters: Value) -> Value:
    """A depthwise layer takes its channels last."""
    quantization = filters.quantization and filters.quantization._replace(axis=3)
    return constant(filters.elements().swapaxes(0, 3), filters.type, quantization)


def per_channel(t: Translation, name: str, source: Held, factor: Array, term: Array) -> None:
    """Multiplies and adds, as a depthwise layer with one tap, which also serves for int8."""
    scales = None
    if t.target(name, source) != FLOAT:  # One weight has a scale to itself, so it loses nothing.
        least = np.maximum(np.abs(term) / source.value.scale / 2**30, 1e-30)
        scales = np.maximum(np.abs(factor) / 127, least).reshape(-1, 1, 1, 1)
    filter = Constant(factor.reshape(-1, 1, 1, 1), scales)
    layer = weights.layer(t, name, 1, source, name, lambda: filter, term)
    frame = Frame.around(source, whole=[1], last=[1])
    shape = 1, prod(source.shape) // len(factor), 1, len(factor)
    shape = shape if layer.output != FLOAT else (1, 1, *shape[1::2])
    inputs = [t.framed(source, frame, layer.input, shape), _by_tap(layer.weights), layer.bias]
    result = t.add("DEPTHWISE_CONV_2D", inputs, layer.output.value(shape), **layer.settings)
    t.finish(layer.name, frame.holding(result, source.shape))


def transposed_convolution(t: Translation, node: Node) -> None:
    source, filter = t.activation(node.inputs[0]), t.fixed(node.inputs[1], "weights")
    name, groups, order = node.outputs[0], node.get("group", 1), _frame(source.shape).order
    shape, window, channels = t.shape(name), filter.shape[2:], source.shape[1]
    if len(filter.shape) != len(order) or filter.shape[0] != channels or channels % max(groups, 1):
        raise Error(f"its weights do not fit its input's {channels} channels; {DAMAGED}")
    if len(node.get("output_padding", window)) != len(window) or len(shape) != len(order):
        raise Error(f"its output's size does not fit its input; {DAMAGED}")
    geometry = _geometry(node, shape[2:], source.shape[2:], window)
    geometry[3] = np.maximum(
        _covered(geometry, source.shape[2:], window) - geometry[2] - shape[2:], 0
    )

    def by_output(w: Array) -> Array:
        grouped = w.reshape(groups, channels // groups, -1, *_pair(window))
        return np.moveaxis(grouped, 1, -1).reshape(-1, *_pair(window), channels // groups)

    key = node.inputs[1], "ConvTranspose", groups
    layer = weights.layer(t, name, 1, source, key, lambda: filter.moved(by_output), _bias(t, node))
    filters, sliding = layer.weights, _sliding(geometry)
    if layer.output != FLOAT:
        filters = _filled_out(t, filters, groups, sliding.pop("dilation"))
    image = _image(t, source, layer.input)
    image = weights.with_copies(t, image, channels // groups, layer.weights)
    inputs = [t.integers(_image_shape(shape)), filters, image, layer.bias]
    _finish(t, layer.name, "TRANSPOSE_CONV", inputs, layer.output, **layer.settings, **sliding)


def _filled_out(t: Translation, filters: Value, groups: int, dilation: Shape) -> Value:
    """The integer kernel has no groups and no dilation, so zeros take their place."""
    rows, height, width, depth = filters.shape
    shape = rows, (height - 1) * dilation[0] + 1, (width - 1) * dilation[1] + 1, groups, depth
    t.model.budget.spend(prod(shape))
    elements, each = np.zeros(shape, np.int8), np.arange(rows)
    elements[each, :: dilation[0], :: dilation[1], each // (rows // groups)] = filters.elements()
    return constant(elements.reshape(*shape[:3], -1), "int8", filters.quantization)


def pool(t: Translation, node: Node) -> None:
    name, window, is_maximum = node.outputs[0], node.get("kernel_shape"), node.kind == "MaxPool"
    if any(map(t.is_used, node.outputs[1:])):
        raise Error("the positions of its maxima are used; export it without `return_indices`")
    source = t.held(node.inputs[0])
    if not source.value.quantization:
        t.real(node.inputs[0])
    _frame(source.shape)
    coding, stops = Coding.of(source), t.shape(name)[2:]
    if not is_maximum and t.target(name, source) != coding:
        coding = FLOAT
    geometry = _geometry(node, source.shape[2:], stops, window)
    if node.get("count_include_pad") and geometry[2:].any():
        margins = np.pad(geometry[2:], ((0, 0), (2, 0)))
        source = moves.padded(t, source, margins, 0, _frame(source.shape))
        geometry[2:] = 0
    # With `ceil_mode`, the last window may reach past the padding.
    geometry[3] = np.maximum(_covered(geometry, stops, window) - geometry[2] - source.shape[2:], 0)
    kind, image = "MAX_POOL_2D" if is_maximum else "AVERAGE_POOL_2D", _image(t, source, coding)
    _finish(t, name, kind, [image], coding, window=_pair(window), **_sliding(geometry))


def resize(t: Translation, node: Node) -> None:
    source, name, mode = t.held(node.inputs[0]), node.outputs[0], node.get("mode", "nearest")
    old, new, rank = source.shape, t.shape(name), len(source.shape)
    scales = t.option(node, "scales", 2 if node.opset > 10 else 1)
    axes = [axis % rank for axis in node.get("axes", range(rank))]
    ratios = dict(zip(axes, scales or [], strict=False))
    changed = [axis for axis in range(rank) if old[axis] != new[axis] or ratios.get(axis, 1) != 1]
    is_cropped = node.get("coordinate_transformation_mode") == "tf_crop_and_resize"
    is_plain = node.get("keep_aspect_ratio_policy", "stretch") == "stretch" and not is_cropped
    is_smoothed = node.get("antialias") and any(new[axis] < old[axis] for axis in changed)
    if mode not in ("nearest", "linear", "bilinear") or is_smoothed or not is_plain or changed[2:]:
        raise Error(
            "only nearest or linear resizing of one or two axes can run, with no antialiasing, "
            "cropping or fixed aspect ratio"
        )
    if max((max(old[axis], new[axis]) for axis in changed), default=0) > limits.RESIZED:
        raise Error(f"its height or width is over the limit of {limits.RESIZED:,}")
    if not changed:
        t.put(name, source)
        return
    # The changed axes become the height and the width. Those around them stay where they are.
    frame = Frame.around(source, whole=changed)
    first, *second = frame.axes(changed)
    if second and second[0] > first + 1:
        frame = Frame.around(source, whole=changed, last=changed)
    places = {frame.axes([axis])[0]: axis for axis in changed}
    samples = [_samples(node, old[a], new[a], ratios.get(a)) for _, a in sorted(places.items())]

    def image(shape: Shape) -> Shape:
        sizes, start, end = frame.stored(shape), min(places), max(places) + 1
        return prod(sizes[:start]), *_pair(sizes[start:end]), prod(sizes[end:])

    coding, blends = Coding.of(source), mode != "nearest"
    if blends and t.target(name, t.real(node.inputs[0])) != coding:
        coding = FLOAT
    inputs, result = [t.framed(source, frame, coding, image(old))], coding.value(image(new))
    t.add("RESAMPLE", inputs, result, samples=((0.0,), *samples)[-2:], blends=blends)
    t.put(name, frame.holding(result, new))


def _samples(node: Node, old: int, new: int, ratio: float | None) -> tuple[float, ...]:
    """Where each output lies in the input. Float32 decides the ties as it does in ONNX Runtime."""
    at, scale = np.arange(new, dtype=np.float32), np.float32(ratio or new / old)
    centres, is_old = (at + 0.5) / scale - 0.5, node.opset <= 10
    places = {
        "asymmetric": at / scale,
        "half_pixel": centres,
        "half_pixel_symmetric": centres + np.float32(old / 2 * (1 - new / (old * scale))),
        "pytorch_half_pixel": centres * (new > 1),
        "tf_half_pixel_for_nn": centres + 0.5,
        "align_corners": at * (old - 1) / max(new - 1, 1),
    }.get(node.get("coordinate_transformation_mode", "asymmetric" if is_old else "half_pixel"))
    if places is not None and node.get("mode", "nearest") == "nearest":
        default = "round_prefer_floor" if not is_old else "floor" if scale >= 1 else "ceil"
        places = {
            "floor": np.floor(places),
            "ceil": np.ceil(places),
            "round_prefer_floor": np.ceil(places - 0.5),
            "round_prefer_ceil": np.floor(places + 0.5),
        }.get(node.get("nearest_mode", default))
    if places is None:
        raise Error(f"it names an unknown way to place its samples; {DAMAGED}")
    return tuple(np.clip(places, 0, old - 1).tolist())
