"""From a job to a pack on disk, bare or in a format that gives it an address."""

from __future__ import annotations

import re
from collections.abc import Mapping

from paramgen.core.errors import Error
from paramgen.core.late import Late, load
from paramgen.core.stream import Progress
from paramgen.manifest.model import Target
from paramgen.outputs import Built
from paramgen.outputs.wrapping import choose_wrapping
from paramgen.plan.job import Job, plan_job
from paramgen.toolchain import Toolchain, facts_for_pack
from paramgen.toolchain.facts import Facts

_WRITERS = "paramgen.outputs.pack_file", "paramgen.outputs.writing"  # imported during the probe
_pack_file, _writing = map(Late, _WRITERS)


def pack(
    job: Job,
    path: str,
    label: str = "",
    *,
    address: int | None = None,
    family: str | int | None = None,
    hex_address: int | None = None,
    depfile: str | None = None,
    progress: Progress | None = None,
) -> Built:
    """The suffix of `path` decides the format. `hex_address` asks for Intel HEX under any name."""
    path, label = (_filled(text, job.variables) for text in (path, label))
    wrapping = choose_wrapping(path, address, family, hex_address)
    plan = plan_job(job, facts_for_pack, preload=_WRITERS)
    with _writing.writing(plan.inputs, [path], depfile) as staging:
        stored = _pack_file.write(plan, label, wrapping, staging.open(path), progress)
    return Built(plan, stored, [path])


def pack_each(
    job: Job,
    variable: str,
    path: str,
    label: str = "",
    *,
    address: int | None = None,
    family: str | int | None = None,
    hex_address: int | None = None,
    depfile: str | None = None,
    progress: Progress | None = None,
) -> list[str]:
    """A pack for each record that the variable can pick: all of them, or after an error none.

    `${variable}` in `path` and `label` stands for its value. Gives the packs' paths.
    """
    wrapping, mark = choose_wrapping(path, address, family, hex_address), f"${{{variable}}}"
    if mark not in path:
        raise Error(f"each pack needs a name of its own; put {mark} in it, inside single quotes")
    inputs = job.inputs()
    with inputs.unchanged():
        values = load("paramgen.plan.units:values_of")(job, variable, inputs)
    for value in values:
        if not re.fullmatch(r'[^\x00-\x1f/\\:*?"<>|]+', value) or not value.strip(". "):
            raise Error(
                f"the {variable} {value!r} cannot be part of a file's name; correct record "
                f"{values.index(value) + 1:,} of the table"
            )
    known: dict[object, Facts] = {}

    def find(target: Target, given: Toolchain) -> Facts:
        if (tools := (target.compiler, target.flags, target.byteorder)) not in known:
            known[tools] = facts_for_pack(target, given)
        return known[tools]

    units = [job._replace(variables={**job.variables, variable: value}) for value in values]
    paths = [_filled(path, unit.variables) for unit in units]
    with _writing.writing(inputs, paths, depfile) as staging:
        for done, (unit, each) in enumerate(zip(units, paths, strict=True), 1):
            plan = plan_job(unit, find, inputs)
            with staging.open(each) as file:
                _pack_file.write(plan, _filled(label, unit.variables), wrapping, file, None)
            if progress:
                progress(done, len(units))
    return paths


def _filled(text: str, variables: Mapping[str, str]) -> str:
    """A file's name or a label, in which `${name}` stands for a variable that the build sets."""
    return re.sub(r"\$\{(\w+)\}", lambda use: variables.get(use[1], use[0]), text)
