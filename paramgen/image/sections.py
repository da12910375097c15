"""Which section an array goes in, for the emitters that say so themselves."""

from __future__ import annotations

from paramgen.core.errors import Error
from paramgen.plan.model import Placed
from paramgen.toolchain.facts import Facts

ANCHOR = ".note.paramgen_keep"  # refers to the arrays with `keep`, for linkers with no flag for it


def check_format(facts: Facts) -> None:
    if facts.format is None:
        raise Error("this compiler's objects are not ELF, COFF or Mach-O; use the `c` emitter")


def section_name(placed: Placed, facts: Facts) -> str:
    """The section asked for, or one of the array's own. PARAMGEN_RODATA is the same rule in C."""
    if facts.format == "macho":
        return macho_section(placed.section or ".const")
    if placed.section:
        return placed.section
    return (".rdata$" if facts.format == "coff" else facts.platform.own_section) + placed.symbol


def macho_section(name: str) -> str:
    return name if "," in name else f"__TEXT,__{name.lstrip('._')[:14]}"


def alignment(placed: Placed, facts: Facts) -> int:
    return max(placed.align, facts.platform.size_multiple)


def padding(placed: Placed, facts: Facts) -> int:
    """The bytes that follow an array within its section."""
    return -placed.tensor.nbytes % facts.platform.size_multiple
