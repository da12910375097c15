"""JSON: an array of numbers, or objects of them, whose keys give dotted names."""

from __future__ import annotations

import json
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from paramgen.core import limits
from paramgen.core.errors import Error, Location
from paramgen.core.items import Item, Refused
from paramgen.core.numbers import EXACT, Number, from_numbers, parse_number
from paramgen.sources.source import Source
from paramgen.sources.tables.text_lines import contents

_KINDS: dict[type, str] = {str: "a string", list: "a list", tuple: "an object"}
_TOO_DEEP = f"it nests more than the limit of {limits.NESTING} deep"


def parse(text: str, source: Source) -> Any:
    """Parse JSON. An object becomes a tuple of pairs, so that a repeated key loses nothing."""
    try:
        return json.loads(text, object_pairs_hook=tuple, parse_float=_float)
    except json.JSONDecodeError as error:
        at = Location(source.path, error.lineno, error.colno)
        advice = "correct it, or give `format: text` for a looser list"
        raise Error(f"this is not JSON: {error.msg.lower()}; {advice}", at) from None
    except RecursionError:
        raise Error(_TOO_DEEP) from None


def read(source: Source) -> list[Item]:
    root = parse(contents(source), source)
    items = list(islice(_walk("", root, 0, source.stem), limits.TENSORS + 1))
    if len(items) > limits.TENSORS:
        raise Error(f"it holds more than the limit of {limits.TENSORS:,} tensors; use arrays")
    return items


def _float(text: str) -> Number:
    number = float(text)
    if -EXACT < number < EXACT:
        return number
    if (exact := parse_number(text)) is None:
        raise Error(f"{text[:40]} is beyond the range of float64; correct it")
    return exact


def _walk(name: str, node: Any, depth: int, stem: str) -> Iterator[Item]:
    if depth > limits.NESTING:
        raise Error(_TOO_DEEP)
    if isinstance(node, list) and tuple in set(map(type, node)):
        node = tuple(enumerate(node))
    if not isinstance(node, tuple):
        if item := _array(name, node):
            yield item
            return
        name, node = name or stem, tuple(enumerate(node))
    for key, child in node:
        yield from _walk(f"{name}.{key}" if name else str(key), child, depth + 1, stem)


def _array(name: str, node: Any) -> Item | None:
    """The node as one tensor, or None for a list of arrays that differ in shape."""
    items, shape = [node], []
    while (kinds := set(map(type, items))) == {list}:
        shape.append(len(items[0]))
        if len(shape) > limits.NESTING:
            raise Error(_TOO_DEEP)
        if len(set(map(len, items))) > 1:
            return None
        items = list(chain.from_iterable(items))
    if len(shape) > 1 and kinds & {list, tuple}:
        return None
    if not kinds <= {int, float, bool}:
        place, item = next((n, x) for n, x in enumerate(items) if not isinstance(x, int | float))
        found = _KINDS.get(type(item), "null")
        where = f"an array with {found} as item {place}" if shape else found
        advice = "; give the entry `dtype: string` for text" * (kinds == {str})
        return Refused(name, f"{where}; only numbers can be embedded{advice}")
    return from_numbers(name, items, tuple(shape))
