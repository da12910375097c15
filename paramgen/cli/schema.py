"""`paramgen schema`."""

from __future__ import annotations

import argparse
import json

from paramgen.plan.vocabulary import MANIFEST

HELP = "print the manifest's JSON Schema, for editors"


def configure(parser: argparse.ArgumentParser) -> None:
    """It takes no arguments."""


def run(args: argparse.Namespace) -> int:
    about = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "paramgen manifest"}
    print(json.dumps({**about, **MANIFEST.schema}, indent=2))
    return 0
