"""A manifest's definition, completed with the tables of steps, formats and kernels."""

from __future__ import annotations

from collections.abc import Mapping

from paramgen.core.inputs import Inputs, beside
from paramgen.kernel_constants import KERNELS
from paramgen.manifest import kinds, parse_manifest
from paramgen.manifest.model import Manifest
from paramgen.manifest.schema import Vocabulary, manifest_kind
from paramgen.sources import FORMATS, format_named
from paramgen.transforms.steps import STEPS

MANIFEST = manifest_kind(
    Vocabulary(
        options={step.key: (step.value, step.about) for step in STEPS},
        format=kinds.scalar(
            "a format", format_named, {"type": "string", "examples": list(FORMATS)}
        ),
        kernels=kinds.choice(*KERNELS),
    )
)


def read_manifest(
    path: str,
    inputs: Inputs | None = None,
    target: str | None = None,
    variables: Mapping[str, str] | None = None,
) -> Manifest:
    return parse_manifest(path, MANIFEST, inputs or Inputs(beside(path)), target, variables or {})
