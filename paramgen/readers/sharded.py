"""A checkpoint in several safetensors or PyTorch files, through its `.index.json`."""

from __future__ import annotations

import json

from paramgen import limits, readers
from paramgen.errors import Error
from paramgen.readers.source import Source
from paramgen.tensor import Tensor


def read(source: Source) -> list[Tensor]:
    """Shard by shard in the order of their names, each in its own order."""
    if source.size > limits.HEADER_BYTES:
        raise Error(f"it has {source.size:,} bytes, and the limit is {limits.HEADER_BYTES:,}")
    with open(source.path, "rb") as file:
        index = json.load(file)
    homes = index.get("weight_map") if isinstance(index, dict) else None
    if not isinstance(homes, dict) or not all(isinstance(home, str) for home in homes.values()):
        raise Error("it has no `weight_map` from tensors to files; for arrays give `format: json`")
    readers.check_count(len(homes))
    tensors, found = [], set()
    for home in sorted(set(homes.values())):
        shard = source.side(home)
        format = "pytorch" if home.endswith((".bin", ".pt", ".pth")) else "safetensors"
        for tensor in readers.read(shard, format):
            if homes.get(tensor.name, home) == home:  # the index settles a name in two shards
                tensors.append(tensor)
                found.add(tensor.name)
    for name, home in homes.items():
        if name not in found:
            raise Error(f"it puts {name!r} in {home}, which lacks it; export them again together")
    return tensors
