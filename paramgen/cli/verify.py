"""`paramgen verify`."""

from __future__ import annotations

import argparse
from collections.abc import Iterator

from paramgen.audit.verify import Verified, verify
from paramgen.cli.job import add_job_arguments, job_of
from paramgen.cli.progress import progress
from paramgen.cli.table import format_table
from paramgen.core.numbers import counted

HELP = "check that a linked ELF, a flash image or a pack holds the right tensors"


def configure(parser: argparse.ArgumentParser) -> None:
    add_job_arguments(parser)
    parser.add_argument("image", metavar="IMAGE", help=".elf, .bin, .hex, .srec, .uf2 or a pack")
    parser.add_argument("--stamp", metavar="FILE", help="write this file if the image passes")
    parser.add_argument("--depfile", metavar="FILE", help="list what the stamp depends on")
    loudness = parser.add_mutually_exclusive_group()
    loudness.add_argument("-q", "--quiet", action="store_true", help="print nothing but errors")
    loudness.add_argument("-v", "--verbose", action="store_true", help="print each address")


def run(args: argparse.Namespace) -> int:
    if args.depfile and not args.stamp:
        args.usage_error("a depfile needs a file to be about: add --stamp FILE")
    with progress(args.quiet) as show:
        verified = verify(job_of(args), args.image, args.stamp, args.depfile, show)
    if args.verbose:
        print(format_table(("tensor", "address", "bytes"), _rows(verified), ["address", "bytes"]))
    if not args.quiet:
        print("\n".join(f"{args.image}: {line}" for line in _summary(verified)))
    return 0


def _rows(verified: Verified) -> Iterator[tuple[str, str, str]]:
    for placed in verified.plan.tensors:
        at, nbytes = verified.found.get(placed.symbol), placed.tensor.nbytes
        address = f"{at.address:#x}" if at else "not found" if nbytes else "-"
        yield placed.tensor.name, address, f"{nbytes:,}"


def _summary(verified: Verified) -> Iterator[str]:
    plan, found = verified.plan, verified.found
    absent = [t.tensor.name for t in plan.tensors if t.tensor.nbytes and t.symbol not in found]
    yield from (f"note: {note}" for note in verified.notes)
    count = len(plan.tensors)
    tensors = f"{count - len(absent):,} of {counted(count, 'tensor')}"
    nbytes = sum(at.size for at in set(found.values()))
    table = " and the lookup table" * verified.has_table
    within = f" in {verified.within}" if verified.within else ""
    yield f"verified {tensors} ({nbytes:,} bytes){table}{within} for {verified.target}"
