"""A manifest's entries to tensors under their final names."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from paramgen import kernel_constants, sources
from paramgen.core import stream
from paramgen.core.dtypes import UINT8
from paramgen.core.errors import Error, Location
from paramgen.core.inputs import Inputs
from paramgen.core.items import (
    Blob,
    Contents,
    Hinted,
    Item,
    Macro,
    Refused,
    hints_of,
    named,
    tensor_of,
    with_places,
)
from paramgen.core.late import load
from paramgen.core.numbers import from_numbers
from paramgen.core.tensor import Tensor
from paramgen.manifest.model import Entry, Manifest, Options, Reading
from paramgen.plan.overrides import Overrides
from paramgen.plan.patterns import Matcher, Renamer
from paramgen.plan.selection import Catalogue
from paramgen.sources.source import Source
from paramgen.transforms.work import Role, Work


class Gathered(NamedTuple):
    selected: list[Work]
    # These are not selected, but a scale or a BatchNorm may still name them.
    left_out: dict[str, Item]
    macros: list[tuple[Macro, Location]]
    contents: list[Contents]  # Each entry's contents are kept for their notes and checks.


class _Read(NamedTuple):
    entry: Entry
    contents: Contents
    # `kernels` has already applied the options at these locations.
    settled: frozenset[Location] = frozenset()


def gather(manifest: Manifest, overrides: Overrides, inputs: Inputs) -> Gathered:
    entries = manifest.entries
    if any(entry.files for entry in entries):
        entries = load("paramgen.plan.globs:expand_files")(entries, inputs)
    files: dict[object, Contents] = {}
    found = []
    for entry in entries:
        with _placed(entry.at.get("file", entry.at[""])):
            found.append(_read(entry, overrides, inputs, files))
    sharing: dict[int, list[Entry]] = {}  # the entries that read each file
    for each in found:
        sharing.setdefault(id(each.contents), []).append(each.entry)
    catalogues: dict[int, Catalogue] = {}
    gathered = Gathered([], {}, [], [each.contents for each in found])
    for each in found:
        if (key := id(each.contents)) not in catalogues:
            catalogues[key] = Catalogue(each.contents, sharing[key])
        _add(each, catalogues[key], gathered)
    if any(entry.formula for entry in entries):
        gathered = load("paramgen.plan.formulas:with_formulas")(gathered, manifest.variables)
    return gathered


@contextmanager
def _placed(at: Location) -> Iterator[None]:
    """Point errors to `at` in the manifest. A location in another file moves into the message."""
    try:
        yield
    except Error as error:
        if error.at and error.at.file == at.file:
            raise
        raise Error(f"{error.at}: {error.message}" if error.at else error.message, at) from None


def _read(
    entry: Entry, overrides: Overrides, inputs: Inputs, files: dict[object, Contents]
) -> _Read:
    source = Source.find(entry.file, inputs)._replace(reading=entry.reading) if entry.file else None
    if entry.fields:
        return _Read(entry, load("paramgen.plan.records:read")(entry, source))
    if entry.holds_strings:
        return _Read(entry, load("paramgen.sources.strings:read")(entry, source))
    format = _format(entry, source) if source else ""

    def read() -> Contents:
        if entry.formula:
            assert entry.name
            # The formula's values take this one's place once all its operands are known.
            return Contents([Tensor(entry.name, UINT8, (0,), stream.held(b""))])
        if source is None:
            assert entry.values and entry.name
            numbers, shape, places = entry.values
            item = from_numbers(entry.name, numbers, shape)
            return Contents([with_places(item, lambda index: str(places[index]))])
        heeded = sources.FORMATS[format].keys.split()
        reading = Reading(**{key: getattr(entry.reading, key) for key in heeded})
        key = source.name, format, reading
        if key not in files:
            files[key] = Contents(sources.read(source._replace(reading=reading), format))
        return files[key]

    if not entry.kernels:
        return _Read(entry, read())
    renamer, matcher = Renamer(entry.rename), Matcher(pattern for pattern, _ in entry.rename)
    settled = {entry.options.at["shape"]} if "shape" in entry.options.at else set()

    def options_of(name: str) -> Options:
        """The options of one constant.

        `kernels` applies their `dtype`, `rounding` and `overflow` itself, so the steps must not.
        """
        final = renamer.renamed(name, matcher.matches(name, ()))
        options = overrides.options(entry.options, overrides.selecting([final], ()))
        settled.update(options.at[k] for k in ("dtype", "rounding", "overflow") if k in options.at)
        return options

    def items() -> list[Item]:
        return [named(item, entry.name or item.name) for item in read().items]

    contents = kernel_constants.expand(entry, source, items, options_of)
    return _Read(entry, contents, frozenset(settled))


def _format(entry: Entry, source: Source) -> str:
    """The format of an entry's file.

    It is an error if its reader would ignore one of the entry's keys.
    """
    format = sources.format_of(source, entry.format or ("raw" if entry.reading.stored_as else None))
    sources.check_heeded(entry, sources.FORMATS[format].keys, format)
    return format


def _role(item: Item) -> Role:
    if isinstance(item, Blob):
        return Role.BLOB
    roles = {"record": Role.RECORDS, "string": Role.STRINGS}
    return roles.get(tensor_of(item).dtype.kind, Role.TENSOR)


def _add(read: _Read, catalogue: Catalogue, gathered: Gathered) -> None:
    entry = read.entry
    at, origin = entry.at[""], entry.file or ("formula" if entry.formula else "values")
    chosen = catalogue.chosen(entry)
    if not chosen:
        why = "`exclude` leaves none of the" if catalogue.items else "there are no"
        raise Error(f"{why} tensors in {origin}; remove or correct this entry", at)
    by_rules, given = catalogue.renaming(entry), {}
    if entry.name is not None and not entry.kernels:
        if len(chosen) > 1:
            raise Error(
                f"`name` is for one tensor, but this entry gives {len(chosen):,}; "
                "`select` one, or use `rename`",
                entry.at["name"],
            )
        given = dict.fromkeys(chosen, entry.name)

    def new_name(name: str) -> str:
        return given[name] if name in given else by_rules(name)

    def renamed(name: str) -> Item:
        item = named(catalogue.items[name], new_name(name))
        if isinstance(item, Refused) or not (tensor := tensor_of(item)).parts:
            return item
        parts = {kind: named(part, new_name(part.name)) for kind, part in tensor.parts.items()}
        return Hinted(tensor.with_parts(parts), hints_of(item))

    for item in map(renamed, chosen):
        if isinstance(item, Refused):
            raise Error(
                f"cannot embed {item.name!r} of {origin}: it is {item.why}; "
                "leave it out with `exclude`",
                at,
            )
        is_constant = entry.kernels and not isinstance(item, Blob)
        role, options = Role.KERNEL_CONSTANT if is_constant else _role(item), entry.options
        tensor, hints = tensor_of(item), hints_of(item)
        gathered.selected.append(
            Work(tensor, role, origin, at, options, options, read.settled, hints, entry=entry)
        )
    for item in map(renamed, catalogue.newly_left_out(entry, chosen)):
        gathered.left_out.setdefault(item.name, item)
    for macro in read.contents.macros:
        if all(name in chosen for name in macro.uses):
            uses = tuple(map(new_name, macro.uses))
            gathered.macros.append((macro._replace(name=new_name(macro.name), uses=uses), at))
