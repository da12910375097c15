"""The entry point: a model file in, a `Program` out."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from paramgen.core.errors import Error
from paramgen.network import arena, limits, overlap, tflite
from paramgen.network.fusion import fuse_padding
from paramgen.network.graph import DAMAGED, Faults, Graph, Operator, Value
from paramgen.network.lowering import copies
from paramgen.network.lowering.builder import Builder, Lowering
from paramgen.network.operators import row_for
from paramgen.network.order import reorder
from paramgen.network.program import (
    Buffer,
    InstructionSet,
    Layer,
    Options,
    Place,
    Port,
    Program,
    leaves,
)
from paramgen.network.simplify import check_size, simplify
from paramgen.sources.source import Source

# Raise this when a kernel comes to read its constants differently, so that old packs are refused.
_LAYOUT_VERSION = 2


def compile_model(source: Source, options: Options) -> Program:
    """Reads a model file and compiles it. Its errors do not name the file."""
    return compile_graph(tflite.load(source), options)


def compile_graph(
    stated: Graph, options: Options, lowerings: Mapping[str, Lowering] | None = None
) -> Program:
    """`lowerings` takes the place of the built-in lowering, for the kinds that it has."""
    if max(len(stated.inputs), len(stated.outputs)) > limits.PORTS:
        raise Error(f"it has over the limit of {limits.PORTS:,} inputs or outputs")
    if not stated.outputs or len(set(stated.inputs)) < len(stated.inputs):
        raise Error(f"it has no output, or lists an input twice; {DAMAGED}")
    faults = Faults()
    graph = simplify(stated, faults)
    if not any(operator in faults for operator in (*graph.setup, *graph.operators)):
        graph = reorder(fuse_padding(graph, excluded=lowerings or ()))
    if options.byteorder == "big":  # Arm's microkernels load several bytes as one word.
        options = options._replace(instruction_set=InstructionSet.PORTABLE)
    builder = Builder(options)
    inputs = tuple(_port(builder, value, builder.write(value)) for value in graph.inputs)
    layers = []
    for is_setup, operators in (True, graph.setup), (False, graph.operators):
        for operator in operators:
            try:
                if operator not in faults:
                    lower = (lowerings or {}).get(operator.kind) or row_for(operator).lower
                    (copies.set_up if is_setup else lower)(builder, operator)
            except Error as error:
                faults.add(operator, error)
            if operator in faults:
                builder.assume_written(operator.outputs)
            builder.check_limits()
            if not is_setup:
                layers.append(builder.finish_layer(operator))
    faults.check()

    outputs = []
    for value in graph.outputs:
        check_size(value)
        outputs.append(_port(builder, value, copies.in_arena(builder, value)))
    if builder.has_calls:  # Some output is a constant or a state, and had to be copied.
        number = max((operator.number + 1 for operator in stated.operators), default=0)
        layers.append(builder.finish_layer(Operator(number, "OUTPUT", (), graph.outputs)))
    builder.check_limits()

    layers, buffers, arena_bytes = _plan(builder, inputs, outputs, layers)
    program = Program(
        inputs,
        tuple(outputs),
        tuple(layers),
        tuple(builder.reset),
        builder.constants(),
        buffers,
        arena_bytes,
        builder.state_bytes,
        fingerprint="",
        instruction_set=options.instruction_set,
        rounds_once=stated.rounds_once,
    )
    return program._replace(fingerprint=_fingerprint(program))


def _port(builder: Builder, value: Value, place: Place) -> Port:
    if value.dtype.bits < 8 or value.dtype.kind == "complex" or not value.size:
        raise Error(f"an input or output cannot be {value}; use int8, int16 or float32 elements")
    quantization = builder.quantization(value) if value.is_quantized else None
    return Port(value.dtype, value.shape, place, quantization)


def _plan(
    builder: Builder, inputs: Iterable[Port], outputs: Iterable[Port], layers: Sequence[Layer]
) -> tuple[list[Layer], tuple[Buffer, ...], int]:
    """The layers with their overlaps, the buffers, and the arena's size.

    A buffer lives from the first mention of it to the last. The inputs are there before the first
    layer, and the outputs stay after the last.
    """
    mentions: list[tuple[int, int | Place]] = [(-1, port.place) for port in inputs]
    for step, layer in enumerate(layers):
        mentions += ((step, leaf) for call in layer.calls for leaf in leaves(call.descriptor))
    mentions += ((len(layers), port.place) for port in outputs)
    lifetimes: dict[int, tuple[int, int]] = {}
    for step, place in mentions:
        if isinstance(place, Place) and place.buffer is not None:
            lifetimes[place.buffer] = lifetimes.get(place.buffer, (step,))[0], step

    align = builder.arena_align
    requests = [
        arena.Request(-(-wanted.nbytes // align) * align, *lifetimes.get(index, (0, 0)))
        for index, wanted in enumerate(builder.buffers)
    ]
    layers, requests = overlap.take_offers(builder.offers, layers, requests, align)
    placed = list(zip(arena.plan(requests, align), requests, builder.buffers, strict=True))
    arena_bytes = max(offset + request.nbytes + request.extra for offset, request, _ in placed)
    if arena_bytes >= limits.BYTES:
        raise Error(
            f"it needs {arena_bytes:,} bytes of RAM, over the limit of {limits.BYTES >> 20} MiB"
        )
    buffers, extras = [], []
    for offset, request, wanted in placed:
        first, last = (max(min(step, len(layers) - 1), 0) for step in (request.first, request.last))
        buffers.append(Buffer(offset, wanted.nbytes, first, last, wanted.is_scratch))
        if request.extra:
            extras.append(Buffer(offset + request.nbytes, request.extra, first, first, True))
    return layers, (*buffers, *extras), arena_bytes


def _fingerprint(program: Program) -> str:
    """Every call with its wiring. Places name buffers, so the arena's plan plays no part."""

    def show(leaf: int | Place | None) -> str:
        if not isinstance(leaf, Place):
            return str(leaf)
        return f"{leaf.region}{'' if leaf.buffer is None else leaf.buffer}+{leaf.offset}"

    lines = [f"layout {_LAYOUT_VERSION} {program.instruction_set.value} {program.rounds_once}"]
    for side, ports in ("input", program.inputs), ("output", program.outputs):
        for dtype, shape, place, quantization in ports:
            lines.append(f"{side} {dtype} {list(shape)} {show(place)} {show(quantization)}")
    lines += (f"{tensor.name} {tensor.count}" for tensor in program.constants)
    for call in (*program.reset, *program.calls):
        lines.append(" ".join([call.kernel, *call.variant, *map(show, leaves(call.descriptor))]))
    return "\n".join(lines)
