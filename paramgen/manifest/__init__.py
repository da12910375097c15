"""A manifest file to a validated `Manifest`."""

from __future__ import annotations

import os

from paramgen.core import limits
from paramgen.core.errors import Error, nearest
from paramgen.manifest import syntax
from paramgen.manifest.kinds import Kind
from paramgen.manifest.model import Manifest, Target


def parse_manifest(path: str, kind: Kind) -> Manifest:
    """`kind` is what `schema.manifest_kind` gives."""
    try:
        with open(path, "rb") as file:
            content = file.read(limits.YAML_BYTES + 1)
    except OSError as error:
        raise Error(f"cannot read the manifest {path}: {error.strerror}") from None
    manifest: Manifest = kind.read(syntax.parse(content, path), os.path.basename(path))
    return manifest


def choose_target(manifest: Manifest, name: str | None) -> Target:
    at = manifest.at.get("targets", manifest.at[""])
    if name is None:
        if len(manifest.targets) > 1:
            raise Error(
                f"there are several targets ({', '.join(manifest.targets)}); "
                "choose one with -t, PARAMGEN_TARGET, TARGET or target =",
                at,
            )
        return next(iter(manifest.targets.values()))
    if name not in manifest.targets:
        raise Error(f"there is no target {name!r}; {nearest(name, manifest.targets)}", at)
    return manifest.targets[name]
