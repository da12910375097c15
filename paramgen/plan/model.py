"""What one target gets: all that an emitter needs, with the bytes still unread."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from paramgen.errors import Location
from paramgen.manifest.model import Target
from paramgen.tensor import Tensor
from paramgen.toolchain.facts import Facts


class Placed(NamedTuple):
    """One array in the image: a tensor, or a companion such as its scales."""

    tensor: Tensor
    symbol: str
    align: int
    section: str | None  # None for the toolchain's read-only data
    keep: bool
    origin: str  # the file that it came from, as the manifest names it, or "values"
    at: Location
    # By suffix: each of the tensor's parts, "axis" where they vary along one, and a blob's "len".
    companions: Mapping[str, Placed]


class Plan(NamedTuple):
    name: str  # the prefix of every C name
    stem: str  # of the output files' names
    target: Target
    facts: Facts
    tensors: tuple[Placed, ...]  # by id
    macros: tuple[tuple[str, str], ...]  # further C names and their text, for the header
    notes: tuple[str, ...]
    storage_ids: Mapping[int, int] | None  # from TVM's ids to ours
    inputs: Mapping[str, str]  # the files read, from the manifest's name for each to its path

    @property
    def table(self) -> str:
        return f"{self.name}_tensors"

    @property
    def has_table(self) -> bool:
        return self.target.lookup != "none" and self.target.packs != "only"

    def arrays(self) -> Iterator[Placed]:
        """Every array in order of emission: each tensor, then its companions."""
        for placed in self.tensors:
            yield placed
            yield from placed.companions.values()
