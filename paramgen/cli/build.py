"""`paramgen build`."""

from __future__ import annotations

import argparse
import shlex

from paramgen import outputs
from paramgen.cli.job import add_job_arguments, job_of
from paramgen.cli.progress import progress
from paramgen.core.late import load
from paramgen.core.numbers import counted
from paramgen.core.tensor import show_shape
from paramgen.emit import BINDINGS, EMITTERS
from paramgen.toolchain.compiler import compile_command

HELP = "write the header, the table, the data and the runtime for one target"


def configure(parser: argparse.ArgumentParser) -> None:
    add_job_arguments(parser)
    parser.add_argument("-o", "--output", metavar="DIR", required=True)
    parser.add_argument("--emit", choices=EMITTERS, default="object", help="default: object")
    parser.add_argument("--bindings", choices=BINDINGS, help="also write a module for a language")
    parser.add_argument(
        "--check", action="store_true", help="write nothing, and fail if DIR is out of date"
    )
    add_output_arguments(parser)


def add_output_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--depfile", metavar="FILE", help="list the files read, for Make or Ninja")
    loudness = parser.add_mutually_exclusive_group()
    loudness.add_argument("-q", "--quiet", action="store_true", help="print nothing but errors")
    loudness.add_argument(
        "-v", "--verbose", action="store_true", help="print each tensor and the probe's command"
    )


def run(args: argparse.Namespace) -> int:
    if args.check:
        if args.depfile:
            args.usage_error("--check writes nothing, so it takes no --depfile")
        with progress(args.quiet) as show:
            load("paramgen.outputs.check:check")(
                job_of(args), args.output, args.emit, args.bindings, show
            )
        if not args.quiet:
            print(f"{args.output} is up to date")
        return 0
    with progress(args.quiet) as show:
        built = outputs.build(
            job_of(args), args.output, args.emit, args.depfile, show, args.bindings
        )
    summarise(built, args)
    return 0


def summarise(built: outputs.Built, args: argparse.Namespace) -> None:
    if args.quiet:
        return
    output = built.files[0] if len(built.files) == 1 else args.output
    plan = built.plan
    if args.verbose:
        if plan.facts.command:
            print("probe:", shlex.join(compile_command(plan.facts.command, "probe.c")))
        for placed in plan.tensors:
            tensor = placed.tensor
            size = f"{tensor.dtype} {show_shape(tensor.shape)}, {tensor.nbytes:,} bytes"
            print(f"  {tensor.name!a}: {size}, as {placed.symbol}")
    for note in plan.notes:
        print(f"{args.manifest}: note: {note}")
    own = {symbol for symbol, stored in built.stored.items() if not stored.same_as}
    nbytes = sum(placed.tensor.nbytes for placed in plan.arrays() if placed.symbol in own)
    count = counted(len(plan.tensors), "tensor")
    print(f"{plan.name}: {count}, {nbytes:,} bytes for {plan.target.name} -> {output}")
