"""Times whole processes side by side, and states each result as a ratio to its peer."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

BIN = Path(sys.executable).parent
PARAMGEN = str(BIN / "paramgen")
M4_FLAGS = "-mcpu=cortex-m4 -mthumb -Os"
M4_CC = f"arm-none-eabi-gcc {M4_FLAGS}"
M4_TARGET = f"targets: {{m4: {{toolchain: arm-none-eabi, flags: {M4_FLAGS}}}}}\n"
MIB = 1 << 20


class Run(NamedTuple):
    seconds: float
    mib: float  # the peak resident memory of the largest process


class Row(NamedTuple):
    work: str
    result: str
    target: str = ""
    holds: bool = True


def once(command: str, folder: Path) -> Run:
    """Run a shell command. GNU time reports its memory, which a fork of this process would not."""
    env = {**os.environ, "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    env.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    start = time.perf_counter()
    done = subprocess.run(
        ["time", "-f", "\n%M", "sh", "-c", command], cwd=folder, env=env, capture_output=True
    )
    seconds = time.perf_counter() - start
    if done.returncode:
        raise RuntimeError(f"`{command}` failed:\n{(done.stdout + done.stderr).decode()}")
    return Run(seconds, int(done.stderr.split()[-1]) / 1024)


def race(
    commands: Sequence[str],
    folder: Path,
    rounds: int = 5,
    before: Callable[[], object] | str = "rm -rf out && mkdir out",
) -> list[Run]:
    """The best time and peak memory of each command, run in turn. `before` is not timed.

    A virtual machine is slow to hand out new memory, so a median would flatter us: peers take more.
    """
    runs: list[list[Run]] = [[] for _ in commands]
    for _ in range(rounds):
        for command, results in zip(commands, runs, strict=True):
            once(before, folder) if isinstance(before, str) else before()
            results.append(once(command, folder))
    return [Run(min(r.seconds for r in each), max(r.mib for r in each)) for each in runs]


def speed(work: str, ours: Run, peer_name: str, peer: Run, at_least: float = 0) -> Row:
    """How many times as fast as the peer we are."""
    ratio = peer.seconds / ours.seconds
    result = f"{ratio:.2f}x {peer_name} ({ours.seconds:.3f} s, {peer.seconds:.3f} s)"
    return Row(work, result, f">= {at_least:.3g}x" if at_least else "", ratio >= at_least)


def at_most(work: str, found: float, limit: float, unit: str) -> Row:
    return Row(
        work, f"{found:,.{0 if found >= 100 else 1}f} {unit}", f"<= {limit:g}", found <= limit
    )
