"""Seeded weights files for the benchmarks."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from bench.harness import M4_TARGET


def write_model(folder: Path, nbytes: int, count: int = 16, dtype: str = "float32") -> None:
    """w.safetensors with `count` matrices of about `nbytes` in all, and w.yaml for a Cortex-M4."""
    rng = np.random.default_rng(nbytes)
    rows = max(nbytes // count // np.dtype(dtype).itemsize // 8, 1)
    scale = 32 if dtype == "int8" else 1
    tensors = {
        f"model.layers.{number}.weight": (scale * rng.standard_normal((rows, 8), "f4")).astype(
            dtype
        )
        for number in range(count)
    }
    save_file(tensors, folder / "w.safetensors")
    (folder / "w.yaml").write_text(f"tensors: [{{file: w.safetensors}}]\n{M4_TARGET}")
