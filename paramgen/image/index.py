"""The index: one array of 32-bit words with offsets and no pointers, for a table or a pack."""

from __future__ import annotations

import struct
from collections.abc import Mapping
from typing import NamedTuple

from paramgen.core.dtypes import UINT8
from paramgen.core.errors import Error
from paramgen.core.pack_format import (
    ENTRY,
    HOLDS_STRINGS,
    PARTS,
    RECORDS_LAYOUTS,
    SIGNS,
    STRINGS_LAYOUT,
    SUMMARY,
    join,
)
from paramgen.core.tensor import Layout, Tensor
from paramgen.image.payloads import Stored
from paramgen.image.perfect_hash import PerfectHash, perfect_hash
from paramgen.plan.model import Placed, Plan


class Index(NamedTuple):
    words: list[int]
    rows: list[Placed]  # the tensors by id, then their parts
    starts: list[int]  # This is the position in `words` of each row's first word.
    crc_places: list[int]  # This is the position in `words` of each row's checksum.
    sizes: tuple[int, int, int, int, int]  # rows, tensors, seed, buckets and slots, as in C

    def with_checksums(self, stored: Mapping[str, Stored]) -> list[int]:
        words = self.words.copy()
        for place, row in zip(self.crc_places, self.rows, strict=True):
            words[place] = stored[row.symbol].crc32
        return words


def build_index(plan: Plan) -> Index:
    """The index with its checksums still zero, so that its size is known before any data is."""
    rows, first_parts = list(plan.tensors), []
    for placed in plan.tensors:
        first_parts.append(len(rows))
        rows += (placed.companions[part] for part in PARTS if part in placed.companions)
    named = plan.target.lookup == "name"
    order = SIGNS[plan.facts.byteorder]
    names = [_text(placed.tensor.name, order) if named else () for placed in plan.tensors]
    hashed = perfect_hash(names) if named else PerfectHash(0, [], [])
    halves = [*hashed.displacements, *hashed.ids, 0]
    words = [0] * len(rows)
    words += (low | high << 16 for low, high in zip(halves[::2], halves[1::2], strict=False))
    starts, crc_places = [], []
    for number, placed in enumerate(rows):
        tensor, is_part = _as_indexed(placed.tensor, plan.facts.byteorder), number >= len(names)
        starts.append(len(words))
        detailed = bool(tensor.encoding or tensor.layout) and not is_part
        if detailed:
            _add_details(words, tensor, first_parts[number], order, placed.is_strings)
        words[number] = join(ENTRY, tensor.dtype.code, len(tensor.shape), detailed, len(words))
        crc_places.append(len(words) + 1)
        words += (tensor.nbytes, 0, *tensor.shape)
        if named:
            words += (0,) if is_part else names[number]
    limit = plan.facts.platform.most_index_bytes
    if 4 * len(words) > limit:
        raise Error(
            f"the lookup table takes {4 * len(words):,} bytes, over this target's limit of "
            f"{limit:,}; shorten the names with `rename`, or use `lookup: id` or `none`",
            plan.target.at["tensors"],
        )
    sizes = len(rows), len(names), hashed.seed, len(hashed.displacements), len(hashed.ids)
    return Index(words, rows, starts, crc_places, sizes)


def _as_indexed(tensor: Tensor, byteorder: str) -> Tensor:
    """The runtime sees records and strings as bytes, with a layout that says what they are."""
    if tensor.dtype.is_number:
        return tensor
    name, shape = RECORDS_LAYOUTS[byteorder], (*tensor.shape, tensor.dtype.nbytes(1))
    if tensor.dtype.kind == "string":
        name, shape = STRINGS_LAYOUT, (tensor.nbytes,)
    return Tensor(tensor.name, UINT8, shape, tensor.data, layout=Layout(name, tensor.shape))


def _text(string: str, order: str) -> tuple[int, ...]:
    text = string.encode()
    count = len(text) // 4 + 1
    return struct.unpack(f"{order}{count}I", text.ljust(4 * count, b"\0"))


def _add_details(
    words: list[int], tensor: Tensor, first_part: int, order: str, is_strings: bool
) -> None:
    """Append the words that come before a row's record. The runtime reads them backwards."""
    layout_at = len(words) if tensor.layout else 0
    if tensor.layout:
        name, shape = tensor.layout
        words += (len(shape), *shape, *_text(name, order))
    terms: list[int] = []
    stride = 1
    for size, step in reversed(tensor.channel_grid if tensor.count else ()):
        if step and size > 1:
            terms += (stride, size, step % 2**32)
        stride *= size
    summary = join(
        SUMMARY,
        sum(1 << bit for bit, part in enumerate(PARTS) if part in tensor.parts),
        tensor.decoded is not None,
        0 if tensor.axis is None else tensor.axis + 1,
        tensor.dtype.bits if tensor.dtype.kind == "palette" else 0,
        len(terms) // 3,
    )
    words += reversed([summary | HOLDS_STRINGS * is_strings, first_part, layout_at, *terms])
