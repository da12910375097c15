"""Each conversion, from a weights file to an object, against a numpy script with `.incbin`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bench.harness import M4_CC, M4_TARGET, PARAMGEN, Row, at_most, race, speed

SHAPE = 16384, 4096  # 256 MiB of float32


class Case(NamedTuple):
    work: str
    options: str
    script: str  # makes q from w, with none of paramgen's checks
    source: str = "float32"
    at_least: float = 1


def _symmetric(axis: int | None, steps: int) -> str:
    return (
        f"s = np.abs(w).max({axis}, keepdims=True) / {steps}; "
        f"q = np.clip(np.round(w / s), -{steps}, {steps}).astype(np.int8)"
    )


CASES = (
    Case(
        "per-channel int8",
        "dtype: int8, quantize: {scheme: symmetric, axis: 0}",
        _symmetric(1, 127),
        at_least=2,
    ),
    Case(
        "per-column int8",
        "dtype: int8, quantize: {scheme: symmetric, axis: 1}",
        _symmetric(0, 127),
    ),
    Case(
        "affine uint8",
        "dtype: uint8, quantize: {scheme: affine}",
        "low = w.min(); s = (w.max() - low) / 255; "
        "q = np.clip(np.round(w / s) + np.round(-low / s), 0, 255).astype(np.uint8)",
    ),
    Case(
        "per-channel int4",
        "dtype: int4, quantize: {scheme: symmetric, axis: 0}",
        _symmetric(1, 7) + ".ravel(); q = q[::2] & 15 | q[1::2] << 4",
    ),
    Case("q15", "dtype: q15", "q = np.clip(np.round(w * 32768), -32768, 32767).astype(np.int16)"),
    Case("q31", "dtype: q31", "q = np.round(w * 2**31).astype(np.int32)"),
    Case("float16", "dtype: float16", "q = w.astype(np.float16)"),
    Case(
        "bfloat16",
        "dtype: bfloat16",
        "u = w.view(np.uint32); q = (u + 0x7FFF + (u >> 16 & 1) >> 16).astype(np.uint16)",
    ),
    Case(
        "float8_e4m3fn",
        "dtype: float8_e4m3fn",
        "import ml_dtypes; q = w.astype(ml_dtypes.float8_e4m3fn)",
    ),
    Case("float32", "dtype: float32", "q = w.astype(np.float32)", "float16"),
    Case("float32", "dtype: float32", "q = w.astype(np.float32)", "float64"),
    Case("int8", "dtype: int8", "q = w.astype(np.int8)", "int32"),
    Case(
        "a 4-bit palette",
        "palette: {bits: 4}",
        "t = np.quantile(w[::64], np.arange(1, 16) / 16).astype(np.float32); "
        "q = t.searchsorted(w.ravel()).astype(np.uint8); q = q[::2] << 4 | q[1::2]",
    ),
)


def _write_source(path: Path, dtype: str) -> None:
    weights = np.random.default_rng(0).standard_normal(SHAPE, np.float32)
    weights *= 10 if dtype == "int32" else 0.1
    np.save(path, weights.astype(dtype, copy=False))


def run(work: Path) -> Iterator[Row]:
    (work / "peer.S").write_text('.section .rodata\n.global w\nw: .incbin "out/w.bin"\n')
    ours = f"{PARAMGEN} build w.yaml -o out"
    peer = f"python peer.py && {M4_CC} -c peer.S -o out/w.o"
    source = ""
    for case in CASES:
        if source != case.source:
            _write_source(work / "w.npy", source := case.source)
        (work / "w.yaml").write_text(f"tensors: [{{file: w.npy, {case.options}}}]\n{M4_TARGET}")
        (work / "peer.py").write_text(
            f"import numpy as np\nw = np.load('w.npy')\n{case.script}\nq.tofile('out/w.bin')\n"
        )
        built, scripted = race([ours, peer], work, rounds=5 if case.at_least > 1 else 3)
        title = f"64 Mi {source} to {case.work}"
        yield speed(title, built, "numpy + .incbin", scripted, case.at_least)
        yield at_most(f"{title}, memory", built.mib, 192, "MiB")
