"""PaddlePaddle's .pdparams: a pickle of numpy arrays."""

from __future__ import annotations

from dataclasses import replace
from itertools import chain
from math import prod
from typing import Any

from paramgen.core.dtypes import DTYPES
from paramgen.core.errors import Error
from paramgen.core.items import Refused, tensor_of
from paramgen.core.tensor import Tensor
from paramgen.sources.containers import checkpoints, pickles
from paramgen.sources.containers.pickles import Object
from paramgen.sources.source import Source, checked_shape

_SLICED = "UnpackBigParamInfor@@"  # under protocols 2 and 3, tensors of 1 GiB are cut up


def read(source: Source) -> list[Tensor | Refused]:
    with open(source.path, "rb") as file:
        if file.read(1) != b"\x80":
            raise Error("it is not a pickle; save it with paddle.save(layer.state_dict(), ...)")
        file.seek(0)
        root = pickles.load(file, source.size, source.span).root
    items = checkpoints.tensors(root, _unwrapped, source.name)
    if isinstance(root, Object) and (sliced := root.get(_SLICED)):
        items = _rejoined(items, sliced)
    # Paddle saves bfloat16 as uint16, and loads every uint16 as bfloat16.
    return [
        replace(t, dtype=DTYPES["bfloat16"])
        if isinstance(t, Tensor) and t.dtype.name == "uint16"
        else t
        for t in items
    ]


def _unwrapped(node: Any) -> Any:
    """A nested tensor is saved as tuple((name, array)) or eval("data", {"data": array})."""
    if isinstance(node, Object) and node.maker.startswith(("builtins.", "__builtin__.")):
        match node.maker.partition(".")[2], node.args:
            case "tuple", ((str(), Object() as array),):
                return array
            case "eval", ("data", Object(items=["data", array])):
                return array
    return node


def _rejoined(items: list[Tensor | Refused], sliced: Object) -> list[Tensor | Refused]:
    by_name = {tensor.name: tensor for tensor in items}
    for name, stated in sliced.pairs():
        keys = stated.get("slices")
        if not all(isinstance(key, str) for key in (name, *keys)):
            raise Error("its list of sliced tensors is damaged; save it again")
        slices = [tensor_of(by_name.pop(key)) for key in keys]
        by_name[name] = _joined(name, checked_shape(stated.get("OriginShape")), slices)
    return list(by_name.values())


def _joined(name: str, shape: tuple[int, ...], slices: list[Tensor]) -> Tensor:
    dtype = slices[0].dtype
    if sum(piece.count for piece in slices if piece.dtype == dtype) != prod(shape):
        raise Error(f"the slices of {name!r} do not fit its shape; the file is damaged")
    data = checkpoints.regrouped(lambda: chain.from_iterable(piece.data() for piece in slices))
    return Tensor(name, dtype, shape, data)
