"""`paramgen report`."""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator

from paramgen.audit.model import as_json
from paramgen.audit.report import covers_all, make_report, plan_targets
from paramgen.cli.job import add_job_arguments, job_of
from paramgen.cli.progress import progress
from paramgen.cli.report_text import paragraphs
from paramgen.core.late import load
from paramgen.outputs.staging import Staging
from paramgen.outputs.writing import check_replaceable

HELP = "show the flash used and the accuracy lost, for one target or for all"


def configure(parser: argparse.ArgumentParser) -> None:
    add_job_arguments(parser, "default: all of them")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print JSON, for CI and for --against")
    form.add_argument("--html", metavar="FILE", help="write one self-contained page")
    parser.add_argument("--against", metavar="JSON", help="add what changed since this report")


def run(args: argparse.Namespace) -> int:
    job = job_of(args)
    plans = plan_targets(job)
    for plan in plans if args.html else ():
        if args.against:
            plan.inputs.watch(args.against)
        check_replaceable(plan.inputs, [args.html])
    with progress() as show:
        report = make_report(plans, bool(args.html), show)
    if args.against:
        compare = load("paramgen.audit.changes:compare")
        report = report._replace(changes=compare(report, args.against, covers_all(job)))
    if args.html:
        page = load("paramgen.audit.page:page")
        with Staging(args.html) as staging:
            staging.open(args.html).write(page(report).encode(errors="replace"))
        print(f"{report.name}: report -> {args.html}")
    elif args.json:
        print("\n".join(_json(as_json(report))))
    else:
        print("\n\n".join(paragraphs(report)))
    return 0


def _json(value: object, key: str = "", depth: int = 0) -> Iterator[str]:
    """JSON with one line for each tensor or change.

    That diffs well, and lets Python use its fast encoder.
    """
    indent = "  " * depth
    if isinstance(value, dict) and value and depth < 4:
        brackets, items = "{}", [(f"{json.dumps(k)}: ", each, 1) for k, each in value.items()]
    elif isinstance(value, list) and value:
        brackets, items = "[]", [("", each, 0) for each in value]
    else:
        yield f"{indent}{key}{json.dumps(value)}"
        return
    yield f"{indent}{key}{brackets[0]}"
    yield ",\n".join(
        "\n".join(_json(each, label, depth + 1)) if opened else f"{indent}  {json.dumps(each)}"
        for label, each, opened in items
    )
    yield f"{indent}{brackets[1]}"
