"""Which budget a section counts towards."""

from __future__ import annotations

from paramgen.core.errors import Error, nearest
from paramgen.manifest.model import Manifest, Target

RODATA = ".rodata"  # stands for the toolchain's read-only data, whatever it calls that


def covers(name: str, section: str) -> bool:
    """Whether `section` is `name` or a subsection of it, as in a script's `*(.qspi .qspi.*)`."""
    return f"{section}.".startswith(f"{name}.")


def region_of(section: str | None, target: Target) -> str:
    """The section towards which an array counts."""
    known = [RODATA, *(budget.section for budget in target.budget if budget.section)]
    asked = section or RODATA
    return max((name for name in known if covers(name, asked)), key=len, default=asked)


def check_sections(manifest: Manifest, target: Target) -> None:
    """Refuse a budget for a section that nothing goes in, since it would guard nothing."""
    for budget in target.budget:
        if budget.section is None:
            continue
        options = [entry.options for entry in manifest.entries]
        for each in manifest.targets.values():
            if budget in each.budget:  # A top-level budget need only apply to one of the targets.
                options += (override.options for override in each.overrides)
        used = [RODATA, *(each["section"] for each in options if each["section"])]
        used += (t.section for t in manifest.targets.values() if t.section and budget in t.budget)
        used += [target.model.section] if target.model and target.model.section else []
        if not any(covers(budget.section, section) for section in used):
            raise Error(
                f"there is a budget for {budget.section}, but no tensor has that `section`; "
                + nearest(budget.section, used),
                budget.at,
            )
