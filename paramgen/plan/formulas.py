"""Gives each formula its operands and variables, and puts its values in its entry's place."""

from __future__ import annotations

import linecache
from collections.abc import Callable, Mapping
from functools import partial
from math import prod

import numpy as np

from paramgen.core import arrays, limits, records
from paramgen.core.arrays import Array
from paramgen.core.errors import Error, Location, blame, nearest
from paramgen.core.items import Hints, Item, tensor_of
from paramgen.core.numbers import parse_number
from paramgen.core.tensor import Shape, Tensor
from paramgen.manifest.model import Entry
from paramgen.plan.entries import Gathered
from paramgen.sources.formulas import limits as formula_limits
from paramgen.sources.formulas.evaluate import CONSTANTS, INDICES, FormulaError, evaluate, names_in
from paramgen.sources.formulas.numbers import extremes, normal
from paramgen.transforms import shapes
from paramgen.transforms.convert import real_values
from paramgen.transforms.work import Work


def with_formulas(gathered: Gathered, variables: Mapping[str, str]) -> Gathered:
    formulas = _Formulas(gathered, variables)
    return gathered._replace(selected=list(map(formulas.completed, gathered.selected)))


class _Formulas:
    """Works formulas out on demand, since one may use another."""

    def __init__(self, gathered: Gathered, variables: Mapping[str, str]) -> None:
        self._works = {work.name: work for work in gathered.selected}
        self._left_out, self._variables = gathered.left_out, variables
        self._done: dict[tuple[str, Location], Work] = {}
        self._begun: list[str] = []

    def completed(self, work: Work) -> Work:
        entry = work.entry
        if entry is None or entry.formula is None:
            return work
        at = entry.at["formula"]
        key = work.name, at
        if key not in self._done:
            if work.name in self._begun or len(self._begun) > limits.NESTING:
                chain = " -> ".join([*self._begun, work.name])
                raise Error(f"formulas depend on one another without end: {chain}", at)
            self._begun.append(work.name)
            with blame(at, f"tensor {work.name!r}"):
                try:
                    values = self._values(entry, entry.formula)
                except FormulaError as error:
                    raise _pointing(error, entry.formula, at) from None
            self._begun.pop()
            hints = Hints(untyped=True, flat=values.ndim == 1)
            self._done[key] = work._replace(
                tensor=arrays.from_array(work.name, values), hints=hints
            )
        return self._done[key]

    def _values(self, entry: Entry, text: str) -> Array:
        used = names_in(text)
        names: dict[str, Callable[[], Array]] = {
            name: partial(_variable, name, value) for name, value in self._variables.items()
        }
        operands = []
        for word, tensor_name in entry.operands:
            if word not in used:
                raise Error(f"the formula does not use `{word}`; remove it", entry.at["with"])
            with blame(entry.at["with"]):
                operands.append(self._operand(tensor_name))
            names[word] = partial(np.asarray, operands[-1])
        shape: Shape | None = entry.options["shape"]
        if shape and prod(shape) > formula_limits.ELEMENTS:
            most = f"{formula_limits.ELEMENTS:,}"
            raise Error(f"its `shape` has {prod(shape):,} elements, over the limit of {most}")
        own = {operand.shape for operand in operands if operand.shape}
        over = own.pop() if shape is None and len(own) == 1 else shape
        values = _fitted(evaluate(text, over, names), shape)
        may_be_special = used & {"inf", "nan"} or not all(map(_is_finite, operands))
        if not (may_be_special or _is_finite(values)):
            place = np.unravel_index(np.isfinite(values).argmin(), values.shape)
            where = "".join(f"[{index}]" for index in place)
            raise Error(
                f"its formula gives {values[place]}{f' at {where}' if where else ''}; choose the "
                "value there with where(condition, a, b)"
            )
        return _storable(values)

    def _field(self, name: str) -> Tensor | None:
        """RECORD.FIELD, of one record or of each in a list."""
        record, _, field = name.rpartition(".")
        if record not in self._works or not self._works[record].tensor.dtype.fields:
            return None
        tensors = records.field_tensors(self._works[record].tensor)
        return next((tensor for tensor in tensors if tensor.name == field), None)

    def _operand(self, name: str) -> Array:
        """A tensor's real values, before its own conversion."""
        item: Item
        if name in self._works:
            work = self.completed(self._works[name])
            item, shape = work.tensor, work.options["shape"]
            if shape is not None and work.hints.flat:
                item = shapes.reshape(work.tensor, shape)
        elif name in self._left_out:
            item = self._left_out[name]
        elif field := self._field(name):
            item = field
        else:
            raise Error(
                f"there is no tensor {name!r}; {nearest(name, [*self._works, *self._left_out])}"
            )
        tensor = real_values(tensor_of(item))
        if tensor.dtype.kind == "complex":
            raise Error(f"{name!r} is {tensor.dtype}, and a formula has only real numbers")
        if tensor.count > formula_limits.ELEMENTS:
            raise Error(
                f"{name!r} is over a formula's limit of {formula_limits.ELEMENTS:,} elements"
            )
        return normal(arrays.load(tensor))


def _variable(name: str, text: str) -> Array:
    if name in (*INDICES, *CONSTANTS):
        raise Error(
            f"`{name}` has a meaning of its own; write ${{{name}}} for the variable, or rename that"
        )
    if (number := parse_number(text)) is None:
        raise Error(f"the variable `{name}` is {text!r}, which is not a number")
    return normal(number)


def _is_finite(values: Array) -> bool:
    return values.dtype.kind != "f" or bool(np.isfinite(values).all())


def _fitted(values: Array, shape: Shape | None) -> Array:
    """Broadcast the values to the shape.

    A flat list of the right length is left for the `shape` step.
    """
    if shape is None or -1 in shape or (values.ndim == 1 and values.size == prod(shape)):
        return values
    try:
        return np.broadcast_to(values, shape)
    except ValueError:
        raise Error(
            f"its formula gives the shape {list(values.shape)}, not {list(shape)}"
        ) from None


def _storable(values: Array) -> Array:
    """Turn Python's own integers into uint64 or, if they do not fit that, into float64."""
    if values.dtype != object:
        return values
    least, most = extremes(values)
    return values.astype(np.uint64 if least >= 0 and most < 2**64 else np.float64)


def _pointing(error: FormulaError, text: str, at: Location) -> Error:
    """The error at its own column of the manifest, with the formula around it."""
    linecache.checkcache(at.file)
    start = linecache.getline(at.file, at.line).find(text, at.column - 1)
    if start >= 0:
        at = at._replace(column=start + error.column)
    first = max(error.column - 40, 0)
    shown = "".join(char if char.isprintable() else " " for char in text[first : first + 80])
    return Error(
        f"column {error.column} of the formula: {error.message}\n"
        f"  {shown}\n  {'^':>{error.column - first}}",
        at,
    )
