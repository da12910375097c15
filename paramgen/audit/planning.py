"""Plans for looking at, which can do without the target's compiler."""

from __future__ import annotations

from paramgen.budget import check_sections
from paramgen.errors import Error
from paramgen.inputs import Inputs
from paramgen.manifest.model import Manifest, Target
from paramgen.pipeline import Job
from paramgen.plan import make_plan
from paramgen.plan.model import Plan
from paramgen.toolchain import find_facts
from paramgen.toolchain.facts import Facts


def ask_compiler(job: Job, target: Target) -> Facts | None:
    """None if the manifest's compiler does not run here. A build system's own has to."""
    if any(job.toolchain):
        return find_facts(target, job.toolchain, needs_compiler=False)
    try:
        return find_facts(target._replace(byteorder=None), job.toolchain, needs_compiler=True)
    except Error:
        return None


def plan_with(job: Job, manifest: Manifest, target: Target, facts: Facts) -> Plan:
    check_sections(manifest, target)
    return make_plan(manifest, target, lambda: facts, Inputs(job.locator()))
