"""Parses a pickle into inert records. Nothing that it names is imported, called or hashed."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import IO, Any, NamedTuple

from paramgen.core import limits
from paramgen.core.errors import Error
from paramgen.core.stream import Data
from paramgen.sources.containers.cursor import Cursor

# From an offset and a size to those bytes of something.
Span = Callable[[int, int], Data]

MOST_STEPS = 3_000_000  # A tensor takes about 35 steps.
_MOST_OBJECTS = 400_000  # A tensor takes up to five objects.


class Global(str):
    """The dotted name of a class or function."""


@dataclass(frozen=True, slots=True)
class Unread:
    """Bytes, or a long text, that stay in the file until they are needed."""

    offset: int
    size: int
    span: Span


@dataclass(eq=False, repr=False, slots=True)
class Object:
    """What calling `maker` would have given, and what would then have been put into it.

    A dict is one too, so that its keys need no hashing.
    """

    maker: str
    args: tuple[Any, ...] = ()
    state: Any = None
    items: list[Any] = field(default_factory=list)  # key, value, key, value...
    elements: list[Any] = field(default_factory=list)

    def pairs(self) -> list[tuple[Any, Any]]:
        return list(zip(self.items[::2], self.items[1::2], strict=True))

    def get(self, key: str) -> Any:
        return next((value for found, value in self.pairs() if found == key), None)


class Pickle(NamedTuple):
    root: Any
    persistent: list[Object]  # references to things kept outside it; `args` identifies each


# Opcodes. Those with an argument have its layout.
_NUMBERS = {b"K": "<B", b"M": "<H", b"J": "<i", b"G": ">d"}
_TEXTS = {b"\x8c": "<B", b"X": "<I", b"\x8d": "<Q", b"U": "<B", b"T": "<I"}
_BYTES = {b"C": "<B", b"B": "<I", b"\x8e": "<Q", b"\x96": "<Q"}
_LONGS = {b"\x8a": "<B", b"\x8b": "<I"}
_PUTS = {b"q": "<B", b"r": "<I"}
_GETS = {b"h": "<B", b"j": "<I"}
_FRAMING = {b"\x80": "<B", b"\x95": "<Q"}
_ARGUMENTS = {
    code: struct.Struct(layout)
    for table in (_NUMBERS, _TEXTS, _BYTES, _LONGS, _PUTS, _GETS, _FRAMING)
    for code, layout in table.items()
}
_CONSTANTS = {b"N": None, b"\x88": True, b"\x89": False, b")": ()}
_TUPLES = {b"\x85": 1, b"\x86": 2, b"\x87": 3}


def load(file: IO[bytes], size: int, span: Span) -> Pickle:
    """The pickle that starts at a file's present position. `span` gives that file's bytes."""
    machine = _Machine(Cursor(file, size), span)
    return Pickle(_root(machine), machine.persistent)


def load_all(file: IO[bytes], size: int, span: Span) -> Iterator[Any]:
    """The root of each pickle up to a file's end. The limits hold for them all together."""
    cursor = Cursor(file, size)
    machine = _Machine(cursor, span)
    while cursor.at < size:
        yield _root(machine)


def _root(machine: _Machine) -> Any:
    try:
        return machine.run()
    except (LookupError, TypeError, AttributeError):
        raise Error("its pickle is damaged; copy or save it again") from None


class _Machine:
    def __init__(self, cursor: Cursor, span: Span) -> None:
        self._cursor = cursor
        self._span = span
        self._stack: list[Any] = []
        self._marks: list[int] = []
        self._objects = 0
        self._steps = iter(range(MOST_STEPS))
        self.persistent: list[Object] = []

    def run(self) -> Any:
        read, stack = self._cursor.read, self._stack
        memo: dict[int, Any] = {}
        for _ in self._steps:
            code = read(1)
            if layout := _ARGUMENTS.get(code):
                (number,) = layout.unpack(read(layout.size))
                if code in _PUTS:
                    memo[number] = stack[-1]
                elif code in _GETS:
                    stack.append(memo[number])
                elif code in _NUMBERS:
                    stack.append(number)
                elif code not in _FRAMING:
                    stack.append(self._sized(code, number))
            elif code in _CONSTANTS:
                stack.append(_CONSTANTS[code])
            elif code == b"(":  # MARK
                self._marks.append(len(stack))
            elif code == b"\x94":  # MEMOIZE
                memo[len(memo)] = stack[-1]
            elif code == b".":  # STOP
                return stack.pop()
            else:
                self._step(code)
        raise Error(f"its pickle passes the limit of {MOST_STEPS:,} steps; save only the weights")

    def _sized(self, code: bytes, size: int) -> Any:
        if code in _BYTES or size > limits.NAME_BYTES:
            return Unread(self._cursor.skip(size), size, self._span)
        if code in _LONGS:
            return int.from_bytes(self._cursor.read(size), "little", signed=True)
        # Python 2 pickled bytes as text.
        return self._cursor.read(size).decode(errors="surrogateescape")

    def _step(self, code: bytes) -> None:
        stack = self._stack
        if code in _TUPLES:
            stack.append(tuple(self._pop(_TUPLES[code])))
        elif code == b"t":  # TUPLE
            stack.append(tuple(self._marked()))
        elif code in (b"R", b"\x81", b"\x92"):  # REDUCE, NEWOBJ, NEWOBJ_EX
            maker, args, *keywords = self._pop(3 if code == b"\x92" else 2)
            stack.append(self._object(maker, (args, *keywords) if keywords else args))
        elif code == b"Q":  # BINPERSID
            stack.append(self._object(None, stack.pop()))
            self.persistent.append(stack[-1])
        elif code in (b"}", b"\x8f"):  # EMPTY_DICT, EMPTY_SET
            stack.append(self._object(Global("dict" if code == b"}" else "set"), ()))
        elif code == b"]":  # EMPTY_LIST
            stack.append([])
        elif code in (b"s", b"u"):  # SETITEM, SETITEMS
            items = self._pop(2) if code == b"s" else self._marked()
            if len(items) % 2:
                raise LookupError
            stack[-1].items.extend(items)
        elif code in (b"a", b"e", b"\x90"):  # APPEND, APPENDS, ADDITEMS
            elements = self._pop(1) if code == b"a" else self._marked()
            (stack[-1] if type(stack[-1]) is list else stack[-1].elements).extend(elements)
        elif code == b"b":  # BUILD
            state = stack.pop()
            stack[-1].state = state
        elif code in (b"c", b"\x93"):  # GLOBAL, STACK_GLOBAL
            names = [self._line(), self._line()] if code == b"c" else self._pop(2)
            stack.append(Global(".".join(names)[:200]))
        elif code == b"o":  # OBJ
            maker, *args = self._marked()
            stack.append(self._object(maker, tuple(args)))
        elif code == b"\x91":  # FROZENSET
            stack.append(self._marked())
        elif code in (b"0", b"1"):  # POP, POP_MARK
            self._pop(1) if code == b"0" else self._marked()
        elif code in (b"I", b"L"):  # INT and LONG, as text
            stack.append(int(self._line().removesuffix("L")))
        else:
            raise Error(
                f"byte {self._cursor.at - 1:,} of its pickle is not an opcode of protocols 2 to 5; "
                "it is damaged or of another format, so save it again"
            )

    def _pop(self, count: int) -> list[Any]:
        start = len(self._stack) - count
        if not 0 <= start <= len(self._stack):
            raise LookupError
        taken = self._stack[start:]
        del self._stack[start:]
        return taken

    def _marked(self) -> list[Any]:
        return self._pop(len(self._stack) - self._marks.pop())

    def _line(self) -> str:
        return self._cursor.line().decode(errors="replace")

    def _object(self, maker: Any, args: Any) -> Object:
        self._objects += 1
        if self._objects > _MOST_OBJECTS:
            raise Error(
                f"its pickle passes the limit of {_MOST_OBJECTS:,} objects; save only the weights"
            )
        name = maker if type(maker) is Global else ""
        return Object(name, args if type(args) is tuple else (args,))
