"""`paramgen pack`."""

from __future__ import annotations

import argparse

from paramgen.cli.build import add_output_arguments, summarise
from paramgen.cli.job import add_job_arguments, job_of, progress
from paramgen.outputs import packing

HELP = "write one target's tensors as a pack, to be flashed apart from the firmware"


def address(text: str) -> int:
    return int(text, 0)


def configure(parser: argparse.ArgumentParser) -> None:
    add_job_arguments(parser)
    parser.add_argument("-o", "--output", metavar="FILE", required=True)
    parser.add_argument("--label", default="", help="up to 63 bytes of text to store in the pack")
    parser.add_argument(
        "--hex", type=address, metavar="ADDRESS", help="write Intel HEX for this address"
    )
    add_output_arguments(parser)


def run(args: argparse.Namespace) -> int:
    if args.output.lower().endswith(".hex") and args.hex is None:
        args.usage_error("a .hex file needs its address: add --hex ADDRESS")
    with progress(args.quiet) as show:
        built = packing.pack(job_of(args), args.output, args.label, args.hex, args.depfile, show)
    summarise(built, args)
    return 0
