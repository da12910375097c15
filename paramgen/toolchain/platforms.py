"""The rules of a family of processors. Other code asks for a rule, and never tests a name."""

from __future__ import annotations

from typing import NamedTuple

from paramgen.core import limits
from paramgen.core.errors import Error
from paramgen.manifest.model import Target


class Platform(NamedTuple):
    """The defaults suit every processor whose pointers reach its flash."""

    name: str = ""
    # If they do not, C reads data through macros, and LLVM IR cannot be emitted.
    pointers_reach_flash: bool = True
    missing_keys: tuple[str, ...] = ()  # A target on this platform cannot have these settings.
    # A flash address has this many bits. By default it has those of a pointer.
    address_bits: int | None = None
    most_index_bytes: int = limits.INDEX_BYTES

    default_align: int = 16
    most_needed_align: int = 16  # Even a larger element needs no more alignment than this.
    size_multiple: int = 1  # every array starts at a multiple of this, and is padded to one

    # An array's own ELF section is named this, followed by its symbol.
    own_section: str = ".rodata."
    # These add to the sections that are RAM on every platform.
    sections_outside_flash: tuple[str, ...] = ()
    has_retain_flag: bool = True  # whether its linker knows ELF's flag for `keep`

    # These give the flash that a table takes: the words and pointers in a paramgen_table, and the
    # locator, which finds each row's address. The locator is an array of pointers, or on AVR a
    # function.
    table_words: int = 8
    table_pointers: int = 7
    locator_bytes: int = 0
    locator_bytes_per_row: int | None = None  # by default, each row takes a pointer

    def check_settings(self, target: Target) -> None:
        for key in self.missing_keys:
            if getattr(target, key):
                raise Error(f"`{key}` is not available on {self.name}; remove it", target.at[key])


ORDINARY = Platform()

# An AVR's flash is an address space of its own, which a 16-bit pointer does not cover. The data
# lies after the code, so as not to push other constants past 64 KiB, and code must stay even.
AVR = Platform(
    name="AVR",
    pointers_reach_flash=False,
    missing_keys=("packs", "tvm_lookup", "model"),
    address_bits=24,
    most_index_bytes=32767,
    default_align=1,
    most_needed_align=1,
    size_multiple=2,
    own_section=".text.paramgen.",
    sections_outside_flash=(".rodata", ".eeprom"),
    has_retain_flag=False,
    table_words=6,
    table_pointers=1,
    locator_bytes=32,  # This and the next are estimates for an optimised build.
    locator_bytes_per_row=12,
)
