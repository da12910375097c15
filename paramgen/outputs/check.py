"""`build --check`, for a project that commits its generated files."""

from __future__ import annotations

import filecmp
import os
from tempfile import TemporaryDirectory

from paramgen import outputs
from paramgen.core.errors import Error
from paramgen.core.inputs import stem
from paramgen.core.stream import Progress
from paramgen.emit import BINDINGS, EMITTERS, output_names
from paramgen.plan.job import Job


def check(
    job: Job, folder: str, emit: str, bindings: str | None, progress: Progress | None = None
) -> None:
    """Fails unless the folder holds what a build would write there. It leaves that as it is."""
    with TemporaryDirectory() as scratch:
        faults = []
        written = outputs.build(job, scratch, emit, None, progress, bindings).files
        for fresh in written:
            kept = os.path.join(folder, os.path.basename(fresh))
            if not os.path.isfile(kept):
                faults.append(f"  {kept} is missing")
            elif not _is_same(kept, fresh):
                faults.append(f"  {kept} differs")
    # What another emitter or other bindings once wrote would go on being compiled.
    others = {name for each in EMITTERS for name in output_names(job.manifest, each).data}
    others |= {f"{stem(job.manifest)}.{suffix}" for _, suffix in BINDINGS.values()}
    for name in sorted(others - set(map(os.path.basename, written))):
        if os.path.exists(left := os.path.join(folder, name)):
            faults.append(f"  {left} is left from a build with other options; remove it")
    if faults:
        first = f"{folder} is not what {job.manifest} gives; build again, and commit the result:"
        raise Error("\n".join([first, *faults]))


def _is_same(kept: str, fresh: str) -> bool:
    """Git may give a text file other line endings as it checks it out."""
    if filecmp.cmp(kept, fresh, shallow=False):
        return True
    if kept.endswith((".o", ".bin")):
        return False
    with open(kept, encoding="latin-1") as old, open(fresh, encoding="latin-1") as new:
        while (text := new.read(1 << 20)) == old.read(1 << 20):
            if not text:
                return True
    return False
