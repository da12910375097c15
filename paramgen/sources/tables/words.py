"""Bare words in base 2, 8 or 16, which are the bit patterns of a type."""

from __future__ import annotations

import re
from collections.abc import Sequence

from paramgen.core import stream
from paramgen.core.dtypes import DType
from paramgen.core.errors import Error
from paramgen.core.items import Hinted, Hints
from paramgen.core.tensor import Shape, Tensor

_WORDS = {
    2: re.compile(r"(?:0[bB])?[01]+(?:_[01]+)*"),
    8: re.compile(r"(?:0[oO])?[0-7]+(?:_[0-7]+)*"),
    16: re.compile(r"(?:0[xX])?[0-9a-fA-F]+(?:_[0-9a-fA-F]+)*"),
}


def is_word(text: str, radix: int) -> bool:
    return radix in _WORDS and _WORDS[radix].fullmatch(text) is not None


def word_type(dtype: DType | None) -> DType:
    """The entry's dtype, if words can be its bit patterns."""
    if dtype is None or dtype.kind in ("complex", "bool"):
        raise Error("its words are bit patterns, so give the entry a `dtype` such as int16")
    return dtype


def word_fault(text: str, radix: int, bits: int) -> str:
    """Why this is no word of so many bits, or "" if it is one."""
    if not is_word(text, radix):
        return f"is not a word in base {radix}"
    return f"has more than {bits} bits" if int(text, radix) >> bits else ""


def parse_words(texts: Sequence[str], radix: int, bits: int) -> list[int] | None:
    """The words as unsigned numbers, or None if one has a fault."""
    if not all(map(_WORDS[radix].fullmatch, texts)):
        return None
    words = [int(text, radix) for text in texts]
    return None if max(words, default=0) >> bits else words


def signed(words: Sequence[int], bits: int) -> list[int]:
    """What words of so many bits stand for in two's complement."""
    return [word - (word >> bits - 1 << bits) for word in words]


def from_words(name: str, words: Sequence[int], shape: Shape, dtype: DType) -> Hinted:
    content = b"".join(word.to_bytes(dtype.word, "little") for word in words)
    if dtype.bits < 8:
        step = 8 // dtype.bits
        content = bytes(
            sum(word << n * dtype.bits for n, word in enumerate(words[start : start + step]))
            for start in range(0, len(words), step)
        )
    return Hinted(Tensor(name, dtype, shape, stream.held(content)), Hints(flat=len(shape) == 1))
