"""Nodes that only move elements. Those that keep them all do no more than describe a new order."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import accumulate
from math import prod

import numpy as np

from paramgen.core.arrays import Array
from paramgen.core.errors import Error
from paramgen.network.graph import DAMAGED, Value
from paramgen.network.onnx.layout import Frame, Held
from paramgen.network.onnx.model import REALS, Constant, Node
from paramgen.network.onnx.translation import Coding, Translation, with_shape
from paramgen.network.shapes import axis_of


def reshape(t: Translation, node: Node) -> None:
    t.put(node.outputs[0], t.get(node.inputs[0]))


def dropout(t: Translation, node: Node) -> None:
    if any(t.option(node, "training_mode", 2, [])) or any(map(t.is_used, node.outputs[1:])):
        raise Error("it is in training mode; call `eval()` on the model before exporting it")
    reshape(t, node)


def transpose(t: Translation, node: Node) -> None:
    tensor = t.get(node.inputs[0])
    axes = list(range(len(tensor.shape)))
    if sorted(order := node.get("perm", axes[::-1])) != axes:
        raise Error(f"its order {order} does not name each axis once; {DAMAGED}")
    t.put(node.outputs[0], t.transposed(tensor, order))


def blocks(t: Translation, node: Node) -> None:
    """DepthToSpace and SpaceToDepth."""
    tensor, side = t.get(node.inputs[0]), node.get("blocksize")
    batches, channels, height, width = tensor.shape
    is_channel_first = node.get("mode") == "CRD"
    if node.kind == "SpaceToDepth":
        shape = batches, channels, height // side, side, width // side, side
        order = (0, 1, 3, 5, 2, 4) if is_channel_first else (0, 3, 5, 1, 2, 4)
    elif is_channel_first:
        shape, order = (batches, channels // side**2, side, side, height, width), (0, 1, 4, 2, 5, 3)
    else:
        shape, order = (batches, side, side, channels // side**2, height, width), (0, 3, 4, 1, 5, 2)
    if prod(shape) != prod(tensor.shape):
        raise Error(f"its blocks of {side} do not divide its input; {DAMAGED}")
    t.put(node.outputs[0], t.transposed(with_shape(tensor, shape), order))


def sliced(t: Translation, held: Held, chosen: Mapping[int, range]) -> Held:
    """`chosen` has the indices to keep along some axes."""
    chosen = {axis: kept for axis, kept in chosen.items() if kept != range(held.shape[axis])}
    if not chosen:
        return held
    shape = tuple(len(chosen.get(axis, range(size))) for axis, size in enumerate(held.shape))
    frame = Frame.around(held, whole=chosen)
    source = t.framed(held, frame)
    ranges = list(map(range, source.shape))
    for axis, kept in chosen.items():
        ranges[frame.axes([axis])[0]] = kept if len(kept) > 1 else range(kept[0], kept[0] + 1)
    ends = [(r[0], min(max(r.stop, 0), 2**31 - 1), r.step) for r in ranges]
    to_front = sum(1 << at for at, kept in enumerate(ranges) if kept.stop < 0)
    inputs = [source, *map(t.integers, zip(*ends, strict=True))]
    result = Coding.of(held).value(frame.stored(shape))
    return frame.holding(t.add("STRIDED_SLICE", inputs, result, end_mask=to_front), shape)


def slice_(t: Translation, node: Node) -> None:
    held, starts, ends = (
        t.held(node.inputs[0]),
        t.option(node, "starts", 1),
        t.option(node, "ends", 2),
    )
    axes, steps = t.option(node, "axes", 3, range(len(starts))), t.option(node, "steps", 4)
    chosen = {}
    for axis, start, end, step in zip(axes, starts, ends, steps or [1] * len(starts), strict=False):
        size = held.shape[axis_of(axis, len(held.shape))]
        chosen[axis % len(held.shape)] = range(size)[max(start, -size) : end : step]
    if not all(chosen.values()):
        raise Error(f"it keeps no elements; {DAMAGED}")
    t.put(node.outputs[0], sliced(t, held, chosen))


def reverse(t: Translation, node: Node) -> None:
    held = t.held(node.inputs[0])
    axis = axis_of(node.get("time_axis"), len(held.shape))
    if set(t.option(node, "sequence lengths", 1)) != {held.shape[axis]}:
        raise Error("its sequences are shorter than its input; export it with their real length")
    t.put(node.outputs[0], sliced(t, held, {axis: range(held.shape[axis])[::-1]}))


def split(t: Translation, node: Node) -> None:
    held = t.held(node.inputs[0])
    axis = axis_of(node.get("axis"), len(held.shape))
    if not all(node.outputs):
        raise Error("one of its outputs has no name; export the model again")
    sizes = [t.shape(name)[axis] for name in node.outputs]
    if sum(sizes) != held.shape[axis]:
        raise Error(f"its parts do not add up to its input; {DAMAGED}")
    for name, size, end in zip(node.outputs, sizes, accumulate(sizes), strict=True):
        empty = Constant(np.zeros(t.shape(name) if not size else 0))
        t.put(name, sliced(t, held, {axis: range(end - size, end)}) if size else empty)


def _taken(t: Translation, held: Held, axis: int, indices: Value) -> Held:
    frame = Frame.around(held, whole=[axis])
    shape = *held.shape[:axis], indices.size, *held.shape[axis + 1 :]
    inputs = [t.framed(held, frame), t.reshaped(indices, (indices.size,))]
    result = Coding.of(held).value(frame.stored(shape))
    return frame.holding(t.add("TAKE", inputs, result, axis=frame.axes([axis])[0]), shape)


def _picked(t: Translation, held: Held, axis: int, indices: Array) -> Held:
    """Indices at even steps are a slice, which needs no table."""
    size, flat = held.shape[axis], indices.reshape(-1).astype(np.int64)
    if not ((-size <= flat) & (flat < size)).all():
        raise Error(f"it has an index outside an axis of {size:,}; {DAMAGED}")
    flat %= size
    step = int(flat[1] - flat[0]) if len(flat) > 1 else 1
    if step and (np.diff(flat) == step).all():
        return sliced(t, held, {axis: range(flat[0], flat[-1] + step, step)})
    return _taken(t, held, axis, t.constant(flat, Coding("int16" if size < 2**15 else "int32")))


def gather(t: Translation, node: Node) -> None:
    """Gather, and the ArrayFeatureExtractor that gives a classifier its labels."""
    held, indices = t.held(node.inputs[0]), t.get(node.inputs[1])
    axis = axis_of(node.get("axis") if node.kind == "Gather" else -1, len(held.shape))
    if isinstance(indices, Constant):
        t.put(node.outputs[0], _picked(t, held, axis, indices.elements))
    else:
        t.put(node.outputs[0], _taken(t, held, axis, t.plain(indices)))


def gather_nd(t: Translation, node: Node) -> None:
    held, indices = t.held(node.inputs[0]), t.fixed(node.inputs[1], "indices").elements
    sizes = np.array(held.shape[: indices.shape[-1]], np.int64)
    if node.get("batch_dims") or not ((-sizes <= indices) & (indices < sizes)).all():
        raise Error("it has batch axes, or an index that is out of range; use Gather")
    flat = np.ravel_multi_index(tuple(np.moveaxis(indices % sizes, -1, 0)), tuple(sizes))
    rows = held._replace(shape=(prod(sizes.tolist()), *held.shape[len(sizes) :]))
    t.put(node.outputs[0], _picked(t, rows, 0, np.asarray(flat)))


def concat(t: Translation, node: Node) -> None:
    name, shape = node.outputs[0], t.shape(node.outputs[0])
    parts = [t.get(each) for each in node.inputs if t.model.stated[each].size]
    moving = [part for part in parts if isinstance(part, Held)] or [t.held(node.inputs[0])]
    axis, codings = axis_of(node.get("axis"), len(shape)), set(map(Coding.of, moving))
    if t.model.stated[name].type in (*REALS, "bool"):
        coding = t.target(name, *moving)
    elif len(codings) > 1 or (next(iter(codings)).scale and len(moving) < len(parts)):
        raise Error("it joins integers that have different scales; dequantise them first")
    else:
        coding = codings.pop()
    lead = min(moving, key=lambda held: (held.is_plain, -prod(held.shape)))
    frame = Frame.around(lead, whole=[axis])
    inputs, result = [t.framed(p, frame, coding) for p in parts], coding.value(frame.stored(shape))
    t.add("CONCATENATION", inputs, result, axis=frame.axes([axis])[0])
    t.put(name, frame.holding(result, shape))


def padded(
    t: Translation, held: Held, margins: Array, filler: float | None, frame: Frame | None = None
) -> Held:
    """`margins` has a row for what goes before each axis, and one for after. With no filler, they
    mirror the tensor."""
    axes = np.flatnonzero(margins.any(0)).tolist()
    if not axes:
        return held
    frame = frame or Frame.around(held, whole=axes)
    shape, coding = tuple((margins.sum(0) + held.shape).tolist()), Coding.of(held)
    pairs = np.zeros((len(frame.order), 2), np.int64)
    for axis in axes:
        pairs[frame.axes([axis])[0]] = margins[:, axis]
    inputs = [t.framed(held, frame), t.integers(pairs)]
    inputs += [t.constant(filler, coding)] if filler is not None else []
    kind = "MIRROR_PAD" if filler is None else "PADV2"
    return frame.holding(t.add(kind, inputs, coding.value(frame.stored(shape))), shape)


def pad(t: Translation, node: Node) -> None:
    held, mode = t.held(node.inputs[0]), node.get("mode", "constant")
    rank, margins = len(held.shape), np.zeros((2, len(held.shape)), np.int64)
    axes = [axis_of(axis, rank) for axis in t.option(node, "axes", 3, range(rank))]
    margins[:, axes] = np.reshape(t.option(node, "pads", 1), (2, len(axes)))
    cuts = np.maximum(-margins, 0).T.tolist()
    kept = {axis: range(cut[0], held.shape[axis] - cut[1]) for axis, cut in enumerate(cuts)}
    if not all(kept.values()) or mode not in ("constant", "reflect", "edge", "wrap"):
        raise Error("it cuts off a whole axis, or its mode is unknown; export the model again")
    held, margins = sliced(t, held, kept), np.maximum(margins, 0)
    if mode == "constant":
        filler = [*np.ravel(t.option(node, "value", 2, 0)), 0][0]
        if held.value.quantization:
            t.real(node.inputs[0])
            held = t.converted(held, t.target(node.outputs[0], held)) if filler else held
        result = padded(t, held, margins, filler)
        if not filler:
            t.unpadded[result] = held, margins
    elif mode == "reflect" and (margins < held.shape).all() and margins.any(0).sum() <= 4:
        result = padded(t, held, margins, None)
    else:
        result = held
        for axis in np.flatnonzero(margins.any(0)).tolist():
            t.model.budget.spend(8 * t.shape(node.outputs[0])[axis])
            indices = np.pad(np.arange(held.shape[axis]), margins[:, axis], mode)
            result = _picked(t, result, axis, indices)
    t.put(node.outputs[0], result)


def repeat(t: Translation, node: Node) -> None:
    """Expand and Tile."""
    held, shape = t.held(node.inputs[0]), t.shape(node.outputs[0])
    held = held._replace(shape=(1,) * (len(shape) - len(held.shape)) + held.shape)
    if held.shape != shape:
        frame = Frame.around(held, whole=[a for a, n in enumerate(shape) if n != held.shape[a]])
        source, result = t.framed(held, frame), Coding.of(held).value(frame.stored(shape))
        counts = t.integers(np.floor_divide(result.shape, source.shape))
        held = frame.holding(t.add("TILE", [source, counts], result), shape)
    t.put(node.outputs[0], held)
