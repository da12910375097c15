"""A manifest's entries to tensors under their final names."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from math import prod
from typing import NamedTuple

from paramgen import kernels, readers
from paramgen.errors import Error, Location, blame
from paramgen.inputs import Inputs
from paramgen.manifest.model import Entry, Manifest, Options, Override
from paramgen.plan import patterns
from paramgen.plan.overrides import Overrides
from paramgen.readers.numbers import from_numbers
from paramgen.readers.source import Source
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
    source = Source.find(entry.file, inputs)._replace(columns=entry.columns) if entry.file else None

    def read() -> list[Tensor]:
        if source is None:
            assert entry.values and entry.name
            return [from_numbers(entry.name, entry.values.numbers, entry.values.shape)]
        raw_keys = [key for key in ("offset", "stored_as", "byteorder") if key in entry.at]
        format = readers.format_of(
            source, entry.format or ("raw" if "stored_as" in raw_keys else None)
        )
        if format == "raw" and entry.columns is None:
            return [_raw(entry, source)]
        key = source.name, format, entry.columns
        if key not in files:
            files[key] = readers.read(source, format)
        for misplaced in raw_keys + ["columns"] * (entry.columns is not None and format != "text"):
            raise Error(
                f"`{misplaced}` does not apply to {source.name}, which is read as {format}; "
                "remove it, or set `format`",
                entry.at[misplaced],
            )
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


def _raw(entry: Entry, source: Source) -> Tensor:
    (blob,) = readers.read(source, "raw")
    offset, shape = entry.offset or 0, entry.options.shape
    dtype = entry.stored_as or entry.options.dtype
    rest = max(source.size - offset, 0)
    if dtype is None and shape is None:
        return replace(blob, shape=(rest,), data=source.span(offset, rest))
    dtype = dtype or blob.dtype
    count = prod(shape) if shape is not None and -1 not in shape else rest * 8 // dtype.bits
    data = source.span(offset, nbytes := dtype.nbytes(count))
    if nbytes != rest and (entry.offset is None or shape is None):
        raise Error(
            f"{source.name} has {rest:,} bytes, but {count:,} elements of {dtype} take {nbytes:,}; "
            "correct `shape` or `stored_as`, or give `offset` and `shape` to take part of the file"
        )
    if entry.byteorder == "big":
        from paramgen.arrays import swapped

        data = swapped(data, dtype)
    return Tensor(blob.name, dtype, (count,), data, flat=True)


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
