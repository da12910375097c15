"""Second-order sections, as SciPy and MATLAB write them, for CMSIS-DSP's biquad cascades."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from paramgen.core import arrays
from paramgen.core.arrays import Array
from paramgen.core.dtypes import DTYPES, DType
from paramgen.core.errors import Error, blame
from paramgen.core.items import (
    Blob,
    Contents,
    Hinted,
    Hints,
    Item,
    Macro,
    Refused,
    hints_of,
    tensor_of,
)
from paramgen.core.tensor import Tensor, show_shape
from paramgen.kernel_constants import OptionsOf, Read, refuse_conversion
from paramgen.kernel_constants.transfer_function import to_sections
from paramgen.manifest.model import Entry, Options
from paramgen.sources.source import Source
from paramgen.transforms.convert import convert

KERNEL_DTYPES = ("float16", "float32", "float64", "q15", "q31")
GAIN_NAMES = ("g", "gain", "scalevalues")  # of MATLAB's gains, in lower case
FRACTION_NAMES = (("b", "a"), ("num", "den"), ("numerator", "denominator"))
SECTIONS = 127  # the q15 instance counts them in an int8_t

# How far rounding may move the magnitude response, as a share of its peak:
REBALANCE_ABOVE = 0.01
REFUSE_ABOVE = 0.1


class Rounded(NamedTuple):
    stored: Array  # a row of b0, b1, b2, -a1, -a2 for each section
    post_shift: int
    sections: Array  # the filter that the stored numbers stand for


def expand(entry: Entry, source: Source | None, read: Read, options_of: OptionsOf) -> Contents:
    """A cascade for each matrix of sections. A file's other tensors are an error if selected."""
    found = read()
    if entry.name and len(found) > 1:
        raise Error(f"`name` is for one tensor, but this file has {len(found):,}; use `rename`")
    gains = [tensor for tensor in found if tensor.name.lower() in GAIN_NAMES]
    if source and not gains:
        with blame(entry.at.get("kernels")):
            found = _with_fraction_factored(found, source.stem)
    filters = [tensor for tensor in found if tensor not in gains and _holds_sections(tensor)]
    if len(found) == 1:
        gains, filters = [], found
    if not filters:
        raise Error(
            "no tensor here has six columns, as second-order sections do, and there is no pair "
            "named b and a"
        )
    if gains and len(gains) + len(filters) > 2:
        raise Error(
            f"it is not clear which filter the gains {gains[0].name!r} belong to; "
            "save each filter and its gains in a file of their own"
        )

    tensors: list[Item] = []
    macros = []
    for tensor in found:
        if tensor in filters:
            with blame(entry.at.get("kernels"), repr(tensor.name)):
                sections = _sections(tensor, entry.options, gains)
                tensors += _cascade(tensor, sections, options_of)
            macros.append(Macro(f"{tensor.name}.stages", str(len(sections)), (tensor.name,)))
        elif tensor not in gains:
            tensors.append(Refused(tensor.name, "not a matrix of second-order sections"))
    return Contents(tensors, tuple(macros))


def _with_fraction_factored(found: list[Item], name: str) -> list[Item]:
    """The tensors, with sections of this name in place of a numerator and its denominator."""
    vectors = {
        item.name.lower(): item
        for item in found
        if not isinstance(item, Refused)
        and (tensor := tensor_of(item)).count == max(tensor.shape, default=1) > 0
    }
    for numerator, denominator in FRACTION_NAMES:
        if numerator in vectors and denominator in vectors:
            pair = vectors[numerator], vectors[denominator]
            if (order := max(tensor_of(item).count for item in pair) - 1) > 2 * SECTIONS:
                raise Error(f"its order is {order:,}, and a cascade's is at most {2 * SECTIONS}")
            sections = to_sections(*(_numbers(tensor).reshape(-1) for tensor in pair))
            factored = Hinted(arrays.from_array(name, sections), Hints(hints_of(pair[0]).untyped))
            return [factored, *(tensor for tensor in found if tensor not in pair)]
    return found


def _holds_sections(item: Item) -> bool:
    if isinstance(item, Refused | Blob):
        return False
    tensor = tensor_of(item)
    has_shape = hints_of(item).flat or tensor.shape in ((6,), (tensor.count // 6, 6))
    return has_shape and tensor.count > 0 and tensor.count % 6 == 0


def _sections(item: Item, options: Options, gains: list[Item]) -> Array:
    """Rows of b0, b1, b2, 1, a1, a2."""
    tensor = tensor_of(item)
    rows = tensor.count // 6
    if not _holds_sections(item):
        raise Error(
            f"it is of shape {show_shape(tensor.shape)}, but second-order "
            'sections are rows of b0, b1, b2, a0, a1, a2; in SciPy, design with output="sos", '
            "and if these are already in CMSIS-DSP's order, remove `kernels`"
        )
    if options["shape"] not in (None, (rows, 6), (-1, 6), (rows, -1), tensor.shape):
        raise Error(f"its sections are {rows}x6, which is not the `shape` given; remove that key")
    if rows > SECTIONS:
        raise Error(f"it has {rows:,} sections, and a cascade holds at most {SECTIONS}")

    sections = _numbers(tensor).reshape(rows, 6)
    if not sections[:, 3].all():
        row = int(np.argmin(sections[:, 3] != 0))
        raise Error(f"a0 is 0 in section {row}; each row must be b0, b1, b2, a0, a1, a2")
    if options["shape"] is None:
        _check_order(sections, is_list=len(tensor.shape) == 1)
    with np.errstate(all="ignore"):
        sections = sections / sections[:, 3:4]
        for gain in map(tensor_of, gains):
            if gain.count not in (1, rows, rows + 1):
                raise Error(
                    f"it has {rows} sections, so {gain.name!r} must hold 1, {rows} or {rows + 1} "
                    f"gains, not {gain.count}"
                )
            for row, factor in enumerate(_numbers(gain).reshape(-1)):
                sections[min(row, rows - 1), :3] *= factor
    if not np.isfinite(sections).all():
        raise Error("a coefficient is infinite or NaN; design the filter again")
    return sections


def _check_order(sections: Array, is_list: bool) -> None:
    """Refuse numbers that may already be in CMSIS-DSP's order, which has no a0.

    Design tools make every a0 1, so only other values leave a doubt.
    """
    a0, a1, a2 = sections[:, 3:].T
    if (a0 == 1).all():
        return
    with np.errstate(all="ignore"):
        diverges = ((abs(a2 / a0) > 1.001) | (abs(a1 / a0) > 1.001 + a2 / a0)).any()
    if diverges or (is_list and sections.size % 5 == 0):
        sign = "the filter would diverge" if diverges else "they also make rows of five"
        raise Error(
            f"as rows of b0, b1, b2, a0, a1, a2 these numbers have an a0 other than 1, and {sign}; "
            "if they are already in CMSIS-DSP's order, remove `kernels`, and if they are such "
            f"rows, give `shape: [{len(sections)}, 6]`"
        )


def _numbers(item: Item) -> Array:
    return arrays.load(convert(tensor_of(item), DTYPES["float64"], Options()).tensor)


def _cascade(item: Item, sections: Array, options_of: OptionsOf) -> list[Tensor]:
    tensor = tensor_of(item)
    options = options_of(tensor.name)
    dtype = options["dtype"] or (None if hints_of(item).untyped else tensor.dtype)
    if dtype is None or dtype.name not in KERNEL_DTYPES:
        found = f"no biquad for {dtype}" if dtype else "a biquad for several types"
        raise Error(f"CMSIS-DSP has {found}; set `dtype` to one of {', '.join(KERNEL_DTYPES)}")
    stored, post_shift, _ = _faithful(sections, dtype, options)
    if dtype.name == "q15":  # the kernel loads coefficients in pairs
        stored = np.insert(stored, 1, 0, axis=1)
    tensors = [arrays.from_array(tensor.name, stored, dtype)]
    refuse_conversion(tensors[0], options)
    if dtype.kind == "fixed":
        shift = arrays.from_array(f"{tensor.name}.post_shift", np.array(post_shift, np.int8))
        if (asked := options_of(shift.name))["dtype"] not in map(DTYPES.get, KERNEL_DTYPES):
            refuse_conversion(shift, asked)
        tensors.append(shift)
    return tensors


def _faithful(sections: Array, dtype: DType, options: Options) -> Rounded:
    """The sections in `dtype`, if that is still the same filter."""
    rounded = _round(sections, dtype, options)
    if not _is_stable(sections) or not sections[:, :3].any(axis=1).all():
        return rounded  # such as an integrator, or silence: there is no response to compare
    error = _response_error(sections, rounded.sections)
    peaks = _magnitudes(sections, _frequencies(sections)).max(axis=1)
    starved = dtype.kind == "fixed" and peaks.min() < 2.0 ** -(dtype.bits // 3)
    if error > REBALANCE_ABOVE or starved:
        balanced = _round(_balanced(sections, peaks), dtype, options)
        if (new := _response_error(sections, balanced.sections)) < max(error, REBALANCE_ABOVE):
            rounded, error = balanced, new
    if error > REFUSE_ABOVE:
        harm = f"changes its response by {error:.0%}" if np.isfinite(error) else "makes it unstable"
        wider = "q31 or float32" if dtype.bits == 16 else "float64"
        raise Error(f"rounding this filter to {dtype} {harm}; use {wider}, or a lower sample rate")
    return rounded


def _round(sections: Array, dtype: DType, options: Options) -> Rounded:
    # The kernels add the feedback terms, where a transfer function subtracts them.
    exact = np.hstack([sections[:, :3], 0.0 - sections[:, 4:]])
    post_shift, unit = 0, 1.0
    if dtype.kind == "fixed":
        least, most = dtype.range
        while exact.min() / 2**post_shift < -1 or exact.max() / 2**post_shift > most / -least:
            post_shift += 1
            if post_shift > dtype.bits - 2:
                raise Error(
                    f"the coefficient {abs(exact).max():g} is too large for {dtype} at any "
                    "postShift; lower the filter's gain, or use float32"
                )
        unit = 2**post_shift / -least
    scaled = arrays.from_array("coefficients", exact / 2**post_shift)
    stored = arrays.load(convert(scaled, dtype, options).tensor)
    real = stored.astype(np.float64) * unit
    return Rounded(stored, post_shift, np.hstack([real[:, :3], sections[:, 3:4], -real[:, 3:]]))


def _is_stable(sections: Array) -> bool:
    a1, a2 = sections[:, 4], sections[:, 5]
    return bool(((a2 < 1) & (abs(a1) < 1 + a2)).all())


def _frequencies(sections: Array) -> Array:
    """Where to compare responses: throughout, closely near 0, and at each resonance."""
    poles = np.concatenate([np.roots(row[3:]) for row in sections])
    return np.hstack([np.linspace(0, np.pi, 512), np.geomspace(1e-6, 1, 512), np.angle(poles)])


def _magnitudes(sections: Array, frequencies: Array) -> Array:
    """The gain from the cascade's input to each section's output: a row for each section."""
    delays = np.exp(-1j * np.outer(range(3), frequencies))
    return np.cumprod(abs(sections[:, :3] @ delays / (sections[:, 3:] @ delays)), axis=0)


def _response_error(exact: Array, rounded: Array) -> float:
    if not _is_stable(rounded):
        return np.inf
    frequencies = _frequencies(exact)
    wanted, got = (_magnitudes(sections, frequencies)[-1] for sections in (exact, rounded))
    return float(abs(got - wanted).max() / wanted.max())


def _balanced(sections: Array, peaks: Array) -> Array:
    """The same filter, with a peak gain between 1/2 and 1 at each inner section's output.

    SciPy puts all of a filter's gain in the first numerator, which can then round to nothing, and
    leaves the next section few bits of signal. Moving powers of two keeps the product exact.
    """
    exponents = np.pad(np.frexp(peaks[:-1])[1], (0, 1))
    balanced = sections.copy()
    balanced[:, :3] = np.ldexp(sections[:, :3], -np.diff(exponents, prepend=0)[:, None])
    return balanced
