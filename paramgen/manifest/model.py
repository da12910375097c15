"""A validated manifest. Each record's `at` gives the place of its keys, and of itself under ""."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from paramgen.dtypes import DType
from paramgen.errors import Location
from paramgen.readers.source import Reading

Places = Mapping[str, Location]
ByteOrder = Literal["little", "big"]
Lookup = Literal["name", "id", "none"]
Rounding = Literal["away", "even", "truncate"]
Scale = tuple[float, ...] | str  # one number, a number per channel, or a tensor's name


class Pattern(NamedTuple):
    text: str
    at: Location


class Values(NamedTuple):
    numbers: tuple[int | float, ...]
    shape: tuple[int, ...]


class Quantize(NamedTuple):
    """Exactly one of `scheme`, `scale` and `bias_of` is set."""

    scheme: Literal["symmetric", "affine", "pow2"] | None = None
    axis: int | None = None
    scale: Scale | None = None
    zero_point: tuple[int, ...] | str | None = None
    bias_of: str | None = None
    input_scale: Scale | None = None  # always set with `bias_of`
    output_scale: Scale | None = None


class Palette(NamedTuple):
    bits: int
    axis: int | None = None


class FoldBatchnorm(NamedTuple):
    name: str  # what the BatchNorm's tensors' names start with
    epsilon: float | None = None
    axis: int | None = None


class Split(NamedTuple):
    into: tuple[tuple[str, int | None], ...]  # names, and sizes unless the pieces are equal
    axis: int = 0


class Pad(NamedTuple):
    """Adds `before` and `after`, then more at the end to reach `to` or a `multiple`."""

    axis: int = -1
    before: int = 0
    after: int = 0
    to: int | None = None
    multiple: int | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Options:
    """What an entry or an override says about a tensor. None where it says nothing."""

    at: Places = field(default_factory=dict)
    dtype: DType | None = None
    shape: tuple[int, ...] | None = None  # one size may be -1, here and in `reshape`
    reshape: tuple[int, ...] | None = None
    fold_batchnorm: FoldBatchnorm | None = None
    split: Split | None = None
    flip: tuple[int, ...] | None = None
    quantize: Quantize | None = None
    palette: Palette | None = None
    rounding: Rounding | None = None
    overflow: Literal["error", "saturate"] | None = None
    pad: tuple[Pad, ...] | None = None
    layout: str | None = None
    align: int | None = None
    section: str | None = None
    keep: bool | None = None
    symbol: str | None = None


class Entry(NamedTuple):
    at: Places
    options: Options
    file: str | None = None
    values: Values | None = None
    format: str | None = None
    name: str | None = None
    select: tuple[Pattern, ...] = ()
    exclude: tuple[Pattern, ...] = ()
    rename: tuple[tuple[Pattern, str], ...] = ()
    reading: Reading = Reading()
    kernels: str | None = None


class Override(NamedTuple):
    options: Options
    select: tuple[Pattern, ...]
    exclude: tuple[Pattern, ...] = ()


class Budget(NamedTuple):
    at: Location
    section: str | None  # None for all of a target's flash
    size: int
    origin: int | None = None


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
    budget: tuple[Budget, ...] = ()
    tvm_lookup: bool | str = False
    packs: Literal["fallback", "only"] | None = None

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
