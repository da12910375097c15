"""Layout changes from a .npy file to an object, beside numpy's transpose and copy."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bench.harness import M4_TARGET, MIB, Row, at_most, race, speed

CONV = (2048, 3584, 3, 3)

# The layout, the source's shape and dtype, and the view that numpy copies.
CASES = [
    ("oihw -> ohwi", CONV, "float32", "transpose(0, 2, 3, 1)"),
    ("hwio -> ohwi", CONV[::-1], "float32", "transpose(3, 0, 1, 2)"),
    ("oi -> io", (8192, 8192), "float32", "T"),
    ("oi -> io", (50257, 1280), "float32", "T"),
    ("nchw -> nhwc", (64, 3, 1024, 1024), "uint8", "transpose(0, 2, 3, 1)"),
    (
        "oihw -> OIhw8i16o2i",
        CONV,
        "float32",
        "reshape(128, 16, 224, 8, 2, 3, 3).transpose(0, 2, 5, 6, 3, 1, 4)",
    ),
]


def run(work: Path) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    for layout, shape, dtype, view in CASES:
        source = rng.integers(0, 256, shape, np.uint8).astype(dtype)
        np.save(work / "w.npy", source)
        (work / "w.yaml").write_text(f"tensors: [{{file: w.npy, layout: {layout}}}]\n{M4_TARGET}")
        script = f"import numpy; numpy.load('w.npy').{view}.copy().tofile('out/w.bin')"
        ours, peer = race(["paramgen build w.yaml -o out", f'python -c "{script}"'], work, rounds=3)
        what = f"`{layout}` of {'x'.join(map(str, shape))} {dtype}"
        yield speed(what, ours, "numpy", peer, at_least=1)
        yield at_most(f"{what}: memory", ours.mib * MIB / source.nbytes, 2, "times the tensor")
