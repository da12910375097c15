"""`files`: an entry for each file that a glob matches."""

from __future__ import annotations

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase

from paramgen.core import limits
from paramgen.core.errors import Error, blame, nearest
from paramgen.core.inputs import Inputs
from paramgen.core.items import Blob, Contents
from paramgen.core.stream import held
from paramgen.manifest.model import Entry
from paramgen.plan.selection import Catalogue

MOST_NAMES = 1_000_000  # One glob may look at this many names, over all its folders.


def expand_files(entries: Sequence[Entry], inputs: Inputs) -> list[Entry]:
    expanded: list[Entry] = []
    for entry in entries:
        if entry.files:
            with blame(entry.at["files"]):
                expanded += _entries(entry, inputs)
        else:
            expanded.append(entry)
    return expanded


def _entries(entry: Entry, inputs: Inputs) -> Iterator[Entry]:
    """An entry for each matching file.

    `select`, `exclude` and `rename` see the file's stem, which is its tensor's name.
    """
    found = {name for pattern in entry.files for name in matching(pattern, inputs)}
    stems = {name: posixpath.splitext(posixpath.basename(name))[0] for name in found}
    counts = Counter(stems.values())
    # Files that share a stem, as app.js and app.css do, keep their suffixes.
    files = sorted((posixpath.basename(n) if counts[s] > 1 else s, n) for n, s in stems.items())
    catalogue = Catalogue(Contents([Blob(stem, 0, held(b"")) for stem, _ in files]), [entry])
    chosen, renamed = catalogue.chosen(entry), catalogue.renaming(entry)
    if not chosen:
        raise Error("`exclude` leaves none of these files; remove or correct this entry")
    at = {**entry.at, "file": entry.at["files"], "name": entry.at["files"]}
    each = entry._replace(at=at, files=(), select=(), exclude=(), rename=())
    return (each._replace(file=file, name=renamed(stem)) for stem, file in files if stem in chosen)


def matching(pattern: str, inputs: Inputs) -> set[str]:
    """The files that a glob matches. As in a shell, a wildcard does not match a leading dot."""
    segments = posixpath.normpath(pattern).split("/")
    segments += ["*"] if segments[-1] == "**" else []
    first = next(
        (n for n, segment in enumerate(segments) if re.search(r"[*?[]", segment)), len(segments) - 1
    )
    start = "".join(f"{segment}/" for segment in segments[:first])
    search = _Search(inputs)
    found = set(search.files(start, tuple(segments[first:])))
    if not found:
        names = sorted(inputs.listing(start).names)
        hint = nearest(segments[first], names) if names else f"there is nothing in {start or './'}"
        raise Error(f"no file matches {pattern!r}; {hint}")
    if len(found) > limits.TENSORS:
        raise Error(f"{len(found):,} files match {pattern!r}, over the limit of {limits.TENSORS:,}")
    return found


class _Search:
    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        self._done: set[object] = set()
        self._looked_at = 0

    def files(self, folder: str, segments: tuple[str, ...], depth: int = 0) -> Iterable[str]:
        """The files under a folder that match. The folder's name is empty or ends in a slash."""
        (names, _, stamp), segment = self._inputs.listing(folder), segments[0]
        # A symbolic link may lead back to a folder that is done.
        if (visit := (stamp or folder, segments)) in self._done:
            return
        self._done.add(visit)
        self._looked_at += len(names) + 1
        if self._looked_at > MOST_NAMES or depth > limits.NESTING:
            raise Error(
                f"this glob would look at over {MOST_NAMES:,} names or go over {limits.NESTING} "
                f"folders deep, as at {folder}; start it further down"
            )
        if segment == "**":
            yield from self.files(folder, segments[1:], depth + 1)
        for name in sorted(names):
            is_folder, is_hidden = name.endswith("/"), name[0] == "." != segment[0]
            if (
                is_folder == (len(segments) > 1)
                and not is_hidden
                and fnmatchcase(name.rstrip("/"), segment)
            ):
                if is_folder:
                    rest = segments if segment == "**" else segments[1:]
                    yield from self.files(folder + name, rest, depth + 1)
                else:
                    yield folder + name
