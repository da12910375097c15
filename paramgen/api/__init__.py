"""The Python API. docs/python.md is its manual."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import partial

from paramgen import outputs
from paramgen.api.tensors import DeviceTensor
from paramgen.core import late
from paramgen.core.errors import Error
from paramgen.core.stream import Progress
from paramgen.plan.given_files import with_given_files
from paramgen.plan.job import Job, plan_job
from paramgen.toolchain import Toolchain

__all__ = ["DeviceTensor", "build", "load", "pack"]

Path = str | os.PathLike[str]
Variables = Mapping[str, object] | None

_packing = late.Late("paramgen.outputs.packing")


def load(
    manifest: Path,
    target: str | None = None,
    *,
    cc: Sequence[str] = (),
    variables: Variables = None,
) -> dict[str, DeviceTensor]:
    """A target's tensors by name, in the order of their ids."""
    plan = plan_job(make_job(manifest, target, cc, variables))
    tensors = {}
    for number, placed in enumerate(plan.tensors):
        t = placed.tensor
        layout = t.layout.name if t.layout else None
        tensors[t.name] = DeviceTensor(
            t.name,
            placed.symbol,
            number,
            t.dtype.name,
            t.shape,
            t.nbytes,
            t.axis,
            layout,
            placed,
            plan,
        )
    return tensors


def build(
    manifest: Path,
    out: Path,
    target: str | None = None,
    *,
    emit: str = "object",
    bindings: str | None = None,
    check: bool = False,
    depfile: Path | None = None,
    progress: Progress | None = None,
    cc: Sequence[str] = (),
    probe: Path | None = None,
    inputs: Mapping[str, Path] | None = None,
    variables: Variables = None,
) -> list[str]:
    """Do what `paramgen build` does, and give the paths of the files that it wrote."""
    job, folder = make_job(manifest, target, cc, variables, probe, inputs), os.fspath(out)
    if not check:
        return list(outputs.build(job, folder, emit, _text(depfile), progress, bindings).files)
    if depfile:
        raise Error("`check` writes nothing, so it takes no `depfile`")
    late.load("paramgen.outputs.check:check")(job, folder, emit, bindings, progress)
    return []


def pack(
    manifest: Path,
    out: Path,
    target: str | None = None,
    *,
    label: str = "",
    address: int | None = None,
    family: str | int | None = None,
    hex: int | None = None,
    each: str | None = None,
    depfile: Path | None = None,
    progress: Progress | None = None,
    cc: Sequence[str] = (),
    probe: Path | None = None,
    inputs: Mapping[str, Path] | None = None,
    variables: Variables = None,
) -> list[str]:
    """Do what `paramgen pack` does, and give the paths of the packs."""
    job = make_job(manifest, target, cc, variables, probe, inputs)
    write = partial(_packing.pack, job) if each is None else partial(_packing.pack_each, job, each)
    place = {"address": address, "family": family, "hex_address": hex}
    written = write(os.fspath(out), label, **place, depfile=_text(depfile), progress=progress)
    return list(written.files if each is None else written)


def _text(path: Path | None) -> str | None:
    return None if path is None else os.fspath(path)


def make_job(
    manifest: Path,
    target: str | None,
    cc: Sequence[str],
    variables: Variables,
    probe: Path | None = None,
    inputs: Mapping[str, Path] | None = None,
) -> Job:
    texts = {name: str(value) for name, value in (variables or {}).items()}
    job = Job(os.fspath(manifest), target, Toolchain(tuple(cc), _text(probe)), variables=texts)
    return with_given_files(job, ((name, os.fspath(at)) for name, at in (inputs or {}).items()))
