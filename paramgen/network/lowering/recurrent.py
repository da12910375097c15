"""Layers that keep a state of their own between runs."""

from __future__ import annotations

from math import log2

from paramgen.core.errors import Error
from paramgen.network.graph import Operator, Value
from paramgen.network.lowering import copies
from paramgen.network.lowering.activations import sigmoid_table
from paramgen.network.lowering.builder import Builder
from paramgen.network.lowering.matrix import biases, form_of, matrix
from paramgen.network.lowering.operands import element_type, factor, output_range
from paramgen.network.program import Field, Place
from paramgen.network.shapes import expect, ranked

# Where an LSTM's operands are. Each run of four is for the input, forget, cell and output gates.
_INPUT_WEIGHTS, _HIDDEN_WEIGHTS, _BIASES, _HIDDEN, _CELL = 1, 5, 12, 18, 19
_EXTRAS = (9, 10, 11, 16, 17, 20, 21, 22, 23)
_GATE_INPUT_SCALE, _GATE_OUTPUT_SCALE = 2.0**-12, 2.0**-15
_INT16_RANGE = (0, -32768, 32767)


def _state(builder: Builder, operator: Operator, state: Value, size: int) -> Place:
    expect(state.is_state and state.size == size, operator)
    return copies.variable(builder, state, state)


def lstm(builder: Builder, operator: Operator) -> None:
    source, result, settings = operator.input(), operator.output, operator.settings
    if any(map(operator.optional, _EXTRAS)) or not operator.optional(_INPUT_WEIGHTS):
        raise Error(
            "it has peepholes, a projection, layer normalisation or coupled gates; use a plain LSTM"
        )
    if settings.activation != "TANH":
        raise Error(f"its activation is {settings.activation}; use tanh")
    hidden, cell = operator.input(_HIDDEN), operator.input(_CELL)
    form = form_of(source, operator.input(_INPUT_WEIGHTS), result)._replace(output="int16")
    element_type(source, hidden)
    element_type(cell, allowed=("int16",))
    depth, units = source.shape[2], result.shape[2]
    batches, steps = source.shape[1::-1] if settings.time_major else source.shape[:2]

    def gate(operand: Value, weights: Value, width: int, bias: Value | None) -> Field:
        expect(weights.shape == (units, width) and weights.type == form.weights, operator)
        return matrix(builder, form, operand, weights, bias, _GATE_INPUT_SCALE, _INT16_RANGE)

    # The cell's tanh takes three times its input, as a number with 12 fraction bits.
    shift = 12 + round(log2(cell.scale))
    if not -30 <= shift <= 14:
        raise Error(f"its cell has a scale of {cell.scale:g}; quantise the model again")
    clip = int(min(settings.cell_clip / cell.scale, 32767)) if settings.cell_clip > 0 else None
    builder.multiply_adds = result.size * 4 * (depth + units)
    builder.call(
        "lstm",
        str(form),
        input=builder.read(source),
        output=builder.write(result),
        hidden=_state(builder, operator, hidden, batches * units),
        cell=_state(builder, operator, cell, batches * units),
        gates=builder.scratch(5 * 2 * units),
        sigmoid=sigmoid_table(builder),
        numbers=builder.numbers(
            factor(_GATE_OUTPUT_SCALE),
            factor(_GATE_OUTPUT_SCALE**2 / cell.scale),
            factor(_GATE_OUTPUT_SCALE**2 / hidden.scale),
            (3 << max(shift, 0), max(-shift, 0)),
            _INT16_RANGE if clip is None else (0, -clip, clip),
            output_range(hidden),
        ),
        from_input=tuple(
            gate(source, operator.input(_INPUT_WEIGHTS + n), depth, operator.input(_BIASES + n))
            for n in range(4)
        ),
        from_hidden=tuple(
            gate(hidden, operator.input(_HIDDEN_WEIGHTS + n), units, None) for n in range(4)
        ),
        batches=batches,
        steps=steps,
        batch_stride=1 if settings.time_major else steps,
        step_stride=batches if settings.time_major else 1,
    )


def svdf(builder: Builder, operator: Operator) -> None:
    """TensorFlow Lite Micro leaves an integer SVDF's fused activation to the output's range."""
    source, features, times, history = (operator.input(position) for position in (0, 1, 2, 4))
    result, batches = operator.output, source.shape[0]
    form = form_of(source, features, result)._replace(output=history.type)
    element_type(source, allowed=("int8",))
    element_type(times, history)
    filters, length = ranked(times, 2)
    expect(filters == features.shape[0], operator)
    builder.multiply_adds = batches * (features.size + times.size)
    builder.call(
        "svdf",
        str(form),
        input=builder.read(source),
        output=builder.write(result),
        history=_state(builder, operator, history, batches * times.size),
        newest=builder.scratch(history.dtype.nbytes(filters)),
        time_weights=builder.store("weights", times.elements(), times.type),
        biases=builder.store("biases", biases(operator.optional(3), result.shape[1], "int32")),
        numbers=builder.numbers(
            history.zero_point,
            factor(history.scale * times.scale / result.scale),
            output_range(result),
        ),
        features=matrix(
            builder, form, source, features, None, history.scale, (0, *history.dtype.range)
        ),
        batches=batches,
        length=length,
        rank=operator.settings.rank,
    )
