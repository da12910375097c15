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
    """The length is needed before any byte is written, so the result is kept in memory."""
    compressor, content = zlib.compressobj(9, wbits=_GZIP), bytearray()
    for chunk in work.tensor.data():
        content += compressor.compress(chunk)
    content += compressor.flush()
    content[_SYSTEM_AT] = _UNKNOWN_SYSTEM  # in place of the build machine's
    data = stream.held(memoryview(content).toreadonly())
    return work._replace(tensor=replace(work.tensor, shape=(len(content),), data=data))
