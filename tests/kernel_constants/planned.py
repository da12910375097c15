"""What a manifest gives, without a compiler."""

from typing import NamedTuple

from paramgen.core import arrays
from paramgen.core.inputs import Inputs, beside
from paramgen.manifest import choose_target
from paramgen.plan.make import make_plan
from paramgen.plan.vocabulary import read_manifest
from paramgen.toolchain.facts import Facts


class Planned(NamedTuple):
    arrays: dict
    macros: dict
    notes: tuple


def planned(folder, text):
    path = folder / "net.yaml"
    path.write_text(text)
    manifest = read_manifest(str(path))
    target = choose_target(manifest, None)
    plan = make_plan(manifest, target, lambda: Facts("little"), Inputs(beside(str(path))))
    values = {placed.tensor.name: arrays.load(placed.tensor) for placed in plan.tensors}
    return Planned(values, {macro.name: macro.text for macro in plan.macros}, plan.notes)
