"""The SCons tool: `env.Tool(paramgen.scons_tool)`. docs/scons.md is its manual.

PARAMGEN_TARGET     the manifest's target; needed if it has several
PARAMGEN_VARIABLES  a dict of values for the manifest's variables
PARAMGEN_EMIT       object (default), c, asm or llvm
PARAMGEN_DIR        the folder for generated files
PARAMGEN_LABEL      a pack's label
PARAMGEN_ADDRESS    the address for a pack named .hex, .srec or .uf2
PARAMGEN_FAMILY     the chip for a .uf2
PARAMGEN_HEX        the address for a pack in Intel HEX
PARAMGENCOMSTR      what to print in place of each command
"""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import SCons.Errors
import SCons.Node
import SCons.Util

from paramgen.core.errors import Error
from paramgen.core.late import Late
from paramgen.emit import output_names

from .linking import adapt_linkers, mark_runtime
from .step import COMPILER, Step, as_compiles_do, outputs_folder, variables_of

vocabulary = Late("paramgen.plan.vocabulary")

_COMPILE_DATA = {
    ".S": f"{COMPILER} -w -Wa,-I$SOURCE.dir -c $SOURCE -o $TARGET",
    ".ll": f"{COMPILER} -w -c -x ir $SOURCE -o $TARGET",
}
_GNU_TOOLS = {
    "CXX": "g++",
    "AS": "as",
    "AR": "ar",
    "RANLIB": "ranlib",
    "OBJCOPY": "objcopy",
    "SIZE": "size",
}


def generate(env: Any) -> None:
    for method in (Params, ParamTargets, ParamPack, ParamVerify):
        env.AddMethod(method)


def Params(env: Any, manifest: Any, **overrides: Any) -> Any:
    """The objects for a manifest, the runtime's included. Its header goes on the include path."""
    local, node = env.Override(overrides), _file(env, manifest)
    emit = local.subst("$PARAMGEN_EMIT") or "object"
    with _user_errors():
        names = output_names(node.name, emit)
    request = node, local.subst("$PARAMGEN_TARGET"), emit, variables_of(local), repr(overrides)
    for owner, earlier, objects in node.fs.Top.attributes.__dict__.setdefault("paramgen", []):
        if owner is env and earlier == request:
            return objects
        if owner is env and output_names(earlier[0].name, emit).header == names.header:
            raise SCons.Errors.UserError(
                f"this environment already has a {names.header}, from {earlier[0]}; "
                "give each variant its own with env.Clone()"
            )
    folder = _folder(local, node)
    files = [folder.File(f"./{name}") for name in names.all()]
    step = Step(local, node, "build", "-q", "--emit", emit, "-o", folder)
    header, table, data, *_, runtime_header, runtime = step.declare(files)
    # SCons must not delete these first, so that they keep their times if they do not change.
    env.Precious(header, runtime_header, runtime)
    env.Prepend(CPPPATH=[folder])

    objects = SCons.Node.NodeList([_object(local, file) for file in (table, data, runtime)])
    mark_runtime(local, objects[-1])
    adapt_linkers(env)
    node.fs.Top.attributes.paramgen.append((env, request, objects))
    return objects


def ParamTargets(env: Any, manifest: Any) -> dict[str, Any]:
    """A clone of the environment for each of a manifest's targets, with its toolchain."""
    with _user_errors():
        node = _file(env, manifest).srcnode().rfile()
        path = os.path.relpath(node.get_abspath())
        targets = vocabulary.read_manifest(path, variables=variables_of(env)).targets
    clones = {}
    for name, target in targets.items():
        clone = clones[name] = env.Clone()
        clone["PARAMGEN_TARGET"] = name.replace("$", "$$")
        if target.compiler:
            if "msvc" in clone["TOOLS"]:
                clone = clones[name] = clone.Clone(tools=["gcc", "g++", "gnulink", "ar"])
                clone.Replace(CCFLAGS=[], LINKFLAGS=[], OBJSUFFIX=".o")
            clone["CC"] = _literal(target.compiler)
            found = not clone.WhereIs(target.compiler[0]) and shutil.which(target.compiler[0])
            if found:  # SCons' own PATH is a short default
                clone.AppendENVPath("PATH", os.path.dirname(found))
        if target.toolchain:
            for variable, tool in _GNU_TOOLS.items():
                clone[variable] = _literal([target.prefix + tool])
        elif not target.compiler and name != "host":
            clone["CC"] = _NoCompiler(f"{target.at['']}: error: target {name!r}")
        clone.Append(CCFLAGS=_flags(clone, "CCFLAGS", target.flags))
        clone.Append(LINKFLAGS=_flags(clone, "LINKFLAGS", target.flags + target.link_flags))
    return clones


def ParamPack(env: Any, target: Any, manifest: Any, **overrides: Any) -> Any:
    """A pack of a manifest's tensors."""
    local, pack = env.Override(overrides), _file(env, target)
    arguments = ["-q", "-o", pack, f"--label={local.get('PARAMGEN_LABEL', '')}"]
    for option in "hex", "address", "family":
        if (value := local.get(f"PARAMGEN_{option.upper()}")) is not None:
            arguments.append(f"--{option}={value}")
    return Step(local, _file(env, manifest), "pack", *arguments).declare([pack])


def ParamVerify(env: Any, manifest: Any, image: Any, **overrides: Any) -> Any:
    """A step that fails unless a linked image holds the manifest's tensors."""
    node, image = _file(env, manifest), _file(env, image)
    stamp = image.dir.File(f"./{image.name}.{node.name}.verified")
    step = Step(env.Override(overrides), node, "verify", image, "--stamp", stamp)
    return step.declare([stamp], [image])


@contextmanager
def _user_errors() -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise SCons.Errors.UserError(f"\n{error}") from None


class _NoCompiler:
    """Stands for $CC, and fails only if that target is really built."""

    def __init__(self, subject: str) -> None:
        self._subject = subject

    def __call__(self, target: Any, source: Any, env: Any, for_signature: bool) -> str:
        raise SCons.Errors.UserError(f"{self._subject} needs a `toolchain` or `cc`, or set its CC")


def _file(env: Any, given: Any) -> Any:
    return env.arg2nodes(given, env.fs.File)[0].disambiguate()


def _literal(words: Any) -> list[str]:
    return [word.replace("$", "$$") for word in words]


def _flags(env: Any, variable: str, words: Any) -> Any:
    """Flags to append. A variable that is one string first becomes a list of its words."""
    if isinstance(env.get(variable), str):
        env[variable] = SCons.Util.CLVar(env[variable])
    return _literal(words)


def _folder(env: Any, manifest: Any) -> Any:
    """A folder that no other call has: each variant gets its own outputs."""
    parent = outputs_folder(env)
    parts = os.path.splitext(manifest.name)[0], env.subst("$PARAMGEN_TARGET")
    name = re.sub(r"[^\w.-]", "_", "-".join(filter(None, parts)))
    folder, number = parent.Dir(name), 1
    while folder.File("paramgen.h").has_builder():
        number += 1
        folder = parent.Dir(f"{name}-{number}")
    return folder


def _object(env: Any, source: Any) -> Any:
    """A generated file's object. That of a C file can also give its twin for a shared library."""

    def target(suffix: str) -> Any:
        return source.dir.File(f"./{source.name}{env.subst(suffix) or '.o'}")

    if source.suffix == ".c":
        node = env.Object(target("$OBJSUFFIX"), source)[0]
        node.attributes.paramgen_shared = cache(
            lambda: env.SharedObject(target(".pic$SHOBJSUFFIX"), source)[0]
        )
        return node
    node = source
    if source.suffix in _COMPILE_DATA:
        command = as_compiles_do(env, _COMPILE_DATA[source.suffix])
        node = env.Command(target("$OBJSUFFIX"), source, command)[0]
    node.attributes.shared = True  # the data holds no addresses
    return node
