"""ONNX models: the constants of every graph, with the scales that their operators give them."""

from __future__ import annotations

import struct
from collections import ChainMap, Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from paramgen.core import limits, stream
from paramgen.core.dtypes import DTYPES, FLOAT32
from paramgen.core.errors import Error
from paramgen.core.items import Hinted, Item, Refused
from paramgen.core.late import arrays
from paramgen.core.stream import Chunk
from paramgen.core.tensor import Tensor
from paramgen.sources.encodings import quantized, undecodable
from paramgen.sources.models import onnx_hints, onnx_tensors
from paramgen.sources.source import Source

# For each operator, its quantised inputs: the places of (values, scale, zero point), and the axis.
_QUANTIZED = {
    "DequantizeLinear": [(0, 1, 2, 1)],
    "QLinearConv": [(0, 1, 2, 1), (3, 4, 5, 0)],
    "QLinearConvTranspose": [(0, 1, 2, 1), (3, 4, 5, 1)],
    "QLinearMatMul": [(0, 1, 2, -2), (3, 4, 5, -1)],
    "QLinearAdd": [(0, 1, 2, 0), (3, 4, 5, 0)],
    "QLinearMul": [(0, 1, 2, 0), (3, 4, 5, 0)],
    "QGemm": [(0, 1, 2, 0), (3, 4, 5, 1)],
    "DynamicQuantizeMatMul": [(1, 2, 3, -1)],
    "MatMulIntegerToFloat": [(1, 3, 5, -1)],
}
# This is the bias's input. Its scale is the product of inputs 1 and 4.
_BIAS = {"QLinearConv": 8, "QLinearConvTranspose": 8, "QGemm": 6}
# These take no scale. ONNX Runtime's quantiser puts `W_scale` beside `W_quantized`, on this axis.
_INTEGER = {"MatMulInteger": -1, "ConvInteger": 0}
_SCALED_ELSEWHERE = {
    **dict.fromkeys(("MatMulNBits", "QAttention"), (1,)),
    "GatherBlockQuantized": (0,),
    "DynamicQuantizeLSTM": (1, 2),
}
# These move elements about. A scale that is later applied to their result is their input's too.
_MOVES = {
    *("Gather", "GatherND", "GatherElements", "Slice", "Split", "Concat", "Tile", "Expand", "Pad"),
    *("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Identity", "Where", "MaxPool"),
}
_SPARSE = "sparse; export the model with dense weights"
_ABSENT, _COMPUTED = -1, -2  # in place of a constant's index


class _Use(NamedTuple):
    """How an operator reads a constant. Other constants are given by their index."""

    scale: int
    zero_point: int = _ABSENT
    axis: int = 0
    block: int = 0
    factor: int = _ABSENT  # The scale is multiplied by this constant.
    is_moved: bool = False  # other operators rearrange it first, so `axis` is not its own


def read(source: Source) -> list[Item]:
    model = onnx_tensors.parse(source, "ModelProto")
    if not model.HasField("graph"):
        raise Error("it has no graph, so it is not an ONNX model; export it again")
    found = _Constants(source)
    found.graph(model.graph, ChainMap())
    for function in model.functions:
        found.nodes(function.node, ChainMap())
    # A name that several graphs use does not say which tensor is meant.
    counts = Counter(tensor.name for tensor in found.items)
    parts = [t if counts[t.name] == 1 else replace(t, name="") for t in found.items]
    for place, tensor in enumerate(found.items):
        # ONNX Runtime's quantiser names them so, whatever operator then reads them.
        stem = tensor.name.removesuffix("_quantized")
        if stem != tensor.name and f"{stem}_scale" in counts:
            found.uses.setdefault(place, {_Use(_COMPUTED)})
    items: list[Item] = []
    for place, tensor in enumerate(found.items):
        if isinstance(tensor, Refused):
            items.append(tensor)
            continue
        tensor = _scaled(tensor, found.uses.get(place, set()), parts)
        nodes = found.readers.get(place)
        items.append(Hinted(tensor, onnx_hints.hints(tensor.shape, nodes)) if nodes else tensor)
    return items


def read_tensor(source: Source) -> list[Item]:
    """A file of one TensorProto, as in ONNX's test data sets."""
    proto = onnx_tensors.parse(source, "TensorProto")
    if not proto.data_type:
        raise Error(
            "it is not an ONNX tensor; convert a TensorFlow graph to .tflite, "
            "and give an ONNX model `format: onnx`"
        )
    return [onnx_tensors.tensor(source, _text(proto.name), proto)]


class _Constants:
    def __init__(self, source: Source) -> None:
        self._source = source
        self.items: list[Tensor | Refused] = []
        self.readers: dict[int, list[Any]] = {}  # the nodes that `onnx_hints` asks for
        self.uses: dict[int, set[_Use]] = {}
        self._moved_from: dict[str, set[int]] = {}  # the constants whose elements a value holds

    def graph(self, graph: Any, scope: ChainMap[str, int]) -> None:
        for value in graph.input:
            scope[_text(value.name)] = _COMPUTED
        for proto in graph.initializer:
            self._add(onnx_tensors.tensor(self._source, _text(proto.name), proto), scope)
        for proto in graph.sparse_initializer:
            self._add(Refused(_text(proto.values.name), _SPARSE), scope)
        self.nodes(graph.node, scope)

    def nodes(self, nodes: Any, scope: ChainMap[str, int]) -> None:
        for node in nodes:
            output = _text(node.output[0]) if node.output else ""
            if node.op_type == "Identity" and node.input:
                scope[output] = scope.get(_text(node.input[0]), _COMPUTED)
            for place, use in _uses(node, scope):
                if (index := _input(node, place, scope)) >= 0:
                    self.uses.setdefault(index, set()).add(use)
                elif index == _COMPUTED:
                    for source in self._moved_from.get(_text(node.input[place]), ()):
                        self.uses.setdefault(source, set()).add(use._replace(is_moved=True))
            if place := onnx_hints.PLACES.get(node.op_type, 0):
                self.readers.setdefault(_input(node, place, scope), []).append(node)
            if node.op_type in _MOVES:
                self._note_move(node, scope)
            for attribute in node.attribute:
                if node.op_type == "Constant" and not attribute.ref_attr_name:
                    self._add(_constant(self._source, output, attribute), scope)
                elif attribute.HasField("t") and node.op_type != "ConstantOfShape":
                    name = f"{output}.{_text(attribute.name)}"
                    self._add(onnx_tensors.tensor(self._source, name, attribute.t), scope)
                for graph in [attribute.g] if attribute.HasField("g") else attribute.graphs:
                    self.graph(graph, scope.new_child())

    def _note_move(self, node: Any, scope: ChainMap[str, int]) -> None:
        moved = {"Concat": node.input, "Where": node.input[1:]}.get(node.op_type, node.input[:1])
        sources: set[int] = set()
        for name in map(_text, moved):
            index = scope.get(name, _COMPUTED)
            sources |= {index} if index >= 0 else self._moved_from.get(name, set())
        self._moved_from |= {_text(output): sources for output in node.output}

    def _add(self, tensor: Tensor | Refused, scope: ChainMap[str, int]) -> None:
        if len(self.items) == limits.TENSORS:
            raise Error(f"it has more tensors than the limit of {limits.TENSORS:,}")
        scope[tensor.name] = len(self.items)
        self.items.append(tensor)


def _constant(source: Source, name: str, attribute: Any) -> Tensor | Refused:
    if attribute.name == "value":
        return onnx_tensors.tensor(source, name, attribute.t)
    if attribute.name in ("value_float", "value_floats"):
        dtype, letter, one, several = FLOAT32, "f", attribute.f, attribute.floats
    elif attribute.name in ("value_int", "value_ints"):
        dtype, letter, one, several = DTYPES["int64"], "q", attribute.i, attribute.ints
    else:
        return Refused(name, _SPARSE if attribute.name == "sparse_value" else "text, not numbers")
    values, shape = (several, (len(several),)) if attribute.name.endswith("s") else ([one], ())
    return Tensor(name, dtype, shape, stream.held(struct.pack(f"<{len(values)}{letter}", *values)))


def _uses(node: Any, scope: ChainMap[str, int]) -> Iterator[tuple[int, _Use]]:
    """The places of a node's quantised inputs, each with its meaning."""
    for place in _SCALED_ELSEWHERE.get(node.op_type, ()):
        yield place, _Use(_COMPUTED)
    if node.op_type in _INTEGER and len(node.input) > 1:
        stem, named, _ = _text(node.input[1]).rpartition("_quantized")
        found = scope.get(f"{stem}_scale", _COMPUTED) if named else _COMPUTED
        yield 1, _Use(found, _input(node, 3, scope), _INTEGER[node.op_type])
    inputs = _QUANTIZED.get(node.op_type, [])
    if node.op_type == "QLinearConcat":
        inputs = [(at, at + 1, at + 2, 0) for at in range(2, len(node.input), 3)]
    if not inputs:
        return
    numbers = {attribute.name: attribute.i for attribute in node.attribute}
    for place, scale, zero_point, axis in inputs:
        axis = 0 if numbers.get("transB") else numbers.get("axis", axis)
        constants = _input(node, scale, scope), _input(node, zero_point, scope)
        yield place, _Use(*constants, axis, numbers.get("block_size", 0))
    if node.op_type in _BIAS:
        plain = all(attribute.f == 1 for attribute in node.attribute if attribute.name == "alpha")
        factor = _input(node, 1, scope) if plain else _COMPUTED
        yield _BIAS[node.op_type], _Use(_input(node, 4, scope), axis=-1, factor=factor)


def _input(node: Any, place: int, scope: ChainMap[str, int]) -> int:
    name = _text(node.input[place]) if place < len(node.input) else ""
    return scope.get(name, _COMPUTED) if name else _ABSENT


def _scaled(tensor: Tensor, uses: set[_Use], parts: list[Tensor | Refused]) -> Tensor:
    if not uses or tensor.decoded:
        return tensor
    for use in uses:
        if use.is_moved and use.scale >= 0 and not _is_one_number(parts[use.scale]):
            return undecodable(tensor, "the model rearranges it before it applies its scales")
    uses = {use._replace(is_moved=False) for use in uses}
    if len(uses) > 1:
        return undecodable(tensor, "the model uses it with several different scales")
    (use,) = uses
    if use.scale < 0 or _COMPUTED in (use.zero_point, use.factor):
        return undecodable(tensor, "its scale is not a constant that the model ties to it")
    scale = parts[use.scale]
    if use.factor != _ABSENT:
        factor = parts[use.factor]
        if isinstance(factor, Refused) or isinstance(scale, Refused):
            return undecodable(tensor, "its scales are not ordinary floats")
        if factor.count != 1 or not factor.dtype == scale.dtype == FLOAT32:
            return undecodable(tensor, "its input does not have one float32 scale")
        scale = _product(scale, factor)
    # The zero point of a float is always 0.
    has_zero = use.zero_point != _ABSENT and tensor.dtype.is_integer
    axis = use.axis if len(tensor.shape) > 1 else 0
    return quantized(tensor, scale, parts[use.zero_point] if has_zero else None, axis, use.block)


def _is_one_number(part: Tensor | Refused) -> bool:
    return isinstance(part, Tensor) and part.count == 1


def _product(scale: Tensor, factor: Tensor) -> Tensor:
    def multiply() -> Chunk:
        return arrays.pack(arrays.load(scale) * arrays.load(factor).reshape(()), FLOAT32)

    return Tensor("", FLOAT32, scale.shape, stream.computed(multiply))


def _text(name: str | bytes) -> str:
    """protobuf gives bytes for a string that is not UTF-8."""
    return name if isinstance(name, str) else name.decode(errors="replace")
