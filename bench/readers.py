"""Each format, small and at 256 MiB: a whole build against loading and writing the arrays out.

The `dev` extra lacks most frameworks. PEER_PYTHONS lists further interpreters, separated
as in PATH, in which to look for them.
"""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.numpy import save_file

from bench.harness import M4_TARGET, Row, at_most, race, speed
from tests.support.model_files import WRITERS, Arrays

# Tensors, and their rows of 1024 float32s.
SIZES = {"256 KiB": (16, 4), "256 MiB": (64, 1024)}
MOST_MIB = 128


class Peer(NamedTuple):
    module: str
    arrays: str  # an expression for the arrays in the file `path`
    at_least: float = 1  # 0 for a library that the framework and paramgen both load


def _csv(path: Path, arrays: Arrays) -> None:
    """A table with about as many bytes as the arrays."""
    rows = "".join(",".join(f"{x:.7g}" for x in row) + "\n" for row in arrays["t0.w"][:4].tolist())
    path.write_text(rows * (sum(array.nbytes for array in arrays.values()) // len(rows)))


OTHER_WRITERS: dict[str, Callable[[Path, Arrays], None]] = {
    "model.npy": lambda path, arrays: np.save(path, np.stack(list(arrays.values()))),
    "model.npz": lambda path, arrays: np.savez(path, **arrays),
    "model.safetensors": lambda path, arrays: save_file(dict(arrays), path),
    "model.csv": _csv,
}
TORCH = Peer("torch", "(t.numpy() for t in torch.load(path).values())", at_least=2)
PEERS = {
    "model.npy": [Peer("numpy", "[numpy.load(path)]")],
    "model.npz": [Peer("numpy", "numpy.load(path).values()")],
    "model.safetensors": [Peer("safetensors.numpy", "safetensors.numpy.load_file(path).values()")],
    "model.csv": [Peer("numpy", "[numpy.loadtxt(path, 'float32', delimiter=',')]")],
    "model.tflite": [
        Peer(
            "tflite",
            "(model.Buffers(i).DataAsNumpy() for model in "
            "[tflite.Model.GetRootAs(open(path, 'rb').read())] "
            "for i in range(1, model.BuffersLength()))",
            at_least=0,
        ),
    ],
    "model.onnx": [
        Peer("onnx", "map(onnx.numpy_helper.to_array, onnx.load(path).graph.initializer)")
    ],
    "model.pt": [TORCH],
    "legacy.pt": [TORCH],
    "model.h5": [Peer("h5py", "(d[()] for f in [h5py.File(path)] for d in f.values())", 0)],
    "model.keras": [
        Peer(
            "h5py",
            "(d[()] for f in [h5py.File(__import__('zipfile').ZipFile(path)"
            ".open('model.weights.h5'))] for d in f.values())",
            at_least=0,
        )
    ],
    "model.gguf": [Peer("gguf", "(t.data for t in gguf.GGUFReader(path).tensors)")],
    "model.params": [
        Peer("tvm", "(t.numpy() for t in tvm.runtime.load_param_dict_from_file(path).values())")
    ],
    "model.pnnx.param": [  # as the Python file that pnnx writes beside a model loads it
        Peer(
            "torch",
            "(torch.frombuffer(bytearray(z.read(name)), dtype=torch.float32).numpy() for z in "
            "[__import__('zipfile').ZipFile('model.pnnx.bin')] for name in z.namelist())",
        )
    ],
    "model.xml": [
        Peer(
            "openvino",
            "(op.data for op in openvino.Core().read_model(path).get_ordered_ops() "
            "if op.get_type_name() == 'Constant')",
        )
    ],
    "model.pdparams": [Peer("paddle", "paddle.load(path, return_numpy=True).values()")],
}
SCRIPT = """\
import sys
sys.modules["openvino_telemetry"] = None  # a benchmark reports to nobody
import {module}
path = {path!r}
with open("out/arrays.bin", "wb") as file:
    for array in {arrays}:
        array.tofile(file)
"""


def run(work: Path) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    for size, (count, rows) in SIZES.items():
        arrays = {f"t{n}.w": rng.standard_normal((rows, 1024), np.float32) for n in range(count)}
        for name, write in (OTHER_WRITERS | WRITERS).items():
            (folder := work / name).mkdir()
            write(folder / name, arrays)
            yield from _rows(folder, name, f"{name}, {size}", is_large=rows > 4)
            shutil.rmtree(folder)


def _rows(folder: Path, name: str, work: str, is_large: bool) -> Iterator[Row]:
    is_text = name.endswith(".csv")
    entry = f"{{file: {name}{', dtype: float32' if is_text else ''}}}"
    (folder / "m.yaml").write_text(f"tensors: [{entry}]\n{M4_TARGET}")
    commands = {}
    for peer in PEERS[name]:
        if python := _python_with(peer.module):
            script = SCRIPT.format(module=peer.module, path=name, arrays=peer.arrays)
            commands[peer] = shlex.join([python, "-c", script])
    ours, *theirs = race(["paramgen build m.yaml -o out", *commands.values()], folder, rounds=3)
    runs = dict(zip(commands, theirs, strict=True))
    for peer in PEERS[name]:
        if peer in runs:
            yield speed(work, ours, peer.module, runs[peer], peer.at_least)
        else:
            yield Row(work, f"{ours.seconds:.3f} s; peer not installed ({peer.module})")
    if is_large and is_text:
        yield Row(f"{work}, memory", f"{ours.mib:,.0f} MiB")
    elif is_large:
        yield at_most(f"{work}, memory", ours.mib, MOST_MIB, "MiB")


def _python_with(module: str) -> str | None:
    package = module.partition(".")[0]
    probe = f"import importlib.util as u; raise SystemExit(not u.find_spec({package!r}))"
    pythons = [sys.executable, *filter(None, os.environ.get("PEER_PYTHONS", "").split(os.pathsep))]
    return next((p for p in pythons if not subprocess.call([p, "-c", probe])), None)
