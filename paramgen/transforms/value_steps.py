"""The `dtype` and `quantize` steps."""

from __future__ import annotations

import struct
from collections.abc import Mapping, Sequence
from dataclasses import replace

from paramgen.core import dtypes, limits, stream
from paramgen.core.errors import Error, nearest
from paramgen.core.items import tensor_of
from paramgen.core.late import load
from paramgen.core.tensor import Tensor
from paramgen.transforms.work import Converted, Scope, Work, each


@each("dtype")
def dtype(work: Work) -> Work:
    if work.options["quantize"] or work.options["dtype"] == work.tensor.dtype:
        return work
    tensor, wanted = work.tensor, work.options["dtype"]
    if work.hints.full_scale and wanted.kind == "fixed":
        tensor = replace(tensor, dtype=dtypes.parse(f"q1.{tensor.dtype.bits - 1}"))
        if tensor.dtype == wanted:
            return work._replace(tensor=tensor)
    convert = load("paramgen.transforms.convert:convert")
    return _converted(work, convert(tensor, wanted, work.options), "dtype")


def with_fixed_point_scale(work: Work) -> Work:
    """Add a scale to fixed point that the runtime would otherwise take for plain integers."""
    tensor = work.tensor
    dtype = tensor.parts.get("palette", tensor).dtype
    if not dtype.needs_scale:
        return work
    scale = Tensor("", dtypes.FLOAT32, (1,), stream.held(struct.pack("<f", 2.0**-dtype.fraction)))
    zero_point = Tensor("", dtypes.INT32, (1,), stream.held(bytes(4)))
    return work._replace(tensor=tensor.with_parts({"scale": scale, "zero_point": zero_point}))


def quantize(asking: Sequence[Work], scope: Scope) -> Mapping[str, Sequence[Work]]:
    quantizer = _Quantizer(asking, scope)
    return {work.name: [quantizer.quantized(work)] for work in asking}


def _converted(work: Work, result: Converted, key: str) -> Work:
    return work.becomes(result.tensor, key)._replace(conversion=result.conversion)


class _Quantizer:
    """Quantises tensors on demand, since one's `quantize` may name another."""

    def __init__(self, asking: Sequence[Work], scope: Scope) -> None:
        self._scope = scope
        self._done: dict[str, Work] = {}
        self._begun: list[str] = []
        self._biases: dict[str | None, list[Work]] = {}  # by the name of their weights
        for work in asking:
            self._biases.setdefault(work.options["quantize"].bias_of, []).append(work)

    def quantized(self, work: Work) -> Work:
        quantize = load("paramgen.transforms.quantize:quantize")
        name, options = work.name, work.options
        if name not in self._done:
            if name in self._begun or len(self._begun) > limits.NESTING:
                raise Error(
                    f"its `quantize` leads back to {name!r}; `exclude` the tensors that it names"
                )
            self._begun.append(name)
            biases = [(bias.tensor, bias.options) for bias in self._biases.get(name, ())]
            with work.blaming("quantize"):
                result = quantize(work.tensor, options["dtype"], options, self._find, biases)
            self._done[name] = _converted(work, result, "quantize")
            self._begun.pop()
        return self._done[name]

    def _find(self, name: str) -> Tensor:
        if work := self._scope.works.get(name):
            return (self.quantized(work) if work.options["quantize"] else work).tensor
        if name not in self._scope.left_out:
            raise Error(f"there is no tensor {name!r}; {nearest(name, self._scope.works)}")
        return tensor_of(self._scope.left_out[name])
