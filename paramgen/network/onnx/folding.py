"""Computes the nodes whose inputs are all constants, mostly with the onnx package's evaluator."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from paramgen.core.arrays import Array
from paramgen.core.errors import Error
from paramgen.core.late import Late
from paramgen.network.graph import DAMAGED
from paramgen.network.onnx.model import Constant, Node, Stated, signed_offset

onnx, reference = Late("onnx", "onnx"), Late("onnx.reference", "onnx")

# These move the elements of their first input, so its scales can be moved in the same way.
_MOVES = "Reshape Flatten Squeeze Unsqueeze Transpose Identity Slice Gather Split Expand Tile"
# The work of each is bounded by the sizes of its operands and results.
_OTHERS = """
    Concat Pad ConstantOfShape Range Cast CastLike Where Trilu EyeLike CumSum OneHot GatherND
    GatherElements ScatterND ScatterElements QuantizeLinear DequantizeLinear Dropout MatMul Gemm
    Add Sub Mul Div Mod Pow Max Min Sum Mean Clip Equal Less Greater LessOrEqual GreaterOrEqual
    And Or Xor Not Abs Neg Sign Floor Ceil Round Reciprocal Sqrt Exp Log Sin Cos Tanh Sigmoid Relu
    Softplus Softmax IsNaN IsInf ArgMax ArgMin ReduceProd ReduceSum ReduceMean ReduceMax ReduceMin
    ReduceL1 ReduceL2 ReduceSumSquare LayerNormalization
"""
FOLDABLE = frozenset((_MOVES + _OTHERS).split())


def measured(node: Node, operand: Stated) -> Constant:
    """The result of Shape or Size."""
    sizes = operand.shape[node.get("start") : node.get("end", None)]
    return Constant(np.array(sizes if node.kind == "Shape" else operand.size, np.int64))


def folded(
    node: Node, proto: Any, operands: Sequence[Constant | None], results: Sequence[Stated]
) -> list[Constant]:
    first = operands[0]
    if first and node.kind == "DequantizeLinear":
        return [_dequantized(node, first, operands[1:], results[0])]
    feeds = {name: one.elements for name, one in zip(node.inputs, operands, strict=True) if one}
    computed = _evaluated(node, proto, feeds, results)
    if not first or node.kind not in (*_MOVES.split(), "Cast"):
        return [Constant(each, is_half=each.dtype == np.float16) for each in computed]
    if first.scales is None or node.kind == "Cast":
        return [Constant(each, is_half=first.is_half) for each in computed]
    scales = _evaluated(node, proto, {**feeds, node.inputs[0]: first.scales}, results)
    return [Constant(*pair, first.zero_point) for pair in zip(computed, scales, strict=True)]


def _evaluated(
    node: Node, proto: Any, feeds: dict[str, Array], results: Sequence[Stated]
) -> list[Array]:
    evaluator, named = reference.ReferenceEvaluator, onnx.helper.make_empty_tensor_value_info
    # Given a bare node, the evaluator would take no notice of the opset.
    ends = [[named(name) for name in names if name] for names in (feeds, node.outputs)]
    graph = onnx.helper.make_graph([proto], "node", *ends)
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            # The evaluator has QuantizeLinear only from version 19, which includes the older ones.
            opset = max(node.opset, 19) if node.kind == "QuantizeLinear" else node.opset
            computed = evaluator(graph, opsets={"": opset}).run(None, feeds)
        pairs = zip(computed, results, strict=False)
        return [np.asarray(elements).reshape(stated.shape) for elements, stated in pairs]
    except Exception as error:  # The evaluator lets any of numpy's errors through.
        raise Error(f"its constants cannot be computed ({str(error)[:200]!r}); {DAMAGED}") from None


def _dequantized(
    node: Node, stored: Constant, rest: Sequence[Constant | None], result: Stated
) -> Constant:
    shape, axis, block = stored.shape, node.get("axis", 1), node.get("block_size")

    def spread(numbers: Array) -> Array:
        """A scale or a zero point for each element."""
        if numbers.size == 1:
            numbers = numbers.reshape(())
        elif block > 0:
            numbers = numbers.take(np.arange(shape[axis]) // block, axis)
        elif len(shape) > 1:  # ONNX Runtime's quantiser leaves out the axis of a bias.
            numbers = numbers.reshape(-1, *[1] * (len(shape) - 1 - range(len(shape))[axis]))
        return np.broadcast_to(numbers, shape)

    scale, zero = (one.elements if one else np.zeros(()) for one in (*rest, None)[:2])
    try:
        scales = spread(scale.astype(np.float32))
        steps = np.subtract(stored.elements, spread(zero), dtype=np.float32)
    except (ValueError, IndexError):
        raise Error(f"its scales do not fit its tensor; {DAMAGED}") from None
    if not ((scale > 0) & np.isfinite(scale)).all():
        raise Error("its scales are not all positive; quantise the model again")
    with np.errstate(over="ignore"):
        reals = np.asarray(steps * scales, result.type)
    if stored.elements.dtype.name not in ("int8", "uint8"):
        return Constant(reals)
    offset = signed_offset(stored.elements.dtype.name)
    return Constant(reals, scales, int(zero.flat[0]) - offset if scale.size == 1 else None)
