"""`paramgen path`."""

from __future__ import annotations

import argparse
import os

from paramgen.core import installed

HELP = "print where the installed CMake package, Bazel module, C runtime or probe source is"

_PATHS = {
    "cmake": installed.rules("cmake"),
    "bazel": installed.rules("bazel"),
    "runtime": installed.RUNTIME,
    "probe": installed.PROBE,
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("what", choices=_PATHS)


def run(args: argparse.Namespace) -> int:
    print(_PATHS[args.what].replace(os.sep, "/"))
    return 0
