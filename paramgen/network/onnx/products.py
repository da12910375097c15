"""Gemm and MatMul: a dense layer where the second factor is a constant matrix."""

from __future__ import annotations

from math import prod

import numpy as np

from paramgen.core.arrays import Array
from paramgen.core.errors import Error
from paramgen.network.graph import DAMAGED
from paramgen.network.onnx import weights
from paramgen.network.onnx.elementwise import combine
from paramgen.network.onnx.layout import Frame, Held
from paramgen.network.onnx.model import Constant, Node
from paramgen.network.onnx.translation import FLOAT, Coding, Tensor, Translation, scalar, with_shape


def _dense(t: Translation, node: Node, source: Held, matrix: Constant, bias: Array | None) -> None:
    """The matrix has a row for each output. Its columns are put in the order in which the inputs
    lie, so a flattened image is not moved."""
    (units, depth), last = matrix.shape, len(source.shape) - 1
    if depth != source.shape[last]:
        raise Error(f"its weights do not fit its input's {source.shape[last]} features; {DAMAGED}")
    frame = Frame.around(source, last=[last])
    pieces = frame.pieces[last]
    order = tuple(np.argsort(np.argsort(frame.order[-len(pieces) :])).tolist())

    def by_column(w: Array) -> Array:
        return w.reshape(units, *pieces).transpose(0, *np.add(order, 1)).reshape(units, depth)

    def arranged() -> Constant:
        moved, alpha = matrix.moved(by_column), node.get("alpha", 1)
        if alpha == 1:
            return moved
        scales = None if moved.scales is None or not alpha else moved.scales * abs(alpha)
        return Constant(moved.elements * alpha, scales)

    key = node.inputs[1], node.kind, node.get("transB"), node.get("alpha", 1), pieces, order
    layer = weights.layer(t, node.outputs[0], last, source, key, arranged, bias)
    rows, shape = prod(source.shape[:last]), (*source.shape[:last], units)
    columns = t.framed(source, frame, layer.input, (rows, depth))
    inputs = [weights.with_copies(t, columns, depth, layer.weights), layer.weights, layer.bias]
    result = t.add("FULLY_CONNECTED", inputs, layer.output.value((rows, units)), **layer.settings)
    kept = Frame((*frame.pieces[:last], (1,) * len(pieces)), frame.order)
    t.finish(layer.name, kept.holding(result, shape))


def _swap(factor: Tensor) -> list[int]:
    """The order in which the last two axes change places."""
    axes = list(range(len(factor.shape)))
    return axes[:-2] + axes[:-3:-1]


def _product(t: Translation, first: Tensor, second: Tensor, coding: Coding) -> Held:
    """The kernel can read either factor transposed."""
    first = with_shape(first, (1, *first.shape)) if len(first.shape) == 1 else first
    second = with_shape(second, (*second.shape, 1)) if len(second.shape) == 1 else second
    operands, flips = [], []
    for factor in first, second:
        swapped = factor.transposed(_swap(factor)) if isinstance(factor, Held) else None
        flips.append(bool(swapped and swapped.is_plain and min(swapped.shape[-2:]) > 1))
        chosen = swapped if swapped and flips[-1] else factor
        operands.append(t.plain(chosen, FLOAT if coding == FLOAT else None))
    batches = np.broadcast_shapes(first.shape[:-2], second.shape[:-2])
    result = coding.value((*batches, first.shape[-2], second.shape[-1]))
    return Held.of(t.add("BATCH_MATMUL", operands, result, transposed=tuple(flips)))


def matrix_product(t: Translation, node: Node) -> None:
    first, second = map(t.real, node.inputs)
    if isinstance(first, Held) and isinstance(second, Constant) and len(second.shape) == 2:
        _dense(t, node, first, second.moved(np.transpose), None)
    else:
        t.put(node.outputs[0], _product(t, first, second, t.target(node.outputs[0], first, second)))


def gemm(t: Translation, node: Node) -> None:
    name, alpha, beta = node.outputs[0], node.get("alpha", 1), node.get("beta", 1)
    first, second = (
        t.transposed(factor, _swap(factor)) if node.get(flag) else factor
        for factor, flag in zip(map(t.real, node.inputs), ("transA", "transB"), strict=False)
    )
    term = t.real(node.inputs[2]) if node.input(2) and beta else None
    bias = weights.along(term.elements, t.shape(name), -1) if isinstance(term, Constant) else None
    if isinstance(first, Held) and isinstance(second, Constant) and (not term or bias is not None):
        _dense(t, node, first, second.moved(np.transpose), None if bias is None else bias * beta)
        return
    result = _product(t, first, second, FLOAT)
    if alpha != 1:
        result = combine(t, "MUL", result, scalar(alpha))
    if term:
        term = term if beta == 1 else combine(t, "MUL", term, scalar(beta))
        result = combine(t, "ADD", result, term)
    t.put(name, result)
