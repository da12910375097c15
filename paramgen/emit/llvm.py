"""The `llvm` emitter: typed LLVM IR constants, in a form that LLVM 14 and later all read."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from tempfile import TemporaryDirectory
from typing import BinaryIO

import numpy as np

from paramgen.core.arrays import Array
from paramgen.core.dtypes import DType
from paramgen.core.errors import Error
from paramgen.core.installed import PROBE
from paramgen.core.stream import Chunk
from paramgen.emit import ctext, literals
from paramgen.image import sections
from paramgen.image.payloads import Payload
from paramgen.plan.model import Placed, Plan
from paramgen.toolchain.compiler import run_compiler
from paramgen.toolchain.facts import Facts

_FLOATS = {7: "bfloat", 10: "half", 23: "float", 52: "double"}  # by fraction bits


def emit(plan: Plan, payloads: Iterable[Payload], out: BinaryIO) -> None:
    facts = plan.facts
    sections.check_format(facts)
    if not facts.platform.pointers_reach_flash:
        name = facts.platform.name
        raise Error(f"the `llvm` emitter does not serve {name}; use `object`, `asm` or `c`")
    out.write(f'; {ctext.NOTICE}\nsource_filename = "paramgen"\n'.encode())
    out.writelines(_module_facts(facts))
    kept = []
    for placed, chunks, same_as in payloads:
        if same_as:
            own, other = _type(placed), _type(same_as)
            target = f"bitcast ({other}* @{same_as.symbol} to {own}*)"
            out.write(f"\n@{placed.symbol} = alias {own}, {own}* {target}\n".encode())
        else:
            out.writelines(_definition(placed, facts, chunks))
        if placed.keep:
            kept.append(f"i8* bitcast ({_type(placed)}* @{placed.symbol} to i8*)")
    if kept:
        used = f"[{len(kept)} x i8*] [{', '.join(kept)}]"
        out.write(f'\n@llvm.used = appending global {used}, section "llvm.metadata"\n'.encode())


def _module_facts(facts: Facts) -> list[bytes]:
    """The triple, data layout and ABI flags of Clang's own modules, if Clang is the compiler."""
    if not (facts.clang and facts.command):
        return []
    with TemporaryDirectory() as folder:
        module = run_compiler(facts.command, folder, "-g0", "-S", "-emit-llvm", PROBE)
    lines = module.splitlines(keepends=True)
    nodes = {line.partition(b" =")[0]: line for line in lines if line.startswith(b"!")}
    needed = [name for name in nodes if name == b"!llvm.module.flags"]
    for name in needed:  # the list grows, since a flag may refer to further nodes
        needed += (used for used in re.findall(rb"!\d+", nodes[name]) if used not in needed)
    return [line for line in lines if line.startswith(b"target ")] + [nodes[n] for n in needed]


def _scalar(dtype: DType) -> str:
    return _FLOATS.get(dtype.mantissa, f"i{8 * dtype.word}")


def _type(placed: Placed) -> str:
    """A complex number is two floats in a row."""
    dtype = placed.tensor.dtype
    return f"[{placed.tensor.nbytes // dtype.word} x {_scalar(dtype)}]"


def _definition(placed: Placed, facts: Facts, chunks: Iterable[Chunk]) -> Iterator[bytes]:
    dtype, symbol = placed.tensor.dtype, placed.symbol
    # A comdat lets the linker drop one of several arrays in a section of the same name.
    comdat = placed.section is not None and facts.format == "elf"
    yield f"\n${symbol} = comdat nodeduplicate".encode() if comdat else b""
    yield f"\n@{symbol} = constant {_type(placed)} ".encode()
    runs = literals.words(chunks, dtype, facts.byteorder)
    if dtype.word == 1:
        yield b'c"'
        for run in runs:
            yield literals.lines(literals.escaped(run, b"\\%02X", b'"\\'), len(run), b"", b"")
        yield b'"'
    else:
        yield b"["
        for number, run in enumerate(runs):
            cells = literals.beside(
                len(run), f", {_scalar(dtype)} ".encode(), _literals(run, dtype)
            )
            cells[0, 0] = ord(",") if number else ord(" ")
            yield literals.lines(cells, literals.fitting(cells), b"\n  ", b"")
        yield b"\n]"
    section = sections.section_name(placed, facts)
    yield f', section "{section}"{", comdat" * comdat}, align {placed.align}\n'.encode()


def _literals(run: Array, dtype: DType) -> Array:
    if not dtype.mantissa:
        return literals.decimal(run, signed=True)
    if dtype.word == 2:
        prefix = b"0xR" if dtype.mantissa == 7 else b"0xH"
        return literals.beside(len(run), prefix, literals.hexadecimal(run, 4))
    if dtype.word == 4:  # written as the equal double; a cast would make a signalling NaN quiet
        wide, floats = run.astype(np.uint64), run.view(np.float32)
        nan = (
            (wide >> np.uint64(31) << np.uint64(63))
            | (wide << np.uint64(29))
            | np.uint64(0x7FF << 52)
        )
        with np.errstate(invalid="ignore"):
            run = np.where(np.isnan(floats), nan, floats.astype(np.float64).view(np.uint64))
    return literals.beside(len(run), b"0x", literals.hexadecimal(run, 16))
