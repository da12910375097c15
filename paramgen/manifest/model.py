"""A validated manifest.

Each `at` has the location of every key, and that of the whole mapping under "".
"""

from __future__ import annotations

from collections.abc import Container, Mapping
from typing import Any, Literal, NamedTuple

from paramgen.core.dtypes import STRING, DType
from paramgen.core.errors import Location
from paramgen.core.tensor import Shape
from paramgen.manifest.syntax import Node

Places = Mapping[str, Location]
ByteOrder = Literal["little", "big"]
Lookup = Literal["name", "id", "none"]


class Pattern(NamedTuple):
    text: str
    at: Location


class Values(NamedTuple):
    numbers: tuple[int | float, ...]
    shape: tuple[int, ...]
    places: tuple[Location, ...] = ()  # of each number


class Options:
    """What an entry or an override says about a tensor: each option's value, and its place."""

    __slots__ = ("_values", "at")

    def __init__(self, at: Places | None = None, /, **values: Any) -> None:
        self._values = values
        self.at = at or {}

    def __getitem__(self, key: str) -> Any:
        """An option's value, or None if it is not given or was taken back with `none`."""
        return self._values.get(key)

    def __or__(self, later: Options) -> Options:
        return Options({**self.at, **later.at}, **(self._values | later._values))

    def without(self, keys: Container[str]) -> Options:
        at = {key: place for key, place in self.at.items() if key not in keys}
        return Options(at, **{key: value for key, value in self._values.items() if key not in keys})


class Reading(NamedTuple):
    """What an entry says about how to read its file. A key that it does not give is None."""

    # A table's columns are given by title, or by number from 0.
    columns: tuple[str | int, ...] | None = None
    header: int | None = None  # the number of rows above a table's data
    decimal: str | None = None  # "point" or "comma"
    radix: int | None = None
    sheet: str | None = None
    cells: str | None = None  # a range, as a spreadsheet shows it
    # These are macros for a C source, each with its text.
    defines: tuple[tuple[str, str], ...] | None = None
    include_dirs: tuple[str, ...] | None = None  # relative to the manifest
    offset: int | None = None
    stored_as: DType | None = None
    byteorder: str | None = None
    # The entry's own tensor options, for a file that does not state its type and shape.
    dtype: DType | None = None
    shape: Shape | None = None
    quantizes: bool = False  # whether the entry has `quantize`


class Entry(NamedTuple):
    at: Places
    options: Options
    file: str | None = None
    # Each file that one of these globs matches becomes an entry with `file`.
    files: tuple[str, ...] = ()
    values: Values | None = None
    written: Node | None = None  # For records or strings, `values` is kept here as it was written.
    fields: tuple[tuple[str, Options], ...] = ()  # Each field of a record has a name and options.
    where: tuple[tuple[str, str], ...] = ()  # the text in each of these columns picks one record
    formula: str | None = None
    # These come from `with`: a word of the formula, and the tensor that it names.
    operands: tuple[tuple[str, str], ...] = ()
    format: str | None = None
    name: str | None = None
    select: tuple[Pattern, ...] = ()
    exclude: tuple[Pattern, ...] = ()
    rename: tuple[tuple[Pattern, str], ...] = ()
    reading: Reading = Reading()
    kernels: str | None = None

    @property
    def holds_strings(self) -> bool:
        return bool(self.options["dtype"] == STRING)


class Override(NamedTuple):
    options: Options
    select: tuple[Pattern, ...]
    exclude: tuple[Pattern, ...] = ()


class Budget(NamedTuple):
    at: Location
    section: str | None  # With None, the budget is for all of the target's flash.
    size: int
    origin: int | None = None


class ModelFile(NamedTuple):
    """The `model` key: a file that becomes a C function."""

    at: Places
    file: str
    kernels: str = "builtin"
    section: str | None = None
    dtype: DType | None = None  # Float weights are stored in this type.
    input_shapes: tuple[tuple[str, Shape], ...] = ()


class Target(NamedTuple):
    """One target, with the manifest's top-level settings and overrides merged in."""

    name: str
    at: Places
    toolchain: str | None = None
    cc: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    link_flags: tuple[str, ...] = ()
    byteorder: ByteOrder | None = None
    overrides: tuple[Override, ...] = ()
    lookup: Lookup = "name"
    section: str | None = None  # Whatever has no `section` of its own goes here.
    budget: tuple[Budget, ...] = ()
    tvm_lookup: bool | str = False
    packs: Literal["fallback", "only"] | None = None
    schema: int | None = None  # Shipped firmware has this schema, so a build must too.
    model: ModelFile | None = None
    ram_budget: Budget | None = None  # for the model's arena and state

    @property
    def files(self) -> dict[str, str]:
        """The files that the target's own settings name, by key."""
        return {"tvm_lookup": self.tvm_lookup} if isinstance(self.tvm_lookup, str) else {}

    @property
    def prefix(self) -> str:
        """What the names of the GNU tools start with."""
        return f"{self.toolchain.removesuffix('-')}-" if self.toolchain else ""

    @property
    def compiler(self) -> tuple[str, ...]:
        """The C compiler that the manifest names, if any."""
        return self.cc or ((f"{self.prefix}gcc",) if self.toolchain else ())


class Manifest(NamedTuple):
    path: str
    at: Places
    name: str
    entries: tuple[Entry, ...]
    targets: Mapping[str, Target]
    # These are the values for the target that the manifest was read for.
    variables: Mapping[str, str] = {}
