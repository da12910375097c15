"""What a build read, for Make, Ninja and CMake: a list of files, and a check of their stamps."""

from __future__ import annotations

import os
import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress

from paramgen.core.errors import Error
from paramgen.core.late import hashlib
from paramgen.core.stamps import Stamp

# Make, Ninja or CMake misreads each of these, however it is escaped.
_UNREADABLE = re.compile(r"""[\x00-\x1f"#$%&'*:;<=>?\[\\\]^`|\x7f]|[) ]$|^~""")
_CMAKE_SPECIAL, _BACKSLASHED = re.compile(r'["$]'), r"\\\g<0>"


def rules(path: str, targets: Sequence[str], inputs: Sequence[str]) -> bytes:
    """The text of a depfile.

    The target that is written last is named first, since Ninja looks for that one.

    Each input also gets an empty rule, so that Make goes on when one is no longer there.
    """
    links = f"{path}.links"
    names = [_escape(_readable(_collapsible(name), links)) for name in dict.fromkeys(inputs)]
    rule = " \\\n  ".join([f"{' '.join(map(_escape, targets[::-1]))}:", *names])
    # Make would take the bare line `board=a/w.npy:` for an assignment, and CMake 3.21 takes a
    # colon that ends a line for a part of the name.
    empty = (f"${{strip {name}}}: " if "=" in name else f"{name}: " for name in names)
    return os.fsencode("\n".join([rule, "", *empty, ""]))


def checks(path: str, stamps: Mapping[str, Stamp], host: str = sys.platform) -> dict[str, bytes]:
    """Scripts, by their paths, that fail unless every input is still the file that was read.

    Make and Ninja notice only a newer file, and not an older one that was put in its place.
    """
    if host != "win32":
        is_bsd = host == "darwin" or "bsd" in host
        option = "-f '%i %z %Fm %Fc'" if is_bsd else "-c '%i %s %.9Y %.9Z'"
        lines = [
            f"{s.inode} {s.size} {_seconds(s.mtime_ns)} {_seconds(s.ctime_ns)}"
            for s in stamps.values()
        ]
        return {f"{path}.check": _shell_check(option, list(stamps), lines)}
    # Windows has no shell for CMake to run, and its tools agree only on sizes and whole seconds.
    lines = [f"{s.size} {s.mtime_ns // 10**9}" for s in stamps.values()]
    names = [name.replace("\\", "/") for name in stamps]
    calls = (
        f'paramgen_expect("{_CMAKE_SPECIAL.sub(_BACKSLASHED, name)}" "{line}")\n'
        for name, line in zip(names, lines, strict=True)
    )
    return {
        f"{path}.check": _shell_check("-c '%s %Y'", names, lines),
        f"{path}.cmake": "".join(calls).encode(),
    }


def _shell_check(option: str, paths: Sequence[str], lines: Sequence[str]) -> bytes:
    found = f"LC_ALL=C stat -L {option} -- {shlex.join(paths)} 2>&1"
    expected = "\n".join(lines)
    return os.fsencode(f"found=$({found})\ntest \"$found\" = '{expected}'\n")


def _seconds(nanoseconds: int) -> str:
    return "{}{}.{:09}".format("-" * (nanoseconds < 0), *divmod(abs(nanoseconds), 10**9))


def _collapsible(path: str) -> str:
    """A path that stays right when Ninja or CMake drops a `folder/..` from it.

    Dropping that leads elsewhere if the folder is a symbolic link.
    """
    folder, name = os.path.split(path)
    if ".." in folder and os.path.realpath(folder) != os.path.realpath(os.path.normpath(folder)):
        return os.path.join(os.path.realpath(folder), name)
    return path


def _readable(path: str, links: str) -> str:
    """The path or, if a depfile cannot spell it, a symbolic link to it.

    If the link cannot be made, every build runs paramgen again.
    """
    if not _UNREADABLE.search(_split(path)[1]):
        return path
    path = os.path.join(os.getcwd(), path)
    link = os.path.join(links, hashlib.sha256(os.fsencode(path)).hexdigest()[:16])
    os.makedirs(links, exist_ok=True)
    with suppress(OSError):
        os.symlink(path, link)
    return link


def _split(path: str) -> tuple[str, str]:
    return os.path.splitdrive(path.replace(os.sep, "/"))


def _escape(path: str) -> str:
    drive, rest = _split(path)
    if found := re.search(r"[\x00-\x1f;|\\]", rest):
        raise Error(f"a depfile cannot name {path!r}, because of its {found[0]!r}; rename it")
    return drive + re.sub(r"[ #:]", r"\\\g<0>", rest).replace("$", "$$")
