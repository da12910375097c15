"""Expands and checks the elements of a version 5 to 7 .mat file, before SciPy reads them.

SciPy trusts the sizes and type codes that it finds, and a wrong one crashes the interpreter.
"""

from __future__ import annotations

import io
import struct
from collections.abc import Iterator
from math import prod

from zlib_ng import zlib_ng

from paramgen.core import limits
from paramgen.core.errors import Error
from paramgen.sources import check_count

HEADER_BYTES = 128
_MATRIX, _COMPRESSED = 14, 15  # types of element
_PLAIN = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}  # the types that hold numbers or text
_CELL, _STRUCT, _OBJECT, _SPARSE, _FUNCTION, _OPAQUE = 1, 2, 3, 5, 16, 17  # classes of matrix
_IS_COMPLEX = 0x800
_DAMAGED = "one of its variables is truncated or damaged; copy or save it again"
TOO_LARGE = "it expands to more than the limit of {:,} bytes; save fewer variables in it"


def expanded(content: bytes) -> io.BytesIO:
    """The same file without compression."""
    checker = _Checker(">" if content[126:HEADER_BYTES] == b"MI" else "<")
    parts: list[bytes | memoryview] = [content[:HEADER_BYTES]]
    left = limits.DECOMPRESSED_BYTES
    is_packed = False
    for kind, body in checker.elements(memoryview(content)[HEADER_BYTES:], padded=False):
        if kind == _COMPRESSED:
            kind, body = _inflated(body, checker.order, left)
            is_packed, left = True, left - len(body)
        checker.matrix(kind, body, 0)
        parts += struct.pack(f"{checker.order}II", kind, len(body)), body
    return io.BytesIO(b"".join(parts) if is_packed else content)


def _inflated(packed: memoryview, order: str, most_bytes: int) -> tuple[int, memoryview]:
    """The type and the body of the element inside a compressed one."""
    inflater = zlib_ng.decompressobj()
    try:
        tag = zlib_ng.decompressobj().decompress(packed[:4096], 8)
        kind, size = struct.unpack(f"{order}II", tag)
        if size > most_bytes:
            raise Error(TOO_LARGE.format(limits.DECOMPRESSED_BYTES))
        content = inflater.decompress(packed, size + 16)
    except zlib_ng.error:  # type: ignore[misc]  # its stub is wrong
        raise Error(_DAMAGED) from None
    if not inflater.eof:
        raise Error(_DAMAGED)
    return kind, memoryview(content)[8:]


class _Checker:
    def __init__(self, order: str) -> None:
        self.order = order
        self._count = 0

    def elements(self, content: memoryview, padded: bool) -> Iterator[tuple[int, memoryview]]:
        """Each element's type and body."""
        at = 0
        while at < len(content):
            kind, size = struct.unpack_from(f"{self.order}II", content, at)
            start, end = at + 8, at + 8 + size + (-size % 8 if padded else 0)
            if kind >> 16:  # up to four bytes fit in the tag itself
                kind, size, start, end = kind & 0xFFFF, kind >> 16, at + 4, at + 8
            if start + size > min(end, len(content)):
                raise Error(_DAMAGED)
            self._count += 1
            check_count(self._count // 8)
            yield kind, content[start : start + size]
            at = end

    def matrix(self, kind: int, body: memoryview, depth: int) -> None:
        """Check that a matrix has exactly the elements that its class and its shape call for."""
        if depth > limits.NESTING:
            raise Error(f"it is nested deeper than the limit of {limits.NESTING}; flatten it")
        if kind != _MATRIX:
            raise Error(_DAMAGED)
        if not (elements := list(self.elements(body, padded=True))):
            return
        flags, _ = struct.unpack(f"{self.order}II", elements[0][1])
        group = flags & 0xFF
        if group in (_CELL, _STRUCT, _OBJECT):
            plain = {_CELL: 3, _STRUCT: 5, _OBJECT: 6}[group]
            sizes = elements[1][1]
            check_count(inner := prod(struct.unpack(f"{self.order}{len(sizes) // 4}I", sizes)))
            if group != _CELL:
                (name_bytes,) = struct.unpack(f"{self.order}I", elements[plain - 2][1])
                inner *= len(elements[plain - 1][1]) // name_bytes
        elif group in (_FUNCTION, _OPAQUE):
            plain, inner = 3 + (group == _OPAQUE), 1
        else:
            plain, inner = (6 if group == _SPARSE else 4) + bool(flags & _IS_COMPLEX), 0
        if len(elements) != plain + inner or any(k not in _PLAIN for k, _ in elements[:plain]):
            raise Error(_DAMAGED)
        for element in elements[plain:]:
            self.matrix(*element, depth + 1)
