"""Large plain tables through numpy's parser. None means that the careful parser must decide."""

from __future__ import annotations

import mmap
import os
import re
import warnings
from collections.abc import Sequence

import numpy as np

from paramgen.arrays import Array
from paramgen.readers.numbers import EXACT
from paramgen.readers.text_style import Style


def from_file(path: str, head: list[str], style: Style, columns: Sequence[int]) -> Array | None:
    """The table in a file that starts with the lines `head`, without holding its text."""
    table = None
    if not re.search(r"[.eEnN]", head[style.start]):
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as view:
            signed_zero = re.search(rb"-0", view) is not None
        if not signed_zero:
            table = _load(os.path.abspath(path), style, columns, np.int64)
    return _floats(os.path.abspath(path), style, columns) if table is None else table


def from_lines(lines: list[str], style: Style, columns: Sequence[int]) -> Array | None:
    """The table in lines that have no comments, but may end with a separator."""
    if style.separator and lines[style.start].rstrip().endswith(style.separator):
        lines = [line.rstrip().removesuffix(style.separator) for line in lines]
    return _floats(lines, style, columns)


def _floats(rows: str | list[str], style: Style, columns: Sequence[int]) -> Array | None:
    table = _load(rows, style, columns, np.float64)
    if table is None:
        return None
    if not -EXACT < np.fmin.reduce(table, None) <= np.fmax.reduce(table, None) < EXACT:
        return None  # a large integer may have been rounded, or a number made infinite
    if (table[0] == np.floor(table[0])).all() and not np.isnan(table).any():
        whole = table.astype(np.int64)
        if np.array_equal(whole.astype(np.float64).view(np.int64), table.view(np.int64)):
            return whole
    return table


def _load(rows: str | list[str], style: Style, columns: Sequence[int], dtype: type) -> Array | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")  # older numpy only warns when it cuts 0.5 to 0
            table: Array = np.loadtxt(
                rows,
                dtype,
                comments=None,
                delimiter=style.separator,
                skiprows=style.start,
                ndmin=2,
                encoding="utf-8-sig",
            )
    except (ValueError, Warning):
        return None
    if table.shape[1] != style.width:
        return None
    return table if columns == range(style.width) else table[:, columns]
