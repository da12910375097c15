"""Formulas, records, strings, globs, models and packs for each unit, small and large."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from bench.emitters import PEERS
from bench.harness import M4_CC, M4_TARGET, Row, at_most, race, speed

BUILD = "paramgen build w.yaml -o out"
XXD = PEERS["`xxd -i`"]

# Each formula, its dtype, and the same in numpy.
FORMULAS = {
    "a sine": ("sin(2 * pi * i / 4096) * 0.9", "float32", "sin(2 * pi * i / 4096) * 0.9"),
    "a hash": ("(i * 2654435761 >> 7 ^ i) & 65535", "uint16", "(i * 2654435761 >> 7 ^ i) & 65535"),
}


def _python(script: str) -> str:
    return shlex.join([sys.executable, "-c", script])


def _formulas(work: Path) -> Iterator[Row]:
    for size, count in ("256", 256), ("16 Mi", 16 << 20):
        for what, (formula, dtype, in_numpy) in FORMULAS.items():
            entry = f"{{name: t, formula: '{formula}', shape: [{count}], dtype: {dtype}}}"
            (work / "w.yaml").write_text(f"tensors: {entry}\n{M4_TARGET}")
            script = f"from numpy import arange, pi, sin; i = arange({count})"
            script += f"; ({in_numpy}).astype('{dtype}')"
            ours, peer = race([BUILD, _python(f"{script}.tofile('out/t')")], work)
            yield speed(f"Formula for {what}, {size} elements", ours, "numpy", peer, 0.5)


def write_network(path: Path, layers: int, width: int) -> None:
    """An int8 model of dense layers."""
    writer: Any = import_module("tests.network.writer").Writer()
    value = writer.input("int8", (1, width))
    for _ in range(layers):
        weights, result = writer.weights((width, width)), writer.activation("int8", (1, width))
        bias = writer.bias("int32", value, weights, width)
        writer.layer("FULLY_CONNECTED", [value, weights, bias], result, "FullyConnected")
        value = result
    writer.save(path)


def _models(work: Path) -> Iterator[Row]:
    (work / "w.yaml").write_text(f"model: {{file: w.tflite}}\n{M4_TARGET}")
    write_network(work / "w.tflite", 18, 128)
    commands = [BUILD, f"{BUILD} && {M4_CC} -c out/w.c -o out/w.o", XXD.replace("FILE", "w.tflite")]
    generated, compiled, peer = race(commands, work, 9)
    size = f"{(work / 'w.tflite').stat().st_size // 1000} KB"
    yield speed(f"A {size} model's files", generated, "`xxd -i`", peer, 1)
    yield speed(f"A {size} model's files, and compiling its C", compiled, "`xxd -i`", peer)
    seconds = []
    for layers in 200, 2000:
        write_network(work / "w.tflite", layers, 8)
        seconds.append(race([BUILD], work, 3)[0].seconds)
    yield at_most("From 200 to 2,000 layers", seconds[1] / seconds[0], 12, "times the time")


def _records(work: Path, count: int) -> str:
    gains = np.random.default_rng(0).uniform(0.9, 1.1, count)
    rows = (f"SN{n:06},{gain:.5f},{n % 99}\n" for n, gain in enumerate(gains))
    (work / "units.csv").write_text("serial,gain,offset\n" + "".join(rows))
    return "{name: unit, file: units.csv, fields: {gain: float32, offset: int16}}"


def _strings(work: Path, count: int) -> str:
    (work / "words.txt").write_text("".join(f"word{n}\n" for n in range(count)))
    return "{file: words.txt, dtype: string}"


def _files(work: Path, count: int) -> str:
    (work / "many").mkdir(exist_ok=True)
    for number in range(count // 10):
        (work / "many" / f"f{number}.raw").write_bytes(number.to_bytes(64, "little"))
    return "{files: many/*.raw}"


_SOURCES: dict[str, Callable[[Path, int], str]] = {
    "From 5,000 to 50,000 records": _records,
    "From 5,000 to 50,000 strings": _strings,
    "From 500 to 5,000 files of a glob": _files,
}


def _growth(work: Path) -> Iterator[Row]:
    for what, make in _SOURCES.items():
        seconds = []
        for count in 5_000, 50_000:
            (work / "w.yaml").write_text(f"tensors: {make(work, count)}\n{M4_TARGET}")
            seconds.append(race([BUILD], work, 3)[0].seconds)
        times = f"{seconds[0]:.2f} s, {seconds[1]:.2f} s"
        yield at_most(f"{what} ({times})", seconds[1] / seconds[0], 12, "times the time")


def _units(work: Path) -> Iterator[Row]:
    entry = _records(work, 1000).replace("fields:", 'where: {serial: "${serial}"}, fields:')
    (work / "w.yaml").write_text(f"variables: {{serial: SN000000}}\ntensors: {entry}\n{M4_TARGET}")
    each = "paramgen pack w.yaml --each serial -o 'out/${serial}.pack' --label '${serial}'"
    yield at_most("1,000 packs from one table", race([each], work, 3)[0].seconds, 5, "s")


def _interfaces(work: Path) -> Iterator[Row]:
    """One manifest with a model, a formula and records, rebuilt after its table has changed."""
    write_network(work / "w.tflite", 18, 128)
    sine = "{name: sine, formula: sin(i), shape: [256], dtype: q15}"
    manifest = f"model: {{file: w.tflite}}\ntensors: [{_records(work, 100)}, {sine}]\n"
    (work / "w.yaml").write_text(manifest)
    files = {
        "SConstruct": "import paramgen\n"
        "Environment(tools=['gcc', paramgen.scons_tool]).Params('w.yaml')\n",
        "CMakeLists.txt": "cmake_minimum_required(VERSION 3.21)\nproject(w C)\n"
        "find_package(paramgen CONFIG REQUIRED)\nparamgen_add_library(w MANIFEST w.yaml)\n",
    }
    for name, text in files.items():
        (work / name).write_text(text)
    configure = 'cmake -G Ninja -B ninja -Dparamgen_DIR="$(paramgen path cmake)"'
    race([f"{configure} && cmake --build ninja && scons"], work, 1)
    compile = "gcc -c out/w.c -o out/w.o"
    commands = {
        "the command line": f"{BUILD} && {compile}",
        "Python": _python("import paramgen; paramgen.build('w.yaml', 'out')") + f" && {compile}",
        "SCons": "scons -Q",
        "CMake": "cmake --build ninja",
    }
    runs = race(list(commands.values()), work, 5, "sed -i '$s/,[0-9]*$/,'$(($$ % 9999))/ units.csv")
    for name, found in list(zip(commands, runs, strict=True))[1:]:
        yield speed(f"A model and tables, rebuilt by {name}", found, "the command line", runs[0])


def run(work: Path) -> Iterator[Row]:
    for part in _formulas, _models, _growth, _units, _interfaces:
        (folder := work / part.__name__).mkdir()
        yield from part(folder)
