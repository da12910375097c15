"""Put tensors into firmware flash. Names are imported on first use, to keep start-up short."""

from __future__ import annotations

import sys
from importlib import import_module, util
from typing import TYPE_CHECKING, Any

from paramgen.core.errors import Error
from paramgen.core.installed import rules as _rules

if TYPE_CHECKING:
    from paramgen.api import DeviceTensor, build, load, pack
    from paramgen.api.running import run

__version__ = "0.2.0"
__all__ = ["DeviceTensor", "Error", "build", "load", "pack", "run", "scons_tool"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'paramgen' has no attribute {name!r}")
    return getattr(import_module("paramgen.api.running" if name == "run" else "paramgen.api"), name)


def scons_tool(env: Any) -> None:
    """For `env.Tool(paramgen.scons_tool)`."""
    # The rules are a package of their own, beside this one in a checkout and inside it in a wheel.
    if "paramgen_scons" not in sys.modules:
        spec = util.spec_from_file_location("paramgen_scons", _rules("scons", "__init__.py"))
        assert spec and spec.loader
        sys.modules[spec.name] = util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[spec.name])
    sys.modules["paramgen_scons"].generate(env)
