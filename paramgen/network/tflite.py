"""Reads a .tflite file into a graph, with an operator for each of the file's and no changes."""

from __future__ import annotations

import struct
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from paramgen.core.errors import Error
from paramgen.core.late import Late
from paramgen.core.tensor import Shape
from paramgen.network import limits, ports
from paramgen.network.graph import DAMAGED, Graph, Operator, Quantization, Settings, Value
from paramgen.sources.models import tflite
from paramgen.sources.source import Source, checked_shape

# What the flatbuffers library raises when an offset leads nowhere.
_MISREADINGS = (struct.error, IndexError, TypeError, ValueError, OverflowError, AttributeError)
_ACTIVATIONS = dict(enumerate(("NONE", "RELU", "RELU_N1_TO_1", "RELU6", "TANH", "SIGN_BIT")))
_SAME = 0  # in the schema's Padding
_INT32 = 2  # in its TensorType
_SYMMETRIC = 1  # in its MirrorPadMode
_LONGEST_NAME = 1024


def load(source: Source, input_shapes: Mapping[str, Shape] | None = None) -> Graph:
    try:
        return _Reader(source).graph(input_shapes or {})
    except _MISREADINGS as error:
        raise Error(
            f"it cannot be read as a TFLite model ({type(error).__name__}); it is damaged or "
            "truncated, so copy or export it again"
        ) from error


class _Reader:
    def __init__(self, source: Source) -> None:
        self._source, self._model = source, tflite.parse(source)
        self._schema = schema = Late("tflite", "tflite")
        self._kinds, self._types, self._tables = map(
            _names, (schema.BuiltinOperator, schema.TensorType, schema.BuiltinOptions)
        )
        self._values: dict[tuple[int, int], Value] = {}  # by subgraph and slot
        self._variables: dict[tuple[bytes, bytes], Value] = {}  # by container and name
        self._setup: dict[int, int] = {}  # each subgraph that runs once, and the layer that says so
        self._layers = self._operands = 0
        self._widened: set[Value] = set()  # constants that the file holds as float16
        self._has_integers = False  # whether any activation so far was turned from them to float32

    def graph(self, input_shapes: Mapping[str, Shape]) -> Graph:
        main = self._subgraph(0)
        if input_shapes:
            self._shape_inputs(main, input_shapes)
        operators = self._operators(0)
        setup = [
            operator._replace(number=caller)
            for subgraph, caller in self._setup.items()
            for operator in self._operators(subgraph)
        ]
        inputs, outputs = (
            tuple(self._value(0, slot) for slot in _vector(main, field, limits.OPERANDS))
            for field in ("Inputs", "Outputs")
        )
        return Graph(inputs, outputs, tuple(operators), tuple(setup))

    def _shape_inputs(self, main: Any, input_shapes: Mapping[str, Shape]) -> None:
        slots = _vector(main, "Inputs", limits.OPERANDS)
        values = [self._value(0, slot) for slot in slots]
        names = [(main.Tensors(slot).Name() or b"").decode(errors="replace") for slot in slots]
        for at, shape in ports.by_position(names, input_shapes).items():
            sizes = _vector(main.Tensors(slots[at]), "ShapeSignature") or values[at].shape
            ports.check_fit(names[at], shape, [None if size < 0 else size for size in sizes])
            self._values[0, slots[at]] = replace(values[at], shape=shape)

    def _subgraph(self, index: int) -> Any:
        if not 0 <= index < self._model.SubgraphsLength():
            raise Error(f"it lacks subgraph {index}; {DAMAGED}")
        return self._model.Subgraphs(index)

    def _operators(self, subgraph: int) -> list[Operator]:
        stored = self._subgraph(subgraph)
        self._layers += stored.OperatorsLength()
        if self._layers > limits.LAYERS:
            raise Error(f"it has more than the limit of {limits.LAYERS:,} layers; split it")
        return [
            self._operator(subgraph, number, stored.Operators(number))
            for number in range(stored.OperatorsLength())
        ]

    def _operator(self, subgraph: int, number: int, stored: Any) -> Operator:
        kind, refusal = self._kind(stored.OpcodeIndex())
        options = self._options(stored)
        self._operands += stored.InputsLength() + stored.OutputsLength()
        if self._operands > limits.OPERANDS:
            raise Error(f"its layers have over the limit of {limits.OPERANDS:,} operands; split it")
        reads, writes = (_vector(stored, field, limits.OPERANDS) for field in ("Inputs", "Outputs"))
        if kind == "VAR_HANDLE":  # Handles with one name are one value, in every subgraph.
            container, name = (text or b"" for text in (options.Container(), options.SharedName()))
            if len(container) + len(name) > _LONGEST_NAME:
                raise Error(f"a variable's name is over {_LONGEST_NAME:,} bytes long; shorten it")
            handle = self._variables.setdefault((container, name), Value("resource", ()))
            self._values[subgraph, writes[0]] = handle
        if kind == "CALL_ONCE":
            if subgraph or not options.InitSubgraphIndex():
                raise Error(f"its start-up code calls itself; {DAMAGED}")
            self._setup.setdefault(options.InitSubgraphIndex(), number)
        inputs = tuple(None if slot == -1 else self._value(subgraph, slot) for slot in reads)
        outputs = tuple(self._value(subgraph, slot) for slot in writes)
        if kind == "DEQUANTIZE" and inputs and inputs[0]:
            if inputs[0].type == "float16":
                self._widened.update(outputs)
            else:
                self._has_integers = True
        if kind == "GELU" and options and options.Approximate():
            kind = "GELU_TANH"
        has_halves = any(value in self._widened for value in inputs[1:2])
        settings = _settings(options)._replace(half_weights=has_halves, is_tail=self._has_integers)
        return Operator(number, kind, inputs, outputs, settings, refusal)

    def _kind(self, index: int) -> tuple[str, str]:
        """An operator's kind, and why it cannot run if it is a custom one."""
        if index >= self._model.OperatorCodesLength():
            raise Error(f"it refers to operator code {index}, which it lacks; {DAMAGED}")
        code = self._model.OperatorCodes(index)
        number = max(code.BuiltinCode(), code.DeprecatedBuiltinCode())
        kind = self._kinds.get(number, f"operator {number}")
        if kind != "CUSTOM":
            return kind, ""
        name = (code.CustomCode() or b"")[:80].decode(errors="replace")
        if name == "ethos-u":
            refusal = "the model was compiled for an Ethos-U; use the file from before Vela ran"
        else:
            refusal = "a custom operator cannot run; export the model without it, and do it in C"
        return f"CUSTOM {name!r}", refusal

    def _options(self, stored: Any) -> Any:
        number, table = stored.BuiltinOptionsType(), stored.BuiltinOptions()
        if not (number and number in self._tables and table):
            return None
        options = getattr(self._schema, self._tables[number])()
        options.Init(table.Bytes, table.Pos)
        return options

    def _value(self, subgraph: int, slot: int) -> Value:
        if (subgraph, slot) not in self._values:
            held = tflite.constant(self._source, self._model, subgraph, slot)  # checks the slot
            entry = self._model.Subgraphs(subgraph).Tensors(slot)
            self._values[subgraph, slot] = Value(
                self._types.get(entry.Type(), f"number {entry.Type()}").lower(),
                checked_shape(_vector(entry, "Shape")),
                _quantization(entry.Quantization()),
                constant=None if entry.IsVariable() else held,
                is_state=entry.IsVariable(),
                is_open=-1 in _vector(entry, "ShapeSignature"),
            )
        return self._values[subgraph, slot]


def _settings(options: Any) -> Settings:
    """Each kind of operator has its own table, but they name like fields alike."""

    def field(name: str, default: Any = 0) -> Any:
        return getattr(options, name)() if hasattr(options, name) else default

    def listed(name: str) -> tuple[int, ...]:
        return tuple(_vector(options, name)) if hasattr(options, name) else ()

    return Settings(
        activation=_ACTIVATIONS.get(field("FusedActivationFunction"), "an unknown function"),
        same_padding=field("Padding") == _SAME,
        stride=(field("StrideH"), field("StrideW")),
        dilation=(field("DilationHFactor", 1), field("DilationWFactor", 1)),
        window=(field("FilterHeight"), field("FilterWidth")),
        shuffled=field("WeightsFormat") != 0,
        int32_sums=field("QuantizedBiasType") == _INT32,
        transposed=(field("AdjX", False), field("AdjY", False)),
        axis=field("Axis"),
        axes=listed("SqueezeDims"),
        keep_axes=field("KeepDims", False) or field("KeepNumDims", False),
        new_shape=listed("NewShape") or None,
        block=field("BlockSize"),
        batch_axes=field("BatchDims"),
        mirrors_edge=field("Mode") == _SYMMETRIC,
        begin_mask=field("BeginMask"),
        end_mask=field("EndMask"),
        ellipsis_mask=field("EllipsisMask"),
        new_axis_mask=field("NewAxisMask"),
        shrink_mask=field("ShrinkAxisMask"),
        end_is_length=field("Offset", False),
        align_corners=field("AlignCorners", False),
        half_pixel_centers=field("HalfPixelCenters", False),
        alpha=field("Alpha"),
        beta=field("Beta"),
        time_major=field("TimeMajor", False),
        cell_clip=field("CellClip"),
        rank=field("Rank"),
    )


def _names(enumeration: type) -> dict[int, str]:
    return {number: name for name, number in vars(enumeration).items() if name[0].isupper()}


def _vector(table: Any, field: str, most: int = 64) -> list[int]:
    length = getattr(table, f"{field}Length")()
    if length > most:
        raise Error(f"a list of {field.lower()} has {length:,} items, over the limit of {most:,}")
    return getattr(table, f"{field}AsNumpy")().tolist() if length else []


def _quantization(stated: Any) -> Quantization | None:
    if stated is None or stated.DetailsType() or not stated.ScaleLength():
        return None
    zero_points = stated.ZeroPointAsNumpy() if stated.ZeroPointLength() else np.zeros(1, np.int64)
    return Quantization(stated.ScaleAsNumpy(), zero_points, stated.QuantizedDimension())
