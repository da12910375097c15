"""A job for which the build system says where some of the manifest's files are."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable

from paramgen.core.errors import Error
from paramgen.core.inputs import Folder, beside, folder_at
from paramgen.plan.job import Job

Places = Iterable[tuple[str, str]]  # the manifest's name for each file, and its path


def with_given_files(
    job: Job, needed: Places, optional: Places = (), declared_in: str | None = None
) -> Job:
    """The job with these places for its files.

    The manifest must read each `needed` file. With `declared_in`, it may read only files that are
    given here.
    """
    typed: dict[str, str] = {}
    for name, path in needed:
        if typed.setdefault(_normal(name), path) != path:
            raise Error(f"--input gives {name!r} two places; keep one")
    given = {_normal(name): path for name, path in optional} | typed
    default = beside(job.manifest)

    def locate(name: str) -> str:
        if name not in given and declared_in:
            alike = [n for n in given if posixpath.basename(n) == posixpath.basename(name)]
            other = f', or write "{alike[0]}", which is there' if alike else ""
            raise Error(f'the manifest reads "{name}"; add it to {declared_in}{other}')
        return str(given.get(name) or default(name))

    def list_folder(name: str) -> Folder:
        """List a folder as if each given file were where the manifest names it."""
        start = "" if name == "." else f"{name}/"
        below = (each.removeprefix(start) for each in given if each.startswith(start))
        also = {"".join(rest.partition("/")[:2]) for rest in below} - {"../", "/"}
        return Folder(frozenset(also)) if declared_in else folder_at(default(name), also)

    # With `declared_in`, a mistyped name shows as a file that was not given.
    redirected = () if declared_in else tuple(typed)
    return job._replace(locate=locate, redirected=redirected, list_folder=list_folder)


def _normal(name: str) -> str:
    return posixpath.normpath(name.replace("\\", "/"))
