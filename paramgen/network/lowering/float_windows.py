"""Cuts a convolution's outputs into the stretches of `kernels/float_window.h`."""

from __future__ import annotations

from collections.abc import Iterator
from math import gcd
from typing import NamedTuple

from paramgen.network.program import Field, Table
from paramgen.network.shapes import Slide


class Units(NamedTuple):
    """The elements in one step along the height or the width."""

    input: int
    output: int
    tap: int


def _stretches(slide: Slide) -> Iterator[tuple[int, int, int, int, int]]:
    """The first output and their number, the first tap and their number, and the first input."""
    output = 0
    while output < slide.output:
        start = output * slide.stride - slide.padding
        first = min(max(-(start // slide.dilation), 0), slide.taps)
        end = min(max(-((start - slide.input) // slide.dilation), 0), slide.taps)
        # The stretch ends when the tap before these enters the input, or the last one leaves it.
        room = [-start - (first - 1) * slide.dilation] if first else []
        room += [slide.input - start - (end - 1) * slide.dilation] if end else []
        count = min([slide.output - output, *(-(-left // slide.stride) for left in room)])
        if first < end:
            yield output, count, first, end - first, start + first * slide.dilation
        else:
            yield output, count, 0, 0, 0
        output += count


def _described(
    stretches: Iterator[tuple[int, ...]], units: Units, steps: tuple[int, int, int, int]
) -> Field:
    rows = tuple(
        (output * units.output, outputs, tap * units.tap, taps, input * units.input)
        for output, outputs, tap, taps, input in stretches
    )
    # A step that is never taken could be too large for a descriptor.
    output_step, input_step = steps[:2] if max(row[1] for row in rows) > 1 else (1, 1)
    tap_step, tap_input = steps[2:] if max(row[3] for row in rows) > 1 else (1, 1)
    return {
        "stretches": Table("pg_stretch", rows),
        "count": len(rows),
        "output_step": output_step * units.output,
        "input_step": input_step * units.input,
        "tap_weight": tap_step * units.tap,
        "tap_input": tap_input * units.input,
    }


def forward(slide: Slide, units: Units) -> Field:
    """A `pg_stretches` for a convolution."""
    return _described(_stretches(slide), units, (1, slide.stride, 1, slide.dilation))


def backward(slide: Slide, units: Units) -> Field:
    """A `pg_stretches` for a transposed convolution.

    The outputs that are a whole stride apart are a plain convolution with some of the taps, in
    reverse order.
    """
    common = gcd(slide.stride, slide.dilation)
    tap_step, dilation = slide.stride // common, slide.dilation // common
    first_taps = {
        (tap * slide.dilation - slide.padding) % slide.stride: tap for tap in range(tap_step)
    }

    def stretches() -> Iterator[tuple[int, ...]]:
        for phase in range(min(slide.stride, slide.output)):
            taps = range(first_taps.get(phase, slide.taps), slide.taps, tap_step)[::-1]
            outputs = range(phase, slide.output, slide.stride)
            if not taps:
                yield phase, len(outputs), 0, 0, 0
                continue
            padding = (taps[0] * slide.dilation - phase - slide.padding) // slide.stride
            plain = Slide(slide.input, len(outputs), len(taps), 1, dilation, padding)
            for output, count, tap, used, input in _stretches(plain):
                yield outputs[output], count, taps[tap], used, input

    return _described(stretches(), units, (slide.stride, 1, -tap_step, dilation))
