"""Goes through a file's nodes once, with the onnx package's shape inference for each in turn.

So a shape that is computed from other shapes is known by the time that a node needs it.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np

from paramgen.core import arrays
from paramgen.core.errors import Error
from paramgen.core.items import Refused
from paramgen.core.late import Late
from paramgen.core.limits import NESTING, RANK
from paramgen.core.tensor import Shape
from paramgen.network import limits, ports
from paramgen.network.graph import DAMAGED, Faults
from paramgen.network.onnx import folding
from paramgen.network.onnx.model import Budget, Constant, Model, Node, Stated
from paramgen.sources.models import onnx_tensors
from paramgen.sources.models.onnx_tensors import TYPES
from paramgen.sources.source import Source

onnx = Late("onnx", "onnx")

_OLDEST_OPSET = 7  # Before it, arithmetic broadcast by other rules.
_ML = "ai.onnx.ml"
_SHAPE_DATA = 1024  # the most elements of a constant that inference may need to look at
# Nodes that are read by a newer version's rules. ONNX Runtime's own Q and DQ became standard in
# 21, and it has always dropped a pooling window that starts in the padding, as 22 says.
_READ_AS = {"QuantizeLinear": 21, "DequantizeLinear": 21, "MaxPool": 22, "AveragePool": 22}
_KEEP_SHAPE = "GroupNormalization", "MeanVarianceNormalization", "Scaler", "Normalizer", "ZipMap"
_TAKE_ANY_NUMBER = "Concat", "Sum", "Mean", "Max", "Min"  # of inputs, none of which is optional
_BATCH, _LENGTH = re.compile("batch|^[nb]$", re.I), re.compile("seq|time|len|frame|^t$", re.I)


def read(
    source: Source,
    input_shapes: Mapping[str, Shape],
    faults: Faults,
    refusal: Callable[[str], str],
) -> Model:
    """`refusal` says why a kind of node cannot run, or gives "" if it can."""
    proto = onnx_tensors.parse(source, "ModelProto")
    graph = proto.graph
    if not graph.output:
        raise Error("it has no graph with an output; export it again")
    if max(len(graph.input) - len(graph.initializer), len(graph.output)) > limits.PORTS:
        raise Error(f"it has over the limit of {limits.PORTS:,} inputs or outputs")
    reader = _Reader(source, proto, faults, refusal)
    reader.add_initializers(graph)
    inputs = [value for value in graph.input if value.name not in reader.stored]
    names, outputs = [value.name for value in inputs], [value.name for value in graph.output]
    given = ports.by_position(list(map(str, names)), input_shapes)
    for at, value in enumerate(inputs):
        reader.model.stated[value.name] = _input(value, given.get(at))
    for number, node in reader.needed(graph.node, outputs):
        reader.node(number, node, 0)
    for name in set(outputs) - reader.unknown:
        reader.find(name)
    return reader.model._replace(inputs=names, outputs=outputs)


def _input(value: Any, given: Shape | None) -> Stated:
    name, tensor = str(value.name), value.type.tensor_type
    type = onnx_tensors.type_name(tensor.elem_type)
    if type not in ("float32", "int8", "uint8", "int16", "int32", "int64"):
        advice = "; `dtype: float16` under `model` halves its weights" if type == "float16" else ""
        raise Error(f"its input {name!r} is {type}; export the model with float32 inputs{advice}")
    dims = tensor.shape.dim
    sizes = [dim.dim_value if dim.dim_value > 0 else None for dim in dims]
    if given is None:
        words = [str(dim.dim_param) for dim in dims]
        batches = [at for at, word in enumerate(words) if _BATCH.search(word)]
        if not batches and words and not _LENGTH.search(words[0]):
            batches = [0]
        shape = [size or (1 if at in batches[:1] else 0) for at, size in enumerate(sizes)]
        if 0 in shape or not tensor.HasField("shape"):
            shown = ", ".join(
                str(size or (words[at] or "?").upper()) for at, size in enumerate(shape)
            )
            raise Error(
                f"its input {name!r} has an open size other than the batch; give the sizes under "
                f"`model`, as `input_shapes: {{{json.dumps(name)}: [{shown or '...'}]}}`"
            )
        given = tuple(shape)
    elif tensor.HasField("shape"):
        ports.check_fit(name, given, sizes)
    return _checked(Stated(type, given))


def _checked(stated: Stated) -> Stated:
    if len(stated.shape) > RANK:
        raise Error(f"a tensor has {len(stated.shape)} axes, over the limit of {RANK}")
    if Stated("", tuple(size or 1 for size in stated.shape)).size >= limits.BYTES:
        raise Error(
            f"a tensor of {list(stated.shape)} is over the limit of {limits.BYTES >> 20} MiB"
        )
    return stated


class _Reader:
    def __init__(
        self, source: Source, proto: Any, faults: Faults, refusal: Callable[[str], str]
    ) -> None:
        self._source, self._faults, self._refusal = source, faults, refusal
        self._opsets = {_domain(entry): entry.version for entry in proto.opset_import}
        self._functions = {(each.domain, each.name): each for each in proto.functions}
        self._nodes = self._operands = 0
        self._bodies = count()
        self.model = Model([], [], [], {}, {}, Budget())
        self.stored: dict[str, Any] = {}  # the file's tensors, which are loaded when first used
        self.unknown: set[str] = set()  # the outputs of the nodes at fault, and of those after them
        opset, newest = self._opsets.setdefault("", 17), onnx.defs.onnx_opset_version()
        if opset < _OLDEST_OPSET:
            raise Error(f"its opset is {opset}; export it with opset {_OLDEST_OPSET} or later")
        if opset > newest:
            raise Error(f"its opset is {opset}, after {newest}; run `pip install --upgrade onnx`")

    def add_initializers(self, graph: Any) -> None:
        if graph.sparse_initializer:
            raise Error("it has sparse weights; export the model with dense ones")
        self.stored.update((tensor.name, tensor) for tensor in graph.initializer)

    def needed(self, nodes: Sequence[Any], outputs: Iterable[str]) -> list[tuple[int, Any]]:
        """The nodes that lead to some outputs, with their numbers. The limits count them all."""
        self._nodes += len(nodes)
        if self._nodes > limits.LAYERS:
            raise Error(f"it has more than the limit of {limits.LAYERS:,} nodes; split it")
        self._operands += sum(len(node.input) + len(node.output) for node in nodes)
        if self._operands > limits.OPERANDS:
            raise Error(f"its nodes have over the limit of {limits.OPERANDS:,} operands; split it")
        wanted, found = set(outputs), []
        for number, node in reversed(list(enumerate(nodes))):
            if wanted.intersection(node.output):
                found.append((number, node))
                wanted.update(filter(None, _all_inputs(node)))
        return found[::-1]

    def find(self, name: str) -> Stated:
        if name not in self.model.stated:
            if name not in self.stored:
                raise Error(f"the tensor {name!r} is used before it has a value; {DAMAGED}")
            self._load(name, self.stored[name])
        return self.model.stated[name]

    def _load(self, name: str, proto: Any) -> None:
        elements = self._elements(name, proto)
        stated = _checked(Stated(onnx_tensors.type_name(proto.data_type), elements.shape))
        self._define(name, stated, Constant(elements, is_half=stated.type == "float16"))

    def _elements(self, name: str, proto: Any) -> arrays.Array:
        try:
            tensor = onnx_tensors.tensor(self._source, str(name), proto)
        except ValueError:
            raise Error(f"the place of the constant {name!r} is not a number; {DAMAGED}") from None
        if isinstance(tensor, Refused):
            raise Error(f"the constant {name!r} is {tensor.why}; export the model with numbers")
        if tensor.dtype.name.startswith(("float8", "bfloat", "complex")):
            raise Error(f"the constant {name!r} is {tensor.dtype}; export the model as float32")
        self.model.budget.load(max(tensor.nbytes, tensor.count))
        return arrays.load(tensor).reshape(_checked(Stated("", tensor.shape)).shape)

    def _define(self, name: str, stated: Stated, constant: Constant | None = None) -> None:
        if name in self.model.stated:
            raise Error(f"the tensor {name!r} is given a value twice; {DAMAGED}")
        self.model.stated[name] = stated
        if constant:
            self.model.constants[name] = constant

    def node(self, number: int, proto: Any, depth: int) -> None:
        domain, kind = _domain(proto), str(proto.op_type)
        if domain == "com.microsoft" and kind.endswith("uantizeLinear") and kind in _READ_AS:
            proto.domain = domain = ""
        kind = kind if domain in ("", _ML) else f"{domain}.{kind}"
        ends = tuple(proto.input), tuple(proto.output)
        node = Node(number, kind, str(proto.name), *ends, {}, self._opsets.get(domain, 1))
        try:
            self._read(node, proto, depth)
        except Error as error:
            if depth and self._nodes > limits.LAYERS:
                raise
            self._faults.add(node.operator(), error)
            self.unknown.update(filter(None, node.outputs))
        self.model.budget.check()

    def _read(self, node: Node, proto: Any, depth: int) -> None:
        model, function = self.model, self._functions.get((proto.domain, proto.op_type))
        is_special = function or node.kind in ("Constant", "Shape", "Size", "If")
        refusal = self._refusal(node.kind)
        if refusal and not is_special and node.kind not in folding.FOLDABLE:
            raise Error(refusal)
        if self.unknown.intersection(node.inputs):
            self.unknown.update(filter(None, node.outputs))
            return
        if not node.outputs:
            return
        if function:
            self._call(node, proto, function, depth)
            return
        if "" in (node.inputs if node.kind in _TAKE_ANY_NUMBER else node.inputs[:1]):
            raise Error(f"it lacks an input; {DAMAGED}")
        operands = {name: self.find(name) for name in node.inputs if name}
        if node.kind == "If":
            self._branch(node, proto, depth)
            return
        if node.kind == "Constant" and proto.attribute and proto.attribute[0].name == "value":
            self._load(node.outputs[0], proto.attribute[0].t)
            return
        node = node._replace(attributes={a.name: self._attribute(a) for a in proto.attribute})
        results = self._inferred(node, proto, operands)
        constants: Sequence[Constant | None] = ()
        is_constant = all(name in model.constants for name in operands)
        if node.kind == "Constant":
            listed = next(iter(node.attributes.values()))
            if results[0].type not in ("float32", "int64") or listed is None:
                raise Error("its value is text or a sparse tensor; export the model with numbers")
            constants = [Constant(np.array(listed, results[0].type))]
        elif node.kind in ("Shape", "Size"):
            constants = [folding.measured(node, operands[node.inputs[0]])]
        elif is_constant and node.kind in folding.FOLDABLE:
            self._spend(node, operands, results)
            inputs = [model.constants.get(name) for name in node.inputs]
            constants = folding.folded(node, proto, inputs, results)
        elif refusal:
            raise Error(refusal)
        else:
            model.nodes.append(node)
        for at, (name, stated) in enumerate(zip(node.outputs, results, strict=True)):
            if name:
                self._define(name, stated, constants[at] if at < len(constants) else None)

    def _spend(self, node: Node, operands: Mapping[str, Stated], results: list[Stated]) -> None:
        sizes = [stated.size for stated in (*operands.values(), *results)]
        # A slice or a reshape reads no more than it gives.
        is_view = node.kind in ("Identity", "Slice", "Gather", "Reshape", "DequantizeLinear")
        self.model.budget.spend(4 * (sizes[-1] if is_view else max(sizes)))

    def _attribute(self, attribute: Any) -> Any:
        if attribute.type == attribute.TENSOR:
            # The onnx package must never be the one to open a side file.
            elements = self._elements(attribute.name, attribute.t)
            attribute.t.CopyFrom(onnx.numpy_helper.from_array(elements))
            return elements
        if attribute.type in (attribute.STRING, attribute.STRINGS):
            texts = [text.decode(errors="replace") for text in attribute.strings or [attribute.s]]
            return texts[0] if attribute.type == attribute.STRING else texts
        numbers = {attribute.INT: attribute.i, attribute.FLOAT: attribute.f}
        lists = {attribute.INTS: attribute.ints, attribute.FLOATS: attribute.floats}
        return (
            list(lists[attribute.type]) if attribute.type in lists else numbers.get(attribute.type)
        )

    def _inferred(self, node: Node, proto: Any, operands: Mapping[str, Stated]) -> list[Stated]:
        helper, constants, domain = onnx.helper, self.model.constants, _domain(proto)
        opset = max(node.opset, min(_READ_AS.get(node.kind, 0), onnx.defs.onnx_opset_version()))
        try:
            types = {
                name: helper.make_tensor_type_proto(TYPES.index(stated.type), stated.shape)
                for name, stated in operands.items()
            }
            data = {
                name: onnx.numpy_helper.from_array(constants[name].elements)
                for name, stated in operands.items()
                if name in constants and len(stated.shape) < 2 and stated.size <= _SHAPE_DATA
            }
            proto.domain = domain
            schema = onnx.defs.get_schema(proto.op_type, opset, domain)
            imports = [helper.make_opsetid(domain, opset)]
            # The only deprecated versions that can run are in use all the same.
            found = (
                {}
                if schema.deprecated
                else onnx.shape_inference.infer_node_outputs(
                    schema, proto, types, data, opset_imports=imports
                )
            )
        except Exception as error:  # The package's C++ errors reach Python in many classes.
            why = str(error).partition("\n")[0].rpartition("Error] ")[2][:200]
            raise Error(f"it is not valid ONNX ({why!r}); {DAMAGED}") from None
        first = operands.get(node.input(0))
        if first and node.kind in _KEEP_SHAPE:
            return [Stated("float32", first.shape)] * len(node.outputs)
        if first and node.kind == "ArrayFeatureExtractor":
            shape = *(first.shape[:-1] or (1,)), operands[node.inputs[1]].size
            return [Stated(first.type, shape)]
        return [_result(found.get(name)) if name else Stated("", ()) for name in node.outputs]

    def _branch(self, node: Node, proto: Any, depth: int) -> None:
        """Exporters write branches on shapes, which are constants here."""
        condition = self.model.constants.get(node.input(0))
        if not condition:
            raise Error(self._refusal("If"))
        chosen = "then_branch" if condition.elements.any() else "else_branch"
        graph = next((each.g for each in proto.attribute if each.name == chosen), onnx.GraphProto())
        self.add_initializers(graph)
        self._inline(node, graph.node, [value.name for value in graph.output], depth)

    def _call(self, node: Node, proto: Any, function: Any, depth: int) -> None:
        """Reads a copy of a function's body, with the caller's operands and attributes."""
        self.model.budget.spend(function.ByteSize())
        body, prefix = onnx.FunctionProto(), f"{next(self._bodies)}\0"
        body.CopyFrom(function)
        self._opsets = {_domain(each): each.version for each in body.opset_import} | self._opsets
        names = {"": "", **{formal: node.input(at) for at, formal in enumerate(body.input)}}
        attributes = {each.name: each for each in (*body.attribute_proto, *proto.attribute)}

        def renamed(name: str) -> str:
            return names.get(name, f"{prefix}{name}")

        def rename(nodes: Iterable[Any]) -> None:
            for inner in nodes:
                inner.name = node.name
                for listed in inner.input, inner.output:
                    listed[:] = list(map(renamed, listed))
                for at, each in reversed(list(enumerate(inner.attribute))):
                    if each.ref_attr_name in attributes:
                        name = each.name
                        each.CopyFrom(attributes[each.ref_attr_name])
                        each.name = name
                    elif each.ref_attr_name:
                        del inner.attribute[at]
                    elif each.HasField("g"):
                        rename(each.g.node)
                        for value in *each.g.output, *each.g.initializer:
                            value.name = renamed(value.name)

        rename(body.node)
        self._inline(node, body.node, list(map(renamed, body.output)), depth)

    def _inline(self, node: Node, body: Sequence[Any], results: list[str], depth: int) -> None:
        if depth >= NESTING or len(results) < len(node.outputs):
            raise Error(f"its body lacks an output, or is nested over {NESTING} deep; {DAMAGED}")
        pairs = zip(results, node.outputs, strict=False)
        copies = [onnx.helper.make_node("Identity", [a], [b]) for a, b in pairs if b]
        for _, inner in self.needed([*body, *copies], node.outputs):
            self.node(node.number, inner, depth + 1)


def _domain(message: Any) -> str:
    return "" if message.domain == "ai.onnx" else str(message.domain)


def _all_inputs(node: Any) -> Iterable[str]:
    """Those of the branches' nodes too, which may use any name around them."""
    yield from node.input
    for attribute in node.attribute:
        if attribute.HasField("g"):
            yield from (value.name for value in attribute.g.output)
            for inner in attribute.g.node:
                yield from _all_inputs(inner)


def _result(inferred: Any) -> Stated:
    tensor = inferred and inferred.tensor_type
    dims = tensor.shape.dim if tensor and tensor.HasField("shape") else None
    if dims is None or not all(dim.HasField("dim_value") for dim in dims):
        raise Error(
            "the shape of its output depends on the data; export the model with fixed shapes, and "
            "do this step in C"
        )
    shape = tuple(dim.dim_value for dim in dims)
    if min(shape, default=0) < 0:
        raise Error(f"its input is too small, and gives an output of {list(shape)}; make it larger")
    return _checked(Stated(onnx_tensors.type_name(tensor.elem_type), shape))
