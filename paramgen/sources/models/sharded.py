"""A checkpoint in several safetensors, PyTorch or Keras files, through its index."""

from __future__ import annotations

import json

from paramgen import sources
from paramgen.core import limits
from paramgen.core.errors import Error
from paramgen.core.items import Item
from paramgen.sources.source import Source

_NO_MAP = "it has no `weight_map` from tensors to files; for arrays give `format: json`"


def read(source: Source) -> list[Item]:
    """Shard by shard in the order of their names, each in its own order."""
    if source.size > limits.HEADER_BYTES:
        raise Error(f"it has {source.size:,} bytes, and the limit is {limits.HEADER_BYTES:,}")
    with open(source.path, "rb") as file:
        index = json.load(file)
    homes = index.get("weight_map") if isinstance(index, dict) else None
    if not isinstance(homes, dict):
        raise Error(_NO_MAP)
    files = [f for home in homes.values() for f in (home if isinstance(home, list) else [home])]
    if not all(isinstance(file, str) for file in files):
        raise Error(_NO_MAP)
    sources.check_count(len(files))
    if all(file.endswith(".h5") for file in files):  # Keras maps each layer, not each tensor
        return [t for file in sorted(set(files)) for t in sources.read(source.side(file), "keras")]
    items, found = [], set()
    for home in sorted(set(files)):
        shard = source.side(home)
        format = "pytorch" if home.endswith((".bin", ".pt", ".pth")) else "safetensors"
        for item in sources.read(shard, format):
            if homes.get(item.name, home) == home:  # the index settles a name in two shards
                items.append(item)
                found.add(item.name)
    for name, home in homes.items():
        if name not in found:
            raise Error(f"it puts {name!r} in {home}, which lacks it; export them again together")
    return items
