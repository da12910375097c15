"""The constants of `kernels/float_math.h`.

A float32 exp or log differs in its last bit between C libraries. The reference's results are
glibc's, which come from a table and a cubic in double precision. The cubics' coefficients and the
logarithm's sample points below are the published ones that define those results.
"""

from __future__ import annotations

from decimal import Decimal, localcontext

import numpy as np

from paramgen.core.arrays import Array
from paramgen.network.lowering.builder import Builder
from paramgen.network.program import Place

_EXP2_CUBIC = "1.c6af84b912394p-5 1.ebfce50fac4f3p-3 1.62e42ff0c52d6p-1"
_LOG_CUBIC = "-1.00ea348b88334p-2 1.5575b0be00b6ap-2 -1.ffffef20a4123p-2"
_INVERSE_CENTRES = """
    1.661ec79f8f3bep0 1.571ed4aaf883dp0 1.49539f0f010b0p0 1.3c995b0b80385p0
    1.30d190c8864a5p0 1.25e227b0b8ea0p0 1.1bb4a4a1a343fp0 1.12358f08ae5bap0
    1.0953f419900a7p0 1.0000000000000p0 1.e608cfd9a47acp-1 1.ca4b31f026aa0p-1
    1.b2036576afce6p-1 1.9c2d163a1aa2dp-1 1.886e6037841edp-1 1.767dcf5534862p-1
"""


def tables(builder: Builder) -> Place:
    """Stores a `pg_float_tables`."""
    return builder.store_once("float tables", "table", _tables, "float64")


def _tables() -> Array:
    exp2_cubic, log_cubic, inverses = (
        [float.fromhex(word) for word in text.split()]
        for text in (_EXP2_CUBIC, _LOG_CUBIC, _INVERSE_CENTRES)
    )
    with localcontext() as context:  # Decimals give the same bits on every host.
        context.prec = 40
        ln2 = Decimal(2).ln()
        powers = [(ln2 * step / 32).exp() for step in range(32)]
        logarithms = [-Decimal(inverse).ln() for inverse in inverses]
        numbers = [1 / ln2, ln2, *exp2_cubic, *log_cubic, *powers, *inverses, *logarithms]
    return np.array(numbers, np.float64)
