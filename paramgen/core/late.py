"""Imports that wait until they are needed.

Importing numpy or a format's library takes longer than a small build, so a module that every
build loads reaches them through here. There are no imports inside functions.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from paramgen.core.errors import Error


class Late:
    """Stands for a module, and imports it when one of its names is first used.

    `extra` names the extra that installs an optional library, for the error if it is missing.
    """

    def __init__(self, module: str, extra: str | None = None) -> None:
        self._module, self._extra = module, extra

    def __getattr__(self, name: str) -> Any:
        try:
            module = import_module(self._module)
        except ImportError as error:
            if self._extra is None:
                raise
            raise Error(
                f"this needs the optional library {error.name or self._module!r} ({error}); "
                f'run `pip install ".[{self._extra}]"` in paramgen\'s source folder, '
                f"or add [{self._extra}] to the wheel or URL that you installed"
            ) from None
        setattr(self, name, value := getattr(module, name))
        return value


def load(reference: str) -> Any:
    """Import and return the function that a text of the form `module:function` names."""
    module, name = reference.split(":")
    return getattr(import_module(module), name)


if TYPE_CHECKING:
    import hashlib as hashlib
    from concurrent import futures as futures

    import numpy

    from paramgen.core import arrays as arrays

    np = numpy
else:
    np, arrays = Late("numpy"), Late("paramgen.core.arrays")
    futures, hashlib = Late("concurrent.futures"), Late("hashlib")
