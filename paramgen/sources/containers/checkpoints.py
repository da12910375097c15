"""Finds the tensors in a parsed pickle, and names each by the path to it."""

from __future__ import annotations

import codecs
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from math import prod
from typing import Any

from paramgen.core import dtypes, limits, stream
from paramgen.core.dtypes import DType
from paramgen.core.errors import Error
from paramgen.core.items import Refused
from paramgen.core.late import arrays, np
from paramgen.core.stream import Chunk, Data
from paramgen.core.tensor import Shape, Tensor
from paramgen.sources.containers.pickles import MOST_STEPS, Object, Span, Unread
from paramgen.sources.source import checked_shape

# This says what a container means to a framework: a tensor, another node to visit in its place, or
# just itself.
Interpret = Callable[[Any], Any]

_CONTAINERS = Object, list, tuple
# A torch Module keeps its members under these keys, which its state dict leaves out of the names.
_MEMBERS = "_parameters", "_buffers", "_modules"
_ALIASES = "_flat_weights"  # A recurrent torch Module lists its parameters again under this key.
_ARRAY = re.compile(r"numpy\._?core\.(multiarray\._reconstruct|numeric\._frombuffer)")


def tensors(root: Any, interpret: Interpret, file: str) -> list[Tensor | Refused]:
    """Every tensor and numpy array in `root`, under each path to it. `file` is for errors."""
    found: list[Tensor | Refused] = []
    closed: dict[int, Any] = {}  # containers that are being visited, or that hold no tensor
    steps = 0

    def visit(node: Any, path: str, depth: int) -> None:
        nonlocal steps
        if depth > limits.NESTING:
            raise Error(f"it is nested more than {limits.NESTING} deep; save the state dict alone")
        meaning = array(node, file) or interpret(node)
        if isinstance(meaning, Tensor | Refused):
            found.append(replace(meaning, name=path.encode(errors="replace").decode()))
            if len(found) > limits.TENSORS:
                raise Error(f"it holds more tensors than the limit of {limits.TENSORS:,}")
            return
        before, closed[id(node)] = len(found), node
        for key, child in _children(node) if meaning is node else [("", meaning)]:
            steps += 1
            if steps > MOST_STEPS:
                raise Error(
                    f"it has over {MOST_STEPS:,} paths to follow; save the state dict alone"
                )
            if isinstance(child, _CONTAINERS) and id(child) not in closed:
                name = f"{path}.{key}" if path and key != "" else f"{path}{key}"
                visit(child, name[: limits.NAME_BYTES + 1], depth + 1)
        if len(found) > before:
            del closed[id(node)]

    if isinstance(root, _CONTAINERS):
        try:
            visit(root, "", 0)
        except (TypeError, AttributeError):  # a pickle can put anything in any place
            raise Error("a tensor in its pickle is damaged; copy or save it again") from None
    return found


def _children(node: Any) -> Iterator[tuple[str | float, Any]]:
    if not isinstance(node, Object):
        yield from enumerate(node)
        return
    pairs = node.pairs()
    if node.maker == "collections.OrderedDict" and node.args:  # as Python 2 wrote it
        pairs = [(key, value) for key, value in node.args[0]] + pairs
    else:
        yield from enumerate(node.args)
    for place, (key, value) in enumerate(pairs):
        name = key if isinstance(key, str | int | float) else place
        if name != _ALIASES:
            yield "" if name in _MEMBERS else name, value
    yield from enumerate(node.elements)
    yield "", node.state


def array(node: Any, file: str) -> Tensor | Refused | None:
    """The tensor that a pickled numpy array stands for; None for anything else."""
    if not (isinstance(node, Object) and _ARRAY.fullmatch(node.maker)):
        return None
    if node.maker.endswith("_frombuffer"):
        content, described, sizes, order, *permutation = node.args
        if permutation:
            return Refused("", "an array with permuted axes; save it with pickle protocol 4")
        fortran = order == "F"
    else:
        _, sizes, described, fortran, content = node.state
    code, shape = described.args[0], checked_shape(sizes)
    plain = re.fullmatch(r"([biufc])(\d\d?)", code)
    if not (dtype := plain and dtypes.from_numpy(plain[1], int(plain[2]))):
        return Refused("", f"a numpy array of type {code}, not of plain numbers")
    nbytes = dtype.nbytes(prod(shape))
    data = _content(content, nbytes, file)
    if fortran:
        strides = [prod(shape[:axis]) for axis in range(len(shape))]
        data = strided(data, dtype, shape, strides)
    return Tensor("", dtype, shape, little_endian(data, dtype, described.state[1] == ">"))


def _content(content: Any, nbytes: int, file: str) -> Data:
    def check(size: int) -> None:
        if size != nbytes:
            raise Error(f"an array in {file} has {size:,} bytes for {nbytes:,}; it is damaged")

    if not nbytes:
        return stream.held(b"")
    as_text = isinstance(content, Object) and content.maker == "_codecs.encode"  # protocol 2
    content = content.args[0] if as_text else content
    if isinstance(content, Unread):
        stored, size = content.span(content.offset, content.size), content.size
    else:
        short = content.encode(errors="surrogateescape")
        stored, size = stream.held(short), len(short)
    if not (as_text and nbytes <= size <= 2 * nbytes):
        check(size)
    if not as_text:
        return stored

    def decoded() -> Iterator[Chunk]:
        done = 0
        try:
            for text in codecs.iterdecode(map(bytes, stored()), "utf-8"):
                done += len(text)
                check(max(done, nbytes))
                yield text.encode("latin-1")
        except UnicodeError:
            raise Error(f"an array in {file} is not valid text; it is damaged") from None
        check(done)

    return regrouped(decoded)


def regrouped(pieces: Data) -> Data:
    """Pieces of any size as chunks, which hold multiples of eight elements of any dtype."""

    def chunks() -> Iterator[Chunk]:
        rest = b""
        for piece in pieces():
            run = rest + piece
            whole = len(run) // 128 * 128
            rest = run[whole:]
            if whole:
                yield run[:whole]
        if rest:
            yield rest

    return chunks


def view(span: Span, dtype: DType, offset: int, shape: Shape, strides: Sequence[int]) -> Data:
    """The elements of a view of some storage. Its offset and strides count elements."""
    size, count = dtype.bits // 8, prod(shape)
    if not count:
        return stream.held(b"")
    extent = 1 + sum((length - 1) * step for length, step in zip(shape, strides, strict=True))
    data = span(offset * size, extent * size)
    if count > extent and count * size > limits.DECOMPRESSED_BYTES:
        raise Error(f"a view expands to more than the limit of {limits.DECOMPRESSED_BYTES:,} bytes")
    return strided(data, dtype, shape, strides)


def strided(data: Data, dtype: DType, shape: Shape, strides: Sequence[int]) -> Data:
    """The elements in row-major order. Only a view that is not so already is held in memory."""
    axes = [axis for axis, length in enumerate(shape) if length > 1]
    if 0 in shape or all(strides[axis] == prod(shape[axis + 1 :]) for axis in axes):
        return data

    def chunks() -> Iterator[Chunk]:
        storage = bytearray()
        for chunk in data():
            storage += chunk
        steps = [strides[axis] * dtype.bits // 8 for axis in axes]
        elements = np.ndarray([shape[axis] for axis in axes], dtype.numpy, storage, strides=steps)
        yield from arrays.array_data(lambda: elements, dtype)()

    return chunks


def little_endian(data: Data, dtype: DType, is_big: bool) -> Data:
    if not is_big:
        return data
    return arrays.swapped(data, dtype)
