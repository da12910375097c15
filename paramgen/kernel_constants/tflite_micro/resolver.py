"""The methods of TensorFlow Lite Micro's `MicroMutableOpResolver` that a model needs."""

from __future__ import annotations

from typing import Any

from paramgen.core.errors import Error
from paramgen.core.late import Late

_BUILTIN = """
ABS ADD ADD_N ARG_MAX ARG_MIN ASSIGN_VARIABLE AVERAGE_POOL_2D BATCH_MATMUL BATCH_TO_SPACE_ND
BROADCAST_ARGS BROADCAST_TO CALL_ONCE CAST CEIL CONCATENATION CONV_2D COS CUMSUM DEPTHWISE_CONV_2D
DEPTH_TO_SPACE DEQUANTIZE DIV DYNAMIC_UPDATE_SLICE ELU EMBEDDING_LOOKUP EQUAL EXP EXPAND_DIMS FILL
FLOOR FLOOR_DIV FLOOR_MOD FULLY_CONNECTED GATHER GATHER_ND GREATER GREATER_EQUAL HARD_SWISH IF
L2_NORMALIZATION L2_POOL_2D LEAKY_RELU LESS LESS_EQUAL LOG LOGICAL_AND LOGICAL_NOT LOGICAL_OR
LOGISTIC LOG_SOFTMAX MAXIMUM MAX_POOL_2D MEAN MINIMUM MIRROR_PAD MUL NEG NOT_EQUAL PACK PAD PADV2
PRELU QUANTIZE READ_VARIABLE REDUCE_ALL REDUCE_MAX REDUCE_MIN RELU RELU6 RESHAPE RESIZE_BILINEAR
RESIZE_NEAREST_NEIGHBOR REVERSE_V2 ROUND RSQRT SELECT_V2 SHAPE SIN SLICE SOFTMAX SPACE_TO_BATCH_ND
SPACE_TO_DEPTH SPLIT SPLIT_V SQRT SQUARE SQUARED_DIFFERENCE SQUEEZE STRIDED_SLICE SUB SUM SVDF TANH
TRANSPOSE TRANSPOSE_CONV UNIDIRECTIONAL_SEQUENCE_LSTM UNPACK VAR_HANDLE WHILE ZEROS_LIKE
"""
_SIGNAL = """
Delay Energy FftAutoScale FilterBank FilterBankLog FilterBankSpectralSubtraction
FilterBankSquareRoot Framer Irfft OverlapAdd PCAN Rfft Stacker Window
"""
# From an operator's name in the file to what follows `Add` in its method's name.
_METHODS = {
    **{kind: kind.title().replace("_", "") for kind in _BUILTIN.split()},
    "BATCH_MATMUL": "BatchMatMul",
    "CUMSUM": "CumSum",
    "PADV2": "PadV2",
    "UNIDIRECTIONAL_SEQUENCE_LSTM": "UnidirectionalSequenceLSTM",
    **{f"CUSTOM 'Signal{name}'": name for name in _SIGNAL.split()},
    "CUSTOM 'BasicClassifier'": "BasicClassifier",
    "CUSTOM 'CIRCULAR_BUFFER'": "CircularBuffer",
    "CUSTOM 'TFLite_Detection_PostProcess'": "DetectionPostprocess",
    "CUSTOM 'TFLM_DECODE'": "Decode",
    "CUSTOM 'ethos-u'": "EthosU",
}


def methods(model: Any) -> list[str]:
    """Sorted, so that the order of the layers plays no part."""
    builtin = vars(Late("tflite", "tflite").BuiltinOperator)
    names = {number: name for name, number in builtin.items() if name.isupper()}
    used = {
        graph.Operators(number).OpcodeIndex()
        for graph in map(model.Subgraphs, range(model.SubgraphsLength()))
        for number in range(graph.OperatorsLength())
    }
    kinds = set()
    for code in map(model.OperatorCodes, used):
        number = max(code.BuiltinCode(), code.DeprecatedBuiltinCode())
        kind = names.get(number, f"operator {number}")
        if kind == "CUSTOM":
            kind += f" {(code.CustomCode() or b'')[:80].decode(errors='replace')!r}"
        kinds.add(kind)
    if missing := sorted(kinds - _METHODS.keys()):
        raise Error(
            f"TensorFlow Lite Micro has no kernel for {', '.join(missing)}; export the model "
            "without that or, if you register kernels of your own, use `format: raw` in place "
            "of `kernels`"
        )
    if not kinds:
        raise Error("it has no layers; export it again")
    return sorted(f"Add{_METHODS[kind]}" for kind in kinds)
