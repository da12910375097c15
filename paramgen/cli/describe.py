"""`paramgen describe`."""

from __future__ import annotations

import argparse
import json

from paramgen.emit.description import description

HELP = "print what a build system's rules need to know, such as the outputs' names, as JSON"


def configure(parser: argparse.ArgumentParser) -> None:
    """It takes no arguments."""


def run(args: argparse.Namespace) -> int:
    print(json.dumps(description(), indent=2))
    return 0
