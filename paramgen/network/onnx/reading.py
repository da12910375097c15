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
from paramgen.core.limits import NESTING
from paramgen.core.tensor import Shape
from paramgen.network import limits, ports
from paramgen.network.graph import DAMAGED, Faults
from paramgen.network.onnx import bodies, folding
from paramgen.network.onnx.inference import checked, domain_of, inferred
from paramgen.network.onnx.model import Budget, Constant, Model, Node, Stated
from paramgen.sources.models import onnx_tensors
from paramgen.sources.source import Source

onnx = Late("onnx", "onnx")

_OLDEST_OPSET = 7  # Before it, arithmetic broadcast by other rules.
_ML = "ai.onnx.ml"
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
    return checked(Stated(type, given))


class _Reader:
    def __init__(
        self, source: Source, proto: Any, faults: Faults, refusal: Callable[[str], str]
    ) -> None:
        self._source, self._faults, self._refusal = source, faults, refusal
        self._opsets = {domain_of(entry): entry.version for entry in proto.opset_import}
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
        stated = checked(Stated(onnx_tensors.type_name(proto.data_type), elements.shape))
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
        return arrays.load(tensor).reshape(checked(Stated("", tensor.shape)).shape)

    def _define(self, name: str, stated: Stated, constant: Constant | None = None) -> None:
        if name in self.model.stated:
            raise Error(f"the tensor {name!r} is given a value twice; {DAMAGED}")
        self.model.stated[name] = stated
        if constant:
            self.model.constants[name] = constant

    def node(self, number: int, proto: Any, depth: int) -> None:
        domain, kind = domain_of(proto), str(proto.op_type)
        if domain == "com.microsoft" and kind in ("QuantizeLinear", "DequantizeLinear"):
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
        is_special = function or node.kind in ("Constant", "Shape", "Size", "If", *bodies.STANDARD)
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
        if node.kind in bodies.STANDARD:
            self._call(node, proto, bodies.standard(node, proto, operands), depth)
            return
        if node.kind == "If":
            self._branch(node, proto, depth)
            return
        if node.kind == "Constant" and proto.attribute and proto.attribute[0].name == "value":
            self._load(node.outputs[0], proto.attribute[0].t)
            return
        node = node._replace(attributes={a.name: self._attribute(a) for a in proto.attribute})
        results = inferred(node, proto, operands, model.constants)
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
        self.model.budget.spend(function.ByteSize())
        self._opsets = {
            domain_of(each): each.version for each in function.opset_import
        } | self._opsets
        self._inline(node, *bodies.copied(node, proto, function, next(self._bodies)), depth)

    def _inline(self, node: Node, body: Sequence[Any], results: list[str], depth: int) -> None:
        if depth >= NESTING or len(results) < len(node.outputs):
            raise Error(f"its body lacks an output, or is nested over {NESTING} deep; {DAMAGED}")
        pairs = zip(results, node.outputs, strict=False)
        copies = [onnx.helper.make_node("Identity", [a], [b]) for a, b in pairs if b]
        for _, inner in self.needed([*body, *copies], node.outputs):
            self.node(node.number, inner, depth + 1)


def _all_inputs(node: Any) -> Iterable[str]:
    """Those of the branches' nodes too, which may use any name around them."""
    yield from node.input
    for attribute in node.attribute:
        if attribute.HasField("g"):
            yield from (value.name for value in attribute.g.output)
            for inner in attribute.g.node:
                yield from _all_inputs(inner)
