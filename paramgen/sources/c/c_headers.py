"""Finds what a C source includes. The standard headers are built in, so every host agrees."""

from __future__ import annotations

import math
import os
import posixpath
import sys

from paramgen.sources.source import Source


def _ranges(**bits_by_name: int) -> dict[str, str]:
    """Macros such as INT16_MIN, INT16_MAX and UINT16_MAX."""
    macros = {}
    for name, bits in bits_by_name.items():
        suffix = "LL" * (bits == 64)
        macros[f"{name}_MAX"] = f"{2 ** (bits - 1) - 1}{suffix}"
        macros[f"{name}_MIN"] = f"(-{name}_MAX - 1)"
        unsigned = "UCHAR" if name == "SCHAR" else f"U{name}"
        macros[f"{unsigned}_MAX"] = f"{2**bits - 1}{'U' * (bits >= 32)}{suffix}"
    return macros


# What <stdint.h> defines. It is there without being included.
PREDEFINED = _ranges(INT8=8, INT16=16, INT32=32, INT64=64) | {
    **{f"{name}_C(x)": "x" for name in ("INT8", "UINT8", "INT16", "UINT16", "INT32")},
    "UINT32_C(x)": "x##U",
    "INT64_C(x)": "x##LL",
    "UINT64_C(x)": "x##ULL",
    "SIZE_MAX": "UINT32_MAX",
    "__STDC__": "1",
    "__GNUC__": "12",  # many headers stop at an #error if they know no compiler
    "__has_include": "__has_include",
}
_MATH = {"PI": math.pi, "PI_2": math.pi / 2, "PI_4": math.pi / 4, "1_PI": 1 / math.pi}
_MATH |= {"2_PI": 2 / math.pi, "E": math.e, "SQRT2": math.sqrt(2), "SQRT1_2": math.sqrt(0.5)}
_MATH |= {"LN2": 0.6931471805599453, "LN10": 2.302585092994046}
_MATH |= {"LOG2E": 1.4426950408889634, "LOG10E": 0.4342944819032518}
_FLOAT = {"FLT_MAX": "0x1.fffffep127f", "FLT_MIN": "0x1p-126f", "FLT_EPSILON": "0x1p-23f"}
_FLOAT |= {f"DBL_{n.upper()}": repr(getattr(sys.float_info, n)) for n in ("max", "min", "epsilon")}
_STANDARD = {
    "limits": _ranges(SCHAR=8, SHRT=16, INT=32, LONG=32, LLONG=64) | {"CHAR_BIT": "8"},
    "math": {f"M_{name}": repr(value) for name, value in _MATH.items()},
    "float": _FLOAT,
}
_PLAIN = "stdint inttypes stddef stdbool stdalign stdlib stdio string assert"


def built_in(header: str) -> dict[str, str] | None:
    """The macros of a standard header, as C or C++ spells it. None for any other header."""
    stem = header.removesuffix(".h") if header.endswith(".h") else header.removeprefix("c")
    is_plain = stem in _PLAIN.split() or header in (
        "array",
        "vector",
        "avr/pgmspace.h",
        "pgmspace.h",
    )
    return {} if is_plain else _STANDARD.get(stem)


def find(header: str, beside: str | None, source: Source) -> Source | None:
    """A header in the folder of the file `beside` or in `include_dirs`. It becomes a build input.

    A source cannot reach outside its own folder, the manifest's and those of `include_dirs`.
    """
    home, given = posixpath.dirname(source.name), source.reading.include_dirs or ()
    roots = [posixpath.normpath(folder) for folder in (".", home, *given)]
    for folder in (*([] if beside is None else [posixpath.dirname(beside)]), *given):
        name = posixpath.normpath(posixpath.join(folder, header.replace("\\", "/")))
        if any(_is_within(name, root) for root in roots) and os.path.isfile(path_of(name, source)):
            return Source.find(name, source.inputs)
    return None


def path_of(name: str, source: Source) -> str:
    """The path that a header would have.

    Asking `inputs` would make the build depend on a file that may be missing.
    """
    home = posixpath.dirname(source.name) or "."
    if ".." in home.split("/") and source.path.endswith(source.name):
        return os.path.join(source.path.removesuffix(source.name), name)
    return os.path.join(os.path.dirname(source.path), os.path.relpath(name, home))


def _is_within(name: str, root: str) -> bool:
    if root == ".":
        return name.split("/")[0] not in ("", "..") and ":" not in name
    return name.startswith(f"{root}/") and ".." not in name[len(root) :].split("/")
