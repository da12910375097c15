"""The types and constants that a C source has declared so far, and expressions over them."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from pycparser import c_ast, c_parser

from paramgen.core import limits
from paramgen.core.arrays import Array
from paramgen.core.dtypes import DType
from paramgen.sources.c import c_numbers, c_types
from paramgen.sources.c.c_numbers import FLOAT, INT, UNSIGNED, Unreadable, Value
from paramgen.sources.c.c_tokens import WORD, Token
from paramgen.sources.c.c_types import ArrayOf, Scalar, Struct, Type

T = TypeVar("T")

UNKNOWN_TYPE = "__paramgen_unknown"
_TYPES: dict[str, Type] = {**c_types.BUILT_IN, UNKNOWN_TYPE: Scalar(None)}
_SUPPLY = "give it in `defines`, or its header's folder in `include_dirs`"
_CONSTANTS = {"true": Value(1, INT), "false": Value(0, INT)}
_CONSTANTS |= {"INFINITY": Value(math.inf, FLOAT), "NAN": Value(math.nan, FLOAT)}


class Scope:
    """The names of a whole file, with no inner scopes.

    A name with two meanings is refused where it is used.
    """

    def __init__(self, least_bits: int = 32) -> None:
        self._least_bits = least_bits  # of an integer; `#if` works in 64
        self._parser = c_parser.CParser()
        self.types: dict[str, Type | Unreadable] = {}  # by typedef name, or as "struct tag"
        self.constants: dict[str, Value | Unreadable] = {}
        self.arrays: dict[str, Type] = {}
        self.runs: dict[str, Array] = {}  # by the name that stands for each in the parsed text

    def is_type(self, word: str) -> bool:
        return word in self.types or word in _TYPES

    def parse(self, tokens: list[Token]) -> list[Any]:
        """The parser's nodes for one declaration, given without its semicolon."""
        types = {
            token.value for token in tokens if token.type == WORD and self.is_type(token.value)
        }
        texts = [f"typedef int {name};" for name in types]
        for token in tokens:
            if token.numbers is None:
                is_number = token.value[0].isdigit()
                texts.append(token.value.replace("'", "") if is_number else token.value)
            else:
                texts.append(f"__paramgen_run{len(self.runs)}")
                self.runs[texts[-1]] = token.numbers
        try:
            return list(self._parser.parse(" ".join(texts) + ";").ext[len(types) :])
        except (c_parser.ParseError, ValueError, AssertionError, AttributeError) as error:
            for before, word, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
                is_known = word.value in types or word.value in c_types.KEYWORDS
                if (before.value, word.type, after.value) == ("(", WORD, ")") and not is_known:
                    self._find(word.value, self.constants, _CONSTANTS)
            found = str(error).partition(": ")[2][:60]
            raise Unreadable(f"not written as a C table is ({found}); correct it") from None

    def define(self, table: dict[str, T | Unreadable], name: str, find: Callable[[], T]) -> None:
        """Give a name its meaning, or the reason why it has none."""
        try:
            meaning: T | Unreadable = find()
        except Unreadable as why:
            meaning = why
        if table.setdefault(name, meaning) != meaning:
            table[name] = Unreadable(f"made with `{name}`, which has two meanings; rename one")

    def _find(self, name: str, table: dict[str, T | Unreadable], built_in: dict[str, T]) -> T:
        meaning = table.get(name) or built_in.get(name)
        if meaning is None:
            raise Unreadable(f"made with `{name}`, which is no known constant or type; {_SUPPLY}")
        if isinstance(meaning, Unreadable):
            raise Unreadable(*meaning.args)
        return meaning

    def type(self, node: Any) -> Type:
        """The type that a declarator gives. The structs and enums in it become known."""
        match node:
            case c_ast.TypeDecl() | c_ast.Typename():
                return self.type(node.type)
            case c_ast.IdentifierType(names=[name]) if self.is_type(name):
                return self._find(name, self.types, _TYPES)
            case c_ast.IdentifierType():
                return c_types.from_keywords(node.names)
            case c_ast.ArrayDecl():
                length = None if node.dim is None else self.integer(node.dim)
                element = self.type(node.type)
                if 0 in c_types.shape_of(element) or (length is not None and length < 0):
                    raise Unreadable("declared with a size that is missing or negative")
                return _not_too_deep(ArrayOf(element, length))
            case c_ast.Enum():
                self._enumerate(node.values.enumerators if node.values else [])
                return Scalar(INT)
            case c_ast.Struct(decls=None):
                return self._find(f"struct {node.name}", self.types, {})
            case c_ast.Struct(name=None):
                return self._struct(node.decls)
            case c_ast.Struct():
                self.define(self.types, f"struct {node.name}", lambda: self._struct(node.decls))
                return self._find(f"struct {node.name}", self.types, {})
        raise Unreadable("made of pointers or unions, which are not plain numbers")

    def _struct(self, fields: list[Any]) -> Type:
        if not all(isinstance(field, c_ast.Decl) and not field.bitsize for field in fields):
            raise Unreadable(
                "made of structs with bit fields, which each compiler lays out its way"
            )
        members = tuple(self.type(field.type) for field in fields)
        shapes = set(map(c_types.shape_of, members))
        if len(shapes) != 1 or 0 in shapes.pop():
            raise Unreadable("made of structs whose members differ in shape; make each an array")
        return _not_too_deep(Struct(tuple(field.name for field in fields), members))

    def _enumerate(self, enumerators: list[Any]) -> None:
        following = c_ast.Constant("int", "0")
        for each in enumerators:
            node = each.value or following
            self.define(self.constants, each.name, partial(self._enumerator, node))
            following = c_ast.BinaryOp("+", c_ast.ID(each.name), c_ast.Constant("int", "1"))

    def _enumerator(self, node: Any) -> Value:
        value = self.value(node)
        return Value(value.number, INT) if -(2**31) <= value.number < 2**31 else value

    def dtype(self, node: Any) -> DType:
        """The type that a cast names."""
        found = self.type(node)
        if not isinstance(found, Scalar) or found.dtype is None:
            raise Unreadable(f"made with a cast to what is no known number type; {_SUPPLY}")
        return found.dtype

    def integer(self, node: Any) -> int:
        number = self.value(node).number
        if not isinstance(number, int):
            raise Unreadable(f"declared with {number:g} for a size or an index")
        return number

    def value(self, node: Any) -> Value:
        """A constant expression's value."""
        match node:
            case c_ast.Constant() if node.type != "string":
                return c_numbers.literal(node.value, self._least_bits)
            case c_ast.ID():
                return self._find(node.name, self.constants, _CONSTANTS)
            case c_ast.Cast():
                dtype = self.dtype(node.to_type)
                return Value(c_numbers.converted(self.value(node.expr).number, dtype), dtype)
            case c_ast.UnaryOp(op="sizeof"):
                return Value(self._size(node.expr), UNSIGNED)
            case c_ast.UnaryOp():
                return c_numbers.unary(node.op, self.value(node.expr))
            case c_ast.BinaryOp(op="&&"):
                return Value(int(self.holds(node.left) and self.holds(node.right)), INT)
            case c_ast.BinaryOp(op="||"):
                return Value(int(self.holds(node.left) or self.holds(node.right)), INT)
            case c_ast.BinaryOp():
                return c_numbers.binary(node.op, self.value(node.left), self.value(node.right))
            case c_ast.TernaryOp():
                return self._chosen(node)
            case c_ast.FuncCall(name=c_ast.ID(name=name)):
                raise Unreadable(f"made with a call of `{name}`; if that is a macro, {_SUPPLY}")
        raise Unreadable("made with something other than constant numbers")

    def holds(self, node: Any) -> bool:
        return bool(self.value(node).number)

    def _chosen(self, node: Any) -> Value:
        taken, other = node.iftrue, node.iffalse
        if not self.holds(node.cond):
            taken, other = other, taken
        value = self.value(taken)
        dtype = c_numbers.common_type(value.dtype, self._type_of(other))
        return Value(c_numbers.converted(value.number, dtype), dtype)

    def _type_of(self, node: Any) -> DType:
        """The type of an expression that is not evaluated, and so may divide by zero."""
        match node:
            case c_ast.Cast():
                return self.dtype(node.to_type)
            case c_ast.UnaryOp(op="!") | c_ast.BinaryOp(op="&&" | "||" | "==" | "!="):
                return INT
            case c_ast.BinaryOp(op="<" | "<=" | ">" | ">="):
                return INT
            case c_ast.UnaryOp(op="+" | "-" | "~"):
                operands = [node.expr]
            case c_ast.BinaryOp():
                operands = [node.left] if node.op in ("<<", ">>") else [node.left, node.right]
            case c_ast.TernaryOp():
                operands = [node.iftrue, node.iffalse]
            case _:
                return self.value(node).dtype
        return c_numbers.common_type(*map(self._type_of, operands))

    def _size(self, node: Any) -> int:
        found = self.type(node) if isinstance(node, c_ast.Typename) else self._variable(node)
        scalar, *others = c_types.scalars_of(found)
        if others or scalar.dtype is None:
            raise Unreadable("made with the size of a type whose layout depends on the compiler")
        return scalar.dtype.nbytes(math.prod(c_types.shape_of(found)))

    def _variable(self, node: Any) -> Type:
        if isinstance(node, c_ast.ArrayRef) and isinstance(
            of := self._variable(node.name), ArrayOf
        ):
            return of.element
        with suppress(KeyError):
            return self.arrays[node.name if isinstance(node, c_ast.ID) else ""]
        return Scalar(self._type_of(node))


def _not_too_deep(type: Type) -> Type:
    if len(c_types.shape_of(type)) > limits.NESTING:
        raise Unreadable(f"nested deeper than the limit of {limits.NESTING}")
    return type
