"""A quantised TFLite model as the arguments of CMSIS-NN's kernels. docs/cmsis-nn.md names them."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from paramgen import sources
from paramgen.core.dtypes import FLOAT32
from paramgen.core.errors import Error, blame
from paramgen.core.items import Contents
from paramgen.kernel_constants import OptionsOf, Read, check_tflite
from paramgen.kernel_constants.cmsis_nn import weighted, weightless
from paramgen.kernel_constants.cmsis_nn.layer import Layer, Unserved, operand, scale_and_zero_point
from paramgen.manifest.model import Entry
from paramgen.network import tflite
from paramgen.network.graph import Graph, Operator, Value
from paramgen.sources.source import Source

LAYERS: dict[str, Callable[[Layer, Operator], None]] = {
    "CONV_2D": weighted.convolution,
    "DEPTHWISE_CONV_2D": weighted.depthwise,
    "FULLY_CONNECTED": weighted.fully_connected,
    "ADD": weightless.add,
    "AVERAGE_POOL_2D": weightless.pool,
    "MAX_POOL_2D": weightless.pool,
    "SOFTMAX": weightless.softmax,
    "RESHAPE": weightless.reshape,
    "SQUEEZE": weightless.reshape,
    "EXPAND_DIMS": weightless.reshape,
    "QUANTIZE": weightless.convert,
    "DEQUANTIZE": weightless.convert,
}


def expand(entry: Entry, source: Source | None, read: Read, options_of: OptionsOf) -> Contents:
    if source is None:
        raise Error("`kernels: cmsis-nn` needs a `file` that is a .tflite model, not `values`")
    for key in ("name", "dtype", "shape", "rounding", "overflow"):
        if (entry.name if key == "name" else entry.options[key]) is not None:
            raise Error(
                f"`kernels: cmsis-nn` names and types its own tensors; remove `{key}`",
                entry.at.get(key) or entry.options.at.get(key),
            )
    check_tflite(entry, source)
    with sources.parsing(source, "tflite"):
        model = tflite.load(source)
    with blame(None, source.name):
        return _contents(model)


def _contents(model: Graph) -> Contents:
    layers, notes = [], []
    producers = {value: op.number for op in model.operators for value in op.outputs}
    for index, op in enumerate(model.operators):
        try:
            layers.append(layer_for(op, producers))
        except Unserved as why:
            notes.append(f"op{index} ({op.kind}) is not served: {why}")
    if not any(layer.tensors for layer in layers):
        raise Error(
            f"CMSIS-NN can compute none of its layers{f' ({notes[0]})' if notes else ''}; "
            "convert the model with full integer quantisation, or remove `kernels`"
        )
    layers += [_port(f"input{index}", port, producers) for index, port in enumerate(model.inputs)]
    layers += [_port(f"output{index}", port, producers) for index, port in enumerate(model.outputs)]
    return Contents(
        [tensor for layer in layers for tensor in layer.tensors],
        tuple(macro for layer in layers for macro in layer.macros),
        tuple(notes),
        tuple(check for layer in layers for check in layer.header_checks),
        tuple(check for layer in layers for check in layer.source_checks),
    )


def layer_for(op: Operator, producers: Mapping[Value, int]) -> Layer:
    """Raises `Unserved` if the library cannot compute it."""
    if op.kind not in LAYERS:
        raise Unserved("paramgen has no constants for this operator")
    if len(op.outputs) != 1:
        raise Unserved(f"it has {len(op.outputs)} outputs")
    layer = Layer(f"op{op.number}", producers)
    LAYERS[op.kind](layer, op)
    source = operand(op, 0)
    if source.constant and op.kind != "ADD":
        raise Unserved("its input is a constant")
    layer.define(
        input_op=producers.get(source, -1), input_size=source.size, output_size=op.outputs[0].size
    )
    return layer


def _port(prefix: str, port: Value, producers: Mapping[Value, int]) -> Layer:
    """An input or output of the whole model."""
    layer = Layer(prefix, producers)
    layer.define(size=port.size, **{f"dim{axis}": size for axis, size in enumerate(port.shape)})
    if port in producers:
        layer.define(op=producers[port])
    scale, zero_point = scale_and_zero_point(port)
    if scale is not None and abs(zero_point) < 2**31:
        layer.values(FLOAT32, scale=scale)
        layer.values(zero_point=zero_point)
    return layer
