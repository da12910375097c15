"""The arrays that `run` is given, checked against a model's inputs and cut into rows."""

from __future__ import annotations

import os
from collections.abc import Mapping
from math import prod

import numpy as np
from numpy.typing import ArrayLike

from paramgen import sources
from paramgen.core import arrays
from paramgen.core.arrays import Array
from paramgen.core.errors import Error, Location, blame
from paramgen.core.inputs import Inputs
from paramgen.core.items import Item, tensor_of
from paramgen.core.tensor import Shape, show_shape
from paramgen.network.program import Port, Program
from paramgen.sources.source import Source

Given = ArrayLike | Mapping[str, ArrayLike] | os.PathLike[str]


def checked_inputs(given: Given, program: Program, files: Inputs) -> list[Array]:
    """An array for each of the model's inputs. Their first axes count the runs."""
    if isinstance(given, str | os.PathLike):
        path = os.fspath(given)
        source = Source.at(files.watch(path))
        items = sources.read(source)
        with blame(Location(path)):
            return _checked({item.name: _elements(item) for item in items}, program)
    if isinstance(given, Mapping):
        return _checked({name: np.asarray(array) for name, array in given.items()}, program)
    return _checked({"input0": np.asarray(given)}, program)


def _elements(item: Item) -> Array:
    tensor = tensor_of(item)
    if tensor.dtype.name != np.dtype(tensor.dtype.numpy).name:
        raise Error(f"{item.name!r} is {tensor.dtype}, which no input takes; convert it")
    return arrays.load(tensor)


def _checked(named: Mapping[str, Array], program: Program) -> list[Array]:
    names = [f"input{number}" for number in range(len(program.inputs))]
    if len(names) == len(named) == 1:
        named = dict(zip(names, named.values(), strict=True))
    if not names or set(named) != set(names):
        raise Error(
            f"the model takes {', '.join(names) or 'no input'}, but the arrays are "
            f"{', '.join(map(repr, list(named)[:8])) or 'none'}; give an .npz file or a mapping "
            "with one array for each input, under that name"
        )
    for name, port in zip(names, program.inputs, strict=True):
        _check(name, named[name], port)
        if len(named[name]) != len(named["input0"]):
            raise Error(
                f"{name} has {len(named[name]):,} rows, and input0 has "
                f"{len(named['input0']):,}; give each input one row for each run"
            )
    return [named[name] for name in names]


def _check(name: str, array: Array, port: Port) -> None:
    if array.dtype.name != port.dtype.name:
        advice = f"convert it with `.astype(np.{port.dtype})`"
        if port.quantization and array.dtype.kind == "f":
            advice = (
                "quantise it as `np.round(x / scale) + zero_point`, with the two numbers that "
                f"`paramgen inspect` shows for the model, clip it and {advice}"
            )
        elif port.quantization:
            advice = f"bring it to the input's scale and zero point, and {advice}"
        raise Error(f"{name} is {array.dtype.name}, but the model takes {port.dtype}; {advice}")
    fits = _without_ones(port.shape), (prod(port.shape),)
    if not array.ndim or _without_ones(array.shape[1:]) not in fits:
        raise Error(
            f"{name} has shape {show_shape(array.shape)}, but the model takes "
            f"{show_shape(port.shape)} in each run; give it the shape "
            f"({', '.join(map(str, ('N', *port.shape)))}) for N runs"
        )


def _without_ones(shape: Shape) -> Shape:
    return tuple(size for size in shape if size != 1)


def output_shape(port: Port, first_input: Port, given: Array) -> Shape:
    """The shape of an output over all runs.

    If the given rows replaced the input's batch axis of 1, they replace the output's too.
    """
    rows_are_batch = first_input.shape[:1] == (1,) and given.ndim <= len(first_input.shape)
    return len(given), *port.shape[rows_are_batch and port.shape[:1] == (1,) :]
