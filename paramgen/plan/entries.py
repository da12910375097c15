"""A manifest's entries to tensors under their final names."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from paramgen import kernels, readers
from paramgen.errors import Error, Location, blame
from paramgen.inputs import Inputs
from paramgen.manifest.model import Entry, Manifest, Options, Override
from paramgen.manifest.reading import READING
from paramgen.plan import patterns
from paramgen.plan.overrides import Overrides
from paramgen.readers.numbers import from_numbers
from paramgen.readers.source import Reading, Source
from paramgen.tensor import Contents, Macro, Tensor


class Sourced(NamedTuple):
    tensor: Tensor
    options: Options  # the entry's
    origin: str
    at: Location
    for_kernel: bool = False


class Gathered(NamedTuple):
    selected: list[Sourced]
    others: dict[str, Tensor]  # left out, but still there for a scale or a BatchNorm to name
    macros: list[tuple[Macro, Location]]
    notes: list[str]


def gather(manifest: Manifest, overrides: Sequence[Override], inputs: Inputs) -> Gathered:
    gathered = Gathered([], {}, [], [])
    files: dict[object, list[Tensor]] = {}
    for entry in manifest.entries:
        with _placed(entry.at.get("file", entry.at[""])):
            contents = _read(entry, overrides, inputs, files)
        _add(entry, contents, gathered)
    return gathered


@contextmanager
def _placed(at: Location) -> Iterator[None]:
    """An error inside a file keeps its own place, after the manifest's."""
    try:
        yield
    except Error as error:
        if error.at and error.at.file == at.file:
            raise
        raise Error(f"{error.at}: {error.message}" if error.at else error.message, at) from None


def _read(
    entry: Entry, overrides: Sequence[Override], inputs: Inputs, files: dict[object, list[Tensor]]
) -> Contents:
    source = Source.find(entry.file, inputs) if entry.file else None
    format = _format(entry, source) if source else ""

    def read() -> list[Tensor]:
        if source is None:
            assert entry.values and entry.name
            return [from_numbers(entry.name, entry.values.numbers, entry.values.shape)]
        heeded = readers.FORMATS[format].keys.split()
        reading = Reading(**{key: getattr(entry.reading, key) for key in heeded})
        key = source.name, format, reading
        if key not in files:
            files[key] = readers.read(source._replace(reading=reading), format)
        return files[key]

    def options_of(name: str) -> Options:
        rules = [rule for rule in entry.rename if patterns.matches(rule[0], [name])]
        final = patterns.renamed([name], rules)[name]
        return Overrides(overrides, [final]).options(entry.options, final)

    if not entry.kernels:
        return Contents(read())
    return kernels.expand(
        entry, source, lambda: [_named(t, entry.name or t.name) for t in read()], options_of
    )


def _format(entry: Entry, source: Source) -> str:
    """The format of an entry's file, whose reader must heed each of the entry's keys for one."""
    format = readers.format_of(source, entry.format or ("raw" if entry.reading.stored_as else None))
    for key in READING:
        if key in entry.at and key not in readers.FORMATS[format].keys.split():
            raise Error(
                f"`{key}` does not apply to {source.name}, which is read as {format}; "
                "remove it, or set `format`",
                entry.at[key],
            )
    return format


def _named(tensor: Tensor, name: str) -> Tensor:
    return tensor if tensor.name == name else replace(tensor, name=name)


def _add(entry: Entry, contents: Contents, gathered: Gathered) -> None:
    at, origin = entry.at[""], entry.file or "values"
    names = dict.fromkeys(tensor.name for tensor in contents.tensors)
    chosen = patterns.selected(names, entry.select, entry.exclude, strict=True)
    if not chosen:
        why = "`exclude` leaves none of the" if names else "there are no"
        raise Error(f"{why} tensors in {origin}; remove or correct this entry", at)
    with blame(at):
        new = patterns.renamed(names | {m.name: None for m in contents.macros}, entry.rename)
    options = entry.options
    if entry.kernels:
        options = replace(options, shape=None)  # it was the source's
    elif entry.name is not None:
        if len(chosen) > 1:
            raise Error(
                f"`name` is for one tensor, but this entry gives {len(chosen):,}; "
                "`select` one, or use `rename`",
                entry.at["name"],
            )
        new[next(iter(chosen))] = entry.name
    for tensor in contents.tensors:
        final = _named(tensor, new[tensor.name])
        if final.parts:
            parts = {k: _named(p, new.get(p.name, p.name)) for k, p in final.parts.items()}
            final = replace(final, parts=parts)
        if tensor.name in chosen:
            gathered.selected.append(Sourced(final, options, origin, at, bool(entry.kernels)))
        else:
            gathered.others.setdefault(final.name, final)
    for macro in contents.macros:
        if chosen.issuperset(macro.uses):
            uses = tuple(new[name] for name in macro.uses)
            gathered.macros.append((Macro(new[macro.name], macro.text, uses), at))
    gathered.notes.extend(contents.notes)
