"""How time and memory grow with the manifest, and what the check for replaced inputs costs."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save_file

from bench.harness import MIB, PARAMGEN, Row, at_most, once, race

Manifest = dict[str, Any]


def _layers(folder: Path, count: int) -> list[str]:
    names = [f"model.layers.{number}" for number in range(count)]
    save_file(
        {f"{n}.weight": np.full(1, i, "f4") for i, n in enumerate(names)}, folder / "w.safetensors"
    )
    return names


def _override_per_layer(folder: Path, count: int) -> Manifest:
    overrides = [{"select": f"*{name[5:]}.*", "align": 32} for name in _layers(folder, count)]
    return {"tensors": [{"file": "w.safetensors"}], "overrides": overrides}


def _entry_per_tensor(folder: Path, count: int) -> Manifest:
    names = _layers(folder, count)
    return {"tensors": [{"file": "w.safetensors", "select": f"{name}.weight"} for name in names]}


def _rename_per_kernel_layer(folder: Path, count: int) -> Manifest:
    models: Any = import_module("tests.kernel_constants.models")
    model = models.Model()
    for _ in range(count):
        model.dense((1, 4), 2)
    model.save(folder / "m.tflite")
    rename = {f"op{number}.*": f"layer{number}.*" for number in range(count)}
    entry = {"file": "m.tflite", "kernels": "cmsis-nn", "rename": rename}
    return {"tensors": [entry], "lookup": "none"}


_MANIFESTS: dict[str, Callable[[Path, int], Manifest]] = {
    "a glob override for each layer": _override_per_layer,
    "an entry for each tensor": _entry_per_tensor,
    "a rename for each kernel layer": _rename_per_kernel_layer,
}


def run(folder: Path) -> Iterator[Row]:
    for work, make in _MANIFESTS.items():
        for count in (1000, 4000):
            (place := folder / str(count)).mkdir(exist_ok=True)
            (place / "m.yaml").write_text(json.dumps(make(place, count)))
        builds = [f"{PARAMGEN} build {count}/m.yaml -o out" for count in (1000, 4000)]
        small, large = race(builds, folder, 2)
        yield at_most(f"{work}, from 1,000 to 4,000", large.seconds / small.seconds, 6, "times")

    (folder / "w.bin").write_bytes(np.random.default_rng(0).bytes(16 * MIB))
    (folder / "m.yaml").write_text("tensors: [{file: w.bin}]")
    packed = once(f"{PARAMGEN} pack m.yaml -o m.hex --hex 0x8000000", folder)
    yield at_most("Intel HEX of 16 MiB", packed.mib, 200, "MiB")

    for number in range(10):
        np.save(folder / f"{number}.npy", np.full(1, number, "f4"))
    (folder / "m.yaml").write_text(
        json.dumps({"tensors": [{"file": f"{n}.npy"} for n in range(10)]})
    )
    once(f"{PARAMGEN} build m.yaml -o made --depfile made/inputs", folder)
    checked, bare = race(["sh made/inputs.check", "true"], folder, 20, before="true")
    yield at_most("checking ten inputs", 1000 * (checked.seconds - bare.seconds), 30, "ms")
