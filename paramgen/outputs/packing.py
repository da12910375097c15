"""From a job to a pack on disk."""

from __future__ import annotations

from paramgen.image import pack as packs
from paramgen.image.budget import check_budget
from paramgen.image.payloads import Progress
from paramgen.outputs import Built
from paramgen.outputs.writing import writing
from paramgen.plan.job import Job, plan_job
from paramgen.toolchain import facts_for_pack


def pack(
    job: Job,
    path: str,
    label: str = "",
    hex_address: int | None = None,
    depfile: str | None = None,
    progress: Progress | None = None,
) -> Built:
    plan = plan_job(job, facts_for_pack)
    with writing(plan.inputs, [path], depfile) as staging:
        if hex_address is None:
            stored = packs.write_pack(plan, label, staging.open(path), progress)
        else:
            stored = packs.write_pack_as_hex(plan, label, hex_address, staging.open(path), progress)
        check_budget(plan, stored, packed=True)
    return Built(plan, stored, [path])
