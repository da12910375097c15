"""Folds a PAD into the convolutions that read it, which pad for nothing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container
from dataclasses import replace

import numpy as np

from paramgen.network import limits
from paramgen.network.graph import Graph, Operator, Value, constant

_PADDING_KINDS = ("CONV_2D", "DEPTHWISE_CONV_2D")


def fuse_padding(graph: Graph, excluded: Container[str]) -> Graph:
    """A fused PAD stays as a layer that pads by nothing. Layers of the excluded kinds are kept."""
    operators = list(graph.operators)
    readers: defaultdict[Value | None, list[int]] = defaultdict(list)
    for index, operator in enumerate(operators):
        for value in operator.inputs:
            readers[value].append(index)
    outputs = set(graph.outputs)

    for index, pad in enumerate(graph.operators):
        if pad.kind != "PAD" or "PAD" in excluded or pad.optional(2) or pad.output in outputs:
            continue
        margins = np.array(pad.input(1).integers(), np.int64).reshape(-1, 2)
        if len(margins) != 4 or margins[[0, 3]].any() or not pad.input().size:
            continue
        unpadded = replace(pad.output, shape=pad.input().shape)
        fused = {
            at: _padding(operators[at], pad.output, unpadded, margins[1:3].tolist())
            for at in readers[pad.output]
        }
        if all(layer and layer.kind not in excluded for layer in fused.values()):
            nothing = constant(np.zeros((4, 2)), "int32")
            operators[index] = pad._replace(inputs=(pad.input(), nothing), outputs=(unpadded,))
            for at, layer in fused.items():
                operators[at] = layer or operators[at]
    return graph._replace(operators=tuple(operators))


def _padding(
    reader: Operator, padded: Value, unpadded: Value, margins: list[list[int]]
) -> Operator | None:
    """The reader with the margins added to its own padding, if it can take them."""
    settings = reader.settings
    if reader.kind not in _PADDING_KINDS or settings.same_padding or padded in reader.inputs[1:]:
        return None
    before, after = (
        tuple(own + margin[side] for own, margin in zip(stated, margins, strict=True))
        for side, stated in enumerate((settings.padding_before, settings.padding_after))
    )
    longest = max(*before, *after)
    if longest >= limits.WINDOW or longest * padded.shape[3] >= limits.BYTES:
        return None
    settings = settings._replace(padding_before=before, padding_after=after)
    return reader._replace(inputs=(unpadded, *reader.inputs[1:]), settings=settings)
