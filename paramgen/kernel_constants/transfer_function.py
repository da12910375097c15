"""A filter's numerator and denominator, factored into second-order sections."""

from __future__ import annotations

from functools import reduce

import numpy as np

from paramgen.core.arrays import Array
from paramgen.core.errors import Error
from paramgen.core.late import Late

_TOLERANCE = 1e-6  # of the sections' product, as a share of the largest coefficient


def to_sections(b: Array, a: Array) -> Array:
    """Rows of b0, b1, b2, 1, a1, a2 that filter as `scipy.signal.lfilter(b, a, x)` does."""
    signal = Late("scipy.signal", "scipy")
    if not (np.isfinite(b).all() and np.isfinite(a).all() and a[0] and b.any()):
        raise Error("a coefficient is infinite or NaN, a[0] is 0, or all of b is; design it again")
    # `tf2sos` would drop leading zeros, which are a delay, and small coefficients with them.
    delay = int(np.argmax(b != 0))
    with np.errstate(all="ignore"):
        b, a, gain = np.trim_zeros(b / b[delay]), np.trim_zeros(a / a[0]), b[delay] / a[0]
        try:
            sections: Array = signal.zpk2sos(np.roots(b), np.roots(a), 1)
        except (ValueError, IndexError, np.linalg.LinAlgError):
            raise _inexact() from None
        for wanted, factors in (b, sections[:, :3]), (a, sections[:, 3:]):
            product = reduce(np.convolve, factors)
            error = abs(product - np.pad(wanted, (0, len(product) - len(wanted)))).max()
            if not error <= _TOLERANCE * abs(wanted).max():
                raise _inexact()
        sections[0, :3] *= gain
    for row in sections:
        while delay and not row[2]:
            row[:3], delay = (0, row[0], row[1]), delay - 1
    delays = [[0, 0, 1, 1, 0, 0]] * (delay // 2) + [[0, 1, 0, 1, 0, 0]] * (delay % 2)
    return np.vstack([sections, *delays])


def _inexact() -> Error:
    return Error('b and a cannot be factored accurately; in SciPy, design with output="sos"')
