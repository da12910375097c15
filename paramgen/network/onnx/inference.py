"""The types and shapes of a node's outputs, by the onnx package's own rules."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from paramgen.core.errors import Error
from paramgen.core.late import Late
from paramgen.core.limits import RANK
from paramgen.network import limits
from paramgen.network.graph import DAMAGED
from paramgen.network.onnx.model import Constant, Node, Stated
from paramgen.sources.models import onnx_tensors

onnx = Late("onnx", "onnx")

_SHAPE_DATA = 1024  # the most elements of a constant that inference may need to look at
# Nodes that are read by a newer version's rules. ONNX Runtime's own Q and DQ became standard in
# 21, and it has always dropped a pooling window that starts in the padding, as 22 says.
_READ_AS = {"QuantizeLinear": 21, "DequantizeLinear": 21, "MaxPool": 22, "AveragePool": 22}
_KEEP_SHAPE = "GroupNormalization", "Scaler", "Normalizer", "ZipMap"


def domain_of(message: Any) -> str:
    return "" if message.domain == "ai.onnx" else str(message.domain)


def checked(stated: Stated) -> Stated:
    if len(stated.shape) > RANK:
        raise Error(f"a tensor has {len(stated.shape)} axes, over the limit of {RANK}")
    if Stated("", tuple(size or 1 for size in stated.shape)).size >= limits.BYTES:
        raise Error(
            f"a tensor of {list(stated.shape)} is over the limit of {limits.BYTES >> 20} MiB"
        )
    return stated


def type_proto(stated: Stated) -> Any:
    return onnx.helper.make_tensor_type_proto(onnx_tensors.TYPES.index(stated.type), stated.shape)


def inferred(
    node: Node, proto: Any, operands: Mapping[str, Stated], constants: Mapping[str, Constant]
) -> list[Stated]:
    helper, domain = onnx.helper, domain_of(proto)
    opset = max(node.opset, min(_READ_AS.get(node.kind, 0), onnx.defs.onnx_opset_version()))
    try:
        types = {name: type_proto(stated) for name, stated in operands.items()}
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


def _result(type: Any) -> Stated:
    tensor = type and type.tensor_type
    dims = tensor.shape.dim if tensor and tensor.HasField("shape") else None
    if dims is None or not all(dim.HasField("dim_value") for dim in dims):
        raise Error(
            "the shape of its output depends on the data; export the model with fixed shapes, and "
            "do this step in C"
        )
    shape = tuple(dim.dim_value for dim in dims)
    if min(shape, default=0) < 0:
        raise Error(f"its input is too small, and gives an output of {list(shape)}; make it larger")
    return checked(Stated(onnx_tensors.type_name(tensor.elem_type), shape))
