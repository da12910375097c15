"""Puts an initializer's values where C puts them: by braces, by designators, or in order."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from pycparser import c_ast

from paramgen.core import arrays, limits
from paramgen.core.arrays import Array
from paramgen.core.dtypes import DTYPES, DType
from paramgen.core.items import Hinted, Hints
from paramgen.core.numbers import from_numbers
from paramgen.sources.c import c_numbers
from paramgen.sources.c.c_numbers import Unreadable
from paramgen.sources.c.c_scope import Scope
from paramgen.sources.c.c_types import ArrayOf, Scalar, Struct, Type, scalars_of, shape_of

_TOO_MANY = "given more values than its declared size holds; correct the size"


@dataclass(slots=True)
class _Place:
    """A member of an array or a struct. Offsets count numbers from the table's start."""

    whole: ArrayOf | Struct
    start: int
    index: int = 0

    @property
    def room(self) -> float:
        """How many members there are from this one on."""
        length = len(self.whole.members) if isinstance(self.whole, Struct) else self.whole.length
        return float("inf") if length is None else length - self.index

    @property
    def type(self) -> Type:
        whole = self.whole
        return whole.members[self.index] if isinstance(whole, Struct) else whole.element

    @property
    def offset(self) -> int:
        return self.start + self.index * prod(shape_of(self.type))


class Table:
    """One array's values. `most_bytes` is what is left of the file's limit."""

    def __init__(self, scope: Scope, type: Type, initializer: Any, most_bytes: int) -> None:
        self._scope = scope
        self._writes: list[tuple[int, int, Any]] = []  # an offset, a count, and the values
        self._low: float = 0  # of the numbers as they are written
        self._high: float = 0
        self._has_designators = False
        items = (
            self._items(initializer) if isinstance(initializer, c_ast.InitList) else [initializer]
        )
        self._is_flat = not any(map(_has_braces, items))
        self._is_plain_list = self._is_flat and all(map(_is_plain_number, items))
        self._scalars = scalars_of(type)
        self._is_guessed = any(scalar.dtype is None for scalar in self._scalars)
        if self._is_guessed:
            type = self._as_written(type, items)
        if isinstance(type, Scalar):
            raise Unreadable("a single number")
        dtypes = {scalar.dtype for scalar in self._scalars}
        self._dtype = dtypes.pop() if len(dtypes) == 1 else None
        # Numbers with no one type are Python objects for a while, which are far larger.
        self._itemsize = self._dtype.bits // 8 if self._dtype else 64
        self._most = most_bytes // self._itemsize
        self._written = 0
        length = self._fill(type, 0, items)
        self.type = (
            ArrayOf(type.element, length)
            if isinstance(type, ArrayOf) and type.length is None
            else type
        )
        self._count = prod(shape_of(self.type))
        self._check_size(self._count)
        self.nbytes = self._count * self._itemsize

    def _check_size(self, count: int) -> None:
        if count > self._most:
            most = limits.DECOMPRESSED_BYTES
            raise Unreadable(f"past the limit of {most:,} bytes for a file's arrays together")

    def _items(self, braces: Any) -> list[Any]:
        """A list's items: the parser's nodes, and an array for each run of plain numbers."""
        runs, items = self._scope.runs, []
        for node in braces.exprs:
            inner = node.expr if isinstance(node, c_ast.Cast) else node
            if isinstance(inner, c_ast.ID) and inner.name in runs:
                numbers = runs[inner.name]
                if inner is not node:
                    numbers = c_numbers.converted_array(numbers, self._scope.dtype(node.to_type))
                items.append(numbers)
            else:
                items.append(node)
        return items

    def _as_written(self, type: Type, items: list[Any]) -> Type:
        """Give an unknown type the shape that the braces of its first value show."""
        if isinstance(type, Struct):
            return type
        first = self._items(items[0]) if items and isinstance(items[0], c_ast.InitList) else None
        if isinstance(type, ArrayOf):
            return (
                type
                if first is None
                else ArrayOf(self._as_written(type.element, first), type.length)
            )
        length = sum(len(item) if isinstance(item, np.ndarray) else 1 for item in items)
        return ArrayOf(type if first is None else self._as_written(type, first), length)

    def _fill(self, type: Type, start: int, items: list[Any]) -> int:
        """Store what one pair of braces holds. Gives the number of members that it reaches."""
        if isinstance(type, Scalar):
            return self._fill(ArrayOf(type, 1), start, items)
        if len(items) == 1 and _is_string(items[0]) and _holds_bytes(type):
            return self._put_string(type, start, items[0])
        path, length = [_Place(type, start)], 0  # the path leads from these braces inwards
        pending = items[::-1]
        while pending:
            item = pending.pop()
            if isinstance(item, c_ast.NamedInitializer):
                path, item = self._designated(_Place(type, start), item.name), item.expr
            while len(path) > 1 and path[-1].room <= 0:
                path.pop()
                path[-1].index += 1
            if path[-1].room <= 0:
                raise Unreadable(_TOO_MANY)
            if not _has_braces(item):
                self._descend(path, item)
            pending += self._put(path[-1], item)
            length = max(length, path[0].index + (len(path) > 1))
        return length

    def _designated(self, place: _Place, designators: list[Any]) -> list[_Place]:
        self._has_designators = True
        path = [place]
        for step, designator in enumerate(designators):
            if step:
                if isinstance(inner := place.type, Scalar):
                    raise Unreadable("given a designator that its type does not have")
                path.append(place := _Place(inner, place.offset))
            names = place.whole.names if isinstance(place.whole, Struct) else ()
            if not names:
                # The last pycparser for Python 3.10 gives an index bare, and later ones wrap it.
                is_wrapped = type(designator).__name__ == "ArrayDesignator"
                place.index = self._scope.integer(designator.expr if is_wrapped else designator)
            elif isinstance(designator, c_ast.ID) and designator.name in names:
                place.index = names.index(designator.name)
            else:
                raise Unreadable("given a designator that its type does not have")
            if place.index < 0 or place.room <= 0:
                raise Unreadable(f"given the index {place.index}, outside its declared size")
        return path

    def _descend(self, path: list[_Place], item: Any) -> None:
        """A value with no braces of its own goes to the first number inside the member."""
        while not isinstance(inner := path[-1].type, Scalar):
            if _is_string(item) and _holds_bytes(inner):
                return
            path.append(_Place(inner, path[-1].offset))

    def _put(self, place: _Place, item: Any) -> list[Any]:
        """Store an item and step past it. Gives what is left of a run, for the next place."""
        type, offset, taken = place.type, place.offset, 1
        if isinstance(item, np.ndarray):
            scalar, *others = scalars_of(type)
            if others or shape_of(type) != item.shape[1:]:
                self._clear(type, offset)
                self._fill(type, offset, [item[0]])
            else:
                if isinstance(place.whole, ArrayOf):
                    taken = int(min(place.room, len(item)))
                self._put_numbers(scalar, offset, item[:taken].reshape(-1))
            place.index += taken
            return [item[taken:]] if taken < len(item) else []
        if isinstance(item, c_ast.InitList):
            self._clear(type, offset)
            self._fill(type, offset, self._items(item))
        elif isinstance(type, Scalar):
            number = self._scope.value(item).number
            self._note(type, number, number, 1)
            stored = c_numbers.converted(number, type.dtype) if type.dtype else number
            self._writes.append((offset, 1, stored))
        else:
            self._clear(type, offset)
            self._put_string(type, offset, item)
        place.index += 1
        return []

    def _clear(self, type: Type, offset: int) -> None:
        """Zero a member. Braces set all of it, even what a designator wrote before."""
        if self._has_designators:
            self._check_size(self._written + (count := prod(shape_of(type))))
            self._written += count
            self._writes.append((offset, count, 0))

    def _put_string(self, type: Any, offset: int, node: Any) -> int:
        content = bytes.fromhex(node.value[1:-1])
        if type.length is not None and len(content) > type.length:
            raise Unreadable(_TOO_MANY)
        if content:
            self._put_numbers(type.element, offset, np.frombuffer(content, np.uint8))
        return len(content) + 1

    def _put_numbers(self, scalar: Scalar, offset: int, numbers: Array) -> None:
        self._note(scalar, numbers.min().item(), numbers.max().item(), len(numbers))
        stored = c_numbers.converted_array(numbers, scalar.dtype) if scalar.dtype else numbers
        self._writes.append((offset, len(numbers), stored))

    def _note(self, scalar: Scalar, low: float, high: float, count: int) -> None:
        if scalar.name == "long" and not -(2**31) <= low <= high < 2**32:
            raise Unreadable("too wide for `long`, which has 32 bits here; declare it int64_t")
        self._low, self._high = min(self._low, low), max(self._high, high)
        self._written += count
        self._check_size(self._written)

    def tensor(self, name: str, wanted: DType | None) -> Hinted:
        """The values as a tensor. `wanted` is the entry's dtype."""
        if self._is_guessed and (self._written != self._count or self._has_designators):
            raise Unreadable(
                "of an unknown type, and its rows are not all written out; give the type in "
                "`defines`, or its header's folder in `include_dirs`"
            )
        values = np.zeros(self._count, self._dtype.numpy if self._dtype else object)
        for offset, count, numbers in self._writes:
            values[offset : offset + count] = numbers
        # Release 0.1.0 gave such a list one axis, and the shape is part of a pack's schema.
        keeps_one_axis = wanted and self._is_plain_list and self._written == self._count
        shape = (self._count,) if keeps_one_axis else shape_of(self.type)
        if self._dtype is None:
            tensor = from_numbers(name, values.tolist(), shape).tensor
        else:
            dtype = self._signed_as_written(self._dtype, wanted)
            tensor = arrays.from_array(name, values.view(dtype.numpy).reshape(shape), dtype)
        return Hinted(tensor, Hints(untyped=self._dtype is None, flat=self._is_flat))

    def _signed_as_written(self, declared: DType, wanted: DType | None) -> DType:
        """The same bits with the other sign, for `char` and where the entry's dtype asks for it."""
        is_char = any(scalar.name == "char" for scalar in self._scalars)
        for dtype in wanted, DTYPES["int8"] if is_char and self._low < 0 else None:
            if dtype and dtype.is_integer and declared.is_integer and dtype.bits == declared.bits:
                low, high = dtype.range
                if low <= self._low and self._high <= high:
                    return dtype
        return declared


def _has_braces(item: Any) -> bool:
    return isinstance(item, c_ast.InitList) or (isinstance(item, np.ndarray) and item.ndim > 1)


def _is_plain_number(item: Any) -> bool:
    item = item.expr if isinstance(item, c_ast.UnaryOp) else item
    return isinstance(item, np.ndarray | c_ast.Constant) and not _is_string(item)


def _is_string(item: Any) -> bool:
    return isinstance(item, c_ast.Constant) and item.value.startswith('"')


def _holds_bytes(type: Type) -> bool:
    element = type.element if isinstance(type, ArrayOf) else None
    return isinstance(element, Scalar) and element.dtype is not None and element.dtype.bits == 8
