"""The command line. Each command is a module here, with `HELP`, `configure` and `run`."""

from __future__ import annotations

import argparse
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from io import TextIOWrapper
from typing import NoReturn, cast

from paramgen import __version__
from paramgen.core.errors import Error

COMMANDS = (
    "build",
    "init",
    "inspect",
    "report",
    "verify",
    "pack",
    "run",
    "path",
    "schema",
    "describe",
)


def main(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser("paramgen", description="Put tensors into firmware flash.")
    parser.add_argument("--version", action="version", version=f"paramgen {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    # Only the command that runs is imported.
    for name in argv[:1] if argv and argv[0] in COMMANDS else COMMANDS:
        module = import_module(f"{__name__}.{name}")
        command = commands.add_parser(name, help=module.HELP, description=module.HELP)
        command.set_defaults(run=module.run, usage_error=command.error)
        module.configure(command)
    args = parser.parse_args(argv)
    try:
        status: int = args.run(args)
        sys.stdout.flush()
    except BrokenPipeError:
        return 1
    except (Error, OSError, MemoryError) as error:
        print(error if isinstance(error, Error) else _explain(error), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return status


def _explain(error: OSError | MemoryError) -> Error:
    if isinstance(error, MemoryError):
        return Error("out of memory; `split` the largest tensor, or build on a larger machine")
    return Error(f"{error.filename}: {error.strerror}" if error.filename else str(error))


def run() -> NoReturn:
    """Run the command and exit.

    The process is short, so it skips garbage collection and Python's teardown.
    """
    gc.disable()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy would start threads for nothing
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
    status = main(sys.argv[1:])
    sys.stderr.flush()
    os._exit(status)
