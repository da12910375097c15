"""`include`: one tree from a manifest and the files that it names."""

from __future__ import annotations

import glob
import os
import posixpath
import re
from collections.abc import Callable, Mapping

from paramgen.core import limits
from paramgen.core.errors import Error, blame
from paramgen.core.inputs import Inputs
from paramgen.manifest import syntax
from paramgen.manifest.kinds import TRUTH, expected
from paramgen.manifest.reading import PATH
from paramgen.manifest.syntax import Node, items, members
from paramgen.manifest.variables import Variables, declared_for

# Where a manifest has paths, which are relative to the file that they are written in. A `*` is
# each item of a list, or each value of `targets`.
_PATHS = (
    ("tensors", "*", "file"),
    ("tensors", "*", "files", "*"),
    ("tensors", "*", "include_dirs", "*"),
    ("model", "file"),
    ("tvm_lookup",),
    ("targets", "*", "tvm_lookup"),
)


class Includes:
    def __init__(self, inputs: Inputs, target: str | None, from_build: Mapping[str, str]) -> None:
        self._inputs, self._target, self._from_build = inputs, target, from_build
        # This maps an included file's path to its folder, relative to the outermost manifest.
        self._folders: dict[str, str] = {}
        self._seen: set[str] = set()
        # Each `include` is kept with the path that its variables gave.
        self._named: list[tuple[Node, str]] = []
        self._nodes = self._bytes = 0

    def merged(self, root: Node) -> Node:
        """The manifest, with the contents of its includes before its own."""
        whole = self._merged(root, [root.at.file], {})
        final = Variables(declared_for(whole, self._target), self._from_build)
        for node, text in self._named:
            if text != node.value and final.text(node) != text:
                raise Error(
                    "an included file changes a variable that this `include` uses; "
                    "set that variable in the outermost manifest",
                    node.at,
                )
        return whole

    def with_paths_from_root(self, root: Node) -> Node:
        """Makes every path relative to the outermost manifest. Variables must be filled in."""
        for keys in _PATHS:
            root = _changed(root, keys, self._glob if "files" in keys else self._path)
        return root

    def _merged(self, own: Node, chain: list[str], outer: Mapping[str, Node]) -> Node:
        if not isinstance(own.value, dict) or "include" not in own.value:
            return own
        visible = declared_for(own, self._target) | dict(outer)
        variables = Variables(visible, self._from_build)
        before = own._replace(value={})
        for node in items(own.value["include"][1]):
            if isinstance(node.value, str):
                self._named.append((node, text := variables.text(node)))
                node = node._replace(value=text)
            if included := self._read(node, chain):
                before = _joined(
                    before, self._merged(included, [*chain, included.at.file], visible)
                )
        return _joined(before, own)

    def _read(self, node: Node, chain: list[str]) -> Node | None:
        """Parse an included file. One that is empty, or was included before, gives None."""
        name = posixpath.join(self._folders.get(node.at.file, ""), PATH.read(node, "include"))
        with blame(node.at):
            path = self._inputs.find(name)
            if any(os.path.samefile(path, outer) for outer in chain):
                raise Error(f"includes form a cycle: {' -> '.join([*chain, path])}; remove one")
            if len(chain) >= limits.NESTING:
                raise Error(f"includes are nested over the limit of {limits.NESTING} levels")
            if os.path.realpath(path) in self._seen:
                return None
            self._seen.add(os.path.realpath(path))
            self._folders[path] = posixpath.dirname(name)
            included = syntax.read(path)
            self._nodes += included.size
            self._bytes += os.path.getsize(path)
            if self._nodes > limits.YAML_NODES or self._bytes > limits.YAML_BYTES:
                raise Error(
                    f"the included files are over the limit of {limits.YAML_BYTES >> 20} MiB or "
                    f"{limits.YAML_NODES:,} values; move long `values` to a file"
                )
        if included.value and not isinstance(included.value, dict):
            raise expected("a mapping of `key: value` pairs", included, posixpath.basename(name))
        return included if included.value else None

    def _path(self, node: Node, escape: Callable[[str], str] = str) -> Node:
        folder, text = self._folders.get(node.at.file), node.value
        if not folder or not isinstance(text, str) or text.lower() in ("", *TRUTH):
            return node
        is_absolute = re.match(r"[/\\]|[A-Za-z]:", text)
        return node if is_absolute else node._replace(value=f"{escape(folder)}/{text}")

    def _glob(self, node: Node) -> Node:
        return self._path(node, glob.escape)


def _joined(earlier: Node, later: Node) -> Node:
    """Two manifests, or two descriptions of a target, as one. The later one's settings win."""
    if not isinstance(earlier.value, dict) or not isinstance(later.value, dict):
        return earlier if later.value in ("", "null", "~") else later
    pairs = earlier.value | later.value
    for key in earlier.value.keys() & later.value.keys():
        (_, first), (key_node, second) = earlier.value[key], later.value[key]
        if key in ("tensors", "overrides"):
            pairs[key] = key_node, second._replace(value=items(first) + items(second))
        elif key in ("variables", "targets"):
            old, new = members(earlier, key), members(later, key)
            both = old | new
            for name in old.keys() & new.keys() if key == "targets" else ():
                both[name] = new[name][0], _joined(old[name][1], new[name][1])
            pairs[key] = key_node, second._replace(value=both)
    return later._replace(value=pairs)


def _changed(node: Node, keys: tuple[str, ...], change: Callable[[Node], Node]) -> Node:
    """The tree with `change` applied wherever the keys lead."""
    if not keys:
        return change(node)
    key, rest = keys[0], keys[1:]
    if key == "*":
        return node._replace(value=[_changed(item, rest, change) for item in items(node)])
    if not isinstance(node.value, dict) or key not in node.value:
        return node
    key_node, value = node.value[key]
    if key == "targets":
        targets = members(node, key).items()
        value = value._replace(
            value={n: (k, _changed(v, rest[1:], change)) for n, (k, v) in targets}
        )
    else:
        value = _changed(value, rest, change)
    return node._replace(value=node.value | {key: (key_node, value)})
