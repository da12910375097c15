"""The operators of a TFLite model's main subgraph, and the tensors between them, as records."""

from __future__ import annotations

from math import inf, prod
from typing import Any, NamedTuple

from paramgen.core import limits
from paramgen.core.errors import Error
from paramgen.core.items import Refused
from paramgen.core.late import Late
from paramgen.core.tensor import Shape, Tensor
from paramgen.sources.models import tflite
from paramgen.sources.source import Source, checked_shape

_DAMAGED = "it is damaged, so export it again"
_SAME = 0  # in the schema's Padding
_INT32 = 2  # in its TensorType


class Operand(NamedTuple):
    """A tensor that an operator reads or writes."""

    type: str  # in lower case, such as "int8"
    shape: Shape
    scale: float | None  # None unless the whole tensor has one
    zero_point: int
    constant: Tensor | Refused | None
    producer: int  # the operator that writes it, or -1

    @property
    def size(self) -> int:
        return prod(self.shape)


class Settings(NamedTuple):
    """An operator's options. Pairs are (height, width)."""

    same_padding: bool = True
    stride: Shape = (1, 1)
    dilation: Shape = (1, 1)
    window: Shape = (1, 1)  # of a pooling layer
    function: int = 0  # the fused activation, by its number in the schema
    beta: float = 0.0
    shuffled: bool = False
    int32_sums: bool = False  # asked for by a 16x8 layer that has no bias to show it


class Operator(NamedTuple):
    kind: str  # the schema's name, such as "CONV_2D"
    inputs: tuple[Operand | None, ...]  # None for one that is left out
    outputs: tuple[Operand, ...]
    settings: Settings


class Graph(NamedTuple):
    inputs: tuple[Operand, ...]
    outputs: tuple[Operand, ...]
    operators: tuple[Operator, ...]


def load(source: Source) -> Graph:
    model = tflite.parse(source)
    if not model.SubgraphsLength():
        raise Error(f"it has no subgraph; {_DAMAGED}")
    graph = model.Subgraphs(0)
    if max(graph.OperatorsLength(), graph.TensorsLength()) > limits.TENSORS:
        raise Error(f"it has more than {limits.TENSORS:,} operators or tensors; split it")
    schema = Late("tflite", "tflite")
    kinds, types, tables = map(
        _names, (schema.BuiltinOperator, schema.TensorType, schema.BuiltinOptions)
    )
    stored = [graph.Operators(index) for index in range(graph.OperatorsLength())]
    producers = {slot: index for index, op in enumerate(stored) for slot in _vector(op, "Outputs")}

    def operand(slot: int) -> Operand:
        constant = tflite.constant(source, model, 0, slot)  # this also checks the index
        entry = graph.Tensors(slot)
        type_name = types.get(entry.Type(), f"type {entry.Type()}").lower()
        shape = checked_shape(_vector(entry, "Shape"))
        return Operand(type_name, shape, *_quantization(entry), constant, producers.get(slot, -1))

    def operator(op: Any) -> Operator:
        if op.OpcodeIndex() >= model.OperatorCodesLength():
            raise Error(
                f"it refers to operator code {op.OpcodeIndex()}, which it lacks; {_DAMAGED}"
            )
        code = model.OperatorCodes(op.OpcodeIndex())
        number = max(code.BuiltinCode(), code.DeprecatedBuiltinCode())
        kind = kinds.get(number, f"operator {number}")
        if kind == "CUSTOM":
            kind += f" {(code.CustomCode() or b'')[:80].decode(errors='replace')!r}"
        options = None
        if op.BuiltinOptionsType() and op.BuiltinOptionsType() in tables and op.BuiltinOptions():
            options = getattr(schema, tables[op.BuiltinOptionsType()])()
            options.Init(op.BuiltinOptions().Bytes, op.BuiltinOptions().Pos)
        inputs = tuple(None if slot == -1 else operand(slot) for slot in _vector(op, "Inputs"))
        return Operator(
            kind, inputs, tuple(map(operand, _vector(op, "Outputs"))), _settings(options)
        )

    return Graph(
        tuple(map(operand, _vector(graph, "Inputs"))),
        tuple(map(operand, _vector(graph, "Outputs"))),
        tuple(map(operator, stored)),
    )


def _settings(options: Any) -> Settings:
    """Each kind of operator has its own table, but they name like fields alike."""

    def field(name: str, default: Any = 0) -> Any:
        return getattr(options, name)() if hasattr(options, name) else default

    return Settings(
        same_padding=field("Padding") == _SAME,
        stride=(field("StrideH"), field("StrideW")),
        dilation=(field("DilationHFactor", 1), field("DilationWFactor", 1)),
        window=(field("FilterHeight"), field("FilterWidth")),
        function=field("FusedActivationFunction"),
        beta=field("Beta"),
        shuffled=field("WeightsFormat") != 0,
        int32_sums=field("QuantizedBiasType") == _INT32,
    )


def _names(enumeration: type) -> dict[int, str]:
    return {number: name for name, number in vars(enumeration).items() if name[0].isupper()}


def _vector(table: Any, field: str) -> list[int]:
    length = getattr(table, f"{field}Length")()
    if length > limits.TENSORS:
        raise Error(f"one of its lists of {field.lower()} has {length:,} items; {_DAMAGED}")
    return [getattr(table, field)(index) for index in range(length)]


def _quantization(entry: Any) -> tuple[float | None, int]:
    stated = entry.Quantization()
    if stated is None or stated.ScaleLength() != 1 or not 0 < stated.Scale(0) < inf:
        return None, 0
    return stated.Scale(0), stated.ZeroPoint(0) if stated.ZeroPointLength() else 0
