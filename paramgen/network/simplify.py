"""Works out every shape from the inputs' shapes, and computes all that is constant."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from math import prod

import numpy as np
from numpy.lib.stride_tricks import as_strided

from paramgen.core.arrays import Array
from paramgen.core.errors import Error
from paramgen.core.limits import RANK
from paramgen.core.tensor import Shape, show_shape
from paramgen.network import limits, shapes
from paramgen.network.graph import DAMAGED, Faults, Graph, Operator, Value, constant
from paramgen.network.moves import Moved, View
from paramgen.network.operators import Computation, Move, row_for

# What exporters do to sizes. These are folded for plain integers, whether or not they can run.
_ARITHMETIC: dict[str, Callable[[Array, Array], Array]] = {
    "ADD": np.add,
    "SUB": np.subtract,
    "MUL": np.multiply,
    "FLOOR_DIV": np.floor_divide,
    "FLOOR_MOD": np.mod,
    "MAXIMUM": np.maximum,
    "MINIMUM": np.minimum,
}


def simplify(graph: Graph, faults: Faults) -> Graph:
    """A graph whose shapes can be trusted. An operator at fault stays, with its stated shapes."""
    for value in graph.inputs:
        check_size(value)
    folder = _Folder(faults)
    setup, operators = tuple(folder.run(graph.setup)), tuple(folder.run(graph.operators))
    outputs = tuple(map(folder.current, graph.outputs))
    return graph._replace(outputs=outputs, operators=operators, setup=setup)


def check_size(value: Value) -> None:
    if len(value.shape) > RANK:
        raise Error(f"a tensor has {len(value.shape)} axes, over the limit of {RANK}")
    nbytes = 0 if value.type == "resource" else value.nbytes
    if max(nbytes, prod(size or 1 for size in value.shape)) >= limits.BYTES:
        raise Error(f"its {value} tensor is over the limit of {limits.BYTES >> 20} MiB")


class _Folder:
    def __init__(self, faults: Faults) -> None:
        self._faults = faults
        self._replaced: dict[Value, Value] = {}
        self._folded_bytes = self._copies = 0

    def current(self, value: Value) -> Value:
        return self._replaced.get(value, value)

    def run(self, operators: Iterable[Operator]) -> Iterator[Operator]:
        for stated in operators:
            inputs = tuple(value and self.current(value) for value in stated.inputs)
            operator = stated._replace(inputs=inputs)
            try:
                outputs = self._outputs(operator)
            except Error as error:
                self._faults.add(operator, error)
                outputs = operator.outputs
            if self._copies > limits.CALLS:
                raise Error(f"it moves data in over the limit of {limits.CALLS:,} pieces; split it")
            self._replaced.update(zip(operator.outputs, outputs, strict=True))
            if operator in self._faults or not (outputs and all(out.constant for out in outputs)):
                yield operator._replace(outputs=outputs)

    def _outputs(self, operator: Operator) -> tuple[Value, ...]:
        if operator.refusal:
            raise Error(operator.refusal)
        for value in filter(None, (*operator.inputs, *operator.outputs)):
            check_size(value)
        if any(value.constant or value.is_state for value in operator.outputs):
            raise Error(f"it writes to a constant or to another layer's state; {DAMAGED}")
        if (computed := self._computed(operator)) is not None:
            result = _shaped(operator.output, computed.shape)
            elements = computed.astype(result.dtype.numpy)
            return (constant(elements, result.type, result.quantization),)
        row = row_for(operator)
        if isinstance(row, Move):
            moves = row.describe(operator)
            self._copies += sum(len(moved.copies) for moved in moves)
            shapes.expect(len(moves) == len(operator.outputs), operator)
            return tuple(map(self._moved, operator.outputs, moves))
        if isinstance(row, Computation):
            if not all(value.size for value in operator.inputs if value):
                raise Error("one of its operands is empty; remove the layer")
            return (_shaped(operator.output, row.shape(operator)),)
        return operator.outputs

    def _computed(self, operator: Operator) -> Array | None:
        """The result of converting a constant, or of arithmetic on constant sizes, or None."""
        source = operator.optional(0)
        conversion = (operator.kind, source.type) if source and source.constant else None
        if source and conversion == ("QUANTIZE", "float32"):
            self._spend(source.nbytes)
            return _quantized(source.elements(), operator.output)
        if source and conversion == ("DEQUANTIZE", "float16"):
            self._spend(source.nbytes)
            return source.elements()
        if not operator.inputs or not all(map(_is_plain_integers, operator.inputs)):
            return None
        with np.errstate(all="ignore"):
            if operator.kind in _ARITHMETIC:
                self._spend(8 * prod(shapes.broadcast(operator)))
                operands = operator.input(0).elements(), operator.input(1).elements()
                return np.asarray(_ARITHMETIC[operator.kind](*operands))
            self._spend(8 * operator.input().size)
            if operator.kind == "REDUCE_PROD":
                axes, keep = tuple(shapes.reduced_axes(operator)), operator.settings.keep_axes
                return np.asarray(operator.input().elements().prod(axes, keepdims=keep))
        return operator.input().elements() if operator.kind == "CAST" else None

    def _moved(self, stated: Value, moved: Moved) -> Value:
        result = _shaped(stated, moved.shape)
        for copy in moved.copies:
            if copy.source.type != result.type:
                raise Error(f"it moves {copy.source.type} elements into {result.type}; {DAMAGED}")
        if not all(copy.source.constant for copy in moved.copies):
            return result
        sources = dict.fromkeys(copy.source for copy in moved.copies)
        self._spend(result.nbytes + sum(source.nbytes for source in sources))
        loaded = {source: source.elements() for source in sources}
        elements = np.zeros(result.shape, result.dtype.numpy)
        for source, taken, put in moved.copies:
            if put.size:
                _viewed(elements, put)[...] = _viewed(loaded[source], taken)
        return constant(elements, result.type, result.quantization)

    def _spend(self, nbytes: int) -> None:
        self._folded_bytes += nbytes
        if self._folded_bytes > limits.FOLDED_BYTES:
            raise Error(
                f"the constants to compute are over the limit of {limits.FOLDED_BYTES >> 20} MiB; "
                "fold them when exporting"
            )


def _quantized(reals: Array, result: Value) -> Array:
    """What `kernels/quantize.c` computes."""
    with np.errstate(all="ignore"):
        steps = np.nan_to_num(reals / np.float32(result.scale), nan=-1e6).astype(np.float64)
    rounded = np.sign(steps) * np.floor(np.abs(steps) + 0.5)
    return np.asarray(np.clip(rounded + result.zero_point, *result.dtype.range))


def _is_plain_integers(value: Value | None) -> bool:
    return bool(
        value and value.constant and value.type in ("int32", "int64") and not value.quantization
    )


def _shaped(stated: Value, shape: Shape) -> Value:
    """A value with the shape that follows from its inputs, which the file must not contradict."""
    if shape == stated.shape:
        return stated
    result = replace(stated, shape=shape)
    check_size(result)
    if not stated.is_open and not result.size == stated.size == 1:
        given, said = show_shape(shape), show_shape(stated.shape)
        raise Error(f"its inputs give an output of {given}, but the file says {said}; {DAMAGED}")
    return result


def _viewed(array: Array, view: View) -> Array:
    axes = [(size, step) for size, step in zip(view.shape, view.steps, strict=True) if size > 1]
    sizes, strides = [size for size, _ in axes], [step * array.itemsize for _, step in axes]
    return as_strided(array.reshape(-1)[view.offset :], sizes or [1], strides or [0])
