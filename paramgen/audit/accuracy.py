"""What a conversion cost, measured in one pass. Importing this module imports numpy."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from paramgen.audit.model import Accuracy, Histogram
from paramgen.core import arrays
from paramgen.core.arrays import Array
from paramgen.core.dtypes import DTYPES
from paramgen.core.tensor import Tensor
from paramgen.manifest.model import Options
from paramgen.transforms.convert import convert, real_values
from paramgen.transforms.work import Work

BINS = 51  # This divides int8's 255 steps, and is odd, so that zero lies in the middle of a bin.
_SAMPLES = 1 << 17  # about as many values of a larger tensor go into its histogram


def measure(work: Work, with_histogram: bool) -> Accuracy:
    """Compares real values. Infinities and NaNs in the source are left out."""
    assert work.conversion is not None
    source, count_clipped = work.conversion
    original, tensor = _lined_up(work, real_values(source))
    step = max(1, tensor.count // _SAMPLES)
    # A step that shared a factor with the count would sample only some of the channels.
    while math.gcd(step, tensor.count) > 1:
        step += 1
    worst = signal = noise = 0.0
    ends: list[float] = []
    samples = []
    with np.errstate(all="ignore"):
        for start, before, after in _pairs(original, real_values(tensor)):
            norm = _norm(before)
            if not math.isfinite(norm):
                finite = np.isfinite(before)
                before, after = before[finite], after[finite]
                norm = _norm(before)
            error = after - before
            worst = max(worst, _peak(error))
            signal, noise = math.hypot(signal, norm), math.hypot(noise, _norm(error))
            if with_histogram and len(before):
                pair = [
                    np.abs(each) if each.dtype.kind == "c" else each for each in (before, after)
                ]
                ends += float(pair[0].min()), float(pair[0].max())
                samples.append(np.array([each[-start % step :: step] for each in pair], float))
        histogram = _histogram(np.concatenate(samples, axis=1), ends, step) if samples else None
    snr = 20 * (math.log10(signal) - math.log10(noise)) if signal and noise else math.nan
    return Accuracy(
        source.dtype.name,
        float(f"{min(worst, 1.79769e308):.6g}"),
        round(snr, 2) + 0.0 if math.isfinite(snr) else None,
        count_clipped() if count_clipped else 0,
        histogram,
    )


def _lined_up(work: Work, original: Tensor) -> tuple[Tensor, Tensor]:
    """The values before and after a conversion, with their elements in the same order."""
    if work.unmoved is None:
        return original, work.tensor
    if work.tensor.dtype.is_integer:  # moving the wider original would cost memory
        return original, work.unmoved
    if work.unmoved.dtype.kind == "float" and original.dtype.kind != "float":
        # Winograd takes only floats.
        original = convert(original, DTYPES["float64"], Options()).tensor
    return work.moved_alike(original), work.tensor


def _pairs(first: Tensor, second: Tensor) -> Iterator[tuple[int, Array, Array]]:
    """The same runs of two tensors, in a type that holds the elements of both."""
    types = [np.dtype(tensor.dtype.numpy) for tensor in (first, second)]
    common: Any = np.result_type(np.float32, *types)
    if any(each.kind in "iu" and each.itemsize == 8 for each in types):
        common = np.result_type(common, np.longdouble)
    others, rest = arrays.blocks(second), np.empty(0)
    for start, block in arrays.blocks(first):
        while len(block):
            rest = rest if len(rest) else next(others)[1]
            count = min(len(block), len(rest))
            before, after = (run[:count].astype(common, copy=False) for run in (block, rest))
            yield start, before, after
            start, block, rest = start + count, block[count:], rest[count:]


def _peak(values: Array) -> float:
    if values.dtype.kind == "c":
        return float(np.abs(values).max(initial=0))
    return float(max(values.max(initial=0), -values.min(initial=0)))


def _norm(values: Array) -> float:
    """The root of the sum of squares, even where the squares would overflow or vanish."""
    total = float(np.vdot(values, values).real)
    if 1e-24 < total < math.inf:
        return math.sqrt(total)
    peak = _peak(values)
    if not 0 < peak < math.inf:
        return peak
    scaled = np.abs(values).astype(float) / peak
    return peak * math.sqrt(np.vdot(scaled, scaled))


def _histogram(samples: Array, ends: list[float], step: int) -> Histogram:
    low, high = (
        min(*ends, samples[1].min(initial=ends[0])),
        max(*ends, samples[1].max(initial=ends[0])),
    )
    places = (samples / 2 - low / 2) / (high / 2 - low / 2)  # Halving first avoids an overflow.
    bins = np.where(np.isfinite(places), places * BINS, BINS // 2).astype(np.intp)
    before, after = (np.bincount(row, minlength=BINS) for row in np.minimum(bins, BINS - 1))
    return Histogram(float(low), float(high), before.tolist(), after.tolist(), step > 1)
