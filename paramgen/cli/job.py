"""The arguments with which a command names a manifest's target and its build system's facts."""

from __future__ import annotations

import argparse

from paramgen.core.errors import Error
from paramgen.plan.given_files import with_given_files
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
    toolchain = Toolchain(tuple(args.cc), args.probe)
    job = Job(args.manifest, args.target, toolchain, variables=variables)
    return with_given_files(job, args.input, args.optional_input, args.declared_in)
