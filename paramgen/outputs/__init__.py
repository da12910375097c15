"""From a job to its generated files on disk, for the command line and the Python API."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from paramgen.core import installed
from paramgen.core.errors import Error, nearest
from paramgen.core.late import load
from paramgen.emit import BINDINGS, EMITTERS, RUNTIME, output_names
from paramgen.emit.additions import additions
from paramgen.emit.header import header
from paramgen.emit.table import table
from paramgen.image.budget import check_budget
from paramgen.image.payloads import Payloads, Progress, Stored, linked_arrays
from paramgen.image.pinned import check_schema
from paramgen.outputs.writing import writing
from paramgen.plan.job import Job, plan_job
from paramgen.plan.model import Plan
from paramgen.toolchain import compilers_facts, facts_or_byteorder


class Built(NamedTuple):
    plan: Plan
    stored: Mapping[str, Stored]  # by symbol
    files: Sequence[str]


def build(
    job: Job,
    folder: str,
    emit: str = "object",
    depfile: str | None = None,
    progress: Progress | None = None,
    bindings: str | None = None,
) -> Built:
    names, emitter = output_names(job.manifest, emit), EMITTERS[emit]
    if bindings is not None and bindings not in BINDINGS:
        raise Error(f"there are no bindings for {bindings!r}; {nearest(bindings, BINDINGS)}")
    plan = plan_job(job, compilers_facts if emitter.needs_compiler else facts_or_byteorder)
    check_schema(plan)
    added = additions(plan)
    texts = {names.header: header(plan, added)}
    if bindings:
        emit_bindings, suffix = BINDINGS[bindings]
        texts[f"{plan.stem}.{suffix}"] = load(emit_bindings)(plan)
    paths = {name: os.path.join(folder, name) for name in (*names.all(), *texts)}
    # The table and the data are written last and always: their times say that all is done.
    finished = [paths[names.table], *(paths[name] for name in names.data)]
    payloads = Payloads(plan, linked_arrays(plan), progress)
    with writing(plan.inputs, finished, depfile, list(paths.values())) as staging:
        for name in RUNTIME:
            with open(os.path.join(installed.RUNTIME, name)) as file:
                staging.update(paths[name], file.read().encode())
        for name, text in texts.items():
            staging.update(paths[name], text.encode())
        table_file, *data_files = map(staging.open, finished)
        load(emitter.emit)(plan, payloads, *data_files)
        table_file.write(table(plan, payloads.stored, added).encode())
        check_budget(plan, payloads.stored)
    return Built(plan, payloads.stored, list(paths.values()))
