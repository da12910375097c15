"""Runs a model file through a manifest, and compares its outputs with ONNX Runtime's."""

import os
from importlib import import_module
from math import prod

import numpy as np
import pytest

import paramgen
from paramgen.network import importers
from paramgen.network.compiler import compile_graph
from paramgen.network.program import Options
from paramgen.sources.source import Source
from tests.network.firmware import MAIN, TARGETS, link_and_run


def library(name):
    """Skips the test without it, or fails it under CI."""
    return import_module(name) if os.environ.get("CI") == "true" else pytest.importorskip(name)


onnxruntime = library("onnxruntime")


def compiled(path, input_shapes=None, dtype=None):
    return compile_graph(importers.load(Source.at(str(path)), input_shapes or {}, dtype), Options())


def kinds(program):
    """Of the layers that cost anything."""
    return [layer.kind for layer in program.layers if layer.calls]


def run_model(path, folder, inputs, target="host", keys="", input_shapes=None):
    """The outputs of each run. `keys` go under `model`."""
    platform, program = TARGETS[target].require(), compiled(path, input_shapes)
    section = ".qspi" if platform.cc.startswith("arm") else ""
    lines = [f"file: {os.path.relpath(path, folder)}", keys, section and f"section: {section}"]
    (folder / "m.yaml").write_text("name: m\nmodel:\n" + "".join(f"  {line}\n" for line in lines))
    paramgen.build(folder / "m.yaml", folder, emit="object", cc=platform.words)
    order = "<" if platform.byteorder == "little" else ">"
    stored = (a.astype(a.dtype.newbyteorder(order)).tobytes() for each in inputs for a in each)
    (folder / "inputs.bin").write_bytes(b"".join(stored))

    def each(function, side, ports):
        call = "{0}(m_{1}{2}(&state), M_{3}{2}_SIZE * sizeof *m_{1}{2}(&state));"
        return "\n".join(call.format(function, side, n, side.upper()) for n in range(len(ports)))

    fills, shows = each("fill", "input", program.inputs), each("show", "output", program.outputs)
    main = MAIN % {
        "section": section or ".rodata",
        "runs": len(inputs),
        "fills": fills,
        "shows": shows,
    }
    printed, results, at = bytes.fromhex(link_and_run(folder, main, target)), [], 0
    for _ in inputs:
        results.append([])
        for port in program.outputs:
            type = np.dtype(port.dtype.numpy)
            array = np.frombuffer(printed, type.newbyteorder(order), prod(port.shape), at)
            results[-1].append(array.astype(type).reshape(port.shape))
            at += array.nbytes
    assert at == len(printed)
    return results


def samples(program, runs=2, seed=1):
    random = np.random.RandomState(seed)

    def noise(port):
        if port.dtype.kind == "float":
            return np.asarray(random.standard_normal(port.shape), "f4")
        least, most = port.dtype.range if port.dtype.bits <= 16 else (0, 2)
        return np.asarray(random.randint(least, most + 1, port.shape), port.dtype.numpy)

    return [[noise(port) for port in program.inputs] for _ in range(runs)]


def reference(path, inputs):
    """With no optimisation, since the fused 8-bit kernels saturate on some processors."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(str(path), options)
    names = [each.name for each in session.get_inputs()]
    runs = (session.run(None, dict(zip(names, run, strict=True))) for run in inputs)
    # A ZipMap gives a dictionary for each row.
    return [
        [np.array([list(d.values()) for d in a], "f4") if type(a) is list else a for a in run]
        for run in runs
    ]


def misses(expected, found, names=None, steps=None, tolerance=1e-4):
    """The outputs that are further off than the tolerance of their largest element, or, where
    `steps` has their scale, than three of those."""
    wrong = []
    for wanted, got in zip(expected, found, strict=True):
        for at, (want, have) in enumerate(zip(wanted, got, strict=True)):
            name = names[at] if names else at
            if (want.shape, want.dtype) != (have.shape, have.dtype):
                wrong.append(f"{name}: {have.dtype} {have.shape} for {want.dtype} {want.shape}")
                continue
            is_real = np.isfinite(want)
            allowed = tolerance * np.abs(want[is_real].astype("f8")).max(initial=0)
            allowed = 3.01 * steps[name] if steps and name in steps else allowed
            error = np.abs(want[is_real].astype("f8") - have[is_real]).max(initial=0)
            if not (error <= allowed and np.array_equal(want[~is_real], have[~is_real], True)):
                wrong.append(f"{name}: off by {error:g}, where {allowed:g} is allowed")
    return wrong


def output_steps(model):
    """The scale of each output that is dequantised."""
    numbers = {tensor.name: tensor for tensor in model.graph.initializer}
    to_array = library("onnx.numpy_helper").to_array
    return {
        node.output[0]: float(to_array(numbers[node.input[1]]).max())
        for node in model.graph.node
        if node.op_type == "DequantizeLinear" and node.input[1] in numbers
    }


def check(path, folder, target="host", runs=2):
    """Gives the program, once its outputs have matched."""
    program, model = compiled(path), library("onnx").load(path)
    inputs, names = samples(program, runs), [output.name for output in model.graph.output]
    found = run_model(path, folder, inputs, target)
    wrong = misses(reference(path, inputs), found, names, output_steps(model))
    assert not wrong, "\n".join(wrong[:30])
    return program
