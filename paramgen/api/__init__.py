"""The Python API. docs/python.md is its manual."""

from __future__ import annotations

import os
from collections.abc import Sequence

from paramgen import outputs
from paramgen.api.tensors import DeviceTensor as DeviceTensor
from paramgen.core import late as late
from paramgen.core.errors import blame as blame
from paramgen.core.tensor import Tensor as Tensor
from paramgen.image.payloads import final_bytes as final_bytes
from paramgen.outputs import packing
from paramgen.plan.job import Job, plan_job
from paramgen.plan.model import Placed as Placed
from paramgen.plan.model import Plan as Plan
from paramgen.toolchain import Toolchain

Path = str | os.PathLike[str]


def load(
    manifest: Path, target: str | None = None, *, cc: Sequence[str] = ()
) -> dict[str, DeviceTensor]:
    """A target's tensors by name, in the order of their ids."""
    plan = plan_job(_job(manifest, target, cc))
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
) -> list[str]:
    """Do what `paramgen build` does, and give the files' paths."""
    return list(outputs.build(_job(manifest, target, cc), os.fspath(out), emit).files)


def pack(
    manifest: Path, out: Path, target: str | None = None, *, label: str = "", cc: Sequence[str] = ()
) -> None:
    """Do what `paramgen pack` does."""
    packing.pack(_job(manifest, target, cc), os.fspath(out), label)


def _job(manifest: Path, target: str | None, cc: Sequence[str]) -> Job:
    return Job(os.fspath(manifest), target, Toolchain(tuple(cc)))
