"""The table of all the kinds of node that can run. A new one is one row."""

from __future__ import annotations

from collections.abc import Callable

from paramgen.network.onnx import elementwise, images, moves, products, recurrent, reductions
from paramgen.network.onnx.model import Node
from paramgen.network.onnx.translation import Translation

NODES: dict[str, Callable[[Translation, Node], None]] = {
    "Conv": images.convolution,
    "ConvTranspose": images.transposed_convolution,
    "MaxPool": images.pool,
    "AveragePool": images.pool,
    "Resize": images.resize,
    "Upsample": images.resize,
    "Gemm": products.gemm,
    "MatMul": products.matrix_product,
    **dict.fromkeys(("LSTM", "GRU", "RNN"), recurrent.recurrent),
    **dict.fromkeys(elementwise.CURVES, elementwise.function),
    **dict.fromkeys(elementwise.ARITHMETIC, elementwise.arithmetic),
    **dict.fromkeys(elementwise.COMPARISONS, elementwise.comparison),
    "Clip": elementwise.clip,
    "Not": elementwise.negation,
    "Where": elementwise.where,
    "Scaler": elementwise.scaler,
    "QuantizeLinear": elementwise.quantize,
    "DequantizeLinear": elementwise.dequantize,
    "Cast": elementwise.cast,
    "CastLike": elementwise.cast,
    **dict.fromkeys(reductions.REDUCTIONS, reductions.reduction),
    "ArgMax": reductions.position,
    "ArgMin": reductions.position,
    "Softmax": reductions.softmax,
    "LogSoftmax": reductions.softmax,
    "BatchNormalization": reductions.batch_normalization,
    "LayerNormalization": reductions.layer_normalization,
    "RMSNormalization": reductions.layer_normalization,
    "InstanceNormalization": reductions.group_normalization,
    "GroupNormalization": reductions.group_normalization,
    "LpNormalization": reductions.unit_length,
    "Normalizer": reductions.unit_length,
    **dict.fromkeys(("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity"), moves.reshape),
    "ZipMap": moves.reshape,  # A classifier's probabilities stay a tensor.
    "Dropout": moves.dropout,
    "Transpose": moves.transpose,
    "DepthToSpace": moves.blocks,
    "SpaceToDepth": moves.blocks,
    "Slice": moves.slice_,
    "ReverseSequence": moves.reverse,
    "Split": moves.split,
    "Gather": moves.gather,
    "GatherND": moves.gather_nd,
    "ArrayFeatureExtractor": moves.gather,
    "Concat": moves.concat,
    "Pad": moves.pad,
    "Expand": moves.repeat,
    "Tile": moves.repeat,
}


def refusal(kind: str) -> str:
    """Why a kind of node cannot run, or "" if it can."""
    if kind in NODES:
        return ""
    if kind in ("Loop", "Scan", "If"):
        return "loops and branches on the data cannot run; unroll them, or use an LSTM or GRU node"
    if any(word in kind for word in ("QLinear", "QGemm", "Integer", "DynamicQuantize", "NBits")):
        return (
            "only the QDQ form of a quantised model can run; use ONNX Runtime's `quantize_static` "
            "with `quant_format=QuantFormat.QDQ`"
        )
    if kind in ("NonZero", "NonMaxSuppression", "Unique", "Compress"):
        return "the shape of its output depends on the data; export the model without it"
    if kind.startswith("com.microsoft."):
        return "it is ONNX Runtime's own operator; use the model from before that optimised it"
    return "there is no kernel for this operator; export the model without it, and do it in C"
