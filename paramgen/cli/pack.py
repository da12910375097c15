"""`paramgen pack`."""

from __future__ import annotations

import argparse

from paramgen.cli.build import add_output_arguments, summarise
from paramgen.cli.job import add_job_arguments, job_of
from paramgen.cli.numbers import address
from paramgen.cli.progress import progress
from paramgen.core.errors import Error
from paramgen.outputs import packing
from paramgen.outputs.wrapping import choose_wrapping

HELP = "write one target's tensors as a pack, to be flashed apart from the firmware"


def configure(parser: argparse.ArgumentParser) -> None:
    add_job_arguments(parser)
    parser.add_argument(
        "-o", "--output", metavar="FILE", required=True, help=".pack, .bin, .hex, .srec or .uf2"
    )
    parser.add_argument("--address", type=address, help="where a .hex, .srec or .uf2 is flashed")
    parser.add_argument("--family", help="the chip that a .uf2 is for: a name or an id")
    parser.add_argument("--label", default="", help="up to 63 bytes of text to store in the pack")
    parser.add_argument(
        "--hex", type=address, metavar="ADDRESS", help="write Intel HEX for this address"
    )
    parser.add_argument(
        "--each",
        metavar="VARIABLE",
        help="write a pack for each record that `where` can pick by this variable; "
        "${VARIABLE} in FILE and in the label stands for its value",
    )
    add_output_arguments(parser)


def run(args: argparse.Namespace) -> int:
    try:
        choose_wrapping(args.output, args.address, args.family, args.hex)
    except Error as error:
        args.usage_error(error.message)
    job, keys = job_of(args), ("address", "family", "depfile")
    options = {"hex_address": args.hex, **{key: getattr(args, key) for key in keys}}
    if args.each is None:
        with progress(args.quiet) as show:
            built = packing.pack(job, args.output, args.label, **options, progress=show)
        summarise(built, args)
        return 0
    with progress(args.quiet, "{:,} packs".format) as show:
        paths = packing.pack_each(job, args.each, args.output, args.label, **options, progress=show)
    if not args.quiet:
        print(*paths * args.verbose, f"{len(paths):,} packs -> {args.output}", sep="\n")
    return 0
