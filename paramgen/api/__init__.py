"""The Python API. docs/python.md is its manual."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

from paramgen import outputs
from paramgen.api.tensors import DeviceTensor
from paramgen.outputs import packing
from paramgen.plan.job import Job, plan_job
from paramgen.toolchain import Toolchain

__all__ = ["DeviceTensor", "build", "load", "pack"]

Path = str | os.PathLike[str]
Variables = Mapping[str, object] | None


def load(
    manifest: Path,
    target: str | None = None,
    *,
    cc: Sequence[str] = (),
    variables: Variables = None,
) -> dict[str, DeviceTensor]:
    """A target's tensors by name, in the order of their ids."""
    plan = plan_job(_job(manifest, target, cc, variables))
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
    cc: Sequence[str] = (),
    variables: Variables = None,
    bindings: str | None = None,
) -> list[str]:
    """Do what `paramgen build` does, and give the files' paths."""
    job = _job(manifest, target, cc, variables)
    return list(outputs.build(job, os.fspath(out), emit, bindings=bindings).files)


def pack(
    manifest: Path,
    out: Path,
    target: str | None = None,
    *,
    label: str = "",
    cc: Sequence[str] = (),
    variables: Variables = None,
) -> None:
    """Do what `paramgen pack` does."""
    packing.pack(_job(manifest, target, cc, variables), os.fspath(out), label)


def _job(manifest: Path, target: str | None, cc: Sequence[str], variables: Variables) -> Job:
    texts = {name: str(value) for name, value in (variables or {}).items()}
    return Job(os.fspath(manifest), target, Toolchain(tuple(cc)), variables=texts)
