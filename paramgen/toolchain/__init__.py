"""A target's facts, from compiling a probe with its own compiler and flags."""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable
from tempfile import TemporaryDirectory
from threading import Thread
from typing import NamedTuple

from paramgen.core.errors import Error, Location, blame
from paramgen.core.installed import PROBE
from paramgen.manifest.model import Target
from paramgen.toolchain import elf
from paramgen.toolchain.compiler import run_compiler
from paramgen.toolchain.facts import Facts, read_probe


class Toolchain(NamedTuple):
    """The compiler as the build system gives it. This wins over the manifest."""

    command: tuple[str, ...] = ()  # the compiler with all its flags
    probe: str | None = None  # the path of probe.c's object, if the build system compiled it


def compilers_facts(target: Target, given: Toolchain) -> Facts:
    """The facts from the target's compiler, which must work."""
    return _agreed(target, _ask(target, given))


def facts_or_byteorder(target: Target, given: Toolchain) -> Facts:
    """For work that needs no compiler: the target's `byteorder` stands in for one that fails."""
    try:
        facts = _ask(target, given)
    except Error:
        if target.byteorder is None:
            raise
        return Facts(target.byteorder)
    return _agreed(target, facts)


def facts_if_askable(target: Target, given: Toolchain) -> Facts | None:
    """The facts, or None if the compiler that the manifest names does not run here.

    A failure of the build system's own compiler is still an error.
    """
    if any(given):
        return facts_or_byteorder(target, given)
    try:
        return _ask(target, given)
    except Error:
        return None


def facts_for_pack(target: Target, given: Toolchain) -> Facts:
    """The facts for a pack, which must not come from the build machine's compiler by mistake.

    A pack is never linked, so nothing later would notice that.
    """
    facts = facts_or_byteorder(target, given)
    if target.model and facts.instruction_set is None:
        raise Error(
            f"a model's weights are laid out for the target's processor, and the compiler of "
            f"target {target.name!r} cannot be asked which that is; make the pack where it runs",
            _place(target),
        )
    is_settled = target.byteorder and not target.model
    if is_settled or not (any(given) and target.compiler and is_this_machine(facts)):
        return facts
    named = facts_if_askable(target, Toolchain())
    if named is None:
        found = f"cannot be asked for its {'processor' if target.model else 'byte order'}"
    elif named.byteorder != facts.byteorder:
        found = f"is {named.byteorder}-endian"
    elif target.model and named.instruction_set != facts.instruction_set:
        found = "needs the model's weights in another layout"
    else:
        return facts
    other_way = "" if named or target.model else ", or give the target its `byteorder`"
    raise Error(
        f"this pack is being made with the build machine's compiler, but target "
        f"{target.name!r} names {target.compiler[0]}, which {found}; make the pack with the "
        f"target's compiler{other_way}",
        _place(target),
    )


def is_this_machine(facts: Facts) -> bool:
    return facts.abi is None or elf.is_this_machine(facts.abi.header.machine)


class Probing(Thread):
    """Finds a target's facts while the caller opens the weights files."""

    def __init__(self, find: Callable[[], Facts]) -> None:
        super().__init__()
        self._find = find
        self._outcome: Facts | Exception

    def __enter__(self) -> Probing:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.join()

    def run(self) -> None:
        try:
            self._outcome = self._find()
        except Exception as error:
            self._outcome = error

    def facts(self) -> Facts:
        self.join()
        if isinstance(self._outcome, Exception):
            raise self._outcome
        return self._outcome


def _agreed(target: Target, facts: Facts) -> Facts:
    if target.byteorder not in (None, facts.byteorder):
        raise Error(
            f"`byteorder` says {target.byteorder}, but the compiler is {facts.byteorder}-endian; "
            "correct it or the flags",
            target.at["byteorder"],
        )
    return facts


def _place(target: Target) -> Location:
    return target.at.get("cc") or target.at.get("toolchain") or target.at[""]


def _ask(target: Target, given: Toolchain) -> Facts:
    with blame(_place(target), f"target {target.name!r}"):
        if given.probe:
            with open(given.probe, "rb") as file:
                return read_probe(file.read(), given.command)
        command = given.command or (*_compiler(target), *target.flags)
        with TemporaryDirectory() as folder:
            return read_probe(run_compiler(command, folder, PROBE), command)


def _compiler(target: Target) -> tuple[str, ...]:
    if target.compiler:
        return target.compiler
    if target.name == "host":
        windows = os.name == "nt"
        named = shlex.split(os.environ.get("CC", ""), posix=not windows)
        return tuple(named) or ("gcc" if windows else "cc",)
    raise Error(
        "no compiler is named, and only a target called `host` may assume this machine's; add "
        "`toolchain` or `cc`, or use the `c` emitter and give the target a `byteorder`"
    )
