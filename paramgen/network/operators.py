"""The tables of all operators that can run. A new one is one row."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from paramgen.core.errors import Error
from paramgen.core.tensor import Shape
from paramgen.network import moves, shapes
from paramgen.network.functions import FUNCTIONS
from paramgen.network.graph import Operator
from paramgen.network.lowering import (
    activations,
    arithmetic,
    copies,
    float_elements,
    float_recurrent,
    float_weighted,
    images,
    recurrent,
    reductions,
    sampling,
    weighted,
)
from paramgen.network.lowering.builder import Builder, Lowering


class Computation(NamedTuple):
    """An operator that computes one output."""

    shape: Callable[[Operator], Shape]
    lower: Lowering


class Move(NamedTuple):
    """An operator that only moves elements, of any type."""

    describe: Callable[[Operator], list[moves.Moved]]

    def lower(self, builder: Builder, operator: Operator) -> None:
        for output, moved in zip(operator.outputs, self.describe(operator), strict=True):
            copies.move(builder, output, moved)


class Access(NamedTuple):
    """An operator that keeps a state. Its outputs have the shapes that the importer states."""

    lower: Lowering


OPERATORS: dict[str, Computation | Move | Access] = {
    "CONV_2D": Computation(shapes.convolution, weighted.convolution),
    "DEPTHWISE_CONV_2D": Computation(shapes.depthwise, weighted.depthwise),
    "TRANSPOSE_CONV": Computation(shapes.transposed_convolution, weighted.transposed_convolution),
    "FULLY_CONNECTED": Computation(shapes.dense, weighted.dense),
    "BATCH_MATMUL": Computation(shapes.matrix_product, weighted.matrix_product),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": Computation(shapes.lstm, recurrent.lstm),
    "SVDF": Computation(shapes.svdf, recurrent.svdf),
    "AVERAGE_POOL_2D": Computation(shapes.pool, images.pool),
    "MAX_POOL_2D": Computation(shapes.pool, images.pool),
    "RESIZE_NEAREST_NEIGHBOR": Computation(shapes.resize, images.resize_nearest),
    "RESIZE_BILINEAR": Computation(shapes.resize, images.resize_bilinear),
    "ADD": Computation(shapes.broadcast, arithmetic.add),
    "SUB": Computation(shapes.broadcast, arithmetic.add),
    "MUL": Computation(shapes.broadcast, arithmetic.multiply),
    "SQUARED_DIFFERENCE": Computation(shapes.broadcast, arithmetic.squared_difference),
    "MAXIMUM": Computation(shapes.broadcast, arithmetic.extreme),
    "MINIMUM": Computation(shapes.broadcast, arithmetic.extreme),
    "PRELU": Computation(shapes.broadcast, arithmetic.prelu),
    "QUANTIZE": Computation(shapes.same, float_elements.quantize),
    "DEQUANTIZE": Computation(shapes.same, activations.dequantize),
    "RELU": Computation(shapes.same, activations.relu),
    "RELU_N1_TO_1": Computation(shapes.same, activations.relu),
    "RELU6": Computation(shapes.same, activations.relu6),
    "LEAKY_RELU": Computation(shapes.same, activations.leaky_relu),
    "HARD_SWISH": Computation(shapes.same, activations.hard_swish),
    "LOGISTIC": Computation(shapes.same, activations.sigmoid),
    "TANH": Computation(shapes.same, activations.sigmoid),
    "SOFTMAX": Computation(shapes.same, reductions.softmax),
    "LOG_SOFTMAX": Computation(shapes.same, reductions.log_softmax),
    "MEAN": Computation(shapes.reduction, reductions.total),
    "SUM": Computation(shapes.reduction, reductions.total),
    "REDUCE_MAX": Computation(shapes.reduction, reductions.extreme),
    "REDUCE_MIN": Computation(shapes.reduction, reductions.extreme),
    "ARG_MAX": Computation(shapes.reduction, reductions.position),
    "ARG_MIN": Computation(shapes.reduction, reductions.position),
    "RESHAPE": Move(moves.reshape),
    "SQUEEZE": Move(moves.squeeze),
    "EXPAND_DIMS": Move(moves.expand_dims),
    "TRANSPOSE": Move(moves.transpose),
    "REVERSE_V2": Move(moves.reverse),
    "SLICE": Move(moves.plain_slice),
    "STRIDED_SLICE": Move(moves.strided_slice),
    "SPLIT": Move(moves.split),
    "SPLIT_V": Move(moves.split_by_sizes),
    "UNPACK": Move(moves.unpack),
    "CONCATENATION": Move(moves.concatenation),
    "PACK": Move(moves.pack),
    "GATHER": Move(moves.gather),
    "PAD": Move(moves.pad),
    "PADV2": Move(moves.pad),
    "MIRROR_PAD": Move(moves.mirror_pad),
    "FILL": Move(moves.fill),
    "ZEROS_LIKE": Move(moves.zeros_like),
    "SHAPE": Move(moves.shape_of),
    "BROADCAST_TO": Move(moves.broadcast_to),
    "TILE": Move(moves.tile),
    "SPACE_TO_DEPTH": Move(moves.space_to_depth),
    "DEPTH_TO_SPACE": Move(moves.depth_to_space),
    "SPACE_TO_BATCH_ND": Move(moves.space_to_batch),
    "BATCH_TO_SPACE_ND": Move(moves.batch_to_space),
    "CALL_ONCE": Access(copies.nothing),
    "VAR_HANDLE": Access(copies.nothing),
    "READ_VARIABLE": Access(copies.read_variable),
    "ASSIGN_VARIABLE": Access(copies.assign_variable),
}

# No .tflite file has these. The ONNX importer makes them.
_OWN_OPERATORS = {
    "LOOKUP": Computation(shapes.same, sampling.look_up),
    "TAKE": Computation(shapes.take, sampling.take),
    "RESAMPLE": Computation(shapes.resample, sampling.resample),
}

# These take the place of the rows above where the output is float32.
FLOAT_OPERATORS: dict[str, Computation | Access] = {
    "CONV_2D": Computation(shapes.convolution, float_weighted.convolution),
    "DEPTHWISE_CONV_2D": Computation(shapes.depthwise, float_weighted.depthwise),
    "TRANSPOSE_CONV": Computation(shapes.transposed_convolution, float_weighted.transposed),
    "FULLY_CONNECTED": Computation(shapes.dense, float_weighted.dense),
    "BATCH_MATMUL": Computation(shapes.matrix_product, float_weighted.matrix_product),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": Computation(shapes.lstm, float_recurrent.lstm),
    "SVDF": Computation(shapes.svdf, float_recurrent.svdf),
    **dict.fromkeys(float_recurrent.SEQUENCES, Access(float_recurrent.sequence)),
    "AVERAGE_POOL_2D": Computation(shapes.pool, float_elements.pool),
    "MAX_POOL_2D": Computation(shapes.pool, float_elements.pool),
    "RESIZE_BILINEAR": Computation(shapes.resize, sampling.resize_bilinear),
    "SOFTMAX": Computation(shapes.same, float_elements.softmax),
    "LOG_SOFTMAX": Computation(shapes.same, float_elements.softmax),
    **dict.fromkeys(FUNCTIONS, Computation(shapes.same, float_elements.function)),
    **dict.fromkeys(float_elements.PAIRS, Computation(shapes.broadcast, float_elements.pair)),
    **dict.fromkeys(float_elements.FOLDS, Computation(shapes.reduction, float_elements.fold)),
}


def row_for(operator: Operator) -> Computation | Move | Access:
    is_float = operator.outputs and operator.outputs[0].type == "float32"
    is_exact = operator.settings.is_tail and operator.kind in ("SOFTMAX", "LOG_SOFTMAX", "LOGISTIC")
    if is_float and operator.kind in FLOAT_OPERATORS and not is_exact:
        return FLOAT_OPERATORS[operator.kind]
    if operator.kind in _OWN_OPERATORS:
        return _OWN_OPERATORS[operator.kind]
    if operator.kind in ("WHILE", "IF"):
        raise Error("loops and branches cannot run; unroll them, or use the fused LSTM operator")
    if operator.kind not in OPERATORS:
        raise Error(
            "there is no kernel for this operator; export the model without it, or keep an "
            "interpreter with `kernels: tflite-micro`"
        )
    return OPERATORS[operator.kind]
