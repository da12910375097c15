"""What is known of a target, and how it is read from the compiled probe."""

from __future__ import annotations

from typing import Literal, NamedTuple

from paramgen.core.errors import Error
from paramgen.manifest.model import ByteOrder
from paramgen.toolchain import elf
from paramgen.toolchain.platforms import AVR, ORDINARY, Platform

_MARK = b"paramgen-probe:"
_INSTRUCTION_SETS = "portable", "arm-dsp", "helium"  # as the probe numbers them
_EM_AVR = 83  # in an ELF header


class Facts(NamedTuple):
    """What is known of a target.

    The defaults serve when its compiler cannot be asked, and the generated C checks them.
    """

    byteorder: ByteOrder
    format: Literal["elf", "coff", "macho"] | None = None
    pointer_bytes: int = 4
    double_bytes: int = 8
    platform: Platform = ORDINARY
    gnu: bool = False  # whether the compiler takes GCC's extensions
    clang: bool = False
    label_prefix: str = ""  # what assembly puts before a C name
    abi: elf.Abi | None = None
    # This is the compiler with its flags, or is empty if we may not run it.
    command: tuple[str, ...] = ()
    # It decides a model's kernels, and the layout of its weights.
    instruction_set: str | None = None


def read_probe(probe: bytes, command: tuple[str, ...] = ()) -> Facts:
    start = probe.find(_MARK)
    if start < 0:
        raise Error(
            "the compiled probe holds no plain data: it was built with LTO, or `char` is not "
            "8 bits wide, which paramgen needs; for an unusual compiler, use the `c` emitter "
            "and give the target a `byteorder`"
        )
    pointer, double, avr, gnu, clang, underscore, instructions, order = probe[start + len(_MARK) :][
        :8
    ]
    facts = Facts(
        byteorder="big" if order == 1 else "little",
        pointer_bytes=pointer,
        double_bytes=double,
        platform=AVR if avr else ORDINARY,
        gnu=bool(gnu),
        clang=bool(clang),
        label_prefix="_" * underscore,
        command=command,
        instruction_set=_INSTRUCTION_SETS[instructions],
    )
    if probe.startswith(b"\x7fELF"):
        return facts._replace(format="elf", abi=elf.read_abi(probe))
    if probe[1:4] == b"\xfa\xed\xfe":
        return facts._replace(format="macho")
    coff_machines = (b"\x4c\x01", b"\x64\x86", b"\x64\xaa", b"\xc4\x01", b"\x00\x00")
    return facts._replace(format="coff") if probe.startswith(coff_machines) else facts


def facts_of_image(machine: int, bits: int, byteorder: ByteOrder) -> Facts:
    """What a linked ELF image shows, for when its compiler cannot be asked."""
    if machine == _EM_AVR:
        return Facts(byteorder, "elf", pointer_bytes=2, platform=AVR)
    return Facts(byteorder, "elf", bits // 8)
