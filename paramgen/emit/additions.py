"""The features that add C of their own to the header and to the table's file."""

from __future__ import annotations

from paramgen.core.late import load
from paramgen.emit.ctext import Addition
from paramgen.plan.model import Plan


def additions(plan: Plan) -> list[Addition]:
    found = [Addition(header_start=plan.header_checks, source_start=plan.source_checks)]
    if plan.target.tvm_lookup:
        found.append(load("paramgen.emit.tvm:addition")(plan))
    if plan.network:
        found.append(load("paramgen.emit.model:addition")(plan))
    return found
