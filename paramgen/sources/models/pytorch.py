"""PyTorch checkpoints, zipped or legacy, and TorchScript archives, without torch."""

from __future__ import annotations

import io
import struct
from collections.abc import Callable
from dataclasses import replace
from math import prod
from typing import Any, NamedTuple

from paramgen.core import stream
from paramgen.core.dtypes import DTYPES, UINT8, DType
from paramgen.core.errors import Error
from paramgen.core.items import Refused
from paramgen.core.tensor import Tensor
from paramgen.sources.containers import archive, checkpoints, pickles
from paramgen.sources.containers.cursor import Cursor
from paramgen.sources.containers.pickles import Object, Span
from paramgen.sources.encodings import bit_patterns, quantized, undecodable
from paramgen.sources.source import Source, checked_shape

_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
_FLOAT4_PAIRS = "float4_e2m1fn_x2"  # an element is a byte, which holds two
_STORAGES = {
    "Float": "float32",
    "Double": "float64",
    "Half": "float16",
    "BFloat16": "bfloat16",
    "Char": "int8",
    "Short": "int16",
    "Int": "int32",
    "Long": "int64",
    "Byte": "uint8",
    "Untyped": "uint8",
    "Bool": "bool",
    "ComplexFloat": "complex64",
    "ComplexDouble": "complex128",
    "QInt8": "int8",
    "QUInt8": "uint8",
    "QInt32": "int32",
    "QUInt4x2": "uint4",
    "QUInt2x4": "uint2",
}
_WRAPPERS = (  # Each of these returns its first argument.
    *("torch._utils._rebuild_parameter", "torch._utils._rebuild_device_tensor_from_"),
    *("torch.jit._pickle.restore_type_tag", "torch.jit._pickle.build_tensorlist"),
)
# Before torch 0.4.1 these were pickled as themselves, the tensor first in the arguments or state.
_OLD_WRAPPERS = "torch.nn.parameter.Parameter", "torch.autograd.variable.Variable"
_REFUSALS = {
    "_rebuild_sparse_tensor": "sparse; save its to_dense()",
    "_rebuild_sparse_csr_tensor": "sparse; save its to_dense()",
    "_rebuild_nested_tensor": "a nested tensor; save its unbind()",
    "_rebuild_meta_tensor_no_storage": "on the meta device, which has no values",
}

Storages = Callable[[str], Span]  # by key


def read(source: Source) -> list[Tensor | Refused]:
    with open(source.path, "rb") as file:
        start = file.read(2)
    if start == b"PK":
        return _zipped(source)
    if start[:1] == b"\x80":
        return _legacy(source)
    raise Error("it is neither a zip nor a pickle, so torch.save did not write it; save it again")


def _zipped(source: Source) -> list[Tensor | Refused]:
    members = {member.name.partition("/")[2]: member for member in archive.members(source)}
    if "data.pkl" not in members:
        raise Error("it has no data.pkl; save the weights with torch.save(model.state_dict(), ...)")
    is_big = "byteorder" in members and members["byteorder"].head(3) == b"big"

    def tensors(record: str) -> list[Tensor | Refused]:
        def storage(key: str) -> Span:
            if f"{record}/{key}" not in members:
                raise Error(f"its storage {key!r} is missing; it is damaged, so save it again")
            return members[f"{record}/{key}"].data

        member = members[f"{record}.pkl"]
        root = pickles.load(io.BytesIO(member.read()), member.size, member.data).root
        return checkpoints.tensors(root, _Torch(storage, is_big).interpret, source.name)

    constants = tensors("constants") if "constants.pkl" in members else []
    return tensors("data") + [replace(t, name=f"CONSTANTS.c{t.name}") for t in constants]


def _legacy(source: Source) -> list[Tensor | Refused]:
    """Five pickles, then each storage's number of elements and its bytes."""
    with open(source.path, "rb") as file:
        if pickles.load(file, source.size, source.span).root != _LEGACY_MAGIC:
            raise Error("it is a plain pickle; give `format: pickle`, or save it with torch.save")
        _, _, content, keys = (pickles.load(file, source.size, source.span) for _ in range(4))
        types = {s.args[2]: _storage_type(s) for s in content.persistent if _is_storage(s)}
        cursor, spans = Cursor(file, source.size), {}
        for key in keys.root:
            if not (dtype := isinstance(key, str) and types.get(key)):
                raise Error("a storage is of an unknown type; save it in torch's zip format")
            nbytes = cursor.unpack("<q")[0] * dtype.nbytes(1)
            spans[key] = _within(source, cursor.skip(nbytes), nbytes)
    torch = _Torch(spans.__getitem__, is_big=False)
    return checkpoints.tensors(content.root, torch.interpret, source.name)


def _within(source: Source, start: int, size: int) -> Span:
    def span(offset: int, nbytes: int) -> stream.Data:
        if offset + nbytes > size:
            raise Error("a tensor reaches past its storage; the file is damaged, so save it again")
        return source.span(start + offset, nbytes)

    return span


def _is_storage(node: Any) -> bool:
    """Whether this is ("storage", its class, key, device, elements[, the view that it is])."""
    if not isinstance(node, Object) or node.maker or len(node.args) < 5:
        return False
    return node.args[0] == "storage" and all(isinstance(text, str) for text in node.args[1:3])


def _storage_type(storage: Object) -> DType | None:
    name = storage.args[1].rpartition(".")[2].removesuffix("Storage")
    return DTYPES.get(_STORAGES.get(name, ""))


class _Torch(NamedTuple):
    storages: Storages
    is_big: bool

    def interpret(self, node: Any) -> Any:
        if not isinstance(node, Object):
            return node
        if _is_storage(node):
            return self._tensor(node, 0, (node.args[4],), (1,))
        if node.maker.startswith(_WRAPPERS):
            return node.args[0]
        if node.maker in _OLD_WRAPPERS and isinstance(held := node.args or node.state, tuple):
            return held[0]
        module, _, function = node.maker.rpartition(".")
        if not module.startswith("torch.") or not function.startswith("_rebuild_"):
            return node
        if function.startswith("_rebuild_from_type"):  # a subclass, or a tensor with attributes
            maker, _, args, state = node.args
            return Object("dict", items=["", Object(maker, args)], state=state)
        if function == "_rebuild_qtensor":
            return self._quantized(self._tensor(*node.args[:4]), *node.args[4])
        if function not in ("_rebuild_tensor", "_rebuild_tensor_v2", "_rebuild_tensor_v3"):
            other = "a special kind of tensor; save it as a plain one"
            return Refused("", _REFUSALS.get(function, other))
        flags = node.args[-1]
        if len(node.args) > 6 and isinstance(flags, Object) and flags.items:
            return Refused("", "a lazy view; save its resolve_conj().resolve_neg()")
        kind = node.args[6].removeprefix("torch.") if function.endswith("v3") else ""
        storage, offset, sizes, strides = node.args[:4]
        return self._tensor(storage, offset, sizes, strides, kind)

    def _tensor(
        self, storage: Any, offset: Any, sizes: Any, strides: Any, kind: str = ""
    ) -> Tensor | Refused:
        if not _is_storage(storage):
            return Refused("", "in a storage that torch.save did not write; save it again")
        is_pattern = kind.startswith(("float8_", _FLOAT4_PAIRS)) and kind not in DTYPES
        dtype = UINT8 if is_pattern else DTYPES.get(kind) if kind else _storage_type(storage)
        if dtype is None or dtype.bits < 8:
            return Refused("", f"of type {kind or storage.args[1]}, which has no dtype here")
        within = storage.args[5] if len(storage.args) > 5 else None  # before torch 0.4.1
        start = sum(checked_shape([offset, within[1] if within else 0]))
        shape, span = checked_shape(sizes), self.storages(storage.args[2])
        data = checkpoints.view(span, dtype, start, shape, checked_shape(strides))
        if kind == _FLOAT4_PAIRS:
            return bit_patterns("", "float4_e2m1", 4, (*shape[:-1], 2 * prod(shape[-1:])), data)
        if is_pattern:
            return bit_patterns("", kind, dtype.bits, shape, data)
        return Tensor("", dtype, shape, checkpoints.little_endian(data, dtype, self.is_big))

    def _quantized(
        self, tensor: Tensor | Refused, _: str, scale: Any, zero: Any, axis: int = 0
    ) -> Tensor | Refused:
        if isinstance(tensor, Refused):
            return tensor
        zero_point = self._numbers(zero, "int64", "<q")
        if isinstance(zero_point, Refused) or not zero_point.dtype.is_integer:
            return undecodable(tensor, "its zero points are not integers")
        return quantized(tensor, self._numbers(scale, "float64", "<d"), zero_point, axis)

    def _numbers(self, node: Any, kind: str, layout: str) -> Tensor | Refused:
        """A scale or zero point, which is a number or a tensor."""
        if isinstance(node, int | float):
            return Tensor("", DTYPES[kind], (), stream.held(struct.pack(layout, node)))
        if isinstance(node, Object) and node.maker == "torch._utils._rebuild_tensor_v2":
            return self._tensor(*node.args[:4])
        return Refused("", "in the form that torch 1.3 wrote")
