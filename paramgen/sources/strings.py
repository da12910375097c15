"""An entry with `dtype: string`: lines of text, JSON, .npy or the manifest's own `values`."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import Any

from paramgen import sources
from paramgen.core import limits, strings
from paramgen.core.errors import Error, Location, blame
from paramgen.core.items import Contents, Item, Refused
from paramgen.core.late import np
from paramgen.manifest.kinds import expected
from paramgen.manifest.model import Entry
from paramgen.manifest.syntax import Node
from paramgen.sources.detection import has_suffix
from paramgen.sources.source import Source
from paramgen.sources.tables import json
from paramgen.sources.tables.text_lines import check_size, encoding_of


def read(entry: Entry, source: Source | None) -> Contents:
    if source is None:
        assert entry.written and entry.name
        with blame(entry.written.at):
            return Contents([_written(entry.name, entry.written)])
    sources.check_heeded(entry, "", "strings")
    by_suffix = (name for name, row in sources.FORMATS.items() if has_suffix(source, row.suffixes))
    format = entry.format or next((name for name in by_suffix if name != "raw"), "text")
    if format == "pack":
        return Contents(sources.read(source, format))
    if format not in _READERS:
        raise Error(
            f"strings come from lines of text, JSON or .npy, but {source.name} is read as "
            f"{format}; save them as one of those, or give `format: text` for its lines"
        )
    with sources.parsing(source, format):
        items = _READERS[format](source)
        sources.check_count(len(items))
    return Contents(sources.distinct(items, source.stem))


def _written(name: str, node: Node) -> Item:
    is_list = isinstance(node.value, list)
    texts = []
    for item in node.value if isinstance(node.value, list) else [node]:
        if not isinstance(item.value, str):
            raise expected("a list of strings, with quotes round any that has `: `", item, "values")
        texts.append(item.value)
    return strings.tensor(name, texts, (len(texts),) if is_list else ())


def _text(source: Source) -> str:
    """A file's characters. Unlike those of a table, none may be guessed or lost."""
    check_size(source)
    with open(source.path, "rb") as file:
        content = file.read()
    try:
        return content.decode(encoding_of(source))
    except UnicodeDecodeError as error:
        at = Location(source.path, error.object.count(b"\n", 0, error.start) + 1)
        raise Error("this line is not UTF-8; save the file as UTF-8", at) from None


def _lines(source: Source) -> list[Item]:
    text = _text(source)
    if "\0" in text:
        at = Location(source.path, text.count("\n", 0, text.index("\0")) + 1)
        raise Error("this line holds a NUL; remove it, or save the file as UTF-8", at)
    end = "\n" if "\n" in text else "\r"
    text = text.replace("\r\n", "\n").removesuffix(end)
    strings.check_count(text.count(end) + 1)
    lines = text.split(end)
    return [strings.tensor("", lines, (len(lines),))]


def _json(source: Source) -> list[Item]:
    return list(islice(_walk("", json.parse(_text(source), source), 0), limits.TENSORS + 1))


def _walk(name: str, node: Any, depth: int) -> Iterator[Item]:
    """As for numbers, the keys of objects give dotted names."""
    if isinstance(node, tuple) and depth < limits.NESTING:
        for key, child in node:
            yield from _walk(f"{name}.{key}" if name else key, child, depth + 1)
    elif isinstance(node, str):
        yield strings.tensor(name, [node], ())
    elif isinstance(node, list) and set(map(type, node)) == {str}:
        yield strings.tensor(name, node, (len(node),))
    else:
        yield Refused(name, "neither a string nor a list of one or more strings")


def _npy(source: Source) -> list[Item]:
    with open(source.path, "rb") as file:
        if b"'|O'" in file.read(128):
            raise Error("it holds pickled objects, which are never loaded; save `a.astype(str)`")
    array = np.load(source.path, mmap_mode="r", allow_pickle=False)
    if array.dtype.kind not in "SU":
        raise Error(f"it holds {array.dtype}, not strings; remove `dtype: string`")
    strings.check_count(array.size)
    texts = array.reshape(-1).tolist()
    if array.dtype.kind == "S":
        try:
            texts = [text.decode() for text in texts]
        except UnicodeDecodeError as error:
            raise Error(f"{error.object[:40]!r} is not UTF-8; save it as text") from None
    return [strings.tensor("", texts, array.shape)]


_READERS = {"text": _lines, "json": _json, "npy": _npy}
