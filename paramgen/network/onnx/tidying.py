"""Removes what translating one node at a time leaves behind."""

from __future__ import annotations

from collections import Counter

import numpy as np

from paramgen.core.arrays import Array
from paramgen.network.functions import FUNCTIONS
from paramgen.network.graph import Graph, Operator, Value, constant

_KEEP_ORDER = {*FUNCTIONS, "RESHAPE", "LOOKUP", "QUANTIZE", "DEQUANTIZE"}


def tidied(graph: Graph) -> Graph:
    return graph._replace(operators=tuple(_without_transposes(_needed(graph), graph.outputs)))


def _needed(graph: Graph) -> list[Operator]:
    wanted: set[Value | None] = set(graph.outputs)
    kept = []
    for operator in reversed(graph.operators):
        if wanted.intersection(operator.outputs):
            kept.append(operator)
            wanted.update(operator.inputs)
    return kept[::-1]


def _without_transposes(operators: list[Operator], outputs: tuple[Value, ...]) -> list[Operator]:
    """A dense layer whose output becomes an image can give its channels last in the first place."""
    uses = Counter([*outputs, *(value for operator in operators for value in operator.inputs)])
    dense_of: dict[Value, int] = {}  # for what holds a dense layer's outputs, and is used once
    for at, operator in enumerate(operators):
        source, result = operator.input(), operator.outputs[0]
        if operator.kind == "TRANSPOSE" and source in dense_of:
            rows = np.arange(source.size).reshape(source.shape)
            order = rows.transpose(operator.input(1).integers()).reshape(-1)
            dense = operators[dense_of[source]]
            moved = (_with_rows(dense.input(position), order) for position in (1, 2))
            operators[dense_of[source]] = dense._replace(inputs=(dense.input(), *moved))
            operators[at] = operator._replace(kind="RESHAPE", inputs=(source,))
        elif uses[result] == 1 and operator.kind in _KEEP_ORDER and source in dense_of:
            dense_of[result] = dense_of[source]
        elif operator.kind == "FULLY_CONNECTED" and (
            result.shape[0] == uses[result] == uses[operator.input(1)] == 1
        ):
            dense_of[result] = at
    return operators


def _with_rows(value: Value, order: Array) -> Value:
    stated = value.quantization
    if stated and len(stated.scales) > 1:
        stated = stated._replace(scales=stated.scales[order], zero_points=stated.zero_points[order])
    return constant(value.elements()[order], value.type, stated)
