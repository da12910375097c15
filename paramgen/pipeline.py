"""The whole flow, from a manifest to files. The command line and the Python API both call this."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from typing import NamedTuple

from paramgen import installed, readers
from paramgen.budget import check_budget, check_sections
from paramgen.emitters import RUNTIME, output_names
from paramgen.emitters.ctext import NOTICE
from paramgen.emitters.header import header
from paramgen.emitters.pieces import Pieces, Progress, Stored, linked_arrays
from paramgen.emitters.table import table
from paramgen.errors import Error, require
from paramgen.inputs import Inputs, Locate, beside
from paramgen.manifest import choose_target, read_manifest
from paramgen.plan import make_plan
from paramgen.plan.model import Plan
from paramgen.readers.source import Source
from paramgen.staging import Staging
from paramgen.toolchain import Probing, Toolchain


class Job(NamedTuple):
    """One target of one manifest, with what the build system knows."""

    manifest: str
    target: str | None = None
    toolchain: Toolchain = Toolchain()
    locate: Locate | None = None  # default: beside the manifest

    def locator(self) -> Locate:
        return self.locate or beside(self.manifest)


class Built(NamedTuple):
    plan: Plan
    stored: Mapping[str, Stored]  # by symbol
    files: Sequence[str]


def plan_job(job: Job, needs_compiler: bool = False) -> Plan:
    manifest = read_manifest(job.manifest)
    target = choose_target(manifest, job.target)
    check_sections(manifest, target)
    probing = Probing(target, job.toolchain, needs_compiler)
    probing.start()
    try:
        return make_plan(manifest, target, probing.facts, Inputs(job.locator()))
    finally:
        probing.join()


def build(
    job: Job,
    folder: str,
    emit: str = "object",
    depfile: str | None = None,
    progress: Progress | None = None,
) -> Built:
    names = output_names(job.manifest, emit)
    plan = plan_job(job, needs_compiler=emit != "c")
    paths = {name: os.path.join(folder, name) for name in names.all()}
    check_ours(job, plan, paths)
    pieces = Pieces(plan, linked_arrays(plan), progress)
    with Staging(plan.stem) as staging:
        for name in RUNTIME:
            with open(os.path.join(installed.RUNTIME, name)) as file:
                staging.update(paths[name], file.read().encode())
        staging.update(paths[names.header], header(plan).encode())
        # The table and the data are written last and always: their times say that all is done.
        finished = [paths[names.table], *(paths[name] for name in names.data)]
        stage_depfile(staging, depfile, finished, job, plan)
        table_file, *data_files = map(staging.open, finished)
        import_module(f"paramgen.emitters.{emit}").emit(plan, pieces, *data_files)
        table_file.write(table(plan, pieces.stored).encode())
        check_budget(plan, pieces.stored)
    return Built(plan, pieces.stored, list(paths.values()))


def pack(
    job: Job,
    path: str,
    label: str = "",
    hex_address: int | None = None,
    depfile: str | None = None,
    progress: Progress | None = None,
) -> Built:
    from io import BytesIO, StringIO

    from paramgen.emitters.pack import write_pack

    plan = plan_job(job)
    check_ours(job, plan, {"": path})
    with Staging(plan.stem) as staging:
        stage_depfile(staging, depfile, [path], job, plan)
        out = staging.open(path)
        if hex_address is None:
            stored = write_pack(plan, label, out, progress)
            check_budget(plan, stored, packed=True)
            return Built(plan, stored, [path])
        converter, image, text = require("intelhex", "hex").IntelHex(), BytesIO(), StringIO()
        stored = write_pack(plan, label, image, progress)
        check_budget(plan, stored, packed=True)
        align = max(4, *(placed.align for placed in plan.arrays()))
        if hex_address % align or not 0 <= hex_address <= 2**32 - len(image.getbuffer()):
            raise Error(
                f"the pack cannot lie at {hex_address:#x}; give a multiple of {align} at which "
                "it ends below 4 GiB"
            )
        converter.frombytes(image.getvalue(), hex_address)
        converter.write_hex_file(text)
        out.write(text.getvalue().encode())
        return Built(plan, stored, [path])


def stage_depfile(
    staging: Staging, path: str | None, targets: Sequence[str], job: Job, plan: Plan
) -> None:
    if path:
        from paramgen.depfile import depfile

        inputs = [job.manifest, *plan.inputs.values(), *installed.own_files()]
        staging.open(path).write(depfile(path, targets, inputs))


def check_ours(job: Job, plan: Plan, outputs: Mapping[str, str]) -> None:
    """An output must not take the place of an input, or of a source file that a person wrote."""
    inputs = {os.path.realpath(path) for path in (job.manifest, *plan.inputs.values())}
    for name, path in outputs.items():
        if not os.path.isfile(path):
            continue
        foreign = os.path.realpath(path) in inputs
        if name.endswith((".c", ".h")) and name not in RUNTIME:
            with open(path, "rb") as file:
                start = file.read(200)
            foreign |= bool(start.strip(b"\0")) and NOTICE[:21].encode() not in start
        if foreign:
            raise Error(
                f"{path} is not paramgen's, and would be overwritten; remove it or write elsewhere"
            )


def list_inputs(job: Job) -> list[str]:
    """The manifest's names for the files that a job reads, even those that do not exist yet.

    Bad input is no error here: the build that follows reports it, with its place.
    """
    names: dict[str, None] = {}
    locate = job.locator()

    def recording(name: str) -> str:
        names[name] = None
        return locate(name)

    inputs = Inputs(recording)
    with suppress(Error):
        manifest = read_manifest(job.manifest)
        for entry in manifest.entries:
            if entry.file:
                with suppress(Error, OSError):
                    readers.touch_side_files(Source.find(entry.file, inputs), entry.format)
        graph = choose_target(manifest, job.target).tvm_lookup
        if isinstance(graph, str):
            inputs.find(graph)
    return list(names)
