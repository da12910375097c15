"""The Python API: a script that loads or builds a model, beside the same script without it."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Iterator
from pathlib import Path

from bench.harness import MIB, Row, race, speed
from bench.inputs import write_model

SCRIPTS = (
    "import paramgen; [t.array() for t in paramgen.load('w.yaml').values()]",
    "import safetensors.numpy; safetensors.numpy.load_file('w.safetensors')",
    "import paramgen; paramgen.build('w.yaml', 'out')",
)


def run(work: Path) -> Iterator[Row]:
    commands = [shlex.join([sys.executable, "-c", script]) for script in SCRIPTS]
    for what, nbytes, count in (
        ("333 KB", 333_000, 16),
        ("20,000 tensors of 64 bytes", 20_000 * 64, 20_000),
        ("512 MiB", 512 * MIB, 128),
    ):
        write_model(work, nbytes, count)
        load, peer, build, command = race([*commands, "paramgen build w.yaml -o out"], work)
        yield speed(f"`paramgen.load`, {what}", load, "safetensors", peer)
        yield speed(f"`paramgen.build`, {what}", build, "the command line", command)
