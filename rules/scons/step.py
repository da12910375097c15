"""One run of paramgen as a step of an SCons build: its inputs, its signature and its command."""

from __future__ import annotations

import hashlib
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import SCons.Action
import SCons.Errors
import SCons.Node.FS
import SCons.Scanner
import SCons.Script
import SCons.Subst
import SCons.Util

from paramgen.core import installed
from paramgen.core.inputs import Folder, folder_at
from paramgen.core.late import Late
from paramgen.core.stamps import Stamp, changed_error
from paramgen.emit.description import NAMES_A_CORE, NAMES_A_PROCESSOR

from .digests import Digests

jobs = Late("paramgen.plan.job")  # a build with nothing to do needs none of it

COMPILER = "$CC $CFLAGS $CCFLAGS $_CCCOMCOM"


class Step:
    """Runs `paramgen VERB MANIFEST ARGUMENTS` in a process of its own, so that -j scales.

    Weights that the build makes are ordinary dependencies. The others are not nodes at all:
    their digests are part of the action's signature.
    """

    def __init__(self, env: Any, manifest: Any, verb: str, *arguments: Any) -> None:
        self._env, self._manifest, self._verb, self._arguments = env, manifest, verb, arguments
        self._target = env.subst("$PARAMGEN_TARGET") or None
        self._variables = variables_of(env)
        self._record = outputs_folder(env).File(".digests.json")
        self._digests = _digests(self._record.get_abspath())
        self._signed = ""
        # The stamp and digest of each file that `_signed` covers, by path.
        self._versions: dict[str, tuple[Stamp, str]] = {}

    def declare(self, targets: Sequence[Any], sources: Sequence[Any] = ()) -> Any:
        action = SCons.Action.Action(_run, _describe, varlist=["PARAMGEN_SIGNATURE"])
        self._first = targets[0]
        nodes = self._env.Command(
            targets,
            [self._manifest, *sources],
            action,
            target_scanner=SCons.Scanner.ScannerBase(self._scan),
            source_scanner=None,
            PARAMGEN_SIGNATURE=self._signature,
            PARAMGEN_STEP=self,
        )
        self._env.Clean(nodes, self._record)
        for node in nodes:
            self._hash_once(node, "sha256")
        return nodes

    def _hash_once(self, node: Any, algorithm: str) -> None:
        if type(node) is SCons.Node.FS.File:
            node.__class__ = _DigestedFile
            node.attributes.paramgen_digest = partial(self._digests.digest, algorithm=algorithm)

    def _node(self, name: str) -> Any:
        """The node for a file that the manifest names.

        A `..` may lead out of a variant folder, or out of the folder that a symbolic link points
        to.
        """
        made, folder = _entry(self._manifest.dir, name), self._manifest.dir.srcnode()
        if made.has_builder():
            return made
        if name.startswith("../"):
            folder = folder.Dir(os.path.realpath(folder.get_abspath()))
        return _real(_entry(folder, name))

    def _inputs(self) -> dict[str, Any]:
        manifest = _real(self._manifest).get_abspath()

        def locate(name: str) -> str:
            return str(self._node(name).get_abspath())

        def compute() -> list[str]:
            job = jobs.Job(manifest, self._target, locate=locate, variables=self._variables)
            return list(jobs.list_inputs(job._replace(list_folder=self._list_folder)))

        def state(name: str) -> str:
            if name.endswith("/"):
                return "/".join(sorted(self._list_folder(name.rstrip("/") or "/").names))
            return self._digests.digest(locate(name))

        def basis(names: list[str]) -> list[str]:
            return [_own_digest(), self._digests.digest(manifest), *map(state, names)]

        key = f"inputs of {self._target}:{manifest}:{self._variables}"
        names = self._digests.remember(key, compute, basis)
        return {name: self._node(name) for name in names if not name.endswith("/")}

    def _list_folder(self, name: str) -> Folder:
        """A folder of the sources, with the files that the build makes in it."""
        made = self._manifest.dir.Dir(name if os.path.isabs(name) else f"./{name}")
        source = os.path.join(self._manifest.dir.srcnode().get_abspath(), name)
        also = [
            node.name + "/" * isinstance(node, SCons.Node.FS.Dir)
            for folder in (made, made.srcnode())
            for key, node in folder.entries.items()
            if key not in (".", "..") and node.has_builder()
        ]
        return folder_at(source, also)

    def _scan(self, node: Any, env: Any, path: object) -> list[Any]:
        node.get_executor().cleanup()  # forgets a signature from before the manifest was made
        made = [node.disambiguate() for node in self._inputs().values() if node.has_builder()]
        for each in made:  # SCons may have hashed it already, and the two must agree
            self._hash_once(each, SCons.Util.get_current_hash_algorithm_used())
        return made

    def _signature(self, target: Any, source: Any, env: Any, for_signature: bool) -> str:
        """The step's signature.

        It is frozen once the step starts, so that weights which change during the run do not pass
        as built.
        """
        if not self._signed or self._first.get_state() < SCons.Node.executing:
            self._signed = self._sign(target, source, env)
        return self._signed

    def _sign(self, target: Any, source: Any, env: Any) -> str:
        words = env.subst_list(COMPILER, SCons.Subst.SUBST_SIG, target, source)[0]
        programs = (env.WhereIs(str(word)) for word in env.subst_list("$CC")[0])
        nodes = {"": _real(self._manifest), **self._inputs()}
        paths = {name: n.get_abspath() for name, n in nodes.items() if not n.has_builder()}
        self._versions = {
            path: self._version(path) for path in paths.values() if os.path.isfile(path)
        }
        facts = [
            _own_digest(),
            self._verb,
            self._target,
            self._variables,
            [word for word in self._arguments if isinstance(word, str)],
            list(map(str, words)),
            [self._digests.digest(program) for program in programs if program],
            [(name, self._digests.digest(path)) for name, path in paths.items()],
        ]
        return hashlib.sha256(ascii(facts).encode()).hexdigest()

    def _version(self, path: str) -> tuple[Stamp, str]:
        """A file's stamp without what a hard link changes, and its digest.

        SCons fills a variant folder with hard links, and each link changes the source's ctime.
        """
        return Stamp.of(path)._replace(ctime_ns=0, links=0), self._digests.digest(path)

    def describe(self) -> str:
        target = f" -t {self._target}" if self._target else ""
        return f"paramgen {self._verb} {_real(self._manifest).get_path(self._top)}{target}"

    @property
    def _top(self) -> Any:
        return self._manifest.fs.Top

    def run(self, target: Any, source: Any, env: Any) -> int:
        """Run the step.

        It fails if an input changed meanwhile, since SCons records the signature from before the
        run.
        """
        self._signature(target, source, env, True)
        status = self._run_command(target, source, env)
        for path, version in self._versions.items() if status == 0 else ():
            if not os.path.isfile(path) or self._version(path) != version:
                for node in target:
                    node.remove()
                raise SCons.Errors.BuildError(target[0], changed_error(path).message)
        return status

    def _run_command(self, target: Any, source: Any, env: Any) -> int:
        def text(word: Any) -> str:
            return word if isinstance(word, str) else os.path.join(".", word.get_path(self._top))

        manifest = _real(self._manifest)
        words = [self._verb, manifest.get_path(self._top), *map(text, self._arguments)]
        words += [f"--target={self._target}"] if self._target else []
        words += [f"--set={name}={value}" for name, value in self._variables.items()]
        for name, node in self._inputs().items():
            if node is not _entry(manifest.dir, name):
                words += ["--optional-input", os.path.join(".", name), text(node)]
        # The compiler's words go through the shell, exactly as they do when SCons compiles. Ours
        # go around it, in the program: no quoting stops cmd.exe from expanding a label's %NAME%.
        program = (
            f"import sys; sys.path[0] = {os.path.dirname(installed.PACKAGE)!a}; "
            f"sys.path += {sys.path!a}; sys.argv[1:1] = {words!a}; "
            "from paramgen.cli import run; run()"
        )
        _check_cpu(*(env.subst(flags, 0, target, source) for flags in (COMPILER, "$CXXFLAGS")))
        command = as_compiles_do(env, COMPILER)
        compiler, *clean_up = (
            SCons.Subst.escape_list(line, env.get("ESCAPE", str))
            for line in env.subst_list(command, SCons.Subst.SUBST_CMD, target, source)
        )
        join = subprocess.list2cmdline if os.name == "nt" else shlex.join
        variables = {
            key: os.pathsep.join(map(str, env.Flatten([value])))
            for key, value in env["ENV"].items()
        }
        shell = partial(subprocess.run, shell=True, env=variables, cwd=self._top.get_abspath())
        line = " ".join([join([sys.executable, "-", "--cc"]), *compiler])
        status = shell(line, input=program.encode()).returncode
        for words in clean_up:  # An older SCons adds a command that removes its response file.
            shell(" ".join(words))
        return status


def as_compiles_do(env: Any, command: str) -> str:
    """A command with the compiler's flags, in a response file if the environment uses those."""
    return f"${{TEMPFILE({command!r})}}" if "TEMPFILE" in str(env.get("CCCOM")) else command


def variables_of(env: Any) -> dict[str, str]:
    """$PARAMGEN_VARIABLES: a mapping, or words of the form name=value. SCons expands none."""
    given = env.get("PARAMGEN_VARIABLES") or {}
    if not SCons.Util.is_Dict(given):
        words = list(map(str, SCons.Util.Split(given)))
        if not all("=" in word for word in words):
            raise SCons.Errors.UserError(f"PARAMGEN_VARIABLES is {given!r}; give it a dict")
        given = dict(word.split("=", 1) for word in words)
    return {str(name): str(value) for name, value in sorted(given.items())}


def outputs_folder(env: Any) -> Any:
    here = env.Dir(".")
    default = "paramgen" if here.srcnode() is not here else "build/paramgen"
    if env.get("BUILDPATH"):  # modm compiles every source that it finds outside this folder
        default = "$BUILDPATH/paramgen"
    return env.Dir(env.get("PARAMGEN_DIR") or default)


def _check_cpu(c: str, cxx: str) -> None:
    cpu = re.search(NAMES_A_CORE, cxx)
    if cpu and not cpu[0].endswith("=native") and not re.search(NAMES_A_PROCESSOR, c):
        raise SCons.Errors.UserError(
            f"paramgen writes C, and only CXXFLAGS has {cpu[0]}; move the CPU's flags to CCFLAGS"
        )


def _run(target: Any, source: Any, env: Any) -> int:
    return int(env["PARAMGEN_STEP"].run(target, source, env))


def _describe(target: Any, source: Any, env: Any) -> str:
    return str(env.subst("$PARAMGENCOMSTR", 0, target, source) or env["PARAMGEN_STEP"].describe())


def _entry(folder: Any, name: str) -> Any:
    return folder.Entry(name if os.path.isabs(name) else f"./{name}")  # `#` would mean the top


def _real(node: Any) -> Any:
    """The node that the build makes, or else its source outside the variant folder."""
    if node.has_builder():
        return node
    source = node.srcnode()
    if source.has_builder() or os.path.exists(source.get_abspath()):
        return source
    return source.disambiguate().rfile() if source.fs.Top.getRepositories() else source


class _DigestedFile(SCons.Node.FS.File):  # type: ignore[misc]
    """A file that may be large, and so is hashed only when it has changed."""

    __slots__ = ()

    def get_max_drift_csig(self) -> str | None:
        return self.attributes.paramgen_digest(self.get_abspath()) or None


@cache
def _digests(path: str) -> Digests:
    return Digests(path, SCons.Action.execute_actions and not SCons.Script.GetOption("clean"))


@cache
def _own_digest() -> str:
    """A digest of paramgen's own files.

    An upgrade changes it, and moving the installation does not.
    """
    digest = hashlib.sha256()
    for path in installed.own_files():
        with open(path, "rb") as file:
            digest.update(file.read())
    return digest.hexdigest()
