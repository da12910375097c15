"""Checks a pack, alone or in a flash image, against the manifest's sources."""

from __future__ import annotations

import struct

from paramgen import sources
from paramgen.audit.findings import TABLE, Fault, Findings, Symbol, difference, subjects
from paramgen.audit.found_packs import FoundPack
from paramgen.core.errors import Error
from paramgen.core.pack_format import INDEX_OFFSET, SIGNS
from paramgen.core.stream import Progress
from paramgen.image.flash_image import FlashImage
from paramgen.image.index import build_index
from paramgen.image.payloads import Payloads, final_bytes
from paramgen.image.schema import schema
from paramgen.plan.model import Plan

_CURE = "write the pack again"


def check_pack(
    plan: Plan, image: FlashImage, pack: FoundPack, progress: Progress | None = None
) -> Findings:
    header, label = pack.header, pack.header.label_text
    name = f"the pack {f'{label!a} ' * bool(label)}at {image.place(pack.address)}"
    try:
        sources.read(pack.source, "pack")
    except Error as error:
        cause = error.message.removeprefix(f"{pack.source.name}: ")
        return Findings([Fault("damaged", name, f"cannot be opened: {cause}")])
    if header.schema != (wanted := schema(plan)):
        text = (
            f"has schema 0x{header.schema:08X}, but the sources give 0x{wanted:08X}; it is from "
            f"another manifest, target or version of them, so {_CURE}"
        )
        return Findings([Fault("schema", name, text)])
    if image.has_addresses and pack.address % max(header.alignment, 1):
        text = f"is misaligned, so no device opens it; move it to a multiple of {header.alignment}"
        return Findings([Fault("alignment", name, text)])

    index, names = build_index(plan), subjects(plan)
    stale_index = Fault("table", f"{TABLE} of {name}", f"is stale; {_CURE}")
    if header.words != len(index.words) + len(index.rows) + 1:
        return Findings([stale_index])
    content = image.read(pack.address + INDEX_OFFSET, 4 * header.words)
    words = list(struct.unpack(f"{SIGNS[pack.byteorder]}{header.words}I", content))
    faults, found = [], {}
    payloads = Payloads(plan, index.rows, progress)
    rows = zip(payloads, words[len(index.words) : -1], index.crc_places, strict=True)
    for (array, chunks, same_as), offset, crc_place in rows:
        unread = iter(final_bytes(array, plan) if same_as else chunks)
        at, nbytes = pack.address + offset, array.tensor.nbytes
        subject = f"{names.get(array.symbol, f'tensor {array.tensor.name!r}')} in {name}"
        if (held := words[crc_place - 1]) != nbytes:
            text = f"has {held:,} bytes, but the sources give {nbytes:,}; {_CURE}"
            faults.append(Fault("size", subject, text))
        elif differs := difference(image.read, at, unread):
            text = f"differs from its source ({array.origin}), first in byte {differs.offset:,}"
            faults.append(Fault("stale", subject, f"{text}; it is stale, so {_CURE}"))
        elif nbytes:
            found[array.symbol] = Symbol(at, nbytes)
        for _ in unread:
            pass
    sizes = header.rows, header.count_, header.seed, header.buckets, header.slots
    is_same = words[: len(index.words)] == index.with_checksums(payloads.stored)
    if not faults and not (is_same and sizes == index.sizes):
        faults.append(stale_index)
    return Findings(faults, found, within=name)
