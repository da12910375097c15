"""Decides whether a flash image passes, from the packs and the linked tensors that it holds."""

from __future__ import annotations

from collections.abc import Sequence

from paramgen.audit.content_check import check_contents
from paramgen.audit.findings import Fault, Findings
from paramgen.audit.found_packs import FoundPack
from paramgen.audit.pack_check import check_pack
from paramgen.audit.survey import Survey
from paramgen.core.stream import Progress
from paramgen.image.flash_image import FlashImage
from paramgen.image.uf2 import PAGE
from paramgen.plan.model import Plan


def check_flash(
    plan: Plan, image: FlashImage, packs: Sequence[FoundPack], progress: Progress | None = None
) -> Findings:
    """Check an image.

    Like a device, this prefers a pack with the right schema to the linked tensors.
    """
    checked = [check_pack(plan, image, pack, progress) for pack in packs]
    foreign = [each for each in checked if _is(each, "schema")]
    own = _best([each for each in checked if not _is(each, "schema")])
    linked = None
    if plan.links_tensors and not any(image.nbytes - p.header.size < PAGE for p in packs):
        linked = _best(check_contents(Survey(plan, image, packs, progress)))

    if own and linked and not _is(linked, "nothing"):
        if plan.takes_packs:
            verdict = _with_notes(own, [linked], "the linked copy is not the sources'")
            if not (own.faults or linked.faults):
                verdict = verdict._replace(within=f"{own.within} and its linked copy")
        else:
            verdict = _with_notes(linked, [own], "a pack, which this target does not open")
    elif own:
        verdict = own
    elif linked and not (foreign and _is(linked, "nothing")):
        verdict = linked
    elif foreign:
        verdict = foreign[0]
    else:
        text = "holds no pack, so nothing could be checked; with `packs: only`, give the pack"
        verdict = Findings([Fault("nothing", "this image", text)])
    return _with_notes(verdict, foreign, "passed over")


def _is(findings: Findings, kind: str) -> bool:
    return any(fault.kind == kind for fault in findings.faults)


def _best(copies: Sequence[Findings]) -> Findings | None:
    """The best of the copies in a chip's slots.

    One right copy passes, and the wrong ones get a note.
    """
    if not copies:
        return None
    best = min(copies, key=lambda each: (bool(each.faults), -len(each.found)))
    return _with_notes(best, copies, "another copy is wrong, and the device may use that one")


def _with_notes(verdict: Findings, others: Sequence[Findings], about: str) -> Findings:
    """Add the first fault of each of the others as a note, without its advice."""
    faults = (each.faults[0] for each in others if each.faults and each is not verdict)
    notes = [f"{about}: {fault.subject} {fault.text.partition(';')[0]}" for fault in faults]
    return verdict._replace(notes=[*notes, *verdict.notes])
