"""The features that add C of their own to the header and to the table's file."""

from __future__ import annotations

from paramgen.emitters.ctext import Addition
from paramgen.late import load
from paramgen.plan.model import Plan


def additions(plan: Plan) -> list[Addition]:
    found = [Addition(header_end=plan.header_checks, source_start=plan.source_checks)]
    if plan.target.tvm_lookup:
        found.append(load("paramgen.emitters.tvm:addition")(plan))
    return found
