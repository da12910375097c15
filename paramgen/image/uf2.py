"""UF2, the format of bootloaders that appear as a USB drive, written and read as a stream."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import IO

from paramgen.core.errors import Error, Location
from paramgen.core.late import np
from paramgen.core.stream import CHUNK
from paramgen.image.hex_lines import DAMAGED, Fragments
from paramgen.image.uf2_families import FAMILIES

SUFFIXES = (".uf2",)
MAGIC = b"UF2\nWQ]\x9e"
PAGE = 256  # the data in each block that we write; every bootloader takes this size
_END_MAGIC = 0x0AB16F30
_NOT_MAIN_FLASH, _FILE_CONTAINER, _HAS_FAMILY = 0x1, 0x1000, 0x2000  # flags
_BLOCK_BYTES, _MOST_DATA = 512, 476
_BLOCK = [
    ("magic", "S8"),
    *((name, "<u4") for name in ("flags", "address", "size", "number", "count", "family")),
    ("data", "u1", _MOST_DATA),
    ("end_magic", "<u4"),
]


def write_uf2(image: IO[bytes], address: int, out: IO[bytes], family: int) -> None:
    """Write all of `image` as lying from `address` on. The last page is filled as erased flash."""
    count, done = -(-image.seek(0, 2) // PAGE), 0
    image.seek(0)
    while data := image.read(CHUNK):
        pages = np.frombuffer(data + b"\xff" * (-len(data) % PAGE), np.uint8).reshape(-1, PAGE)
        blocks = np.zeros(len(pages), _BLOCK)
        blocks["magic"], blocks["end_magic"] = MAGIC, _END_MAGIC
        blocks["flags"], blocks["family"] = _HAS_FAMILY, family
        blocks["number"], blocks["count"] = np.arange(done, done + len(pages)), count
        blocks["address"], blocks["size"] = blocks["number"] * PAGE + address, PAGE
        blocks["data"][:, :PAGE] = pages
        out.write(blocks.tobytes())
        done += len(pages)


def read_uf2(file: IO[bytes], path: str) -> Iterator[Fragments]:
    """The blocks of every family. As in a bootloader, what is not a block is passed over."""
    seen, promised = Counter[int](), Counter[int]()
    while data := file.read(CHUNK):
        blocks = np.frombuffer(data, _BLOCK, len(data) // _BLOCK_BYTES)
        blocks = blocks[(blocks["magic"] == MAGIC) & (blocks["end_magic"] == _END_MAGIC)]
        if (blocks["size"] > _MOST_DATA).any():
            raise Error(f"a block claims more data than it can hold; {DAMAGED}", Location(path))
        families = np.where(blocks["flags"] & _HAS_FAMILY, blocks["family"], 0).tolist()
        seen.update(families)
        for family, count in set(zip(families, blocks["count"].tolist(), strict=True)):
            promised[family] = max(promised[family], count)
        sizes = np.where(blocks["flags"] & (_NOT_MAIN_FLASH | _FILE_CONTAINER), 0, blocks["size"])
        content = blocks["data"][np.arange(_MOST_DATA, dtype=np.uint32) < sizes[:, None]]
        yield Fragments(
            blocks["address"].astype(np.int64), sizes.astype(np.int64), content.tobytes()
        )
    for family, count in promised.items():
        # picotool puts a lone block before an RP2350's program, and says that it is one of two.
        is_lone = (family, seen[family], count) == (FAMILIES["rp2xxx_absolute"], 1, 2)
        if seen[family] < count and not (is_lone and len(seen) > 1):
            raise Error(
                f"it has {seen[family]:,} of its {count:,} blocks, so it is truncated or damaged; "
                "copy it again",
                Location(path),
            )
