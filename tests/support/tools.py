"""Running real programs, and what to do when one is not installed."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent


def need(*programs):
    """Skips the test without these programs, or fails it under CI."""
    for program in programs:
        if not shutil.which(str(program)):
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {program}")


def run(command, cwd, status=0, env=None, timeout=300):
    """Runs a command, checks its status (None: any failure), and gives all that it printed."""
    words = shlex.split(command) if isinstance(command, str) else list(map(str, command))
    variables = {**os.environ, "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", **(env or {})}
    variables.pop("PYTHONDONTWRITEBYTECODE", None)
    done = subprocess.run(
        words,
        cwd=cwd,
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        timeout=timeout,
    )
    output = done.stdout.decode(errors="replace")
    as_expected = done.returncode != 0 if status is None else done.returncode == status
    assert as_expected, f"{shlex.join(words)} gave {done.returncode}:\n{output[-6000:]}"
    starlark = "Traceback (most recent call last):\n\tFile"  # Bazel's own, for every `fail`
    assert "Traceback" not in output.replace(starlark, ""), output[-6000:]
    return output
