"""`kernels:` on an entry: its tensors become the constants that a kernel library's calls need."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from paramgen.manifest.model import Entry
    from paramgen.readers.source import Source
    from paramgen.tensor import Contents, Tensor

# From the manifest's spelling to the module here that has an `expand` like the one below.
KERNELS = {
    "cmsis-nn": "cmsis_nn",
    "cmsis-dsp-biquad": "biquad",
}


def expand(entry: Entry, source: Source | None, read: Callable[[], list[Tensor]]) -> Contents:
    """What an entry with `kernels` brings. `read` gives the tensors that it has without that key.

    The entry's own `dtype`, `shape`, `rounding` and `overflow` are used up here.
    """
    assert entry.kernels is not None
    module = import_module(f"{__name__}.{KERNELS[entry.kernels]}")
    contents: Contents = module.expand(entry, source, read)
    return contents
