"""Keras weights, and any other HDF5 file: each dataset, named by its path."""

from __future__ import annotations

import io
from collections.abc import Iterator
from contextlib import contextmanager
from math import lcm, prod
from typing import IO, Any, NamedTuple

from paramgen.core import dtypes, limits, stream
from paramgen.core.dtypes import DTYPES, DType
from paramgen.core.errors import Error
from paramgen.core.items import Refused
from paramgen.core.late import Late, arrays, np
from paramgen.core.stream import Chunk, Data
from paramgen.core.tensor import Tensor
from paramgen.sources.containers import archive
from paramgen.sources.source import Source, checked_shape

_MOST_LINKS = 4 * limits.TENSORS  # groups and datasets together


class _Store(NamedTuple):
    """An HDF5 file: a range of the source, or the expanded content of a compressed member."""

    source: Source
    start: int = 0
    content: bytes | None = None

    @contextmanager
    def open(self) -> Iterator[Any]:
        h5py = Late("h5py", "keras")
        with open(self.source.path, "rb") as file:
            view = _Shifted(file, self.start) if self.content is None else io.BytesIO(self.content)
            with h5py.File(view, "r") as root:
                yield root

    def span(self, offset: int, nbytes: int) -> Data:
        if self.content is None:
            return self.source.span(self.start + offset, nbytes)
        if offset + nbytes > len(self.content):
            raise Error("a dataset lies past the end of its weights; it is damaged")
        return stream.held(memoryview(self.content)[offset : offset + nbytes])


class _Shifted:
    """A file that seems to begin at `start`."""

    def __init__(self, file: IO[bytes], start: int) -> None:
        self._file = file
        self._start = start
        self.read = file.read

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._file.seek(offset + self._start * (whence == io.SEEK_SET), whence) - self._start

    def tell(self) -> int:
        return self._file.tell() - self._start


def read(source: Source) -> list[Tensor | Refused]:
    store, h5py = _store(source), Late("h5py", "keras")
    links: list[tuple[bytes, int]] = []

    def note(path: bytes, link: Any) -> bool | None:
        links.append((path, link.type))
        return len(links) > _MOST_LINKS or None  # anything else ends the visit

    items: list[Tensor | Refused] = []
    with store.open() as root:
        if root.id.links.visit(note, info=True):
            raise Error(f"it has more than {_MOST_LINKS:,} groups and datasets; split it")
        for path, kind in links:
            name = path.decode(errors="replace")
            if kind != h5py.h5l.TYPE_HARD:
                items.append(Refused(name, "a link; select what it points to"))
            elif isinstance(found := h5py.h5o.open(root.id, path), h5py.h5d.DatasetID):
                items.append(_tensor(store, name, path, found))
    return items


def _store(source: Source) -> _Store:
    with open(source.path, "rb") as file:
        if file.read(2) != b"PK":
            return _Store(source)
    for member in archive.members(source):
        if member.name == "model.weights.h5":
            content = None if member.stored else member.read(limits.DECOMPRESSED_BYTES)
            return _Store(source, member.start, content)
    raise Error("it has no model.weights.h5; write one with model.save_weights")


def _tensor(store: _Store, name: str, path: bytes, dataset: Any) -> Tensor | Refused:
    h5py = Late("h5py", "keras")
    creation, element = dataset.get_create_plist(), dataset.dtype
    if creation.get_external_count() or creation.get_layout() == h5py.h5d.VIRTUAL:
        return Refused(name, "stored in another file; copy it into this one")
    dtype = dtypes.from_numpy(element.kind, element.itemsize)
    if element == "V2" and h5py.Dataset(dataset).attrs.get("dtype") == "bfloat16":
        dtype = DTYPES["bfloat16"]
    if dtype is None or dataset.shape is None:
        return Refused(name, f"not an array of plain numbers (its type is {element})")
    shape = checked_shape(dataset.shape)
    nbytes = dtype.nbytes(prod(shape))
    is_plain = element.kind == "V" or dataset.get_type() == h5py.h5t.py_create(dtype.numpy)
    if is_plain and dataset.get_storage_size() == nbytes > 0 and dataset.get_offset():
        return Tensor(name, dtype, shape, store.span(dataset.get_offset(), nbytes))
    if nbytes > max(limits.DECOMPRESSED_BYTES, store.source.size):
        most = f"{limits.DECOMPRESSED_BYTES:,}"
        return Refused(name, f"{nbytes:,} bytes once expanded, and the limit is {most}")
    return Tensor(
        name, dtype, shape, _slabs(store, name, path, dtype) if nbytes else stream.held(b"")
    )


def _slabs(store: _Store, name: str, path: bytes, dtype: DType) -> Data:
    """A chunked, compressed or big-endian dataset, which the library must put together."""

    def chunks() -> Iterator[Chunk]:
        try:
            with store.open() as root:
                dataset = root[path]
                for rows in _rows(dataset):
                    slab = np.asarray(dataset[rows])
                    slab = slab.view(dtype.numpy) if slab.dtype.kind == "V" else slab
                    yield from arrays.from_array(name, slab, dtype).data()
        except (OSError, LookupError, RuntimeError, TypeError, ValueError, OverflowError) as error:
            raise Error(
                f"{name!r} in {store.source.name} cannot be read ({error}); it is damaged, or is "
                "compressed by a plugin, so save it again"
            ) from None

    return chunks


def _rows(dataset: Any) -> list[Any]:
    """Indices that cover a dataset, in runs of whole chunks and of eight rows."""
    if not dataset.shape:
        return [()]
    step = lcm(8, dataset.chunks[0] if dataset.chunks else 1)
    step *= 1 + 8 * stream.CHUNK * len(dataset) // (step * dataset.nbytes)
    return [slice(start, start + step) for start in range(0, len(dataset), step)]
