"""Writes one plan's pack to an open file, once it has passed its checks."""

from __future__ import annotations

import os
from collections.abc import Mapping
from tempfile import TemporaryFile
from typing import BinaryIO

from paramgen.core.errors import Error
from paramgen.core.stream import Progress
from paramgen.image.budget import check_budget
from paramgen.image.pack import write_pack
from paramgen.image.payloads import Stored
from paramgen.image.pinned import check_schema
from paramgen.outputs.wrapping import Wrapping
from paramgen.plan.model import Plan


def write(
    plan: Plan, label: str, wrapping: Wrapping | None, file: BinaryIO, progress: Progress | None
) -> Mapping[str, Stored]:
    check_schema(plan)
    if wrapping is None:
        stored = write_pack(plan, label, file, progress)
    else:
        with TemporaryFile() as bare:
            stored = write_pack(plan, label, bare, progress)
            _check_address(plan, wrapping, bare.seek(0, os.SEEK_END))
            bare.seek(0)
            wrapping.write(bare, wrapping.address, file)
    check_budget(plan, stored, packed=True)
    return stored


def _check_address(plan: Plan, wrapping: Wrapping, nbytes: int) -> None:
    align = max([wrapping.page, *(placed.align for placed in plan.arrays())])
    if wrapping.address % align or not 0 <= wrapping.address <= 2**32 - nbytes:
        raise Error(
            f"the pack cannot lie at {wrapping.address:#x}; give a multiple of {align} at which it "
            "ends below 4 GiB"
        )
