"""The arguments with which a command names a manifest's target and its build system's facts."""

from __future__ import annotations

import argparse
import os
import posixpath
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from paramgen.core.errors import Error
from paramgen.core.inputs import Folder, beside, folder_at
from paramgen.image.payloads import Progress
from paramgen.plan.job import Job
from paramgen.toolchain import Toolchain


def add_job_arguments(
    parser: argparse.ArgumentParser, about_target: str = "needed if the manifest has several"
) -> None:
    parser.add_argument("manifest", metavar="MANIFEST")
    parser.add_argument("-t", "--target", help=about_target)
    parser.add_argument(
        "--set",
        type=_assignment,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="give one of the manifest's variables a value",
    )
    group = parser.add_argument_group("for build systems")
    group.add_argument(
        "--probe", metavar="OBJECT", help="take the target's facts from this compiled probe"
    )
    for option, about in {
        "--input": "where the file that the manifest calls NAME really is",
        "--optional-input": "the same, for a file that the manifest need not read",
    }.items():
        group.add_argument(
            option, nargs=2, action="append", default=[], metavar=("NAME", "PATH"), help=about
        )
    group.add_argument(
        "--declared-in",
        metavar="ATTRIBUTE",
        help="refuse files not given with --input, and say to add them to ATTRIBUTE",
    )
    group.add_argument(
        "--cc",
        nargs=argparse.REMAINDER,
        default=[],
        help="all that follows is the compiler and its flags, in place of the manifest's",
    )


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    return name, value


def job_of(args: argparse.Namespace) -> Job:
    if any(word.partition("=")[0] == "--set" for word in args.cc):
        args.usage_error("all that follows --cc is for the compiler; put --set before it")
    variables: dict[str, str] = {}
    for name, value in args.set:
        if variables.setdefault(name, value) != value:
            raise Error(f"the variable {name!r} is set to two values; keep one")
    typed: dict[str, str] = {}
    for name, path in args.input:
        if typed.setdefault(_normal(name), path) != path:
            raise Error(f"--input gives {name!r} two places; keep one")
    given = {_normal(name): path for name, path in args.optional_input} | typed
    default = beside(args.manifest)

    def locate(name: str) -> str:
        if name not in given and args.declared_in:
            alike = [n for n in given if posixpath.basename(n) == posixpath.basename(name)]
            other = f', or write "{alike[0]}", which is there' if alike else ""
            raise Error(f'the manifest reads "{name}"; add it to {args.declared_in}{other}')
        return str(given.get(name) or default(name))

    def list_folder(name: str) -> Folder:
        """Files that the build system gave count as being where the manifest would name them."""
        start = "" if name == "." else f"{name}/"
        below = (each.removeprefix(start) for each in given if each.startswith(start))
        also = {"".join(rest.partition("/")[:2]) for rest in below} - {"../", "/"}
        return Folder(frozenset(also)) if args.declared_in else folder_at(default(name), also)

    # With --declared-in, a mistyped name shows as a file that was not given.
    redirected = () if args.declared_in else tuple(typed)
    toolchain = Toolchain(tuple(args.cc), args.probe)
    return Job(args.manifest, args.target, toolchain, locate, redirected, variables, list_folder)


def _normal(name: str) -> str:
    return posixpath.normpath(name.replace("\\", "/"))


@contextmanager
def progress(quiet: bool = False) -> Iterator[Progress | None]:
    """Shows how far long work has come on a terminal, and nothing in a log."""
    if quiet or not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        yield None
        return
    due, width = time.monotonic() + 0.25, 0

    def show(done: int, total: int) -> None:
        nonlocal due, width
        if time.monotonic() >= due:
            line = f"paramgen: {100 * done // max(total, 1)}% of {total / 2**20:,.0f} MiB"
            print(f"\r{line}", end="", file=sys.stderr, flush=True)
            due, width = time.monotonic() + 0.1, len(line)

    try:
        yield show
    finally:
        if width:
            print(f"\r{'':{width}}\r", end="", file=sys.stderr, flush=True)
