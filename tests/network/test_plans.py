"""The order of layers, their overlaps and fused padding, on networks with random wiring."""

from itertools import product

import numpy as np
import pytest

from paramgen.core import arrays
from paramgen.emit.model import Model, header_text
from paramgen.network import tflite
from paramgen.network.compiler import compile_graph
from paramgen.network.lowering import weighted
from paramgen.network.program import InstructionSet, Options, Place, leaves
from paramgen.sources.source import Source
from tests.network import cases, networks, writer
from tests.network.firmware import check_exact, compiled
from tests.network.writer import VALID, Writer


def check_buffers(program):
    """Replays the calls, and notes which buffer last wrote each byte of the arena."""
    owners = np.full(program.arena_bytes, -1)

    def span(place, nbytes=None):
        buffer = program.buffers[place.buffer]
        start = buffer.offset + (place.offset if nbytes else 0)
        assert start + (nbytes or buffer.nbytes) <= program.arena_bytes
        return slice(start, start + (nbytes or buffer.nbytes))

    for port in program.inputs:
        owners[span(port.place)] = port.place.buffer
    for call in program.calls:
        places = {leaf for leaf in leaves(call.descriptor) if isinstance(leaf, Place)}
        places = {place for place in places if place.buffer is not None}
        output = call.descriptor["output"]
        if call.kernel == "relocate":
            source, nbytes = call.descriptor["input"], 32 * call.descriptor["bursts"]
            nbytes += call.descriptor["rest"]
            assert (owners[span(source, nbytes)] == source.buffer).all()
            owners[span(output, nbytes)] = output.buffer
            moved = output, nbytes
            continue
        scratch = {place for place in places if program.buffers[place.buffer].is_scratch}
        for place in scratch:
            owners[span(place)] = place.buffer
        for place in places - {output}:
            if place.buffer == output.buffer and call.kernel != "copy":
                assert place == moved[0] and (owners[span(*moved)] == place.buffer).all()
        owners[span(output)] = output.buffer
        assert all((owners[span(place)] == place.buffer).all() for place in places)
    assert all((owners[span(port.place)] == port.place.buffer).all() for port in program.outputs)


def check_overlap(call):
    """Replays a filter pixel by pixel: no tap may read what an earlier pixel has written."""
    source, output, window = (call.descriptor[name] for name in ("input", "output", "window"))
    (down, across), channels = (window["y"], window["x"]), window["channels"]
    is_depthwise = call.kernel != "convolution_int8"  # Pooling goes the same way.
    filters = channels if is_depthwise else call.descriptor["output_step"]

    def inside(slide, at):
        first = at * slide["stride"] - slide["padding"]
        taps = range(first, first + slide["taps"] * slide["dilation"], slide["dilation"])
        return [tap for tap in taps if 0 <= tap < slide["input"]][:1]

    pixels = product(range(window["batches"]), range(down["output"]), range(across["output"]))
    for number, (batch, y, x) in enumerate(pixels):
        for top, left in product(inside(down, y), inside(across, x)):
            read = ((batch * down["input"] + top) * across["input"] + left) * channels
            assert output.offset + (number + is_depthwise) * filters <= source.offset + read


def test_no_plan_overwrites_what_is_still_needed(tmp_path):
    overlaps = 0
    for seed in range(120):
        path = cases.model_of([networks.tangle], 1, tmp_path / "m.tflite", seed)
        program = compiled(path, instruction_set=list(InstructionSet)[seed % 3])
        check_buffers(program)
        for call in program.calls:
            members = call.descriptor
            if "window" in members and members["input"].buffer == members["output"].buffer:
                check_overlap(call)
                overlaps += 1
    assert overlaps > 60


@pytest.mark.parametrize("target", ["gcc", "m4", "m55"])
def test_networks_are_exact_when_every_layer_that_can_overlaps(target, tmp_path, monkeypatch):
    monkeypatch.setattr("paramgen.network.overlap._peak", lambda least: 0)
    path = cases.model_of([networks.tangle], 8, tmp_path / "m.tflite", len(target))
    assert sum(call.kernel == "relocate" for call in compiled(path).calls) > 30
    check_exact(path, tmp_path, target, runs=2)


def test_a_chain_of_filters_needs_little_more_than_its_largest_image(tmp_path):
    w = Writer()
    image = w.input("int8", (1, 30, 30, 8))
    for filters, side in (None, 3), (32, 1), (None, 3), (32, 3), (8, 1):
        image = networks.convolve(w, image, filters, (side, side))
    path = w.save(tmp_path / "m.tflite")
    assert compiled(path).arena_bytes < 1.15 * 30 * 30 * 32
    check_exact(path, tmp_path, "gcc", runs=1)


def shuffled(path, new_path, random):
    """The same graph, with its layers in another order that is valid."""
    model = writer.load(path)
    main = model.subgraphs[0]
    waiting, main.operators = main.operators, []
    while waiting:
        ready, busy = [], set()
        for layer in waiting:
            if not busy & set(layer.inputs):
                ready.append(layer)
            types = {slot: writer.TYPES[main.tensors[slot].type] for slot in layer.inputs}
            busy |= {*layer.outputs, *(slot for slot in types if types[slot] == "resource")}
        main.operators.append(ready[random.randint(len(ready))])
        waiting.remove(main.operators[-1])
    return writer.save(model, new_path)


def test_the_order_of_layers_in_the_file_changes_nothing(tmp_path):
    def essence(path):
        program = compiled(path)
        constants = [arrays.load(tensor).tobytes() for tensor in program.constants]
        header = header_text(Model(program, "m", {}))
        return program.fingerprint, program.buffers, program.calls, header, constants

    for seed in range(15):
        path = cases.model_of([networks.tangle, cases.stream], 2, tmp_path / "m.tflite", seed)
        other = shuffled(path, tmp_path / "other.tflite", np.random.RandomState(seed))
        assert path.read_bytes() != other.read_bytes()
        assert essence(path) == essence(other), seed


def test_a_wide_branch_is_finished_before_the_next_one_starts(tmp_path):
    w = Writer()
    source = w.input("int8", (1, 16))
    wide = [networks.dense(w, source, 4000) for _ in range(3)]
    first, second, third = (networks.dense(w, branch, 16) for branch in wide)
    networks.add(w, networks.add(w, first, second), third)
    assert compiled(w.save(tmp_path / "m.tflite")).arena_bytes < 4100


def test_padding_is_fused_unless_the_convolution_has_another_lowering(tmp_path):
    w = Writer()
    padded = networks.pad(w, w.input("int8", (1, 6, 6, 4)), [2, 0], [1, 3])
    networks.convolve(w, padded, 4, (3, 3), padding=VALID)
    graph = tflite.load(Source.at(str(w.save(tmp_path / "m.tflite"))))
    fused, kept = (
        compile_graph(graph, Options(), lowerings).layers
        for lowerings in (None, {"CONV_2D": weighted.convolution})
    )
    assert (len(fused[0].calls), fused[1].inputs) == (0, ((1, 6, 6, 4),))
    assert (len(kept[0].calls), kept[1].inputs) == (2, ((1, 8, 10, 4),))
