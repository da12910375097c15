"""A manifest and a target's facts to a `Plan`. Only the files' headers are read."""

from __future__ import annotations

from collections.abc import Callable

from paramgen.errors import Error, blame
from paramgen.inputs import Inputs, stem
from paramgen.manifest.model import Manifest, Target
from paramgen.plan import entries, names, placement, steps, tvm
from paramgen.plan.model import Plan
from paramgen.toolchain.facts import Facts


def make_plan(
    manifest: Manifest, target: Target, get_facts: Callable[[], Facts], inputs: Inputs
) -> Plan:
    gathered = entries.gather(manifest, target.overrides, inputs)
    items = steps.transform(gathered, target.overrides)
    facts = get_facts()  # as late as can be: the compiler may still be running
    for key in ("packs", "tvm_lookup"):
        if facts.avr and getattr(target, key):
            raise Error(f"`{key}` is not available on AVR; remove it", target.at[key])
    claims = placement.Claims()
    claims.take(names.table_names(manifest.name), "the table", manifest.at[""])
    tensors = placement.place(items, manifest.name, facts, claims)
    symbols = {placed.tensor.name: placed.symbol for placed in tensors}
    macros = []
    for macro, at in gathered.macros:
        if not macro.uses or (not target.packs and all(name in symbols for name in macro.uses)):
            name = names.c_name(manifest.name, macro.name).upper()
            claims.take([name], f"macro {macro.name!r}", at)
            macros.append((name, macro.text.format(*(symbols[used] for used in macro.uses))))
    storage_ids = None
    if target.tvm_lookup:
        with blame(target.at["tvm_lookup"]):
            storage_ids = tvm.storage_ids(target.tvm_lookup, list(symbols), inputs)
    return Plan(
        manifest.name,
        stem(manifest.path),
        target,
        facts,
        tensors,
        tuple(macros),
        tuple(gathered.notes),
        storage_ids,
        inputs.used,
    )
