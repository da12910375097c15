"""Moves and variables, which all become the one strided copy, or nothing."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from paramgen.core.errors import Error
from paramgen.network.graph import Operator, Value
from paramgen.network.lowering.builder import Builder
from paramgen.network.lowering.operands import walk
from paramgen.network.moves import Moved, View
from paramgen.network.program import ALIGN, ARENA, Place
from paramgen.network.shapes import expect


def copy(
    builder: Builder, like: Value, source: Place, taken: View, target: Place, put: View
) -> None:
    if like.dtype.bits < 8:
        raise Error(f"it moves {like.type} elements, which only weights can be; use int8")
    if not put.size:
        return
    nbytes = like.dtype.bits // 8
    steps = [(*(step * nbytes for step in view.steps), 1) for view in (taken, put)]
    shape = (*put.shape, nbytes)
    row = max((axis for axis, size in enumerate(put.shape) if size > 1), default=None)
    if row is not None and (taken.steps[row], put.steps[row]) != (1, 1):
        # An element's bytes would make very short rows, so they become the outermost axis.
        shape, steps = (nbytes, *put.shape), [(1, *each[:-1]) for each in steps]
    builder.call(
        "copy",
        input=replace(source, offset=source.offset + taken.offset * nbytes),
        output=replace(target, offset=target.offset + put.offset * nbytes),
        bytes=walk(shape, *steps),
    )


def _copy_whole(builder: Builder, like: Value, source: Place, target: Place) -> Place:
    whole = View.whole((like.size,))
    copy(builder, like, source, whole, target, whole)
    return target


def move(builder: Builder, output: Value, moved: Moved) -> None:
    pieces = [piece for piece in moved.copies if piece.put.size]
    if pieces and pieces[-1].put.size == output.size:  # It overwrites all the others.
        source, taken, put = pieces[-1]
        pieces, offset = pieces[-1:], output.dtype.nbytes(taken.offset)
        is_run = taken.is_contiguous and put.is_contiguous and offset % ALIGN == 0
        # A small view of a large tensor would keep all of that alive.
        is_large = 2 * taken.size >= source.size
        if is_run and is_large and not (source.constant or source.is_state):
            place = builder.read(source)
            builder.alias(output, replace(place, offset=place.offset + offset))
            return
    target = builder.write(output)
    places = {source: builder.read(source) for source in dict.fromkeys(p.source for p in pieces)}
    for source, taken, put in pieces:
        copy(builder, output, places[source], taken, target, put)
    for source, taken, put in pieces[:1]:  # A run that goes to the start is copied forwards.
        if taken.is_contiguous and put.is_contiguous and not put.offset:
            builder.may_overlap(source, output)


def in_arena(builder: Builder, value: Value) -> Place:
    """Where a value is in the arena, once it has been copied there if need be."""
    place = builder.read(value)
    if place.region == ARENA:
        return place
    return _copy_whole(builder, value, place, builder.write(Value(value.type, value.shape)))


def variable(builder: Builder, handle: Value, like: Value) -> Place:
    """Where a variable is. One that is new here starts as real zeros."""
    if place := builder.variable(handle, like):
        return place
    place = builder.new_variable(handle, like)
    zero = builder.store("first state", np.array(like.zero_point), like.type)
    with builder.resetting():
        copy(builder, like, zero, View((like.size,), (0,)), place, View.whole((like.size,)))
    return place


def _handle(operator: Operator) -> Value:
    expect(operator.input().type == "resource", operator)
    return operator.input()


def read_variable(builder: Builder, operator: Operator) -> None:
    result = operator.output
    _copy_whole(
        builder, result, variable(builder, _handle(operator), result), builder.write(result)
    )


def assign_variable(builder: Builder, operator: Operator) -> None:
    source = operator.input(1)
    _copy_whole(builder, source, builder.read(source), variable(builder, _handle(operator), source))


def set_up(builder: Builder, operator: Operator) -> None:
    """Lowers an operator that runs only in NAME_init."""
    if operator.kind == "VAR_HANDLE":
        return
    if operator.kind != "ASSIGN_VARIABLE" or not operator.input(1).constant:
        raise Error("the start-up code may only assign constants; give each variable a constant")
    handle, source = _handle(operator), operator.input(1)
    target = builder.variable(handle, source) or builder.new_variable(handle, source)
    with builder.resetting():
        _copy_whole(
            builder, source, builder.store("first state", source.elements(), source.type), target
        )


def nothing(builder: Builder, operator: Operator) -> None:
    """For an operator whose work the importer has done."""
