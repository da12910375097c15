"""Recurrent layers in float32."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf

import numpy as np

from paramgen.core.arrays import Array
from paramgen.core.errors import Error
from paramgen.network.functions import FUNCTIONS
from paramgen.network.graph import Curve, Operator, Value
from paramgen.network.lowering import copies
from paramgen.network.lowering.builder import Builder
from paramgen.network.lowering.float_elements import (
    activate,
    check_floats,
    function_name,
    read,
    reals,
)
from paramgen.network.lowering.float_weighted import biases, form, in_blocks, matrix, store_weights
from paramgen.network.moves import View
from paramgen.network.program import Field, Place
from paramgen.network.shapes import expect, ranked

SEQUENCES = "LSTM_SEQUENCE", "GRU_SEQUENCE", "RNN_SEQUENCE"

# Where the operands of TensorFlow Lite's LSTM are.
_INPUT_WEIGHTS, _HIDDEN_WEIGHTS, _BIASES, _HIDDEN, _CELL = 1, 5, 12, 18, 19
_EXTRAS = (9, 10, 11, 16, 17, 20, 21, 22, 23)
_GATES = 0, 3, 1, 2  # the kernel's order, as offsets into each run of four operands


def _state(builder: Builder, operator: Operator, state: Value, size: int) -> Place:
    check_floats(state)
    expect(state.is_state and state.size == size, operator)
    return copies.variable(builder, state, state)


def _run(
    builder: Builder,
    operator: Operator,
    cell: str,
    curve: Curve,
    states: Sequence[Place],
    matrices: Sequence[Field],
    gates: int,
) -> None:
    """`states` are the hidden state and any cell. `matrices` are the kernel's two or three."""
    source, result, settings = operator.input(), operator.outputs[0], operator.settings
    depth, units = source.shape[2], result.shape[2]
    batches, steps = source.shape[1::-1] if settings.time_major else source.shape[:2]
    stride, limit = batches if settings.time_major else 1, max(settings.cell_clip, 0) or inf
    builder.multiply_adds = result.size * gates * (depth + units)
    builder.call(
        "recurrent_float",
        f"PG_CELL_{cell}",
        function_name(settings.gate.kind),
        function_name(curve.kind),
        form(operator),
        input=read(builder, source),
        output=builder.write(result),
        hidden=states[0],
        cell=states[-1],
        gates=builder.scratch(2 * 4 * gates * units),
        numbers=reals(builder, *settings.gate[1:], *curve[1:], limit),
        from_input=matrices[0],
        from_hidden=matrices[1],
        from_reset=matrices[-1],
        units=units,
        batches=batches,
        steps=steps,
        first_row=(steps - 1) * stride if settings.backwards else 0,
        batch_stride=1 if settings.time_major else steps,
        step_stride=-stride if settings.backwards else stride,
    )


def lstm(builder: Builder, operator: Operator) -> None:
    """TensorFlow Lite's LSTM, whose state lasts between runs."""
    source, settings, units = operator.input(), operator.settings, operator.output.shape[2]
    if any(map(operator.optional, _EXTRAS)) or not operator.optional(_INPUT_WEIGHTS):
        raise Error(
            "it has peepholes, a projection, layer normalisation or coupled gates; use a plain LSTM"
        )
    if settings.activation not in FUNCTIONS:
        raise Error(f"its activation is {settings.activation}; use tanh")

    def stacked(first: int, depth: int, bias: Array) -> Field:
        gates = [operator.input(first + gate) for gate in _GATES]
        expect(all(weights.shape == (units, depth) for weights in gates), operator)
        place = store_weights(
            builder, operator, gates, "gates", lambda *rows: in_blocks(np.concatenate(rows))
        )
        stored = builder.store("biases", bias, "float32")
        return {"weights": place, "biases": stored, "rows": 4 * units, "depth": depth}

    bias = np.concatenate([biases(operator.optional(_BIASES + gate), units) for gate in _GATES])
    matrices = (
        stacked(_INPUT_WEIGHTS, source.shape[2], bias),
        stacked(_HIDDEN_WEIGHTS, units, np.zeros(4 * units)),
    )
    size = source.shape[settings.time_major] * units
    states = [_state(builder, operator, operator.input(at), size) for at in (_HIDDEN, _CELL)]
    _run(builder, operator, "LSTM", Curve(settings.activation), states, matrices, 4)


def sequence(builder: Builder, operator: Operator) -> None:
    """A layer that is given its first states, and gives its last ones after the sequence.

    The operands are the sequence, the first states, and each matrix's weights and biases.
    """
    states, count = [], len(operator.outputs)
    for at, last in enumerate(operator.outputs[1:], 1):
        whole, first = View.whole((last.size,)), read(builder, operator.input(at))
        states.append(builder.write(last))
        copies.copy(builder, last, first, whole, states[-1], whole)
    matrices = [
        matrix(builder, operator, operator.input(at), operator.input(at + 1))
        for at in range(count, len(operator.inputs), 2)
    ]
    cell = operator.kind.removesuffix("_SEQUENCE") + "_RESET_FIRST" * (len(matrices) > 2)
    gates = operator.input(count).shape[0] // operator.outputs[0].shape[2]
    _run(builder, operator, cell, operator.settings.curve, states, matrices, gates)


def svdf(builder: Builder, operator: Operator) -> None:
    source, features, times, history = (operator.input(position) for position in (0, 1, 2, 4))
    result, batches, (filters, length) = operator.output, source.shape[0], ranked(times, 2)
    expect(filters == features.shape[0], operator)
    builder.multiply_adds = batches * (features.size + times.size)
    builder.call(
        "svdf_float",
        form(operator),
        input=read(builder, source),
        output=(output := builder.write(result)),
        history=_state(builder, operator, history, batches * times.size),
        newest=builder.scratch(4 * filters),
        time_weights=store_weights(builder, operator, [times], "plain", np.ravel),
        biases=builder.store("biases", biases(operator.optional(3), result.shape[1]), "float32"),
        features=matrix(builder, operator, features, None),
        batches=batches,
        length=length,
        rank=operator.settings.rank,
    )
    activate(builder, operator, output)
