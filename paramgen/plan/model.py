"""What one target gets: all that an emitter needs, with the bytes still unread."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from paramgen.core.dtypes import Field
from paramgen.core.errors import Location
from paramgen.core.inputs import Inputs
from paramgen.core.items import Macro
from paramgen.core.tensor import Tensor
from paramgen.manifest.model import Target
from paramgen.toolchain.facts import Facts
from paramgen.transforms.work import Role, Work

if TYPE_CHECKING:
    from paramgen.plan.network import Network


class Placed(NamedTuple):
    """One array in the image: a tensor, or one of its companions.

    A companion is a small array that is emitted beside a tensor, under the tensor's symbol and a
    suffix. It is one of the tensor's parts (such as "scale"), the "axis" along which those vary, or
    a blob's length, "len".
    """

    tensor: Tensor
    symbol: str
    align: int
    section: str | None  # None for the toolchain's read-only data
    keep: bool
    work: Work  # where the tensor came from, and what was done to it
    # The keys are the suffixes. A companion has no companions of its own.
    companions: Mapping[str, Placed]

    @property
    def is_blob(self) -> bool:
        return self.work.role is Role.BLOB and self.tensor is self.work.tensor

    @property
    def is_strings(self) -> bool:
        """Whether it holds strings.

        The shape then counts those, and core/strings.py describes the bytes.
        """
        return self.tensor.dtype.kind == "string"

    @property
    def fields(self) -> tuple[Field, ...]:
        """The fields of its records, if it holds any."""
        return self.tensor.dtype.fields

    @property
    def has_axes(self) -> bool:
        """Whether C sees it as an array of rows, rather than as a flat one."""
        work = self.work
        if "axes" not in work.options.at:
            return False
        return self.tensor is work.tensor and work.options["axes"] and len(work.tensor.shape) > 1

    @property
    def is_one_record(self) -> bool:
        return bool(self.fields) and not self.tensor.shape

    @property
    def c_type(self) -> str:
        """The C type of one record, row or element of the array."""
        if self.fields or self.has_axes:
            return f"{self.symbol}_{'t' if self.fields else 'row_t'}"
        return self.tensor.dtype.c_type

    @property
    def origin(self) -> str:
        return self.work.origin

    @property
    def at(self) -> Location:
        return self.work.at


class Plan(NamedTuple):
    name: str  # the prefix of every C name
    stem: str  # The names of the output files start with this.
    target: Target
    facts: Facts
    tensors: tuple[Placed, ...]  # by id
    macros: tuple[Macro, ...]  # under their C names, with their final text
    notes: tuple[str, ...]
    header_checks: tuple[str, ...]
    source_checks: tuple[str, ...]
    inputs: Inputs
    network: Network | None  # for a manifest with a `model`

    @property
    def table(self) -> str:
        """The C name of the lookup table."""
        return f"{self.name}_tensors"

    @property
    def index_name(self) -> str:
        return f"paramgen_index_{self.name}"

    @property
    def addresses_name(self) -> str:
        return f"paramgen_addresses_{self.name}"

    @property
    def takes_packs(self) -> bool:
        """Whether the firmware opens packs.

        The header then declares no symbols, so that code cannot mix two sets of weights.
        """
        return self.target.packs is not None

    @property
    def links_tensors(self) -> bool:
        return self.target.packs != "only"

    @property
    def has_table(self) -> bool:
        return bool(self.tensors) and self.links_tensors and self.target.lookup != "none"

    def arrays(self) -> Iterator[Placed]:
        """Every array in order of emission: each tensor, then its companions."""
        for placed in self.tensors:
            yield placed
            yield from placed.companions.values()
