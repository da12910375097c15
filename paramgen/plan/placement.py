"""Gives each tensor its C names and its place, and checks that the target can hold it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from paramgen.core import limits, stream
from paramgen.core.c_names import c_name
from paramgen.core.dtypes import INT32, UINT32
from paramgen.core.errors import Error, Location
from paramgen.core.pack_format import RECORDS_LAYOUTS
from paramgen.core.tensor import Tensor
from paramgen.plan import names
from paramgen.plan.model import Placed
from paramgen.plan.regions import covers
from paramgen.toolchain.facts import Facts
from paramgen.transforms.work import Role, Work

_RAM_SECTIONS = (".data", ".bss", ".sdata", ".sbss", ".tdata", ".tbss", ".noinit")


class Claims:
    """The owner of each C name, so that two things cannot take the same one."""

    def __init__(self) -> None:
        self._owners: dict[str, tuple[str, Location]] = {}

    def take(self, c_names: Iterable[str], owner: str, at: Location) -> None:
        claim = owner, at
        for name in c_names:
            first = self._owners.setdefault(name, claim)
            if first is not claim:
                raise Error(
                    f"{first[0]} (line {first[1].line}) and {owner} (line {at.line}) both need "
                    f"the C name {name}; give one another name with `rename` or `symbol`",
                    at,
                )


def place(
    works: list[Work], prefix: str, default_section: str | None, facts: Facts, claims: Claims
) -> tuple[Placed, ...]:
    symbols = {w.tensor.name: w.options["symbol"] or c_name(prefix, w.tensor.name) for w in works}
    placed = tuple(_place(work, symbols, default_section, facts, claims) for work in works)
    space = 1 << (facts.platform.address_bits or 8 * facts.pointer_bytes)
    if (total := sum(each.tensor.nbytes for each in placed)) >= space:
        largest = max(placed, key=lambda each: each.tensor.nbytes)
        raise Error(
            f"the tensors take {total:,} bytes, more than the target can address; start with "
            f"{largest.tensor.name!r}, the largest: `exclude` it or give it a smaller `dtype`",
            largest.at,
        )
    return placed


def _place(
    work: Work,
    symbols: Mapping[str, str],
    default_section: str | None,
    facts: Facts,
    claims: Claims,
) -> Placed:
    tensor, options = work.tensor, work.options
    symbol, is_blob = symbols[tensor.name], work.role is Role.BLOB
    section = options["section"] or default_section
    if problem := _problem(tensor, symbol, section, facts):
        raise Error(f"tensor {tensor.name[:200]!r} {problem}", work.at)
    platform = facts.platform
    needed = min(tensor.dtype.align, platform.most_needed_align)
    if work.role is Role.MODEL_CONSTANT:
        needed = max(needed, 4)  # The kernels load whole words of weights.
    align = max(options["align"] or platform.default_align, needed)
    keep, companions = bool(options["keep"]), {}
    for suffix in names.companion_suffixes(tensor, is_blob):
        array = _companion(tensor, suffix)
        name = f"{symbol}_{suffix}"
        if symbols.get(array.name) == name:
            # This part is also selected as a tensor, which has the symbol. The companion takes a
            # private one.
            name = f"paramgen_{name}"
        if problem := _problem(array, symbol, default_section, facts):
            raise Error(f"the {suffix} of tensor {tensor.name!r} {problem}", work.at)
        # Companions stay in the table's section, wherever their tensor goes.
        word = min(max(4, array.dtype.word), platform.most_needed_align)
        companions[suffix] = Placed(array, name, word, default_section, keep, work, {})
    placed = Placed(tensor, symbol, align, section, keep, work, companions)
    claims.take(names.all_claimed(placed), f"tensor {tensor.name!r}", work.at)
    return placed


def _companion(tensor: Tensor, suffix: Any) -> Tensor:
    if suffix in tensor.parts:
        return tensor.parts[suffix]
    dtype, value = (UINT32, tensor.nbytes) if suffix == "len" else (INT32, tensor.axis or 0)
    return Tensor("", dtype, (), stream.held(value.to_bytes(4, "little")))


def _problem(tensor: Tensor, symbol: str, section: str | None, facts: Facts) -> str | None:
    name = tensor.name.encode(errors="replace")
    if len(name) > limits.NAME_BYTES:
        return f"has a name over the limit of {limits.NAME_BYTES:,} bytes; `rename` it"
    if b"\0" in name or name.decode() != tensor.name:
        return "has a NUL or a broken character in its name; `rename` it"
    if names.RESERVED.fullmatch(symbol):
        return f"would be {symbol}, a name that C or paramgen reserves; change `name` or `symbol`"
    if (
        max(len(tensor.shape), len(tensor.layout.logical_shape if tensor.layout else ()))
        > limits.RANK
    ):
        return f"has {len(tensor.shape)} axes, over the limit of {limits.RANK}; `reshape` it"
    largest = min(limits.TENSOR_BYTES, (1 << 8 * facts.pointer_bytes - 1) - 1)
    if tensor.nbytes > largest or max((tensor.count, *tensor.shape)) > limits.TENSOR_BYTES:
        return (
            f"takes {tensor.nbytes:,} bytes in shape {list(tensor.shape)}, but an array on this "
            f"target ends at {largest:,} bytes; `split` it, or give it a smaller `dtype`"
        )
    if tensor.dtype.mantissa == 52 and facts.double_bytes != 8:
        return (
            f"is {tensor.dtype}, but `double` has {8 * facts.double_bytes} bits on this target; "
            f"give it `dtype: {tensor.dtype.kind}{tensor.dtype.bits // 2}`"
        )
    for field in tensor.dtype.fields:
        if field.dtype.mantissa == 52 and facts.double_bytes != 8:
            return (
                f"has the float64 field {field.name!r}, but `double` has "
                f"{8 * facts.double_bytes} bits on this target; make it float32"
            )
    layout = tensor.layout.name if tensor.layout else None
    if layout in RECORDS_LAYOUTS.values() and layout != RECORDS_LAYOUTS[facts.byteorder]:
        return (
            "holds records in the other byte order, and their pack does not say where their "
            "fields are; take them from their own source"
        )
    if section and any(covers(name, section) for name in _RAM_SECTIONS):
        return f"asks for {section}, which is RAM; name a section of your own"
    if section and section.startswith(facts.platform.sections_outside_flash):
        return (
            f"asks for {section}, which is not flash on {facts.platform.name}; "
            "give this target `section: none`"
        )
    return None
