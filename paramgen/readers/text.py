"""Numbers in a text file: a table with separators, or lists in brackets."""

from __future__ import annotations

import re
from itertools import islice

from paramgen import limits
from paramgen.errors import Error, Location
from paramgen.readers import text_list, text_table
from paramgen.readers.source import Source
from paramgen.readers.text_style import SAMPLE
from paramgen.tensor import Tensor

# `#N/A` and `50 %` are cells that hold no number. As comments they would vanish in silence.
_COMMENT = re.compile(
    r"""(?: ^\ * | (?<=\s) (?![#%]\ *(?:[,;\t]|$)) )  # at a line's start, or after a space
            (?! \#(?:N/[AD]|NV|DIV/0!|[A-Z]+[!?]|\#{3,}(?=[,;\t])) (?:[,;\t]|$) ) [#%].*
      | (?<!:)//.*
      | /\*(?s:.*?)(?P<end>\*/|\Z)""",
    re.VERBOSE | re.MULTILINE,
)


def read(source: Source) -> list[Tensor]:
    if source.size > text_table.BULK and (table := _plain_table(source)):
        return [table]
    original = contents(source)
    if "\0" in original:
        raise Error('it is not UTF-8 text; if it is UTF-16 ("Unicode text"), save it as UTF-8')
    text = _cleaned(original, source.path)
    if not text_list.is_bracketed(text):
        return [text_table.read(text, original, source)]
    if source.reading.columns is not None:
        raise Error("it holds a list in brackets, which has no columns; remove `columns`")
    return text_list.read(text, source.path)


def _plain_table(source: Source) -> Tensor | None:
    original = contents(source, lines=2 * SAMPLE)
    if "\0" in original or "/*" in original:
        return None
    head = _cleaned(original, source.path)
    return None if text_list.is_bracketed(head) else text_table.read_plain(head, original, source)


def contents(source: Source, lines: int | None = None) -> str:
    """Only titles and comments can be other than ASCII, so their encoding does not matter."""
    if source.size > limits.TEXT_BYTES:
        raise Error(
            f"it has {source.size:,} bytes, and the limit for text is {limits.TEXT_BYTES:,}; "
            "save it as .npy"
        )
    with open(source.path, encoding="utf-8-sig", errors="replace") as file:
        return "".join(islice(file, lines)) if lines else file.read()


def _cleaned(text: str, path: str) -> str:
    """The text without comments and the spaces that group digits, every line where it was."""
    if not text.isascii():
        text = re.sub(r"(?<=\d)[\xa0\u202f](?=\d{3})", "", text)

    def blank(comment: re.Match[str]) -> str:
        if comment["end"] == "":
            line = text.count("\n", 0, comment.start()) + 1
            raise Error("this comment never ends; close it with */", Location(path, line))
        return "\n" * comment[0].count("\n") or " "

    last = max(text.rfind(mark) for mark in "#%/")
    if last < 0:
        return text
    end = text.find("\n", last) + 1 or len(text)  # usually only the first lines need the search
    return _COMMENT.sub(blank, text[:end]) + text[end:]
