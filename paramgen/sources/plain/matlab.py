"""MATLAB's .mat files: versions 4 to 7 through SciPy, and 7.3, which is HDF5, through h5py."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from io import BytesIO
from math import prod
from typing import IO, Any

import numpy as np

from paramgen.core import limits
from paramgen.core.arrays import Array, from_array
from paramgen.core.errors import Error
from paramgen.core.items import Hinted, Hints, Item, Refused
from paramgen.core.late import Late
from paramgen.core.tensor import Shape
from paramgen.sources import check_count
from paramgen.sources.plain.matlab_elements import HEADER_BYTES, TOO_LARGE, expanded
from paramgen.sources.source import Source

_CLASSES = {"double": "f8", "single": "f4", "logical": "?"}
_CLASSES |= {name: name for bits in (8, 16, 32, 64) for name in (f"int{bits}", f"uint{bits}")}
_SPARSE = "sparse; save full() of it"
_TEXT = "text; save uint8() of it"
_OBJECT = "a MATLAB object, such as a table or a fi; save double() or table2array() of it"


def read(source: Source) -> list[Item]:
    with open(source.path, "rb") as file:
        header = file.read(HEADER_BYTES)
        is_hdf5 = header.startswith(b"MATLAB 7.3") or header[124:] == b"\0\2IM"
        items: list[Item] = []
        for item in _Version73(source).read(file) if is_hdf5 else _older(file, header):
            items.append(item)
            check_count(len(items))
    return items


def _numbers(name: str, array: Array) -> Item:
    """An array as an item.

    MATLAB has only matrices, so a single row or column becomes a vector or a number.
    """
    if array.ndim == 2 and 1 in array.shape:
        return Hinted(
            from_array(name, array.reshape(-1 if array.size != 1 else ())), Hints(flat=True)
        )
    return from_array(name, array)


def _places(name: str, shape: Shape, is_struct: bool) -> Iterator[tuple[str, Shape]]:
    """The name and the index of each member of a cell array or a struct array."""
    check_count(count := prod(shape))
    for place, index in enumerate(np.ndindex(*shape) if count else ()):
        steps = () if is_struct and count == 1 else (place,) if count in shape else index
        yield ".".join([name, *map(str, steps)]), index


def _check_depth(name: str) -> None:
    if name.count(".") > limits.NESTING:
        raise Error(
            f"it is nested deeper than the limit of {limits.NESTING}; save the arrays alone"
        )


def _older(file: IO[bytes], header: bytes) -> Iterator[Item]:
    io = Late("scipy.io", "scipy")
    file.seek(0)
    # Version 4 has a zero among its first bytes, and has neither compression nor nesting.
    file = BytesIO(file.read()) if 0 in header[:4] else expanded(file.read())
    # MATLAB stores whole doubles as small integers. SciPy can give them their class back, but
    # drops imaginary parts as it does so, with a warning.
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        classed = io.loadmat(file, mat_dtype=True)
        stored = io.loadmat(file) if warned else classed
    for name, variable in classed.items():
        if not name.startswith("__"):
            yield from _variable(name, variable, stored[name])


def _variable(name: str, classed: Any, stored: Any) -> Iterator[Item]:
    _check_depth(name)
    if classed is None:  # a struct with no fields
        return
    if type(classed) is not np.ndarray:
        yield Refused(name, _SPARSE if hasattr(classed, "toarray") else _OBJECT)
    elif fields := classed.dtype.names:
        for path, index in _places(name, classed.shape, is_struct=True):
            for field in fields:
                yield from _variable(f"{path}.{field}", classed[index][field], stored[index][field])
    elif classed.dtype.kind == "O":
        for path, index in _places(name, classed.shape, is_struct=False):
            yield from _variable(path, classed[index], stored[index])
    elif classed.dtype.kind in "SU":
        yield Refused(name, _TEXT)
    elif stored.dtype.kind == "c":
        yield _numbers(
            name, stored.astype("c8" if classed.dtype.name in ("float32", "complex64") else "c16")
        )
    else:
        yield _numbers(name, classed)


class _Version73:
    """HDF5 holds each array with its axes in reverse, so all are transposed."""

    def __init__(self, source: Source) -> None:
        self._h5py = Late("h5py", "scipy")
        self._source = source
        self._nbytes = self._visited = 0

    def read(self, file: IO[bytes]) -> Iterator[Item]:
        with self._h5py.File(file, "r") as self._root:
            for name in self._root:
                if not name.startswith("#"):  # MATLAB's own groups
                    yield from self._member(name, self._root, name)

    def _member(self, name: str, group: Any, key: str) -> Iterator[Item]:
        if isinstance(group.get(key, getlink=True), self._h5py.HardLink):
            yield from self._variable(name, group[key])
        else:
            yield Refused(name, "a link; save the array itself")

    def _variable(self, name: str, node: Any) -> Iterator[Item]:
        _check_depth(name)
        self._visited += 1
        check_count(self._visited // 4)
        kind = np.asarray(node.attrs.get("MATLAB_class", b"")).astype(str).item()
        is_group = isinstance(node, self._h5py.Group)
        if "MATLAB_sparse" in node.attrs:
            yield Refused(name, _SPARSE)
        elif is_group and kind == "struct":
            for field in node:
                yield from self._member(f"{name}.{field}", node, field)
        elif is_group or kind not in (*_CLASSES, "cell", "struct", "canonical empty", ""):
            yield Refused(name, _TEXT if kind == "char" else _OBJECT)
        elif node.external or node.is_virtual:
            yield Refused(name, "stored in another file; copy it into this one")
        else:
            self._nbytes += node.nbytes
            if self._nbytes > max(limits.DECOMPRESSED_BYTES, self._source.size):
                raise Error(TOO_LARGE.format(limits.DECOMPRESSED_BYTES))
            yield from self._dataset(name, node, kind)

    def _dataset(self, name: str, node: Any, kind: str) -> Iterator[Item]:
        if node.attrs.get("MATLAB_empty"):  # its data is its shape
            if kind not in ("cell", "struct"):
                shape = tuple(node[()].ravel().tolist())
                yield _numbers(name, np.empty(0, _CLASSES.get(kind, "f8")).reshape(shape))
        elif node.dtype.kind == "O":
            # A field of a struct array has no class, and holds a reference for each struct.
            check_count(node.size)
            owner, dot, field = (name, "", "") if kind else name.rpartition(".")
            references = node[()].T
            for path, index in _places(owner, references.shape, is_struct=not kind):
                yield from self._variable(path + dot + field, self._root[references[index]])
        elif node.dtype.names:
            parts = node[()].T
            array = np.empty(parts.shape, "c8" if kind == "single" else "c16")
            array.real, array.imag = parts["real"], parts["imag"]
            yield _numbers(name, array)
        else:
            array = np.asarray(node[()]).T
            yield _numbers(name, array.astype(_CLASSES.get(kind, array.dtype), copy=False))
