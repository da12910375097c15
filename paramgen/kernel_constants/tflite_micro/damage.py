"""Follows every offset in a .tflite file, since the interpreter trusts them all."""

from __future__ import annotations

import mmap
from functools import cache
from typing import Any

from paramgen.core.errors import Error
from paramgen.core.late import Late
from paramgen.sources.source import Source

_schema = Late("tflite", "tflite")
_VERSION = 3
_MOST_TABLES = 200_000
_DAMAGED = "it is truncated or damaged, so copy or export it again"


class _Mapping(mmap.mmap):
    """A slice past the end is an error. The library would give a shorter string."""

    def __getitem__(self, at: Any) -> Any:
        if isinstance(at, slice) and (at.stop or 0) >= len(self):  # A NUL ends each string.
            raise Error(f"one of its names runs past its end; {_DAMAGED}")
        return super().__getitem__(at)


def checked_model(source: Source) -> Any:
    """The file as a `tflite.Model`. The library raises its own errors for most damage."""
    with open(source.path, "rb") as file:
        model = _schema.Model.GetRootAs(_Mapping(file.fileno(), 0, access=mmap.ACCESS_READ))
    _read_every_field(model)
    if model.Version() != _VERSION:
        raise Error(f"its schema's version is {model.Version()}, not {_VERSION}; export it again")
    if not model.SubgraphsLength():
        raise Error(f"it has no subgraph; {_DAMAGED}")
    for graph in map(model.Subgraphs, range(model.SubgraphsLength())):
        _check_slots(graph, graph.TensorsLength(), least=0)
        for operator in map(graph.Operators, range(graph.OperatorsLength())):
            _check_slots(operator, graph.TensorsLength(), least=-1)
            if operator.OpcodeIndex() >= model.OperatorCodesLength():
                raise Error(f"a layer has an operator code that the file lacks; {_DAMAGED}")
    return model


def _check_slots(table: Any, count: int, least: int) -> None:
    for side in ("Inputs", "Outputs"):
        if getattr(table, f"{side}Length")():
            slots = getattr(table, f"{side}AsNumpy")()
            if slots.min() < least or slots.max() >= count:
                raise Error(f"it refers to a tensor that it lacks; {_DAMAGED}")


def _read_every_field(model: Any) -> None:
    options = {number: name for name, number in vars(_schema.BuiltinOptions).items()}
    waiting, count = [model], 0
    while waiting:
        table = waiting.pop()
        kind: type = type(table)
        for field, is_list in _fields(kind):
            accessor = getattr(table, field)
            length = getattr(table, f"{field}Length")() if is_list else 0
            if (count := count + length) > _MOST_TABLES:
                raise Error(f"it has over the limit of {_MOST_TABLES:,} parts; split it")
            for value in map(accessor, range(length)) if is_list else [accessor()]:
                if field == "BuiltinOptions" and value is not None:
                    waiting += _as(options.get(table.BuiltinOptionsType()), value)
                elif hasattr(value, "_tab"):
                    waiting.append(value)


def _as(kind: str | None, union: Any) -> list[Any]:
    """The member of a union, if the library knows its kind."""
    if kind in (None, "NONE"):
        return []
    table = getattr(_schema, str(kind))()
    table.Init(union.Bytes, union.Pos)
    return [table]


@cache
def _fields(kind: type) -> list[tuple[str, bool]]:
    """The accessors that between them read all of a table, and whether each takes an index."""
    names = {name for name in vars(kind) if name[0].isupper() and name != "Init"}
    return [
        (name, f"{name}Length" in names)
        for name in sorted(names)
        if not isinstance(vars(kind)[name], classmethod)
        and f"{name}AsNumpy" not in names
        and not name.endswith(("IsNone", "Length"))
    ]
