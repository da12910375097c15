"""From a model file, in any format that can run, to a graph."""

from __future__ import annotations

from collections.abc import Mapping

from paramgen import sources
from paramgen.core.dtypes import DType
from paramgen.core.errors import Error
from paramgen.core.tensor import Shape
from paramgen.network import tflite
from paramgen.network.graph import Graph
from paramgen.sources.source import Source


def load(source: Source, input_shapes: Mapping[str, Shape], weights_dtype: DType | None) -> Graph:
    """The last two are the keys `input_shapes` and `dtype` of `model`. Errors name no file."""
    format = sources.format_of(source)
    if format != "tflite":
        raise Error(f"it is read as {format}, which holds no graph to run; export a .tflite file")
    if input_shapes or weights_dtype:
        raise Error("`input_shapes` and `dtype` do not apply to it; remove them")
    return tflite.load(source)
