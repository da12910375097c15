"""Checks an image against the manifest's sources: a linked ELF, what is flashed, or a pack."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from paramgen.audit.elf_check import check_elf
from paramgen.audit.elf_image import Image, Machine, is_elf
from paramgen.audit.findings import Fault, Findings, Symbol
from paramgen.audit.flash_check import check_flash
from paramgen.audit.found_packs import FoundPack, find_packs
from paramgen.core.errors import Error, Location
from paramgen.core.late import load
from paramgen.core.stamps import stamp_before_reading
from paramgen.core.stream import Progress
from paramgen.image.flash_image import FlashImage, open_image
from paramgen.manifest.model import ByteOrder, Target
from paramgen.outputs.writing import check_replaceable, writing
from paramgen.plan.job import Job, plan_job
from paramgen.plan.model import Plan
from paramgen.toolchain import Toolchain, elf, facts_if_askable
from paramgen.toolchain.facts import Facts, facts_of_image

_PASSED = b"verified\n"  # the contents of a stamp
_OTHER_BYTES = "size", "stale", "table", "schema"  # faults that another target may explain


class Verified(NamedTuple):
    plan: Plan
    target: str  # what the image is for, in words
    found: Mapping[str, Symbol]  # the arrays that were checked, by symbol
    has_table: bool
    notes: Sequence[str] = ()  # what could not be checked
    within: str = ""  # the pack that holds the arrays, in words


class _Flashed(NamedTuple):
    """An image with no symbols."""

    image: FlashImage
    packs: Sequence[FoundPack]


def verify(
    job: Job,
    path: str,
    stamp: str | None = None,
    depfile: str | None = None,
    progress: Progress | None = None,
) -> Verified:
    """Raises an error unless the image passes. Only then is there a stamp."""
    if stamp:
        _remove_stamp(stamp)
    image_stamp = stamp_before_reading(path)
    with _opened(path) as image:
        plan, findings = _best_reading(job, image, progress)
        plan.inputs.stamps[path] = image_stamp
        check_replaceable(plan.inputs, filter(None, [stamp]))
        with plan.inputs.unchanged():
            if faults := findings.faults:
                error = _failure(faults, Location(path), _other_target(job, plan, image, faults))
                settings = ", ".join(f"{n}={v}" for n, v in job.read().variables.items())
                asked = f"\n  The sources were read with {settings}; --set gives other values."
                raise Error(error.message + asked * bool(settings), error.at)
    if stamp:
        with writing(plan.inputs, [stamp], depfile) as staging:
            staging.open(stamp).write(_PASSED)
    _, found, has_table, notes, within = findings
    return Verified(plan, _described(plan, image), found, has_table, notes, within)


@contextmanager
def _opened(path: str) -> Iterator[Image | _Flashed]:
    if not os.path.isfile(path):
        raise Error("this is not a regular file; save the image to one", Location(path))
    if is_elf(path):
        with open(path, "rb") as file:
            yield Image(path, file)
    else:
        with open_image(path) as image:
            yield _Flashed(image, list(find_packs(image)))


def _remove_stamp(path: str) -> None:
    """Remove the stamp of an earlier run, which must not outlive a failure.

    A file that is not a stamp is left, and is refused later.
    """
    with suppress(OSError):
        with open(path, "rb") as file:
            is_stamp = file.read(len(_PASSED) + 1) == _PASSED
        if is_stamp:
            os.unlink(path)


def _best_reading(
    job: Job, image: Image | _Flashed, progress: Progress | None = None
) -> tuple[Plan, Findings]:
    """Check the image under each guess at the target's facts, and give the best result."""
    is_sole_target = len(job.read().targets) == 1
    guesses: list[tuple[Facts, list[str]]] = []  # those still to be tried, each with its notes

    def next_guess(target: Target, given: Toolchain) -> Facts:
        if not guesses:
            # If the only target names no compiler, a build system may have used any.
            is_named = any(given) or target.compiler or not is_sole_target
            asked = facts_if_askable(target, given) if is_named else None
            guesses.extend(_guesses(target, asked, image))
        return guesses[0][0]

    readings: list[tuple[Plan, Findings]] = []
    refusals: list[Error] = []
    while guesses or not (readings or refusals):
        try:
            plan = plan_job(job, next_guess)
        except Error as error:  # the manifest may not suit a wrong guess
            refusals.append(error)
            del guesses[:1]
            continue
        with plan.inputs.unchanged():
            if isinstance(image, Image):
                findings = check_elf(plan, image, progress)
            else:
                findings = check_flash(plan, *image, progress)
        readings.append((plan, findings._replace(notes=[*findings.notes, *guesses.pop(0)[1]])))
        if not findings.faults and all(t.symbol in findings.found for t in plan.tensors):
            return readings[-1]
    if not readings:
        raise refusals[0]
    return max(readings, key=lambda reading: _evidence(reading[1]))


def _evidence(findings: Findings) -> tuple[bool, int, bool]:
    """Ranks a guess.

    A table or a pack with the plan's schema counts most, and then the number of arrays that were
    found.
    """
    is_recognised = findings.has_table or bool(findings.within)
    near_misses = sum(fault.kind not in ("nothing", "schema") for fault in findings.faults)
    return is_recognised, len(findings.found) + near_misses, not findings.faults


def _guesses(
    target: Target, asked: Facts | None, image: Image | _Flashed
) -> Iterator[tuple[Facts, list[str]]]:
    """The facts that the compiler gave, or else all that the manifest and the image allow."""
    notes = []
    if isinstance(image, Image):
        _check_elf_target(target, asked, image)
        possible = [asked if asked and asked.abi else facts_of_image(*image.machine)]
        if target.compiler and possible[0] is not asked:
            notes.append(
                f"the compiler could not be asked, so the target is taken to be {image.machine}"
            )
    else:
        orders: list[ByteOrder] = [target.byteorder] if target.byteorder else ["little", "big"]
        possible = [asked] if asked else [Facts(order) for order in orders]
    for facts in possible:
        own = list(notes)
        if isinstance(image, _Flashed) and len(possible) > 1 and (
            target.compiler or facts.byteorder == "big"
        ):  # fmt: skip
            own.append(f"no compiler could confirm that the target is {facts.byteorder}-endian")
        if not target.model or facts.instruction_set:
            yield facts, own
            continue
        for each in load("paramgen.network.program:InstructionSet"):
            note = (
                f"the model's weights fit the {each.value} kernels, and no compiler could confirm "
                "that those are the target's; name it with --cc"
            )
            yield facts._replace(instruction_set=each.value), [*own, note]


def _check_elf_target(target: Target, facts: Facts | None, image: Image) -> None:
    if target.packs == "only":
        raise Error(
            "with `packs: only` no tensor is linked, so there is nothing to check in an image "
            "that the linker wrote; give the pack, or a dump that holds it",
            target.at["packs"],
        )
    wanted: object = None
    if facts and facts.abi and Machine.of(facts.abi.header) != image.machine:
        wanted = Machine.of(facts.abi.header)
    elif facts and facts.format not in ("elf", None):
        wanted = "not an ELF target"
    elif target.byteorder not in (None, image.machine.byteorder):
        wanted = f"{target.byteorder}-endian"
    if wanted:
        raise Error(
            f"this is another target's image: it is for {image.machine}, but target "
            f"{target.name!r} is {wanted}; choose the right one with -t",
            image.at,
        )


def _described(plan: Plan, image: Image | _Flashed) -> str:
    """What the image is for, in words.

    A manifest with no targets has one called `host`, whatever it was really built for.
    """
    if plan.target.name != "host":
        return plan.target.name
    if isinstance(image, _Flashed):
        return "host" if plan.facts.abi else f"a {plan.facts.byteorder}-endian target"
    return "host" if elf.is_this_machine(image.machine.number) else str(image.machine)


def _other_target(
    job: Job, plan: Plan, image: Image | _Flashed, faults: Sequence[Fault]
) -> str | None:
    """If the image has the wrong bytes, another target for which it passes in full."""
    if any(fault.kind in _OTHER_BYTES for fault in faults):
        for name in job.read().targets:
            if name == plan.target.name:
                continue
            with suppress(Error):
                other, findings = _best_reading(
                    job._replace(target=name, toolchain=Toolchain()), image
                )
                is_whole = all(t.symbol in findings.found for t in other.tensors)
                if not findings.faults and (is_whole or isinstance(image, Image)):
                    return name
    return None


def _failure(faults: Sequence[Fault], at: Location, other_target: str | None) -> Error:
    """An error with the first fault of each kind in full, and a list of the others like it."""
    kinds: dict[str, list[Fault]] = {}
    for fault in faults:
        kinds.setdefault(fault.kind, []).append(fault)
    messages = []
    for first, *others in kinds.values():
        listed = ", ".join(fault.subject for fault in others[:5])
        more = f" and {len(others) - 5:,} more" if len(others) > 5 else ""
        likewise = f"\n  likewise {listed}{more}" if others else ""
        messages.append(f"{first.subject} {first.text}{likewise}")
    if other_target is not None:
        messages = [
            f"this is another target's image: {faults[0].subject} is as target "
            f"{other_target!r} has it; choose the right one with -t"
        ]
    return Error(f"\n{at}: error: ".join(messages), at)
