"""Reads an ONNX file into a graph.

reading      lists the nodes, gives each tensor its shape, and computes all that is constant,
                 with `inference`, `folding` and `bodies`.
nodes        is the table of the kinds of node, each with the function that translates it.
translation  is what those functions work with: it holds the tensors, and gathers operators.
layout       keeps track of the order in which a tensor's elements lie, so that few are moved.
tidying      removes the operators that turn out to be needless.
"""

from __future__ import annotations

from collections.abc import Mapping

from paramgen.core.errors import Error
from paramgen.core.tensor import Shape
from paramgen.network import limits
from paramgen.network.graph import Faults, Graph
from paramgen.network.onnx import reading, tidying
from paramgen.network.onnx.nodes import NODES, refusal
from paramgen.network.onnx.translation import Translation
from paramgen.sources.source import Source


def load(source: Source, input_shapes: Mapping[str, Shape] | None = None) -> Graph:
    faults = Faults()
    model = reading.read(source, input_shapes or {}, faults, refusal)
    faults.check()
    translation = Translation(model)
    inputs = tuple(map(translation.input, model.inputs))
    for node in model.nodes:
        try:
            if translation.start(node):
                NODES[node.kind](translation, node)
        except Error as error:
            faults.add(node.operator(), error)
            translation.assume_written(node)
        model.budget.check()
        if len(translation.operators) > limits.LAYERS:
            raise Error(f"it has more than the limit of {limits.LAYERS:,} layers; split it")
    faults.check()
    outputs = tuple(map(translation.output, model.outputs))
    return tidying.tidied(Graph(inputs, outputs, tuple(translation.operators), rounds_once=True))
