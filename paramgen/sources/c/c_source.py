"""C and C++ sources, read as a compiler reads them, though no compiler is needed.

The stages, in order: `c_tokens`, `c_preprocess` (pcpp), `c_statements`, `c_scope` (pycparser) and
`c_initializers`. `c_arrays` runs them.
"""

from __future__ import annotations

from paramgen.core.errors import require
from paramgen.core.tensor import Tensor
from paramgen.sources.source import Source


def read(source: Source) -> list[Tensor]:
    require("pcpp", "c")
    require("pycparser", "c")
    from paramgen.sources.c import c_arrays  # which needs both

    return c_arrays.read(source)
