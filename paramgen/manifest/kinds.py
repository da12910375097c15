"""Kinds of value. Each one both reads a node and describes itself in JSON Schema."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from paramgen.core import dtypes
from paramgen.core.errors import Error, Location, blame, nearest
from paramgen.core.numbers import parse_number
from paramgen.manifest.syntax import Node, items, pairs_of

_UNITS = {"": 0, "k": 10, "m": 20, "g": 30}  # as powers of two


class Kind(NamedTuple):
    read: Callable[[Node, str], Any]  # It takes a node, and the key that errors call it by.
    schema: Mapping[str, Any]


def expected(what: str, node: Node, key: str) -> Error:
    return Error(f"`{key}` takes {what}, but found {node.describe()}", node.at)


def scalar(what: str, convert: Callable[[str], Any], schema: Mapping[str, Any]) -> Kind:
    """A kind that is one piece of text.

    For text that is not `what`, `convert` gives None or raises its own error.
    """

    def read(node: Node, key: str) -> Any:
        with blame(node.at):
            value = convert(node.value) if isinstance(node.value, str) and node.value else None
        if value is None:
            raise expected(what, node, key)
        return value

    return Kind(read, schema)


def matching(what: str, pattern: str) -> Kind:
    schema = {"type": "string", "pattern": f"^({pattern})$"}
    return scalar(what, lambda text: text if re.fullmatch(pattern, text) else None, schema)


def integer(low: int, high: int) -> Kind:
    def convert(text: str) -> int | None:
        number = parse_number(text)
        return number if isinstance(number, int) and low <= number <= high else None

    schema = {"type": "integer", "minimum": low, "maximum": high}
    return scalar(f"a whole number from {low:,} to {high:,}", convert, schema)


def choice(*words: str) -> Kind:
    def read(node: Node, key: str) -> str:
        if not isinstance(node.value, str):
            raise expected(f"one of {', '.join(words)}", node, key)
        if node.value.lower() not in words:
            raise Error(f"unknown {key} {node.value!r}; {nearest(node.value, words)}", node.at)
        return node.value.lower()

    return Kind(read, {"enum": list(words)})


TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
ANY_SCALAR = {"type": ["string", "number", "boolean", "null"]}
TEXT = scalar("text", lambda text: None if "\0" in text else text, ANY_SCALAR)
BOOLEAN = scalar("true or false", lambda text: TRUTH.get(text.lower()), {"type": "boolean"})


def then(kind: Kind, convert: Callable[[Any, Location], Any]) -> Kind:
    """`kind`, with its result and place passed through `convert`."""

    def read(node: Node, key: str) -> Any:
        with blame(node.at):
            return convert(kind.read(node, key), node.at)

    return Kind(read, kind.schema)


def many(item: Kind, most: int | None = None) -> Kind:
    """A list, or one item alone."""

    def read(node: Node, key: str) -> tuple[Any, ...]:
        nodes = items(node)
        if most and len(nodes) > most:
            raise Error(f"`{key}` has {len(nodes):,} items, over the limit of {most:,}", node.at)
        return tuple(item.read(each, key) for each in nodes)

    return Kind(read, {"anyOf": [item.schema, {"type": ["array", "null"], "items": item.schema}]})


def either(pick: Callable[[Node], bool], first: Kind, second: Kind) -> Kind:
    return Kind(
        lambda node, key: (first if pick(node) else second).read(node, key),
        {"anyOf": [first.schema, second.schema]},
    )


def is_mapping(node: Node) -> bool:
    return isinstance(node.value, dict)


def or_none(kind: Kind) -> Kind:
    """`kind`, or the word `none`, with which an override takes back an earlier setting."""
    none = Kind(lambda node, key: None, {"enum": ["none", None]})
    return either(lambda node: node.value in ("none", "None", "null", "~"), none, kind)


def table(keys: Kind, values: Kind) -> Kind:
    """A mapping whose keys are the user's, as a tuple of pairs."""
    return Kind(
        lambda node, key: tuple(
            (keys.read(name, key), values.read(value, key))
            for name, value in pairs_of(node, key).values()
        ),
        {"type": "object", "additionalProperties": values.schema},
    )


Fields = Mapping[str, tuple[Kind, str]]  # each key's kind and description


def record(
    fields: Fields,
    make: Callable[[dict[str, Any], dict[str, Location]], Any],
    required: tuple[str, ...] = (),
) -> Kind:
    """A mapping with known keys.

    `make` gets the values and their locations by key, with the mapping's own location under "".
    """

    def read(node: Node, key: str) -> Any:
        values, places = {}, {"": node.at}
        for name, (name_node, value) in pairs_of(node, key).items():
            if name not in fields:
                hint = "put a space after the colon" if ":" in name else nearest(name, fields)
                if ")" in name:
                    hint = "inside { }, a comma ends a value, so put the formula in quotes"
                raise Error(f"unknown key {name!r} in `{key}`; {hint}", name_node.at)
            values[name], places[name] = fields[name][0].read(value, name), value.at
        for name in required:
            if values.get(name) in (None, ()):
                raise Error(f"`{key}` needs `{name}`: {fields[name][1]}", node.at)
        with blame(node.at):
            return make(values, places)

    schema = {
        "type": "object" if required else ["object", "null"],
        "properties": {k: {**kind.schema, "description": doc} for k, (kind, doc) in fields.items()},
        "required": list(required),
        "additionalProperties": False,
    }
    return Kind(read, schema)


def _bytes(text: str) -> int | None:
    match = re.fullmatch(
        r"(0x[0-9a-f_]{1,20}|\d[\d_.]{0,20}?) *([kmg]?)i?(?:b|bytes)?", text.lower()
    )
    number = parse_number(match[1]) if match else None
    return int(number * (1 << _UNITS[match[2]])) if match and number is not None else None


SIZE = scalar(
    "a size in bytes, such as 4096, 0x1000 or 4 KiB", _bytes, {"type": ["integer", "string"]}
)
DTYPE = scalar("a dtype", dtypes.parse, {"type": "string", "examples": list(dtypes.DTYPES)})
DTYPE_OR_STRING = scalar(
    "a dtype",
    lambda text: dtypes.STRING if text.lower() in ("string", "str") else dtypes.parse(text),
    {"type": "string", "examples": [*dtypes.DTYPES, "q16.16", "string"]},
)
IDENTIFIER = matching("a C identifier", r"[A-Za-z_][A-Za-z0-9_]*")
SECTION = matching(
    "a section's name, of letters, digits and . _ $ -",
    r"[A-Za-z_.][A-Za-z0-9_.$-]*(,[A-Za-z0-9_.]+)?",
)
