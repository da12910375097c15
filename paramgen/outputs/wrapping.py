"""Which format a pack's name and options ask for."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from typing import IO, NamedTuple

from paramgen.core.errors import Error
from paramgen.image import intel_hex, srec, uf2
from paramgen.image.uf2_families import family_id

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
