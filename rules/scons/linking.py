"""What SCons' own linking builders must do with the objects that `Params` gives."""

from __future__ import annotations

import os
import re
import sys
from typing import Any

_SHARED = ("SharedLibrary", "LoadableModule")
_AFTER_LIBRARIES = " $_PARAMGEN_ARCHIVE"


def adapt_linkers(env: Any) -> None:
    for name in ("Program", "StaticLibrary", *_SHARED):
        builder = env["BUILDERS"].get(name)
        if builder is not None and not isinstance(builder.emitter, _LinkEmitter):
            builder.emitter = _LinkEmitter(builder.emitter, name)


def mark_runtime(env: Any, runtime: Any) -> None:
    """Says which object is the runtime, and in which environment it was compiled."""
    runtime.attributes.paramgen_runtime = env


class _LinkEmitter:
    """Keeps only the first manifest's runtime, and gives each kind of link what suits it."""

    def __init__(self, earlier: Any, builder: str) -> None:
        self._earlier, self._builder = earlier, builder

    def __call__(self, target: Any, source: Any, env: Any) -> tuple[Any, Any]:
        if self._earlier:
            target, source = self._earlier(target, source, env)
        nodes = env.arg2nodes(source)
        places = [i for i, n in enumerate(nodes) if hasattr(n.attributes, "paramgen_runtime")]
        archive = _archive(nodes[places[0]]) if places and self._builder == "Program" else None
        if archive is None:
            return target, [self._suited(n) for i, n in enumerate(nodes) if i not in places[1:]]
        # A linker takes from an archive only what the earlier inputs need. Both objects and
        # libraries may need the runtime, and it may need a C library. So it goes both before the
        # libraries and after them.
        env.arg2nodes(target)[0].attributes.paramgen_archive = archive
        libraries = env.get("_LIBFLAGS")
        if isinstance(libraries, str) and _AFTER_LIBRARIES not in libraries:
            env["_LIBFLAGS"], env["_PARAMGEN_ARCHIVE"] = libraries + _AFTER_LIBRARIES, _archive_of
        return target, [*(n for i, n in enumerate(nodes) if i not in places), archive]

    def _suited(self, node: Any) -> Any:
        swap = self._builder in _SHARED and hasattr(node.attributes, "paramgen_shared")
        return node.attributes.paramgen_shared() if swap else node


def _archive_of(target: Any, source: Any, env: Any, for_signature: bool) -> list[Any]:
    archive = getattr(target[0].attributes, "paramgen_archive", None) if target else None
    return [archive] if archive else []


def _archive(runtime: Any) -> Any:
    """The runtime as a library, which costs nothing unless it is used; or else None."""
    attributes = runtime.attributes
    if not hasattr(attributes, "paramgen_library"):
        env, attributes.paramgen_library = attributes.paramgen_runtime, None
        if _can_archive(env):
            name = env.subst("${LIBPREFIX}paramgen$LIBSUFFIX")
            (attributes.paramgen_library,) = env.StaticLibrary(runtime.dir.File(name), [runtime])
    return attributes.paramgen_library


def _can_archive(env: Any) -> bool:
    """Whether there is an archiver that can index the compiler's objects.

    On Linux, any archiver reads any ELF file.
    """
    archiver, compiler = env.subst("$AR").split()[-1:], env.subst("$CC").split()[-1:]
    if not archiver or "StaticLibrary" not in env["BUILDERS"]:
        return False
    # A project that never makes libraries may have set $AR to something else, such as `false`.
    if not re.search(r"(ar|lib)[-.\d]*(exe)?$", archiver[0]):
        return False
    if not (env.WhereIs(archiver[0]) or os.path.isfile(archiver[0])):
        return False
    if "-flto" in env.subst("$CFLAGS $CCFLAGS"):  # It drops unused code by itself.
        return False
    toolchain = re.sub(r"(gcc-|llvm-)?(ar|lib)(\.exe)?$", "", os.path.basename(archiver[0]))
    own = re.sub(r"(gcc|cc|clang|cl)[-.\d]*(exe)?$", "", os.path.basename("".join(compiler)))
    return sys.platform == "linux" or toolchain == own
