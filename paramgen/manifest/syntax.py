"""YAML to a tree of text with places. No scalar is typed, so `on` and `010` stay as written."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from paramgen.core import limits
from paramgen.core.errors import Error, Location

_TOO_DEEP = f"nesting is over the limit of {limits.NESTING} levels; flatten it"
_TOO_MANY = (
    f"over the limit of {limits.YAML_NODES:,} values, with aliases expanded; "
    "move long `values` to a file"
)
# Text that was pasted from a web page or a chat often has one of these.
_PASTED = re.compile(rb"^(```)|^[^#\n]*?\xc2\xa0", re.MULTILINE)


class Node(NamedTuple):
    value: str | list[Node] | dict[str, tuple[Node, Node]]  # a mapping keeps its keys' nodes
    at: Location
    size: int = 1  # nodes in this tree, with aliases expanded
    height: int = 0

    def describe(self) -> str:
        if isinstance(self.value, str):
            return repr(self.value[:60]) if self.value else "nothing"
        return "a list" if isinstance(self.value, list) else "a mapping"


def members(owner: Node, key: str) -> dict[str, tuple[Node, Node]]:
    """The pairs of the mapping under `key` in `owner`. There are none if the key is absent."""
    if not isinstance(owner.value, dict) or key not in owner.value:
        return {}
    return pairs_of(owner.value[key][1], key)


def pairs_of(node: Node, key: str) -> dict[str, tuple[Node, Node]]:
    """The pairs of a mapping, which errors call `key`. YAML's null counts as an empty one."""
    if isinstance(node.value, dict):
        return node.value
    if node.value in ("", "null", "~"):
        return {}
    raise Error(
        f"`{key}` takes a mapping of `key: value` pairs, but found {node.describe()}", node.at
    )


def items(node: Node) -> list[Node]:
    """The items of a list, or one item alone."""
    return node.value if isinstance(node.value, list) else [node] if node.value else []


def read(path: str) -> Node:
    try:
        with open(path, "rb") as file:
            return parse(file.read(limits.YAML_BYTES + 1), path)
    except OSError as error:
        raise Error(f"cannot read the manifest {path}: {error.strerror}") from None


def parse(content: bytes, path: str) -> Node:
    if len(content) > limits.YAML_BYTES:
        raise Error(
            f"the manifest is over the limit of {limits.YAML_BYTES >> 20} MiB; "
            "move long `values` to a file",
            Location(path, 1, 1),
        )
    # Each of these marks starts a value, so counting them refuses a huge file before it is parsed.
    if sum(map(content.count, (b",", b": ", b"- "))) > limits.YAML_NODES:
        raise Error(_TOO_MANY, Location(path, 1, 1))
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    try:
        return _Composer(yaml.parse(content, loader), path).document()
    except yaml.MarkedYAMLError as error:
        problem = f"{error.problem} {error.context or ''}".strip()
        message = _TOO_DEEP if "nesting depth" in problem else problem + _advice(problem)
        if pasted := _PASTED.search(content):
            line = content.count(b"\n", 0, pasted.start()) + 1
            what = "a Markdown fence; remove it" if pasted[1] else "a no-break space; retype it"
            message = f"{problem}; line {line} has {what}"
        raise Error(message, _place(path, error.problem_mark)) from None
    except yaml.reader.ReaderError as error:
        lines = content[: error.position].split(b"\n")
        at = Location(path, len(lines), len(lines[-1]) + 1)
        raise Error(f"{error.reason}; a manifest is YAML text, so save it as UTF-8", at) from None


def _place(path: str, mark: Any) -> Location:
    return Location(path, mark.line + 1, mark.column + 1)


def _advice(problem: str) -> str:
    if "escape" in problem or "hexdecimal" in problem:
        return "; in double quotes a backslash starts an escape, so use single quotes or `/`"
    if "alias" in problem:
        return '; put a pattern that starts with * in quotes: "*.weight"'
    if "tab" in problem or "cannot start any token" in problem:
        return "; indent with spaces, not tabs, and quote text that starts with @, ` or %"
    if "expected ',' or" in problem:
        return "; check the brackets, and inside them quote text that holds `${`, `,` or `: `"
    return "; check the indentation, and quote text that holds `: `, `#` or brackets"


class _Composer:
    """Builds the tree from events, so that limits apply before anything large or deep exists."""

    def __init__(self, events: Iterator[Any], path: str) -> None:
        self.events = events
        self.path = path
        self.anchors: dict[str, Node] = {}

    def document(self) -> Node:
        root = None
        for event in self.events:
            if isinstance(event, yaml.NodeEvent):
                node = self.node(event, 0)
                if root and node.value:
                    raise Error("a second YAML document; remove the `---` before it", node.at)
                root = root or node
        return root or Node("", Location(self.path, 1, 1))

    def node(self, event: Any, depth: int) -> Node:
        at = _place(self.path, event.start_mark)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise Error(
                    f"no anchor &{event.anchor} comes before this alias{_advice('alias')}", at
                )
            return self.anchors[event.anchor]
        if event.tag not in (None, "!") and event.tag.rpartition(":")[2] not in _TAGS:
            raise Error(f"the YAML tag {event.tag} is not supported; remove it", at)
        if isinstance(event, yaml.ScalarEvent):
            node = Node(event.value, at)
        else:
            node = self.collection(isinstance(event, yaml.MappingStartEvent), at, depth)
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def collection(self, is_mapping: bool, at: Location, depth: int) -> Node:
        items: list[Node] = []
        size, height = 1, 0
        for event in self.events:
            if depth + height >= limits.NESTING:
                raise Error(_TOO_DEEP, at)
            if isinstance(event, yaml.CollectionEndEvent):
                break
            items.append(item := self.node(event, depth + 1))
            size += item.size
            height = max(height, item.height)
            if size > limits.YAML_NODES:
                raise Error(_TOO_MANY, at)
        return Node(_mapping(items) if is_mapping else items, at, size, height + 1)


_TAGS = ("str", "int", "float", "bool", "seq", "map", "merge")


def _mapping(items: list[Node]) -> dict[str, tuple[Node, Node]]:
    own: dict[str, tuple[Node, Node]] = {}
    merged: dict[str, tuple[Node, Node]] = {}
    for key, value in zip(items[::2], items[1::2], strict=True):
        if not isinstance(key.value, str):
            raise Error(f"expected a key, found {key.describe()}; put it in quotes", key.at)
        if key.value == "<<":
            for base in value.value if isinstance(value.value, list) else [value]:
                if not isinstance(base.value, dict):
                    raise Error(f"`<<` merges a mapping, but found {base.describe()}", key.at)
                merged = base.value | merged
        elif key.value in own:
            first = own[key.value][0].at.line
            raise Error(
                f"the key {key.value!r} is on line {first} and again on line {key.at.line}; "
                "remove one",
                key.at,
            )
        else:
            own[key.value] = key, value
    return merged | own
