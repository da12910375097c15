"""C and C++ sources, read as a compiler reads them, though no compiler is needed.

The stages, in order: `c_tokens`, `c_preprocess` (pcpp), `c_statements`, `c_scope` (pycparser) and
`c_initializers`. `c_arrays` runs them.
"""

from __future__ import annotations

from paramgen.core.items import Item
from paramgen.core.late import Late
from paramgen.sources.source import Source


def read(source: Source) -> list[Item]:
    items: list[Item] = Late("paramgen.sources.c.c_arrays", "c").read(source)
    return items
