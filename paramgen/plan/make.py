"""A manifest and a target's facts to a `Plan`. Only the files' headers are read."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from paramgen.core.c_names import c_name
from paramgen.core.errors import blame
from paramgen.core.inputs import Inputs, stem
from paramgen.core.items import Macro
from paramgen.core.late import Late
from paramgen.manifest.model import Manifest, Target
from paramgen.plan import entries, names, placement, steps
from paramgen.plan.model import Plan
from paramgen.plan.overrides import Overrides
from paramgen.toolchain.facts import Facts

if TYPE_CHECKING:
    from paramgen.plan import network as _network
else:
    _network = Late("paramgen.plan.network")


def make_plan(
    manifest: Manifest, target: Target, get_facts: Callable[[], Facts], inputs: Inputs
) -> Plan:
    overrides = Overrides(target.overrides)
    gathered = entries.gather(manifest, overrides, inputs)
    network = None
    if target.model:
        network = _network.compile_network(target, get_facts, inputs)
        gathered.selected.extend(network.constants())
    works = steps.transform(gathered, overrides)
    facts = get_facts()  # This comes as late as it can, since the compiler may still be running.
    facts.platform.check_settings(target)
    for key, name in target.files.items():
        with blame(target.at[key]):
            inputs.find(name)
    claims = placement.Claims()
    claims.take(names.table_names(manifest.name), "the table", manifest.at[""])
    tensors = placement.place(works, manifest.name, target.section, facts, claims)
    if network:
        network.claim(manifest.name, tensors, claims)
    symbols = {placed.tensor.name: placed.symbol for placed in tensors}
    macros = []
    for macro, at in gathered.macros:
        if not macro.uses or (not target.packs and all(name in symbols for name in macro.uses)):
            name = c_name(manifest.name, macro.name).upper()
            claims.take([name], f"macro {macro.name!r}", at)
            text = macro.text.format(*(symbols[used] for used in macro.uses))
            macros.append(Macro(name, text, (), macro.helium_text))
    return Plan(
        manifest.name,
        stem(manifest.path),
        target,
        facts,
        tensors,
        tuple(macros),
        tuple(note for each in gathered.contents for note in each.notes),
        tuple(dict.fromkeys(text for each in gathered.contents for text in each.header_checks)),
        tuple(dict.fromkeys(text for each in gathered.contents for text in each.source_checks)),
        inputs,
        network,
    )
