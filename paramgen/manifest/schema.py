"""The definition of a manifest: its entries, overrides and targets."""

from __future__ import annotations

import os
import re
import shlex
from functools import partial
from typing import Any, NamedTuple

from paramgen.core import limits
from paramgen.core.errors import Error, Location
from paramgen.core.inputs import stem
from paramgen.manifest import kinds
from paramgen.manifest.kinds import (
    IDENTIFIER,
    SECTION,
    SIZE,
    TEXT,
    Fields,
    Kind,
    choice,
    either,
    many,
    record,
    table,
    then,
)
from paramgen.manifest.model import (
    Budget,
    Entry,
    Manifest,
    Options,
    Override,
    Pattern,
    Target,
)
from paramgen.manifest.model_file import MODEL
from paramgen.manifest.reading import BYTEORDER, PATH, READING, take_reading
from paramgen.manifest.values import VALUES, fields_kind, settle_values

Given = dict[str, Any]
At = dict[str, Location]


class Vocabulary(NamedTuple):
    """The keys and words that the later layers define."""

    options: Fields  # of a tensor, for entries and overrides
    format: Kind
    kernels: Kind


def manifest_kind(vocabulary: Vocabulary) -> Kind:
    options = vocabulary.options
    entry: Fields = {
        "file": (PATH, "a weights file, relative to the manifest"),
        "files": (many(PATH), "a glob or a list of globs, for a tensor from each file"),
        "values": (VALUES, "the numbers, strings or records themselves"),
        "fields": (fields_kind(options), "each member of a record, with its dtype"),
        "where": (table(TEXT, TEXT), "picks the one record that has this text in these columns"),
        "formula": (TEXT, "arithmetic over the indices i, j and k"),
        "with": (table(IDENTIFIER, TEXT), "the tensors that a formula uses, by its words for them"),
        "format": (vocabulary.format, "the file's format; default: by its suffix"),
        "name": (TEXT, "the name of the entry's one tensor"),
        **_SELECTION,
        "rename": (table(_PATTERN, TEXT), "new names by glob; each * carries its text over"),
        **READING,
        "kernels": (vocabulary.kernels, "give the constants that these kernels take"),
        **options,
    }
    entries = many(record(entry, partial(_entry, options)), limits.TENSORS)
    overrides = many(record({**_SELECTION, **options}, partial(_override, options), ("select",)))
    settings: Fields = {
        "overrides": (overrides, "options for tensors by their final names; later ones win"),
        **_SETTINGS,
    }
    target = record({**_TOOLS, **settings, **_VARIABLES}, lambda values, at: (values, at))
    top: Fields = {
        "name": (IDENTIFIER, "the prefix of every C name; default: the manifest's file stem"),
        "tensors": (entries, "a list of entries, each with `file`, `files`, `values` or `formula`"),
        "model": (MODEL, "a model to turn into a C function"),
        "targets": (table(TEXT, target), "each target's toolchain and settings"),
        "include": (_resolved(many(PATH)), "manifests whose contents come first"),
        **_VARIABLES,
        **settings,
    }
    kind = record(top, _manifest)
    needs_one = [{"required": [key]} for key in ("tensors", "model", "include")]
    return kind._replace(schema={**kind.schema, "anyOf": needs_one})


def _words(text: str, _: Location) -> tuple[str, ...]:
    """Split as a shell does, but leave the backslashes of Windows paths alone."""
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split, lexer.escape, lexer.commenters = True, "", ""
    try:
        return tuple(lexer)
    except ValueError:
        raise Error(f"{text!r} has an unclosed quote; close it, or write a list") from None


def _take_options(fields: Fields, values: Given, at: At) -> Options:
    """Remove the tensor options from a record's values."""
    given = {key: values.pop(key) for key in fields if key in values}
    return Options({key: at[key] for key in given}, **given)


def _entry(option_fields: Fields, values: Given, at: At) -> Entry:
    source, *others = [key for key in _SOURCES if key in values] or [""]
    if not source or others:
        raise Error("an entry needs exactly one of `file`, `files`, `values` and `formula`")
    if source in ("values", "formula"):
        if "name" not in values:
            raise Error(f"an entry with `{source}` needs a `name`")
        for key in ("format", *READING, *(["kernels"] if source == "formula" else [])):
            if key in values:
                raise Error(f"`{key}` goes with `file`, not with `{source}`; remove it", at[key])
    if source == "files" and not values["files"]:
        raise Error("`files` needs a glob, such as `icons/*.png`", at["files"])
    if source == "files" and "name" in values:
        raise Error("`files` names each tensor after its file; remove `name`", at["name"])
    if "with" in values:
        if source != "formula":
            raise Error("`with` goes with `formula`; remove it", at["with"])
        values["operands"] = values.pop("with")
    if "name" in values and "rename" in values:
        raise Error("`name` and `rename` both name this entry's tensor; remove one", at["rename"])
    options = _take_options(option_fields, values, at)
    settle_values(values, options, at)
    reading = take_reading(values, options)
    return Entry(at, options, reading=reading, **values)


def _override(option_fields: Fields, values: Given, at: At) -> Override:
    options = _take_options(option_fields, values, at)
    return Override(options, **values)


def _manifest(values: Given, at: At) -> Manifest:
    path = at[""].file
    values.pop("include", None)
    values.pop("variables", None)
    name = values.pop("name", None) or re.sub(r"[^A-Za-z0-9]+", "_", stem(path))
    if not name[:1].isalpha():
        raise Error(f"C names cannot start with {name!r}; add a line such as `name: model`")
    entries, shared = values.pop("tensors", ()), values.pop("overrides", ())
    if not entries and "model" not in values:
        raise Error(
            f"`{os.path.basename(path)}` needs `tensors`, a list of entries with `file` or "
            "`values`, or else a `model`"
        )
    targets = {}
    for target, (own, own_at) in values.pop("targets", None) or [("host", ({}, {}))]:
        own.pop("variables", None)
        own["overrides"] = shared + own.get("overrides", ())
        targets[target] = merged = _with_ram_budget(Target(target, at | own_at, **(values | own)))
        for key, usable in (("packs", merged.packs), ("tvm_lookup", merged.tvm_lookup)):
            if usable and merged.lookup == "none":
                raise Error(f"`{key}` needs a table; use `lookup: id` or `name`", merged.at[key])
        if merged.tvm_lookup and merged.packs == "only":
            raise Error(
                "`tvm_lookup` needs linked tensors; use `packs: fallback`", merged.at["packs"]
            )
    return Manifest(path, at, name, entries, targets)


def _with_ram_budget(target: Target) -> Target:
    """Set the budget called `ram` apart. With a model, it limits RAM and names no section."""
    ram = next((budget for budget in target.budget if budget.section == "ram"), None)
    if ram is None or target.model is None:
        return target
    if ram.origin is not None:
        raise Error("the linker places the model's RAM, so it has no `origin`; remove it", ram.at)
    return target._replace(budget=tuple(b for b in target.budget if b is not ram), ram_budget=ram)


def _whole_budget(values: Given, at: At) -> tuple[Budget, ...]:
    ram = (Budget(at["ram"], "ram", values.pop("ram")),) if "ram" in values else ()
    return Budget(at[""], None, **values), *ram


def _resolved(kind: Kind) -> Kind:
    """A kind that reads nothing, for a key that was already applied to the syntax tree."""
    return kind._replace(read=lambda node, key: None)


_SOURCES = ("file", "files", "values", "formula")
_VARIABLES: Fields = {
    "variables": (_resolved(table(IDENTIFIER, TEXT)), "the text that each ${name} stands for")
}
_PATTERN = then(TEXT, Pattern)
_WORDS = either(
    lambda node: isinstance(node.value, str) and node.value != "", then(TEXT, _words), many(TEXT)
)
_SELECTION: Fields = {
    "select": (many(_PATTERN), "a glob or a list of globs on the tensors' names"),
    "exclude": (many(_PATTERN), "globs for the tensors to leave out"),
}
_EXTENT: Fields = {
    "size": (SIZE, "the most bytes allowed"),
    "origin": (kinds.integer(0, 2**64 - 1), "the address at which the region starts"),
}
_SIZE_ALONE = then(SIZE, lambda size, at: Budget(at, None, size))
_REGION = either(
    kinds.is_mapping,
    record(_EXTENT, lambda values, at: Budget(at[""], None, **values), ("size",)),
    _SIZE_ALONE,
)
_BUDGET = either(
    lambda node: isinstance(node.value, dict) and "size" not in node.value,
    then(
        table(SECTION, _REGION),
        lambda pairs, _: tuple(budget._replace(section=name) for name, budget in pairs),
    ),
    either(
        kinds.is_mapping,
        record({**_EXTENT, "ram": (SIZE, "the most RAM for the model")}, _whole_budget, ("size",)),
        then(_SIZE_ALONE, lambda budget, _: (budget,)),
    ),
)
_SETTINGS: Fields = {
    "lookup": (choice("name", "id", "none"), "how the table finds tensors; default name"),
    "section": (kinds.or_none(SECTION), "the linker section for all that has none of its own"),
    "budget": (_BUDGET, "the most flash allowed, in all or per section, and a model's `ram`"),
    "tvm_lookup": (
        either(lambda node: str(node.value).lower() in kinds.TRUTH, kinds.BOOLEAN, PATH),
        "emit _lookup_linked_param: true, or the path of a TVM graph JSON",
    ),
    "packs": (kinds.or_none(choice("fallback", "only")), "take the weights from a pack"),
    "schema": (kinds.integer(0, 2**32 - 1), "the pack schema that shipped firmware has"),
}
_TOOLS: Fields = {
    "toolchain": (PATH, "a GNU prefix, such as arm-none-eabi"),
    "cc": (_WORDS, "the C compiler"),
    "flags": (_WORDS, "to compile and to link"),
    "link_flags": (_WORDS, "to link"),
    "byteorder": (BYTEORDER, "for a compiler that cannot be asked"),
}
