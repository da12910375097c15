"""Float32 layers and ONNX models on the emulated Cortex-M4F. docs/onnx.md gives the method."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from bench.device import CORES, PEERS, SHARED, measure
from bench.harness import Row
from paramgen.core.dtypes import DTYPES
from paramgen.network import importers, shapes
from paramgen.network.compiler import compile_graph
from paramgen.network.graph import Graph, Operator, Value
from paramgen.network.program import Options
from paramgen.sources.source import Source

M4 = Options(CORES["m4"].instruction_set)
# An input's shape with the channels last, the weights' shape, and a convolution's options.
LAYERS: dict[str, tuple[list[int], list[int], dict[str, Any]]] = {
    "Dense, 640 to 128": ([1, 640], [128, 640], {}),
    "Dense, 64 to 10": ([1, 64], [10, 64], {}),
    "3x3, 16 to 16 channels": ([1, 16, 16, 16], [16, 16, 3, 3], {"pads": [1] * 4}),
    "1x1, 32 to 64 channels": ([1, 8, 8, 32], [64, 32, 1, 1], {}),
    "5x5, 1 to 6 channels": ([1, 28, 28, 1], [6, 1, 5, 5], {}),
    "3x3, 1 to 8 channels": ([1, 28, 28, 1], [8, 1, 3, 3], {"pads": [1] * 4}),
    "Depthwise 3x3, 32 channels": ([1, 16, 16, 32], [32, 1, 3, 3], {"pads": [1] * 4, "group": 32}),
}
_CHANNELS_FIRST, _CHANNELS_LAST = (0, 3, 1, 2), (0, 2, 3, 1)


class Export:
    """Writes an ONNX model with one float32 input."""

    def __init__(self, shape: list[int]) -> None:
        self.graph = helper.make_graph([], "m", [helper.make_tensor_value_info("x", 1, shape)], [])

    def node(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """An input is a name, or else the elements of a constant."""
        name = f"t{len(self.graph.node)}"
        names = [each if isinstance(each, str) else f"{name}.{n}" for n, each in enumerate(inputs)]
        for each, own in zip(inputs, names, strict=True):
            if not isinstance(each, str):
                self.graph.initializer.append(numpy_helper.from_array(np.asarray(each), own))
        self.graph.node.append(helper.make_node(kind, names, [name], **attributes))
        return name

    def imported(self, output: str, path: Path, dtype: str = "") -> Graph:
        self.graph.output.append(helper.make_empty_tensor_value_info(output))
        opsets = [helper.make_opsetid("", 18)]
        onnx.save(helper.make_model(self.graph, opset_imports=opsets, ir_version=10), path)
        return importers.load(Source.at(str(path)), {}, DTYPES.get(dtype))


def per_multiply_add(name: str, work: Path, level: str = "-O2", dtype: str = "") -> float:
    """The instructions of one layer with its bias and ReLU."""
    shape, sizes, options = LAYERS[name]
    export, weights = Export(shape), np.random.RandomState(0).standard_normal(sizes).astype("f4")
    bias = np.ones(sizes[0], "f4")
    if len(shape) == 2:
        result = export.node("Relu", export.node("Gemm", "x", weights, bias, transB=1))
    else:
        image = export.node("Transpose", "x", perm=_CHANNELS_FIRST)
        result = export.node("Relu", export.node("Conv", image, weights, bias, **options))
        result = export.node("Transpose", result, perm=_CHANNELS_LAST)
    program = compile_graph(export.imported(result, work / "m.onnx", dtype), M4)
    multiply_adds = sum(layer.multiply_adds for layer in program.layers)
    # The header that `measure` writes has no name for float16, so those are given as their bits.
    bits = {DTYPES["float16"]: DTYPES["uint16"]}
    constants = (
        replace(each, dtype=bits.get(each.dtype, each.dtype)) for each in program.constants
    )
    program = program._replace(constants=tuple(constants))
    return measure(program, "m4", work, level).instructions / multiply_adds


def with_float_ends(graph: Graph) -> Graph:
    """ONNX Runtime's quantiser keeps a model's input and output in float32."""
    first, last = (Value("float32", ends[0].shape) for ends in (graph.inputs, graph.outputs))
    before = Operator(0, "QUANTIZE", (first,), graph.inputs)
    after = Operator(0, "DEQUANTIZE", graph.outputs, (last,))
    return Graph((first,), (last,), (before, *graph.operators, after))


def as_qdq(graph: Graph, path: Path) -> Graph:
    """An int8 .tflite model's twin, with its channels first."""

    def order(value: Value) -> tuple[int, ...]:
        return _CHANNELS_FIRST if len(value.shape) == 4 else tuple(range(len(value.shape)))

    def rounded(name: str, value: Value) -> str:
        coding = np.float32(value.scale), np.int8(value.zero_point)
        return export.node(
            "DequantizeLinear", export.node("QuantizeLinear", name, *coding), *coding
        )

    def operand(value: Value) -> str:
        if not (value.constant and value.quantization):
            return names[value]
        elements, (scales, _, axis) = value.elements(), value.quantization
        elements = elements.swapaxes(0, axis if len(value.shape) == 4 else 0).transpose(
            order(value)
        )
        return export.node("DequantizeLinear", elements, scales.squeeze(), axis=0)

    source = graph.inputs[0]
    export = Export([source.shape[axis] for axis in order(source)])
    names = {source: rounded("x", source)}
    for layer in graph.operators:
        kind, options = _node_for(layer)
        inputs = [operand(value) for value in layer.inputs if value and value.quantization]
        result = export.node(kind, *inputs, **options)
        names[layer.output] = rounded(result, layer.output)  # Its range does what a ReLU would.
    return export.imported(names[graph.outputs[0]], path)


def _node_for(layer: Operator) -> tuple[str, dict[str, Any]]:
    plain = {"ADD": "Add", "SOFTMAX": "Softmax", "RESHAPE": "Flatten"}
    if layer.kind in plain:
        return plain[layer.kind], {}
    if layer.kind == "FULLY_CONNECTED":
        return "Gemm", {"transB": 1}
    if layer.kind == "AVERAGE_POOL_2D":
        return "GlobalAveragePool", {}
    image, window = layer.input().shape, layer.input(1).shape[1:3]
    slides = shapes.slides(layer, image, window)
    after = [max((s.output - 1) * s.stride + s.taps - s.padding - s.input, 0) for s in slides]
    return "Conv", {
        "strides": layer.settings.stride,
        "pads": [slide.padding for slide in slides] + after,
        "group": image[3] if layer.kind == "DEPTHWISE_CONV_2D" else 1,
    }


def run(work: Path) -> Iterator[Row]:
    for name in LAYERS:
        plain, small = (per_multiply_add(name, work, level) for level in ("-O2", "-Os"))
        half = per_multiply_add(name, work, dtype="float16")
        result = f"{plain:.2f} instructions a multiply-add ({small:.2f} at -Os, {half:.2f} float16)"
        yield Row(name, result, "<= 3", plain <= 3)
    for name, peer in PEERS.items():
        if not (SHARED / peer.file).exists():
            yield Row(f"{name} as QDQ", "not beside this checkout")
            continue
        graph = importers.load(Source.at(str(SHARED / peer.file)), {}, None)
        ours, theirs = (
            measure(compile_graph(each, M4), "m4", work)
            for each in (as_qdq(graph, work / "m.onnx"), with_float_ends(graph))
        )
        time, ram = ours.instructions / theirs.instructions, ours.ram / theirs.ram
        result = f"{time:.2f}x the instructions and {ram:.2f}x the RAM of the .tflite file"
        yield Row(f"{name} as QDQ", result, "<= 1.1x", max(time, ram) <= 1.1)
