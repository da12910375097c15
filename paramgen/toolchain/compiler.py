"""Runs the target's compiler."""

from __future__ import annotations

import os
import shlex
import subprocess
from collections.abc import Sequence

from paramgen.core.errors import Error

# These flags are for compiling paramgen's own files, which must give a real object and no warnings.
_OURS = ("-fno-lto", "-w", "-c")


def compile_command(compiler: Sequence[str], *arguments: str) -> list[str]:
    return [*compiler, *_OURS, *arguments]


def run_compiler(compiler: Sequence[str], folder: str, *arguments: str) -> bytes:
    """Compile one file by way of a scratch folder, and give what the compiler wrote."""
    output = os.path.join(folder, "compiled.o")
    command = compile_command(compiler, *arguments, "-o", output)
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    except OSError as error:
        raise Error(
            f"cannot run the compiler {compiler[0]!r}: {error.strerror}; "
            "install it, put it on PATH, or correct `toolchain` or `cc`"
        ) from None
    if done.returncode or not os.path.exists(output):
        said = (done.stderr + done.stdout).decode(errors="replace").strip()
        raise Error(
            "the compiler failed; correct its flags or, if it does not take GCC's options, use "
            f"the `c` emitter and give the target a `byteorder`\n$ {shlex.join(command)}\n{said}"
        )
    with open(output, "rb") as file:
        return file.read()
