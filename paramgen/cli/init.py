"""`paramgen init`: a first manifest."""

from __future__ import annotations

import argparse

from paramgen.cli.draft import draft

HELP = "print a manifest for some weights files, to be saved in the current folder"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", metavar="FILE", nargs="+")
    parser.add_argument("--format", help="the files' format; default: by their suffixes")


def run(args: argparse.Namespace) -> int:
    print(draft(args.files, args.format), end="")
    return 0
