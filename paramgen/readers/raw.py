"""Any file, as its bytes."""

from __future__ import annotations

from paramgen.dtypes import UINT8
from paramgen.readers.source import Source
from paramgen.tensor import Tensor


def read(source: Source) -> list[Tensor]:
    return [Tensor("", UINT8, (source.size,), source.span(0, source.size), blob=True)]
