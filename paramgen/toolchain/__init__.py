"""A target's facts, from compiling a probe with its own compiler and flags."""

from __future__ import annotations

import os
import shlex
from tempfile import TemporaryDirectory
from threading import Thread
from typing import NamedTuple

from paramgen.errors import Error, blame
from paramgen.installed import PROBE
from paramgen.manifest.model import Target
from paramgen.toolchain.compiler import run_compiler
from paramgen.toolchain.facts import Facts, read_probe


class Toolchain(NamedTuple):
    """What the build system knows. It wins over the manifest."""

    command: tuple[str, ...] = ()  # the compiler with all its flags
    probe: str | None = None  # the path of probe.c's object, if the build system compiled it


def find_facts(target: Target, given: Toolchain, needs_compiler: bool) -> Facts:
    """Where no compiler is needed, the target's `byteorder` stands in for one that fails."""
    at = target.at.get("cc") or target.at.get("toolchain") or target.at[""]
    with blame(at, f"target {target.name!r}"):
        try:
            facts = _ask(target, given)
        except Error:
            if needs_compiler or target.byteorder is None:
                raise
            return Facts(target.byteorder)
    if target.byteorder not in (None, facts.byteorder):
        raise Error(
            f"`byteorder` says {target.byteorder}, but the compiler is {facts.byteorder}-endian; "
            "correct it or the flags",
            target.at["byteorder"],
        )
    return facts


class Probing(Thread):
    """`find_facts`, while the caller opens the weights files. Join it, whatever happens."""

    def __init__(self, target: Target, given: Toolchain, needs_compiler: bool) -> None:
        super().__init__()
        self._request = target, given, needs_compiler
        self._outcome: Facts | Exception

    def run(self) -> None:
        try:
            self._outcome = find_facts(*self._request)
        except Exception as error:
            self._outcome = error

    def facts(self) -> Facts:
        self.join()
        if isinstance(self._outcome, Exception):
            raise self._outcome
        return self._outcome


def _ask(target: Target, given: Toolchain) -> Facts:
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
