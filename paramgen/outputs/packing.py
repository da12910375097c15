"""From a job to a pack on disk, bare or in a format that gives it an address."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from functools import partial
from tempfile import TemporaryFile
from typing import IO, BinaryIO, NamedTuple

from paramgen.core.errors import Error
from paramgen.core.late import load
from paramgen.core.stream import Progress
from paramgen.image import intel_hex, srec, uf2
from paramgen.image.budget import check_budget
from paramgen.image.pack import write_pack
from paramgen.image.payloads import Stored
from paramgen.image.pinned import check_schema
from paramgen.image.uf2_families import family_id
from paramgen.manifest.model import Target
from paramgen.outputs import Built
from paramgen.outputs.writing import writing
from paramgen.plan.job import Job, plan_job
from paramgen.plan.model import Plan
from paramgen.toolchain import Toolchain, facts_for_pack
from paramgen.toolchain.facts import Facts

# A tool that is given one of these expects a format that we do not write.
_FOREIGN_SUFFIXES = """
    .elf .axf .out .o .obj .a .lib .so .exe .dfu .gbl .cyacd .cyacd2 .tek .ti_txt .titxt .txt .mem
    .vmem .coe .mif .s1 .s2 .s3 .c .cc .cpp .h .hpp .s .asm .rs .py .json .yaml .yml .csv .npy .npz
    .safetensors .tflite .onnx .gguf .zip .tar .gz .xz .bz2 .zst
"""


class Wrapping(NamedTuple):
    """How a pack is given its address."""

    write: Callable[[IO[bytes], int, IO[bytes]], None]  # takes the pack, its address and the output
    address: int
    page: int = 4  # the address must be a multiple of this, whatever the tensors need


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
    plan = plan_job(job, facts_for_pack)
    with writing(plan.inputs, [path], depfile) as staging:
        stored = _write(plan, label, wrapping, staging.open(path), progress)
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

    def plan_of(value: str) -> Plan:
        return plan_job(job._replace(variables={**job.variables, variable: value}), find, inputs)

    paths = [_filled(path, {**job.variables, variable: value}) for value in values]
    with writing(inputs, paths, depfile) as staging:
        for done, (value, each) in enumerate(zip(values, paths, strict=True), 1):
            plan = plan_of(value)
            with staging.open(each) as file:
                own_label = _filled(label, {**job.variables, variable: value})
                _write(plan, own_label, wrapping, file, None)
            if progress:
                progress(done, len(values))
    return paths


def _filled(text: str, variables: Mapping[str, str]) -> str:
    """A file's name or a label, in which `${name}` stands for a variable that the build sets."""
    return re.sub(r"\$\{(\w+)\}", lambda use: variables.get(use[1], use[0]), text)


def _write(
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


def choose_wrapping(
    path: str, address: int | None, family: str | int | None, hex_address: int | None
) -> Wrapping | None:
    """How to wrap the pack, or None for a bare one.

    An option that would be ignored, or a suffix that would mislead, is an error.
    """
    name = os.path.basename(path)
    suffix = name[name.rfind(".") :].lower() if "." in name else ""
    is_uf2, is_srec = suffix in uf2.SUFFIXES, suffix in srec.SUFFIXES
    is_hex = suffix in intel_hex.SUFFIXES or hex_address is not None
    if suffix in _FOREIGN_SUFFIXES.split():
        raise Error(f"a pack cannot be a {suffix} file; name it .pack, .bin, .hex, .srec or .uf2")
    if hex_address is not None:
        if address is not None:
            raise Error("--hex and --address both give the address; keep one")
        if is_uf2 or is_srec:
            raise Error(f"--hex writes Intel HEX, which {name} is not; use --address in its place")
        address = hex_address
    if family is not None and not is_uf2:
        raise Error(f"only a .uf2 file has a family; rename {name}, or remove --family")
    if not (is_hex or is_srec or is_uf2):
        if address is not None:
            raise Error(
                f"{name} would be a bare pack, which has no address; name it .hex, .srec or .uf2, "
                "or remove --address"
            )
        return None
    if address is None:
        raise Error(f"a {suffix} file needs its address: add --address ADDRESS")
    if is_hex:
        return Wrapping(intel_hex.write_hex, address)
    if is_srec:
        return Wrapping(partial(srec.write_srec, least_width=srec.SUFFIXES[suffix]), address)
    if family is None:
        raise Error("a .uf2 file needs its chip's family: add --family, such as --family rp2040")
    return Wrapping(partial(uf2.write_uf2, family=family_id(family)), address, uf2.PAGE)


def _check_address(plan: Plan, wrapping: Wrapping, nbytes: int) -> None:
    align = max([wrapping.page, *(placed.align for placed in plan.arrays())])
    if wrapping.address % align or not 0 <= wrapping.address <= 2**32 - nbytes:
        raise Error(
            f"the pack cannot lie at {wrapping.address:#x}; give a multiple of {align} at which it "
            "ends below 4 GiB"
        )
