"""The `compress` step."""

from __future__ import annotations

import zlib
from dataclasses import replace

from paramgen.core import stream
from paramgen.transforms.work import Work, each

_GZIP = 16 + zlib.MAX_WBITS  # asks zlib for gzip's header and checksum, with no name or time
_SYSTEM_AT, _UNKNOWN_SYSTEM = 9, 255


@each("compress")
def step(work: Work) -> Work:
    """Compress a blob in memory, since its length is needed before any byte is written."""
    compressor, content = zlib.compressobj(9, wbits=_GZIP), bytearray()
    for chunk in work.tensor.data():
        content += compressor.compress(chunk)
    content += compressor.flush()
    content[_SYSTEM_AT] = _UNKNOWN_SYSTEM  # zlib writes the build machine's system here.
    data = stream.held(memoryview(content).toreadonly())
    return work._replace(tensor=replace(work.tensor, shape=(len(content),), data=data))
