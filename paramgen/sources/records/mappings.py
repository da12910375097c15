"""Records from mappings: those of a manifest's `values`, and JSON's objects."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from math import prod
from typing import Any

from paramgen.core import limits
from paramgen.core.errors import Error, Location, nearest
from paramgen.core.items import Hinted, with_places
from paramgen.core.numbers import Number, from_numbers
from paramgen.core.tensor import Shape
from paramgen.manifest.model import Entry
from paramgen.manifest.syntax import Node
from paramgen.manifest.values import numbers
from paramgen.sources.records.columns import Columns, Records
from paramgen.sources.source import Source
from paramgen.sources.tables import json
from paramgen.sources.tables.text_lines import contents

_Pairs = dict[str, tuple[Node, Node]]


def from_json(entry: Entry, source: Source) -> Records:
    """The records in a JSON file. The parser keeps no lines, so errors give a record's number."""
    root = json.parse(contents(source), source)
    at = Location(source.name)
    if not isinstance(root, list):
        return from_tree(entry, _tree(root, at, 0))
    items = [_tree(item, Location(f"{at}, record {n}"), 0) for n, item in enumerate(root)]
    return from_tree(entry, Node(items, at))


def _tree(value: Any, at: Location, depth: int) -> Node:
    if depth > limits.NESTING:
        raise Error(f"it nests more than the limit of {limits.NESTING} deep", at)
    if isinstance(value, list):
        return Node([_tree(item, at, depth + 1) for item in value], at)
    if not isinstance(value, tuple):
        return Node("null" if value is None else str(value), at)
    pairs: _Pairs = {}
    for key, item in value:
        if key in pairs:
            raise Error(f"the key {key!r} is given twice; remove one", at)
        pairs[key] = Node(key, at), _tree(item, at, depth + 1)
    return Node(pairs, at)


def from_tree(entry: Entry, root: Node) -> Records:
    for _, options in entry.fields:
        if options["column"]:
            raise Error("`column` is for the rows of a table; remove it", options.at["column"])
    nodes = root.value if isinstance(root.value, list) else [root]
    if not nodes:
        raise Error("there are no records; add some, or remove this entry", root.at)
    known = dict.fromkeys(name for name, _ in (*entry.fields, *entry.where))
    records = [_record(node, known) for node in nodes]

    def read(place: int | None) -> Columns:
        chosen = records if place is None else [records[place]]
        shape: Shape = (len(nodes),) if place is None and isinstance(root.value, list) else ()
        fields = {
            name: _field(name, own["shape"] or (), chosen, shape) for name, own in entry.fields
        }
        return Columns(shape, fields)

    keys = [
        tuple(str(each[key][1].value) for key, _ in entry.where) for each in records if entry.where
    ]
    return Records(keys, lambda place: f"record {place}", read)


def _record(node: Node, known: dict[str, None]) -> _Pairs:
    if not isinstance(node.value, dict):
        raise Error(f"a record maps its fields to values, but found {node.describe()}", node.at)
    if node.value.keys() != known.keys():
        for key, (written, _) in node.value.items():
            if key not in known:
                raise Error(f"unknown field {key!r}; {nearest(key, known)}", written.at)
        missing = next(name for name in known if name not in node.value)
        raise Error(f"this record lacks the field {missing!r}; add it", node.at)
    return node.value


def _field(name: str, own_shape: Shape, records: Sequence[_Pairs], shape: Shape) -> Hinted:
    found: list[Number] = []
    places: list[Location] = []
    for record in records:
        node = record[name][1]
        values = numbers(node, name)
        if values.shape not in (own_shape, (prod(own_shape),) if own_shape else ()):
            raise Error(
                f"the field {name!r} has shape {list(own_shape)}, but this has "
                f"{list(values.shape)}; correct it, or the field's `shape`",
                node.at,
            )
        found += values.numbers
        places += values.places
    return with_places(from_numbers(name, found, shape + own_shape), partial(_place, places))


def _place(places: Sequence[Location], index: int) -> str:
    return str(places[index])
