"""The `range` and `monotonic` steps, which change nothing and refuse the first value at fault."""

from __future__ import annotations

import math

import numpy as np

from paramgen.core import arrays
from paramgen.core.arrays import Array
from paramgen.core.errors import Error
from paramgen.core.numbers import Number
from paramgen.core.tensor import Tensor
from paramgen.transforms.convert import real_values
from paramgen.transforms.rounding import show_element
from paramgen.transforms.work import Work, each

# How each value compares with the one before it.
_ORDERS = {
    "increasing": np.greater,
    "decreasing": np.less,
    "nondecreasing": np.greater_equal,
    "nonincreasing": np.less_equal,
}


@each("range")
def within(work: Work) -> Work:
    low, high = work.options["range"]
    for start, block in arrays.blocks(_real(work.tensor, "range")):
        if not (allowed := _between(block, low, high)).all():
            first = int(allowed.argmin())
            found = _describe(work, block[first], start + first)
            raise Error(f"{found} is outside the range {low} to {high}; correct it, or `range`")
    return work


def _between(block: Array, low: Number, high: Number) -> Array:
    """Whether each value is in the range, which NaN never is."""
    if block.dtype.kind == "f":
        with np.errstate(over="ignore"):  # The float32 that stands for 0.1 is within [0, 0.1].
            least, most = np.array([low, high], np.float64).astype(block.dtype)
        finite = np.finfo(block.dtype)
        least = least if math.isinf(low) else max(least, finite.min)
        most = most if math.isinf(high) else min(most, finite.max)
    else:
        block = block.view(np.uint8) if block.dtype.kind == "b" else block
        whole = np.iinfo(block.dtype)
        if low > whole.max or high < whole.min:
            return np.zeros(len(block), bool)
        least = block.dtype.type(math.ceil(max(low, whole.min)))
        most = block.dtype.type(math.floor(min(high, whole.max)))
    return np.asarray((block >= least) & (block <= most))


@each("monotonic")
def monotonic(work: Work) -> Work:
    """Check the order both before and after conversion.

    Rounding must not make two values equal, since firmware divides by the differences along a
    lookup table's axis.
    """
    order = work.options["monotonic"]
    if not work.tensor.shape:
        raise Error("it is one number, which has no order; remove `monotonic`")
    for tensor in (work.conversion.source, work.tensor) if work.conversion else (work.tensor,):
        if not (fault := _first_out_of_order(_real(tensor, "monotonic"), order)):
            continue
        index, value, before = fault
        found = _describe(work, value, index)
        if tensor is work.tensor and work.conversion:
            raise Error(
                f"once rounded to {tensor.dtype}, {found} follows {before!s}, so the values are "
                f"not {order}; choose a finer dtype"
            )
        follows = "" if before is None else f" follows {before!s}, so it"
        raise Error(f"{found}{follows} is not {order}; correct it, or `monotonic`")
    return work


def _first_out_of_order(tensor: Tensor, order: str) -> tuple[int, object, object] | None:
    """Find the first value that is out of order.

    Gives its flat index, the value, and the one before it in its row, if there is one.
    """
    # A single column runs downwards.
    row, last = next((size for size in reversed(tensor.shape) if size != 1), 1), None
    for start, block in arrays.blocks(tensor):
        before = np.concatenate([block[:1] if last is None else last, block[:-1]])
        ordered = _ORDERS[order](block, before)
        firsts = slice(-start % row, None, row)
        # The first value of a row passes unless it is NaN.
        ordered[firsts] = block[firsts] == block[firsts]
        if not ordered.all():
            at = int(ordered.argmin())
            return start + at, block[at], before[at] if (start + at) % row else None
        last = block[-1:]
    return None


def _real(tensor: Tensor, key: str) -> Tensor:
    real = real_values(tensor)
    if real.dtype.kind == "complex":
        raise Error(f"complex numbers have no order; remove `{key}`")
    return real


def _describe(work: Work, value: object, index: int) -> str:
    shape, place = work.tensor.shape, work.hints.place
    element = show_element(value, index, shape) if shape else f"the value {value!s}"
    return f"{element}, from {place(index) if place else work.origin},"
