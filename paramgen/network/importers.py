"""From a model file, in any format that can run, to a graph."""

from __future__ import annotations

from collections.abc import Mapping

from paramgen import sources
from paramgen.core import late
from paramgen.core.dtypes import DType
from paramgen.core.errors import Error
from paramgen.core.tensor import Shape
from paramgen.network.graph import Graph
from paramgen.network.lowering.float_weighted import has_float_weights
from paramgen.sources.source import Source

_IMPORTERS = {"tflite": "paramgen.network.tflite:load", "onnx": "paramgen.network.onnx:load"}


def load(source: Source, input_shapes: Mapping[str, Shape], weights_dtype: DType | None) -> Graph:
    """The last two are the keys `input_shapes` and `dtype` of `model`. Errors name no file."""
    format = sources.format_of(source)
    if format not in _IMPORTERS:
        raise Error(
            f"it is read as {format}, which holds no graph to run; export a .tflite or .onnx file"
        )
    graph: Graph = late.load(_IMPORTERS[format])(source, input_shapes)
    return _stored_as(graph, weights_dtype) if weights_dtype else graph


def _stored_as(graph: Graph, dtype: DType) -> Graph:
    if dtype.name not in ("float16", "float32"):
        raise Error(
            f"its weights cannot be stored as {dtype}; use `dtype: float16`, or quantise the model"
        )
    if not any(map(has_float_weights, graph.operators)):
        raise Error("it has no floating-point weights for `dtype` to apply to; remove that key")
    operators = (
        layer._replace(settings=layer.settings._replace(half_weights=dtype.name == "float16"))
        for layer in graph.operators
    )
    return graph._replace(operators=tuple(operators))
