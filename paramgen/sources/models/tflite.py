"""TensorFlow Lite and LiteRT models: every constant of every subgraph, with its quantisation."""

from __future__ import annotations

import mmap
import struct
from collections.abc import Iterator
from typing import Any

from paramgen.core import limits
from paramgen.core.dtypes import DTYPES, FLOAT32, DType
from paramgen.core.errors import Error
from paramgen.core.items import Refused
from paramgen.core.late import Late
from paramgen.core.tensor import Tensor
from paramgen.sources.encodings import quantized, undecodable
from paramgen.sources.source import Source, checked_shape

_TYPES = (  # by TensorType
    *("float32", "float16", "int32", "uint8", "int64", "string", "bool", "int16", "complex64"),
    *("int8", "float64", "complex128", "uint64", "resource", "variant", "uint32", "uint16"),
    *("int4", "bfloat16", "int2", "uint4", "float8_e4m3fn", "float8_e5m2"),
)
_BLOCKWISE = 2  # in QuantizationDetails
_MOST_SLOTS = 4 * limits.TENSORS  # constants and activations together
_MOST_MAPPED = 16 << 20

# Field numbers, for what the library has no accessor for.
_BUFFER_DATA = 0
_SCALE, _ZERO_POINT = 2, 3
_TENSOR_EXTERNAL_BUFFER = 10
_BLOCK_SCALES, _BLOCK_ZERO_POINTS, _BLOCK_SIZE, _BLOCK_SHAPE = range(4)


def read(source: Source) -> list[Tensor | Refused]:
    model = parse(source)
    items, name_bytes, mapped = [], 0, 0
    for graph, index in _slots(model):
        if item := _constant(source, model, graph, index):
            items.append(item)
            name_bytes += len(item.name)  # many tensors can point at one long name
            if name_bytes > limits.HEADER_BYTES:
                raise Error(f"its names are over the limit of {limits.HEADER_BYTES >> 20} MiB")
            # Reading a buffer's size can map megabytes around it, which count as our memory.
            mapped += item.nbytes if isinstance(item, Tensor) else 0
            if mapped > _MOST_MAPPED and hasattr(mmap, "MADV_DONTNEED"):
                model._tab.Bytes.madvise(mmap.MADV_DONTNEED)
                mapped = 0
    return items


def _slots(model: Any) -> Iterator[tuple[Any, int]]:
    count = 0
    for graph in map(model.Subgraphs, range(model.SubgraphsLength())):
        count += 1 + graph.TensorsLength()
        if count > _MOST_SLOTS:
            raise Error(f"it has more than {_MOST_SLOTS:,} constants and activations; split it")
        yield from ((graph, index) for index in range(graph.TensorsLength()))


def parse(source: Source) -> Any:
    """The file as a `tflite.Model`. It is mapped, not loaded."""
    with open(source.path, "rb") as file:
        if file.read(8)[4:] != b"TFL3":
            raise Error("it lacks the mark TFL3, so it is not a TFLite model; export it again")
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return Late("tflite", "tflite").Model.GetRootAs(content)


def constant(source: Source, model: Any, subgraph: int, index: int) -> Tensor | Refused | None:
    """A tensor of a parsed model, or None if the file holds no values for it."""
    return _constant(source, model, model.Subgraphs(subgraph), index)


def _constant(source: Source, model: Any, graph: Any, index: int) -> Tensor | Refused | None:
    tensor = _stored(source, model, graph, index)
    if not isinstance(tensor, Tensor):
        return tensor
    stated = graph.Tensors(index).Quantization()
    if stated is None:
        return tensor
    if stated.DetailsType() == _BLOCKWISE:
        details = stated.Details()
        scale = _stored(source, model, graph, _integer(details, _BLOCK_SCALES))
        zero_index = _integer(details, _BLOCK_ZERO_POINTS)
        zero_point = _stored(source, model, graph, zero_index) if zero_index >= 0 else None
        if scale and (zero_point or zero_index < 0) and not _field(details, _BLOCK_SHAPE):
            return quantized(tensor, scale, zero_point, -1, _integer(details, _BLOCK_SIZE))
    if stated.DetailsType():
        return undecodable(tensor, "it has a custom or multi-axis quantisation")
    scale = _vector(source, stated._tab, _SCALE, FLOAT32)
    if scale is None or not (tensor.dtype.is_integer or tensor.dtype.name.startswith("float8")):
        return tensor
    zero_point = _vector(source, stated._tab, _ZERO_POINT, DTYPES["int64"])
    # Old converters gave a depthwise bias its filter's axis.
    axis = stated.QuantizedDimension() if len(tensor.shape) > 1 else 0
    return quantized(tensor, scale, zero_point, axis)


def _stored(source: Source, model: Any, graph: Any, index: int) -> Tensor | Refused | None:
    if not 0 <= index < graph.TensorsLength():
        raise Error(f"it refers to tensor {index}, which it lacks; it is damaged")
    entry = graph.Tensors(index)
    offset, size = _place(model, entry.Buffer())
    external = _integer(entry._tab, _TENSOR_EXTERNAL_BUFFER)
    if not size and not external:
        return None
    name = (entry.Name() or b"").decode(errors="replace")
    if external:
        return Refused(name, "in an external buffer; export the model with its weights inside")
    source.span(offset, size)
    if entry.Sparsity():
        return Refused(name, "sparse; convert the model without EXPERIMENTAL_SPARSITY")
    kind = _TYPES[entry.Type()] if 0 <= entry.Type() < len(_TYPES) else f"number {entry.Type()}"
    if kind not in DTYPES:
        return Refused(name, f"of type {kind}, which has no dtype here")
    shape = checked_shape(entry.ShapeAsNumpy()[:99].tolist() if entry.ShapeLength() else ())
    tensor = Tensor(name, DTYPES[kind], shape, source.span(offset, size))
    if size == tensor.nbytes:
        return tensor
    if size < tensor.nbytes or tensor.dtype.bits < 8:
        needs = f"{size:,} bytes, where its shape needs {tensor.nbytes:,}"
        return Refused(name, f"stored in {needs}: compressed or damaged; use the plain model")
    return Tensor(name, tensor.dtype, shape, source.span(offset, tensor.nbytes))  # padded


def _place(model: Any, index: int) -> tuple[int, int]:
    """The offset in the file, and the size, of a buffer."""
    if index == 0:  # the schema's "none"
        return 0, 0
    if index >= model.BuffersLength():
        raise Error(f"it refers to buffer {index}, which it lacks; it is damaged")
    buffer = model.Buffers(index)
    if size := buffer.DataLength():
        return buffer._tab.Vector(_field(buffer._tab, _BUFFER_DATA)), size
    return (buffer.Offset(), buffer.Size()) if buffer.Offset() > 1 else (0, 0)


def _vector(source: Source, table: Any, number: int, dtype: DType) -> Tensor | None:
    """A vector field where it lies, or None if it is empty."""
    at = _field(table, number)
    if not (count := at and table.VectorLen(at)):
        return None
    return Tensor("", dtype, (count,), source.span(table.Vector(at), dtype.nbytes(count)))


def _field(table: Any, number: int) -> int:
    """Where a field lies in its flatbuffer table, or 0 if it is absent."""
    return int(table.Offset(4 + 2 * number))


def _integer(table: Any, number: int) -> int:
    at = _field(table, number)
    return int(struct.unpack_from("<i", table.Bytes, table.Pos + at)[0]) if at else 0
