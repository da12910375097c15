"""An ONNX model once it has been read: nodes, and the types and constants that their names have."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from math import prod
from typing import Any, NamedTuple

import numpy as np

from paramgen.core.arrays import Array
from paramgen.core.errors import Error
from paramgen.core.tensor import Shape
from paramgen.network import limits
from paramgen.network.graph import Operator

REALS = "float32", "float16", "float64"  # All are computed in float32.
_GROWTH = 16  # How many times its stored bytes a constant may take as it is widened and rearranged.


class Stated(NamedTuple):
    """A tensor as ONNX sees it."""

    type: str
    shape: Shape

    @property
    def size(self) -> int:
        return prod(self.shape)


class Constant(NamedTuple):
    """Elements that are known at build time. Dequantised ones remember their steps."""

    elements: Array
    scales: Array | None = None  # one for each element
    zero_point: int | None = None  # as an int8, if one scale serves all the elements
    is_half: bool = False  # the file holds them as float16

    @property
    def shape(self) -> Shape:
        return tuple(self.elements.shape)

    def moved(self, move: Callable[[Array], Array]) -> Constant:
        scales = None if self.scales is None else move(self.scales)
        return self._replace(elements=move(self.elements), scales=scales)


class Node(NamedTuple):
    number: int  # its position in the file, or that of the node whose body it is in
    kind: str
    name: str
    inputs: tuple[str, ...]  # "" for one that is left out
    outputs: tuple[str, ...]
    attributes: Mapping[str, Any]
    opset: int

    def input(self, position: int) -> str:
        return self.inputs[position] if position < len(self.inputs) else ""

    def get(self, attribute: str, default: Any = 0) -> Any:
        return self.attributes.get(attribute, default)

    def operator(self) -> Operator:
        """An operator that has only what names the node."""
        kind = self.kind[:80] if self.kind.isprintable() else repr(self.kind[:80])
        label = f"{kind} {self.name[-120:]!r}" if self.name else kind or "unnamed"
        return Operator(self.number, self.kind, (), (), node=label)


class Budget:
    """Keeps the bytes that are computed at build time in proportion to those in the file."""

    def __init__(self) -> None:
        self._stored = self._spent = 0

    def load(self, nbytes: int) -> None:
        self._stored += nbytes
        self.check()

    def spend(self, nbytes: int) -> None:
        self._spent += nbytes
        self.check()

    def check(self) -> None:
        if self._stored >= limits.BYTES:
            raise Error(f"its constants are over the limit of {limits.BYTES >> 20} MiB")
        if self._spent > limits.FOLDED_BYTES + _GROWTH * self._stored:
            raise Error(
                f"the constants to compute are over the limit of {limits.FOLDED_BYTES >> 20} MiB; "
                "fold them when exporting"
            )


class Model(NamedTuple):
    inputs: list[str]
    outputs: list[str]
    nodes: list[Node]  # those that are left to run
    stated: dict[str, Stated]
    constants: dict[str, Constant]
    budget: Budget


def signed_offset(type: str) -> int:
    """What is taken off unsigned elements, since the kernels work on signed ones."""
    return 1 << np.dtype(type).itemsize * 8 - 1 if type in ("uint8", "uint16") else 0
