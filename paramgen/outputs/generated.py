"""Writes a plan's generated files."""

from __future__ import annotations

import os

from paramgen.core import installed
from paramgen.core.late import load
from paramgen.core.stream import Progress
from paramgen.emit import BINDINGS, RUNTIME, Emitter, OutputNames
from paramgen.emit.additions import additions
from paramgen.emit.header import header
from paramgen.emit.table import table
from paramgen.image.budget import check_budget
from paramgen.image.payloads import Payloads, linked_arrays
from paramgen.image.pinned import check_schema
from paramgen.outputs import Built
from paramgen.outputs.writing import writing
from paramgen.plan.model import Plan


def write(
    plan: Plan,
    names: OutputNames,
    emitter: Emitter,
    folder: str,
    depfile: str | None,
    progress: Progress | None,
    bindings: str | None,
) -> Built:
    check_schema(plan)
    added = additions(plan)
    texts = {names.header: header(plan, added)}
    if bindings:
        emit_bindings, suffix = BINDINGS[bindings]
        texts[f"{plan.stem}.{suffix}"] = load(emit_bindings)(plan)
    paths = {name: os.path.join(folder, name) for name in (*names.all(), *texts)}
    # The table and the data are always written, and last. Their times tell a build system that all
    # is done.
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
