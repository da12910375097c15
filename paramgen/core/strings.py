"""The bytes of a tensor of strings, which hold no pointers and are the same on every target.

First comes each string's offset from the start, as four bytes with the lowest first. Then come the
strings in their order, each in UTF-8 with a NUL.
"""

from __future__ import annotations

import struct
from collections.abc import Sequence
from itertools import accumulate

from paramgen.core import limits, stream
from paramgen.core.dtypes import STRING
from paramgen.core.errors import Error
from paramgen.core.tensor import Shape, Tensor


def check_count(count: int) -> None:
    if not count:
        raise Error("there are no strings; add some, or remove this entry")
    if count > limits.STRINGS:
        raise Error(f"{count:,} strings are over the limit of {limits.STRINGS:,}; split them")


def tensor(name: str, texts: Sequence[str], shape: Shape) -> Tensor:
    check_count(len(texts))
    joined = "\0".join([*texts, ""])
    try:
        encoded = joined.encode()
    except UnicodeEncodeError as error:
        index = joined.count("\0", 0, error.start)
        raise Error(f"string {index} has half of a surrogate pair; correct it") from None
    pieces = encoded.split(b"\0")[:-1]
    if len(pieces) != len(texts):
        index = next(n for n, text in enumerate(texts) if "\0" in text)
        raise Error(f"string {index} holds a NUL, which would end it in C; remove that")
    if (nbytes := 4 * len(texts) + len(encoded)) > limits.TENSOR_BYTES:
        raise Error(f"the strings take {nbytes:,} bytes, over the limit of 4 GiB; split them")
    offsets = accumulate((len(piece) + 1 for piece in pieces[:-1]), initial=4 * len(texts))
    content = struct.pack(f"<{len(texts)}I", *offsets) + encoded
    return Tensor(name, STRING, shape, stream.held(content), length=nbytes)


def count(content: bytes) -> int:
    return int.from_bytes(content[:4], "little") // 4


def decoded(content: bytes) -> list[str]:
    return content[4 * count(content) :].decode().split("\0")[:-1]
