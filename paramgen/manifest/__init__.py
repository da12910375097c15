"""A manifest file to a validated `Manifest`."""

from __future__ import annotations

import os
from collections.abc import Mapping

from paramgen.core.errors import Error, nearest
from paramgen.core.inputs import Inputs
from paramgen.core.late import load
from paramgen.manifest import syntax
from paramgen.manifest.kinds import Kind
from paramgen.manifest.model import Manifest, Target
from paramgen.manifest.variables import filled


def parse_manifest(
    path: str, kind: Kind, inputs: Inputs, target: str | None, from_build: Mapping[str, str]
) -> Manifest:
    """The manifest with one target's variables. `kind` is what `schema.manifest_kind` gives."""
    root = syntax.read(inputs.watch(path))
    if isinstance(root.value, dict) and "include" in root.value:
        includes = load("paramgen.manifest.includes:Includes")(inputs, target, from_build)
        root, values = filled(includes.merged(root), target, from_build)
        root = includes.with_paths_from_root(root)
    else:
        root, values = filled(root, target, from_build)
    manifest: Manifest = kind.read(root, os.path.basename(path))
    return manifest._replace(variables=values)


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
