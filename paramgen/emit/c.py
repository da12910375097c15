"""The `c` emitter: typed C99 for any compiler.

Floats are hexadecimal, which no compiler can round differently.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cache
from typing import BinaryIO

import numpy as np

from paramgen.core.arrays import Array
from paramgen.core.dtypes import DType
from paramgen.core.stream import Chunk
from paramgen.emit import avr, ctext, literals, typed
from paramgen.image.payloads import Payload, final_bytes
from paramgen.plan.model import Placed, Plan
from paramgen.plan.names import is_value

_LARGE = 1 << 16  # bytes
_NEEDS_DOUBLE = """#include <float.h>
#if DBL_MANT_DIG != 53
#error "%s is made of 64-bit floats, which `double` is not here: give it a 32-bit dtype"
#endif
"""
_NEEDS_BUILTINS = b"""#if !defined(__GNUC__) && !defined(__clang__)
#error "this compiler cannot be relied on for a NaN's exact bits: use GCC or Clang, or remove NaNs"
#elif defined(__mips__) && !defined(__mips_nan2008)
#error "this MIPS ABI inverts a NaN's quiet bit: use the `object` or `asm` emitter, or remove NaNs"
#endif
"""
_NEEDS_INFINITY = b"""#ifndef PARAMGEN_INFINITY
#if defined(__GNUC__) || defined(__clang__)
#define PARAMGEN_INFINITY __builtin_inff()
#else
#include <math.h>
#define PARAMGEN_INFINITY INFINITY
#endif
#endif
"""


def emit(plan: Plan, payloads: Iterable[Payload], out: BinaryIO) -> None:
    placement = ctext.placement_macros()
    notice = ctext.comment(f"{ctext.NOTICE} The data of {plan.stem}.")
    out.write("\n".join([notice, ctext.guards(plan), placement, ctext.C_LINKAGE]).encode())
    tensors = {placed.symbol for placed in plan.tensors}
    values = {c.symbol for t in plan.tensors for s, c in t.companions.items() if is_value(s)}
    if any(each.mantissa > 10 for placed in plan.arrays() for each in placed.tensor.dtype.scalars):
        out.write(_NEEDS_INFINITY)
    # C has one section of each name, and GCC warns if only a part of it is kept.
    kept = {placed.section for placed in plan.tensors if placed.section and placed.keep}
    for placed, chunks, same_as in payloads:
        if placed.section in kept:
            placed = placed._replace(keep=True)
        out.write(f"\n{ctext.summary(placed)}\n".encode() if placed.symbol in tensors else b"")
        out.writelines(f"{line}\n".encode() for line in typed.definition(placed))
        declarator = _declarator(placed, plan, placed.symbol in values or placed.is_one_record)
        if same_as:
            alias = f"extern {declarator} PARAMGEN_SAME_AS({avr.stored_name(same_as, plan)});\n"
            if plan.facts.format == "elf" and _is_large(placed, plan):
                out.write(alias.encode())
                continue
            out.write(f"#ifdef PARAMGEN_SAME_AS\n{alias}#else\n".encode())
            chunks = final_bytes(placed, plan)
        out.writelines(_definition(placed, plan, declarator, chunks))
        out.write(b"#endif\n" if same_as else b"")
        out.write(f"PARAMGEN_ANCHOR({avr.stored_name(placed, plan)})\n".encode() * placed.keep)
    out.write(avr.aliases(plan, _declared(plan)).encode())
    out.write(f"\n{ctext.END_C_LINKAGE}".encode())


def _declared(plan: Plan) -> Iterator[tuple[Placed, str]]:
    for placed in plan.tensors if plan.links_tensors else ():
        declarations = ctext.declarations(placed, plan, ctext.stored_length)
        yield from zip((placed, *placed.companions.values()), declarations, strict=True)


def _is_large(placed: Placed, plan: Plan) -> bool:
    """Whether to save time with GCC's extensions, and give up other compilers."""
    return plan.facts.gnu and placed.tensor.nbytes >= _LARGE


def _is_string(placed: Placed, plan: Plan) -> bool:
    """A string compiles many times as fast as a list of numbers."""
    is_flat = not (placed.fields or placed.has_axes)
    return is_flat and _is_large(placed, plan) and placed.tensor.dtype.bits <= 8


def _declarator(placed: Placed, plan: Plan, is_single: bool) -> str:
    size = ctext.stored_length(placed)
    bounds = "" if is_single else f"[{size}{' + PARAMGEN_NUL' * _is_string(placed, plan)}]"
    return f"const {placed.c_type} {avr.stored_name(placed, plan)}{bounds}"


def _definition(
    placed: Placed, plan: Plan, declarator: str, chunks: Iterable[Chunk]
) -> Iterator[bytes]:
    dtype = placed.tensor.dtype
    where = ctext.placement(placed.symbol, placed.section)
    if any(each.mantissa == 52 for each in dtype.scalars):
        yield (_NEEDS_DOUBLE % placed.symbol).encode()
    attributes = f"PARAMGEN_ALIGN({placed.align}) {where}{' PARAMGEN_KEEP' * placed.keep}"
    yield f"PARAMGEN_EXTERN({declarator})\n{attributes}\n{declarator} =".encode()
    if placed.fields:
        yield from _records(placed, b"".join(chunks), plan)
        return
    runs = literals.words(chunks, dtype, plan.facts.byteorder)
    if _is_string(placed, plan):
        for run in runs:
            yield literals.lines(literals.escaped(run, b"\\%03o", b'"\\?'), 23, b'\n    "', b'"')
        yield b";\n"
        return
    if not declarator.endswith("]"):
        yield from (b" %d;\n" % run[0] for run in runs)
        return
    yield b" {\n"
    done = 0
    for run in runs:
        yield _NEEDS_BUILTINS * _has_nan(run, dtype)
        cells = _literals(run, dtype)
        if dtype.kind == "complex":
            cells = literals.beside(len(run) // 2, b"{", cells[::2], b", ", cells[1::2], b"}")
        if placed.has_axes:
            cells = literals.braced(cells, done, placed.tensor.shape[1:])
            done += len(cells)
        cells = literals.beside(len(cells), b" ", cells, b",")
        yield literals.lines(cells, literals.fitting(cells))
    if not placed.tensor.nbytes:
        yield b"    {0, 0}\n" if dtype.kind == "complex" else b"    0\n"
    yield b"};\n"


def _records(placed: Placed, content: bytes, plan: Plan) -> Iterator[bytes]:
    """The initialiser of one record or of an array of them. Each record starts a line."""
    dtype = placed.tensor.dtype
    rows = np.frombuffer(content, np.uint8).reshape(-1, dtype.nbytes(1))
    yield b"\n" if placed.is_one_record else b" {\n"
    step = max(1, _LARGE // rows.shape[1])
    for start in range(0, len(rows), step):
        block, members = rows[start : start + step], []
        for field in typed.members(dtype):
            stored = block[:, field.offset : field.offset + field.nbytes].tobytes()
            run = np.concatenate(list(literals.words([stored], field.dtype, plan.facts.byteorder)))
            yield _NEEDS_BUILTINS * _has_nan(run, field.dtype)
            cells = literals.braced(_literals(run, field.dtype), 0, field.shape)
            members.append(
                literals.beside(len(run), cells, b",").reshape(
                    len(block), len(run) // len(block), -1
                )
            )
        yield literals.structs(members, b"};\n" if placed.is_one_record else b"},\n")
    yield b"" if placed.is_one_record else b"};\n"


def _has_nan(run: Array, dtype: DType) -> bool:
    return dtype.mantissa > 10 and bool(np.isnan(run.view(f"f{run.itemsize}")).any())


def _literals(run: Array, dtype: DType) -> Array:
    if dtype.mantissa > 10:
        return _floats(run, dtype.mantissa)
    if dtype.mantissa or dtype.bits < 8:
        return literals.beside(len(run), b"0x", literals.hexadecimal(run, 2 * dtype.word))
    signed = dtype.range[0] < 0
    cells = literals.decimal(run, signed)
    if dtype.bits < 32:
        return cells
    suffix = (b"" if signed else b"U") + (b"LL" if dtype.bits == 64 else b"")
    cells = literals.beside(len(run), cells, suffix) if suffix else cells
    least = np.flatnonzero(run == 1 << dtype.bits - 1) if signed else run[:0]
    return literals.patched(cells, least, [b"INT%d_MIN" % dtype.bits] * len(least))


def _floats(run: Array, mantissa: int) -> Array:
    """float32 as `-0x1.99999Ap-4f`; float64 with `L`, which -fsingle-precision-constant spares."""
    bits, number = 8 * run.itemsize, run.dtype.type
    full = (1 << bits - 1 - mantissa) - 1
    negative = (run >> number(bits - 1)).astype(np.uint8)
    exponent = (run >> number(mantissa)).astype(np.intp) & full
    fraction = run & number((1 << mantissa) - 1)
    digits = -(-mantissa // 4)
    cells = literals.beside(
        len(run),
        b"(double)" * (bits == 64),
        negative[:, None] * np.uint8(ord("-")),
        b"0x",
        (exponent > 0).astype(np.uint8)[:, None] + np.uint8(ord("0")),
        b".",
        literals.hexadecimal(fraction << number(4 * digits - mantissa), digits),
        _exponents(full)[np.where((exponent | (fraction > 0)) > 0, exponent, full // 2)],
        b"f" if bits == 32 else b"L",
    )
    special = np.flatnonzero(exponent == full)
    texts = []
    for sign, payload in zip(negative[special].tolist(), fraction[special].tolist(), strict=True):
        quiet = 1 << mantissa - 1
        if payload:
            builtin = f"__builtin_nan{'' if payload & quiet else 's'}{'f' * (bits == 32)}"
            text = f'{builtin}("0x{payload & quiet - 1:X}")'
        else:
            text = "(double)PARAMGEN_INFINITY" if bits == 64 else "PARAMGEN_INFINITY"
        texts.append(f"{'-' * sign}{text}".encode())
    return literals.patched(cells, special, texts)


@cache
def _exponents(full: int) -> Array:
    return literals.as_cells([b"p%+d" % (max(e, 1) - full // 2) for e in range(full + 1)])
