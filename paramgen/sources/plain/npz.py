"""NumPy's .npz: a zip of .npy files, compressed or not."""

from __future__ import annotations

from paramgen.core.errors import Error, blame
from paramgen.core.items import Item, Refused
from paramgen.core.tensor import Tensor
from paramgen.sources import check_count
from paramgen.sources.containers import archive
from paramgen.sources.plain import npy
from paramgen.sources.source import Source


def read(source: Source) -> list[Item]:
    members = archive.members(source)
    check_count(len(members))
    return [_array(member) for member in members]


def _array(member: archive.Member) -> Tensor | Refused:
    name = member.name.removesuffix(".npy")
    if name == member.name and member.head(len(npy.MAGIC)) != npy.MAGIC:
        return Refused(name, "a file in the archive that is not a .npy array")
    with blame(None, member.name):
        tensor, size = npy.parse(name, member.head, member.checked)
        if size != member.size and isinstance(tensor, Tensor):
            raise Error("it is longer than its header says; it is damaged, so save it again")
    return tensor
