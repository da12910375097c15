"""The bodies of functions, which are read in place of the nodes that call them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from paramgen.core.errors import Error
from paramgen.core.late import Late
from paramgen.network.graph import DAMAGED
from paramgen.network.onnx.inference import type_proto
from paramgen.network.onnx.model import Node, Stated

onnx = Late("onnx", "onnx")

# The standard defines these in terms of other nodes.
STANDARD = "Attention", "RotaryEmbedding", "MeanVarianceNormalization"


def standard(node: Node, proto: Any, operands: Mapping[str, Stated]) -> Any:
    """The function that a node of one of those kinds stands for."""
    try:
        schema = onnx.defs.get_schema(node.kind, node.opset)
        if schema.has_context_dependent_function:
            types = [type_proto(operands[n]) if n else onnx.TypeProto() for n in node.inputs]
            encoded = proto.SerializeToString(), [each.SerializeToString() for each in types]
            function = onnx.FunctionProto.FromString(
                schema.get_context_dependent_function(*encoded)
            )
        else:
            function = schema.function_body
        defaults = (each.default_value for each in schema.attributes.values())
        function.attribute_proto.extend(each for each in defaults if each.name)
    except Exception:  # The package's C++ errors reach Python in many classes.
        raise Error(f"its operands do not fit each other or its opset; {DAMAGED}") from None
    return function


def copied(node: Node, proto: Any, function: Any, serial: int) -> tuple[Sequence[Any], list[str]]:
    """A body's nodes and outputs, with the caller's operands and attributes. `serial` keeps the
    names within it apart from those of other copies."""
    body, prefix = onnx.FunctionProto(), f"{serial}\0"
    body.CopyFrom(function)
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
    return body.node, list(map(renamed, body.output))
