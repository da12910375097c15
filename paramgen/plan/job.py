"""A job is one target of one manifest. Every command starts by planning one."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from importlib import import_module
from typing import NamedTuple

from paramgen import sources
from paramgen.core.errors import Error, nearest
from paramgen.core.inputs import Inputs, ListFolder, Locate, beside, folder_at
from paramgen.core.late import load
from paramgen.manifest import choose_target
from paramgen.manifest.model import Manifest, Target
from paramgen.plan.model import Plan
from paramgen.plan.regions import check_sections
from paramgen.plan.vocabulary import read_manifest
from paramgen.sources.source import Source
from paramgen.toolchain import Probing, Toolchain, facts_or_byteorder
from paramgen.toolchain.facts import Facts


class Job(NamedTuple):
    """One target of one manifest, with what the build system knows."""

    manifest: str
    target: str | None = None
    toolchain: Toolchain = Toolchain()
    locate: Locate | None = None  # default: beside the manifest
    redirected: tuple[str, ...] = ()  # the files that a user gave another place, with --input
    variables: Mapping[str, str] = {}
    list_folder: ListFolder | None = None  # default: the folder that `locate` gives

    def locator(self) -> Locate:
        return self.locate or beside(self.manifest)

    def inputs(self) -> Inputs:
        return Inputs(self.locator(), self.list_folder)

    def read(self, inputs: Inputs | None = None) -> Manifest:
        return read_manifest(self.manifest, inputs or self.inputs(), self.target, self.variables)


# A command learns its target's facts from such a function, which runs on a second thread.
FindFacts = Callable[[Target, Toolchain], Facts]


def plan_job(
    job: Job,
    find: FindFacts = facts_or_byteorder,
    inputs: Inputs | None = None,
    preload: Iterable[str] = (),
) -> Plan:
    """Plan a job. Jobs that share `inputs` parse each file once.

    The compiler takes as long over the probe as Python takes to import most of paramgen. So the
    planner is imported while it runs, and so are the modules in `preload`.
    """
    inputs = inputs or job.inputs()
    with inputs.unchanged():
        manifest = job.read(inputs)
        target = choose_target(manifest, job.target)
        check_sections(manifest, target)
        with Probing(lambda: find(target, job.toolchain)) as probing:
            for module in preload:
                import_module(module)
            make_plan = load("paramgen.plan.make:make_plan")
            plan: Plan = make_plan(manifest, target, probing.facts, inputs)
    known = [*inputs.used, *(name for t in manifest.targets.values() for name in t.files.values())]
    for name in job.redirected:
        if name not in inputs.used and name not in known:
            raise Error(
                f"--input names {name!r}, which {job.manifest} does not read; "
                + nearest(name, inputs.used)
            )
    return plan


def list_inputs(job: Job) -> list[str]:
    """The manifest's names for the files that a job reads, even those that do not exist yet.

    The folders that its globs look in are there too, with a slash at the end. Bad input is no
    error here: the build that follows reports it, with its place.
    """
    names: dict[str, None] = {}
    locate = job.locator()

    def recording(name: str) -> str:
        names[name] = None
        return locate(name)

    inputs = Inputs(recording, job.list_folder or (lambda name: folder_at(locate(name))))
    with suppress(Error):
        manifest = job.read(inputs)
        entries = manifest.entries
        if any(entry.files for entry in entries):
            entries = load("paramgen.plan.globs:expand_files")(entries, inputs)
        for entry in entries:
            if entry.file:
                with suppress(Error, OSError):
                    sources.touch_side_files(
                        Source.find(entry.file, inputs)._replace(reading=entry.reading),
                        entry.format,
                    )
        target = choose_target(manifest, job.target)
        if target.model:
            with suppress(Error, OSError):
                sources.touch_side_files(Source.find(target.model.file, inputs))
        for name in target.files.values():
            inputs.find(name)
    return [*names, *(f"{folder}/" for folder in inputs.folders)]
