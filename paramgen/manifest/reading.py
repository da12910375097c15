"""The definition of the keys that say how to read an entry's file."""

from __future__ import annotations

import re
from typing import Any

from paramgen.core import limits
from paramgen.core.errors import Error, Location
from paramgen.manifest.kinds import (
    DTYPE,
    IDENTIFIER,
    SIZE,
    TEXT,
    Fields,
    choice,
    integer,
    many,
    scalar,
    table,
    then,
)
from paramgen.manifest.model import Options, Reading


def _path(text: str, _: Location) -> str:
    if control := re.search(r"[\x00-\x1f\x85\xa0\u2028\u2029]", text):
        letters = dict(zip("\a\b\v\f\x1b\x85\xa0\u2028\u2029", "abvfeN_LP", strict=True))
        escape = f"\\{letters[control[0]]}" if control[0] in letters else repr(control[0])[1:-1]
        raise Error(
            f"this path holds the escape {escape}, since a backslash in double quotes starts one; "
            "use single quotes or `/`"
        )
    return text.replace("\\", "/")


def _column(text: str, _: Location) -> str | int:
    return int(text) if re.fullmatch(r"[0-9]{1,9}", text) else text


PATH = then(TEXT, _path)
BYTEORDER = choice("little", "big")
_RADIX = scalar(
    "2, 8, 10 or 16", {"2": 2, "8": 8, "10": 10, "16": 16}.get, {"enum": [2, 8, 10, 16]}
)

READING: Fields = {
    "offset": (SIZE, "where the tensor starts in a raw file"),
    "stored_as": (DTYPE, "the element type in a raw file; default: the entry's dtype"),
    "byteorder": (BYTEORDER, "of a raw file; default little"),
    "columns": (many(then(TEXT, _column)), "a table's columns, by title or by number from 0"),
    "header": (integer(0, limits.TEXT_BYTES), "the number of rows above a table's data"),
    "decimal": (choice("point", "comma"), "a table's decimal mark"),
    "radix": (_RADIX, "read bare words in this base, as bit patterns of the dtype"),
    "sheet": (TEXT, "a workbook's sheet"),
    "cells": (TEXT, "a range of a table, such as B2:D9"),
    "defines": (table(IDENTIFIER, TEXT), "macros for a C source"),
    "include_dirs": (many(PATH), "where a C source's headers are, relative to the manifest"),
}


def take_reading(values: dict[str, Any], options: Options) -> Reading:
    """Remove the keys of `READING` from an entry's values, and give them as a `Reading`."""
    given = {key: values.pop(key) for key in READING if key in values}
    return Reading(
        **given, dtype=options["dtype"], shape=options["shape"], quantizes=bool(options["quantize"])
    )
