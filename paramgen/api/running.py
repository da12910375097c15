"""Runs a manifest's model on this machine, from the C that a build would write for it."""

from __future__ import annotations

import os
import shlex
import subprocess
from collections.abc import Iterable, Sequence
from math import prod
from tempfile import TemporaryDirectory

import numpy as np

from paramgen.api import Path, Variables, make_job, rows
from paramgen.core import arrays, installed
from paramgen.core.arrays import Array
from paramgen.core.errors import Error
from paramgen.core.inputs import Inputs
from paramgen.core.stream import Progress
from paramgen.emit.model import Linked, Model, header_text, source_text
from paramgen.manifest import choose_target
from paramgen.manifest.model import ModelFile, Target
from paramgen.network.program import Port, Program
from paramgen.plan.job import Job
from paramgen.plan.network import compile_network
from paramgen.toolchain import Toolchain, compilers_facts

_RUNNER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "runner.c")
# A fused multiply-add would round differently from a device.
_FLAGS = "-std=c99", "-O2", "-ffp-contract=off", "-w"
_BLOCK_BYTES = 1 << 24


def run(
    manifest: Path,
    inputs: rows.Given,
    target: str | None = None,
    *,
    variables: Variables = None,
    progress: Progress | None = None,
) -> dict[str, Array]:
    """Do what `paramgen run` does, and give the arrays `output0`, `output1`...

    `inputs` is an array, a mapping of `input0`, `input1`... to arrays, or a file of them.
    `progress` is called with the number of rows done and their total.
    """
    job = make_job(manifest, target, (), variables)
    return run_job(job, inputs, job.inputs(), progress)


def run_job(
    job: Job, given: rows.Given, files: Inputs, progress: Progress | None = None
) -> dict[str, Array]:
    """Run a job's model. Every file that is read is recorded in `files`."""
    with TemporaryDirectory() as folder:
        with files.unchanged():
            file = _model_file(job, files)
            # Every choice of kernels gives the same outputs, and these need no library.
            host = Target("host", file.at, model=file._replace(kernels="builtin"))
            facts = compilers_facts(host, Toolchain(job.toolchain.command))
            program = compile_network(host, lambda: facts, files).program
            inputs = rows.checked_inputs(given, program, files)
            _write_inputs(program, inputs, os.path.join(folder, "inputs"))
        runner = _compile(program, facts.command, folder)
        _execute(runner, folder, len(inputs[0]), progress)
        table = np.fromfile(os.path.join(folder, "outputs"), _row_type(program.outputs))
    return {
        f"output{number}": np.ascontiguousarray(table[str(number)]).reshape(
            rows.output_shape(port, program.inputs[0], inputs[0])
        )
        for number, port in enumerate(program.outputs)
    }


def _model_file(job: Job, files: Inputs) -> ModelFile:
    """The model to run. A target must be named only if the targets have different models."""
    manifest = job.read(files)
    names = [job.target] if job.target else manifest.targets
    file, *others = (choose_target(job._replace(target=n).read(files), n).model for n in names)
    if any(other != file for other in others):
        file = choose_target(manifest, None).model  # This raises the error that asks for a target.
    if file is None:
        raise Error(
            "there is no `model` to run; add one, such as `model: {file: kws.tflite}`",
            manifest.at[""],
        )
    return file


def _row_type(ports: Sequence[Port]) -> np.dtype[np.void]:
    """The elements of one run's inputs or outputs, end to end, in this machine's byte order."""
    return np.dtype(
        [
            (str(number), np.dtype(port.dtype.numpy).newbyteorder("="), (prod(port.shape),))
            for number, port in enumerate(ports)
        ]
    )


def _write_inputs(program: Program, inputs: Sequence[Array], path: str) -> None:
    row, count = _row_type(program.inputs), len(inputs[0])
    step = max(_BLOCK_BYTES // row.itemsize, 1)
    with open(path, "wb") as file:
        for tensor in program.constants:
            elements = arrays.load(tensor)
            elements.astype(elements.dtype.newbyteorder("="), copy=False).tofile(file)
        for start in range(0, count, step):
            block = np.empty(min(step, count - start), row)
            for number, array in enumerate(inputs):
                block[str(number)] = array[start : start + step].reshape(len(block), -1)
            block.tofile(file)


def _model_text(program: Program) -> str:
    """The model's C.

    The runner loads the constants as it starts, so no compiler has to parse them.
    """
    linked = {t.name: Linked(f"model_constant{n}", n) for n, t in enumerate(program.constants)}
    model = Model(program, "model", linked)

    def listing(name: str, sized: Iterable[tuple[str, int]]) -> str:
        return f"#define EACH_{name}(DO) " + " ".join(f"DO({c}, {size})" for c, size in sized)

    def ports(side: str, listed: Sequence[Port]) -> str:
        sizes = (port.dtype.nbytes(prod(port.shape)) for port in listed)
        return listing(side.upper(), ((f"model_{side}{n}", size) for n, size in enumerate(sizes)))

    return "\n".join(
        [
            '#include "paramgen.h"',
            *(f"static void *{each.symbol};" for each in linked.values()),
            listing("CONSTANT", ((linked[t.name].symbol, t.nbytes) for t in program.constants)),
            ports("input", program.inputs),
            ports("output", program.outputs),
            header_text(model),
            source_text(model),
        ]
    )


def _compile(program: Program, compiler: Sequence[str], folder: str) -> str:
    with open(os.path.join(folder, "model.h"), "w", encoding="utf-8") as file:
        file.write(_model_text(program))
    runner = os.path.join(folder, "runner.exe")
    command = [*compiler, *_FLAGS, f"-I{folder}", f"-I{installed.RUNTIME}", _RUNNER, "-o", runner]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if done.returncode:
        raise Error(
            "the model could not be compiled for this machine; set CC to a C compiler that "
            f"links programs for it\n$ {shlex.join(command)}\n"
            + (done.stderr + done.stdout).decode(errors="replace").strip()
        )
    return runner


def _execute(runner: str, folder: str, count: int, progress: Progress | None) -> None:
    command, done = [runner, "inputs", "outputs", str(count)], 0
    try:
        process = subprocess.Popen(command, 0, cwd=folder, stdout=subprocess.PIPE)
    except OSError as error:
        raise Error(
            f"the compiled model does not start: {error.strerror}; set CC to a compiler for this "
            "machine, and TMPDIR to a folder whose programs may run"
        ) from None
    with process:
        assert process.stdout
        while dots := process.stdout.read(1 << 16):
            done += len(dots)
            if progress:
                progress(done, count)
    if process.returncode:
        raise Error(
            f"the model stopped with status {process.returncode} after {done:,} of {count:,} "
            f"rows; check that there is free memory, and free space in {os.path.dirname(folder)}"
        )
