"""Loads the definitions of a format from its library, without the rest of that library."""

from __future__ import annotations

import sys
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import Any

from paramgen.core.late import Late


@cache
def schema(package: str, module: str) -> Any:
    """A module that needs nothing else of its package, which is an extra of the same name.

    An ordinary import runs the whole package first, numpy included. For onnx that adds about half
    a second, which is several times a whole build.
    """
    name = f"{package}.{module}"
    home = None if package in sys.modules else find_spec(package)
    spec = home and PathFinder.find_spec(name, home.submodule_search_locations or [])
    if not spec or not spec.loader:
        return Late(name, package)
    loaded = module_from_spec(spec)
    spec.loader.exec_module(loaded)
    return loaded
