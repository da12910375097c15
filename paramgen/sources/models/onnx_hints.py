"""What an ONNX graph says about a constant that folding a BatchNorm needs to know."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from paramgen.core.items import Hints
from paramgen.core.tensor import Shape

# The input of each operator that there is something to say about: the variance, or the weights.
PLACES = {"BatchNormalization": 4, "Conv": 1, "ConvTranspose": 1, "Gemm": 1, "MatMul": 1}


def hints(shape: Shape, nodes: Iterable[Any]) -> Hints:
    """For a constant of this shape, which each of the nodes takes at its place in `PLACES`."""
    first, *others = {_from_node(shape, node) for node in nodes}
    return Hints(unfoldable="the model uses it in several ways") if others else first


def _from_node(shape: Shape, node: Any) -> Hints:
    given = {attribute.name: attribute for attribute in node.attribute}
    if node.op_type == "BatchNormalization":
        # The attribute is a float32, so its shortest digits are what the model's author wrote.
        return Hints(epsilon=float(f"{given['epsilon'].f:.7g}") if "epsilon" in given else 1e-5)
    if node.op_type == "Gemm":
        if "beta" in given and given["beta"].f != 1:
            return Hints(unfoldable="its Gemm multiplies the bias by `beta`")
        return Hints(output_axis=0 if "transB" in given and given["transB"].i else 1)
    if node.op_type == "ConvTranspose":
        groups = given["group"].i if "group" in given else 1
        if groups == 1:
            return Hints(output_axis=1)
        if shape[:2] != (groups, 1):
            return Hints(unfoldable="no one axis of a grouped ConvTranspose has its channels")
    return Hints(output_axis=-1 if node.op_type == "MatMul" else 0)
