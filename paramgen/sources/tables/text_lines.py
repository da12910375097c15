"""A text file's characters, and which of them are comments."""

from __future__ import annotations

import codecs
import re
from typing import TextIO

from paramgen.core import limits
from paramgen.core.errors import Error, Location
from paramgen.sources.source import Source
from paramgen.sources.tables.table_cells import ERROR_VALUE

C_ADVICE = "give `format: c` to read it as a compiler does"

# `#N/A`, `####` and `50 %` are cells that hold no number. As comments they would be lost.
_COMMENT = re.compile(
    rf"""(?P<quoted>"(?<![^\s,;|]")[^"\n]*")
      | (?: ^\ * | (?<=\s) (?![#%]\ *(?:[,;\t]|$)) )  # at a line's start, or after a space
        (?! {ERROR_VALUE} \ *(?:[,;\t|]|$|\ [-+.\d\#]) | \#{{4,}}[,;\t|] )
        (?! (?<=\t) \#{{4,}}$ ) [#%].*
      | (?<!:)//.*
      | /\*(?s:.*?)(?P<end>\*/|\Z)""",
    re.VERBOSE | re.MULTILINE,
)
_CONDITION = re.compile(  # any but an include guard
    r"^[ \t]*#[ \t]*(?!ifndef[ \t]+(\w+)\s+#[ \t]*define[ \t]+\1\b)(?:if|ifn?def|elif|else)\b",
    re.MULTILINE,
)
_ENDIF = re.compile(r"#[ \t]*endif\b")
_BLANK = re.compile(r'[\s,;|"]*')


def encoding_of(source: Source) -> str:
    with open(source.path, "rb") as file:
        is_wide = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    return "utf-16" if is_wide else "utf-8-sig"


def check_size(source: Source) -> None:
    if source.size > limits.TEXT_BYTES:
        raise Error(
            f"it has {source.size:,} bytes, and the limit for text is {limits.TEXT_BYTES:,}; "
            "save it as .npy"
        )


def opened(source: Source) -> TextIO:
    """Open a text file.

    Only titles and comments can be other than ASCII, so an 8-bit encoding does no harm.
    """
    check_size(source)
    return open(source.path, encoding=encoding_of(source), errors="replace")


def contents(source: Source) -> str:
    with opened(source) as file:
        text = file.read()
    if "\0" in text:
        raise Error("it holds NUL bytes, so it is not text; if it should be, save it as UTF-8")
    return text.removesuffix("\x1a")  # DOS ends a file with this


def without_comments(text: str, path: str) -> str:
    """The text without comments and the spaces that group digits, every line where it was."""
    if not text.isascii():
        text = re.sub(r"(?<=\d)[\xa0\u202f](?=\d{3})", "", text)
    last = max(text.rfind(mark) for mark in ("#", "%", "//", "/*", "*/"))
    if last < 0:
        return text
    end = text.find("\n", last) + 1 or len(text)  # usually only the first lines need the search
    if _ENDIF.search(text, 0, end) and (condition := _CONDITION.search(text)):
        raise error_at(text, condition.start(), path, f"this is a condition of C; {C_ADVICE}")

    def blank(comment: re.Match[str]) -> str:
        if comment["end"] == "":
            raise error_at(text, comment.start(), path, "this comment never ends; close it with */")
        return comment["quoted"] or "\n" * comment[0].count("\n") or " "

    return _COMMENT.sub(blank, text[:end]) + text[end:]


def is_blank(line: str) -> bool:
    return _BLANK.fullmatch(line) is not None


def error_at(text: str, index: int, path: str, message: str) -> Error:
    return Error(message, Location(path, text.count("\n", 0, index) + 1))
