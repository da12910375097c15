"""From a job to its generated files on disk, for the command line and the Python API."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from paramgen.core.errors import Error, nearest
from paramgen.core.late import load
from paramgen.core.stream import Progress
from paramgen.emit import BINDINGS, EMITTERS, output_names
from paramgen.plan.job import Job, plan_job
from paramgen.plan.model import Plan
from paramgen.toolchain import compilers_facts, facts_or_byteorder

if TYPE_CHECKING:
    from paramgen.image.payloads import Stored

_WRITER = "paramgen.outputs.generated"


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
    find = compilers_facts if emitter.needs_compiler else facts_or_byteorder
    plan = plan_job(job, find, preload=[_WRITER, emitter.emit.partition(":")[0]])
    built: Built = load(f"{_WRITER}:write")(
        plan, names, emitter, folder, depfile, progress, bindings
    )
    return built
