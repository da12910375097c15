"""`variables`, and the `${name}` that stands for one in any text of a manifest."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches

from paramgen.core import limits
from paramgen.core.errors import Error, Location, nearest
from paramgen.manifest.kinds import IDENTIFIER, expected
from paramgen.manifest.syntax import Node, members

_USE = re.compile(r"\$(\$?)\{([^}]*)(\}?)")  # `$${` is an escape for `${`


def declared(owner: Node) -> dict[str, Node]:
    """The variables of a manifest or of one of its targets."""
    found = {}
    for key, value in members(owner, "variables").values():
        if not isinstance(value.value, str):
            raise expected("one piece of text for each name", value, "variables")
        found[IDENTIFIER.read(key, "variables")] = value
    return found


class Variables:
    """The variables of one target.

    Those in the manifest may use one another. Those that the build sets win, and are taken as they
    are.
    """

    def __init__(self, in_manifest: Mapping[str, Node], from_build: Mapping[str, str]) -> None:
        self._written = in_manifest
        self._values = dict(from_build)
        self._begun: list[str] = []  # the names whose values are being worked out
        self._inserted = 0  # This counts the characters that variables have added so far.

    def values(self) -> dict[str, str]:
        return {name: self._value(name, n.at) for name, n in self._written.items()} | self._values

    def fill(self, node: Node) -> Node:
        """The tree with each `${name}` replaced. A value is text, and is never read as YAML."""
        if isinstance(node.value, str):
            return node._replace(value=self.text(node)) if "${" in node.value else node
        if isinstance(node.value, list):
            return node._replace(value=list(map(self.fill, node.value)))
        pairs = {}
        for key, value in node.value.values():
            if (name := self.text(key)) in pairs:
                raise Error(f"with its variables, the key {name!r} is here twice", key.at)
            is_formula = name == "formula" and isinstance(value.value, str)
            filled = (
                value._replace(value=self.text(value, True)) if is_formula else self.fill(value)
            )
            pairs[name] = key._replace(value=name), filled
        return node._replace(value=pairs)

    def text(self, node: Node, is_formula: bool = False) -> str:
        def replacement(use: re.Match[str]) -> str:
            is_escaped, name, is_closed = use.groups()
            if is_escaped:
                return use[0][1:]
            if not is_closed:
                raise Error("this `${` has no `}`; close it, or write `$${` for that text", node.at)
            value = self._value(name, node.at)
            # A power would bind more tightly than the sign of a negative number.
            is_base = is_formula and use.string[use.end() :].lstrip().startswith("**")
            return f"({value})" if is_base and value.startswith("-") else value

        assert isinstance(node.value, str)
        return _USE.sub(replacement, node.value)

    def _value(self, name: str, at: Location) -> str:
        if name not in self._values:
            if name not in self._written:
                known = nearest(name, [*self._written, *self._values])
                raise Error(f"`variables` has no {name!r}; {known}", at)
            if name in self._begun or len(self._begun) > limits.NESTING:
                chain = " -> ".join([*self._begun, name])
                raise Error(f"variables depend on one another without end: {chain}", at)
            self._begun.append(name)
            self._values[name] = self.text(self._written[name])
            self._begun.pop()
        self._inserted += len(self._values[name])
        if self._inserted > limits.YAML_BYTES:
            most = f"{limits.YAML_BYTES >> 20} MiB"
            raise Error(f"with its variables the manifest is over the limit of {most}", at)
        return self._values[name]


def declared_for(root: Node, target: str | None) -> dict[str, Node]:
    """The manifest's variables, overridden by those of a target.

    The default is the first target.
    """
    targets = members(root, "targets")
    chosen = targets.get(target) if target else next(iter(targets.values()), None)
    return declared(root) | (declared(chosen[1]) if chosen else {})


def filled(
    root: Node, target: str | None, from_build: Mapping[str, str]
) -> tuple[Node, dict[str, str]]:
    """The manifest as one target sees it, and the values of that target's variables."""
    targets = members(root, "targets")
    owners = [root, *(node for _, node in targets.values())]
    known = [name for owner in owners for name in declared(owner)]
    for name in from_build:
        if name not in known:
            raise Error(
                f"the build sets the variable {name!r}, which `variables` does not have; "
                + (nearest(name, known) if known else "declare it there, with a default"),
                root.at,
            )
    if not any(isinstance(each.value, dict) and "variables" in each.value for each in owners):
        return root, {}
    assert isinstance(root.value, dict)
    variables = Variables(declared_for(root, target), from_build)
    pairs = dict(root.value)
    for key, (key_node, value) in root.value.items():
        if key == "targets" and targets:
            own = {
                name: (name_node, _filled_target(node, declared_for(root, name), from_build))
                for name, (name_node, node) in targets.items()
            }
            pairs[key] = key_node, value._replace(value=own)
        elif key != "variables":
            pairs[key] = key_node, variables.fill(value)
    _check_spelling(root)
    return root._replace(value=pairs), variables.values()


def _check_spelling(root: Node) -> None:
    """A target's variable that nothing uses, and that is spelt much like a default, is a slip."""
    defaults = declared(root)
    for _, target in members(root, "targets").values():
        for name, node in declared(target).items():
            close = [] if name in defaults else get_close_matches(name, defaults, n=1, cutoff=0.75)
            if close and not any(re.search(rf"\b{name}\b", text) for text in _values_in(root)):
                raise Error(
                    f"nothing uses the variable {name!r}; did you mean {close[0]!r}?", node.at
                )


def _values_in(node: Node) -> Iterator[str]:
    if isinstance(node.value, str):
        yield node.value
    else:
        inner = node.value if isinstance(node.value, list) else [v for _, v in node.value.values()]
        for each in inner:
            yield from _values_in(each)


def _filled_target(node: Node, written: Mapping[str, Node], from_build: Mapping[str, str]) -> Node:
    if not isinstance(node.value, dict):
        return node
    settings = {key: pair for key, pair in node.value.items() if key != "variables"}
    return Variables(written, from_build).fill(node._replace(value=settings))
