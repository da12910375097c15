"""From a formula's text to its values. Python only parses it: this walks the tree."""

from __future__ import annotations

import ast
import inspect
import math
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from paramgen.core.arrays import Array
from paramgen.core.errors import Error, nearest
from paramgen.core.limits import NESTING
from paramgen.core.tensor import Shape
from paramgen.sources.formulas import limits
from paramgen.sources.formulas.functions import FUNCTIONS, alike
from paramgen.sources.formulas.numbers import Arithmetic, extremes, is_integer, normal, whole

INDICES = "i", "j", "k"
CONSTANTS = {"pi": math.pi, "e": math.e, "inf": math.inf, "nan": math.nan, "true": 1, "false": 0}

_SIGNS: Mapping[type[ast.AST], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
    ast.BitAnd: "&",
    ast.BitOr: "|",
    ast.BitXor: "^",
    ast.LShift: "<<",
    ast.RShift: ">>",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
}
_HABITS = {  # of C and MATLAB
    r"&&|\|\||!(?!=)": "write `and`, `or` and `not`",
    r"\?": "write where(condition, a, b)",
    r"\.[*/^]": "operators already act on each element, and `**` is a power",
    r"\$\{": "the manifest has no `variables`, so declare them",
    r"\d[fFuUlL]\b": "numbers take no suffix",
}
_NOT_ARITHMETIC = "this is not arithmetic: a formula has numbers, names, operators and functions"


class FormulaError(Error):
    """A fault at a column of a formula, counted from 1."""

    def __init__(self, problem: str, column: int) -> None:
        super().__init__(problem)
        self.column = column


def evaluate(text: str, shape: Shape | None, names: Mapping[str, Callable[[], Array]]) -> Array:
    """The formula's values, which may still need broadcasting to `shape`.

    `shape` is the one that the indices run over. `names` has the operands and the variables.
    """
    tree = parse(text)
    operations = sum(
        isinstance(node, ast.BinOp | ast.Compare | ast.Call) for node in ast.walk(tree)
    )
    if operations * math.prod(shape or ()) > limits.WORK:
        raise Error(
            f"its formula has {operations:,} operations for each element, and the limit is "
            f"{limits.WORK:,} in all; shorten it, or split the tensor"
        )
    with np.errstate(all="ignore"):
        return _Walk(shape, names).value(tree)


def parse(text: str) -> ast.expr:
    if len(text) > limits.CHARACTERS:
        raise FormulaError(f"it is over the limit of {limits.CHARACTERS:,} characters", 1)
    if odd := re.search(r"[^\t\n\r -~]|[#\\]", text):
        raise FormulaError(f"{odd[0]!r} has no meaning here; retype it", odd.start() + 1)
    # In brackets and on one line, it may have any spaces, and a node's offset is its column.
    line = "(" + re.sub(r"\s", " ", text) + "\n)"
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(line, mode="eval").body
    except SyntaxError as error:
        habit = next((advice for sign, advice in _HABITS.items() if re.search(sign, text)), None)
        column = (error.offset or 1) - 1 if error.lineno == 1 else len(text) + 1
        if text.count("(") != text.count(")"):
            raise FormulaError("its brackets do not match", max(column, 1)) from None
        raise FormulaError(habit or error.msg.split(";")[0], max(column, 1)) from None
    except (RecursionError, MemoryError, ValueError):
        raise FormulaError(f"it is nested over the limit of {NESTING} levels", 1) from None
    if tree.col_offset == 0 and not isinstance(tree, ast.Tuple | ast.GeneratorExp):
        raise FormulaError("its brackets do not match", text.index(")") + 1)
    return tree


def names_in(text: str) -> set[str]:
    return {node.id for node in ast.walk(parse(text)) if isinstance(node, ast.Name)}


class _Walk:
    def __init__(self, shape: Shape | None, names: Mapping[str, Callable[[], Array]]) -> None:
        self._shape, self._names = shape, names
        self._arithmetic = Arithmetic()
        self._depth = 0

    def value(self, node: ast.expr) -> Array:
        with self._at(node):
            self._depth += 1
            if self._depth > NESTING:
                raise Error(f"it is nested over the limit of {NESTING} levels")
            result = normal(self._computed(node))
            self._depth -= 1
            return result

    @contextmanager
    def _at(self, node: ast.expr) -> Iterator[None]:
        try:
            yield
        except FormulaError:
            raise
        except Error as error:
            if error.at:  # The error is an operand's, and has its own location.
                raise
            raise FormulaError(error.message, max(node.col_offset, 1)) from None

    def _computed(self, node: ast.expr) -> object:
        arithmetic = self._arithmetic
        match node:
            case ast.Constant(value=int() | float() as number):
                arithmetic.check_bits(number.bit_length() if isinstance(number, int) else 0)
                return number
            case ast.Name(id=name):
                return self._named(name)
            case ast.List(elts=elements) if elements:
                values = alike(*map(self.value, elements))
                if len({value.shape for value in values}) > 1:
                    raise Error("this list's items differ in shape")
                arithmetic.spend(sum(value.size for value in values))
                return np.stack(values)
            case ast.UnaryOp(op=operator, operand=operand):
                value = self.value(operand)
                arithmetic.spend(value.size)
                if isinstance(operator, ast.Not):
                    return ~arithmetic.truth(value)
                if isinstance(operator, ast.Invert):
                    return ~whole(value, "`~`")
                return -value if isinstance(operator, ast.USub) else value
            case ast.BinOp():
                return self._chain(node)
            case ast.Compare(left=first, ops=operators, comparators=others):
                values = [self.value(each) for each in (first, *others)]
                result = np.array(1)
                for comparison, a, b in zip(operators, values, values[1:], strict=False):
                    result = arithmetic.binary("&", result, self._apply(comparison, a, b))
                return result
            case ast.BoolOp(op=joiner, values=operands):
                sign, result = (
                    ("&", np.array(1)) if isinstance(joiner, ast.And) else ("|", np.array(0))
                )
                for operand in operands:
                    truth = normal(arithmetic.truth(self.value(operand)))
                    result = arithmetic.binary(sign, result, truth)
                return result
            case ast.IfExp(test=condition, body=yes, orelse=no):
                return self._where(condition, yes, no)
            case ast.Call(func=ast.Name(id="where"), args=arguments, keywords=keywords):
                if len(arguments) != 3 or keywords:
                    raise Error("it is called as where(condition, a, b)")
                return self._where(*arguments)
            case ast.Call(func=ast.Name(id=name)):
                return self._call(name, node)
            case ast.Subscript(value=array, slice=index):
                return self._indexed(self.value(array), index)
        raise Error(_NOT_ARITHMETIC)

    def _named(self, name: str) -> object:
        if name in self._names:
            return self._names[name]()
        if name in INDICES:
            axis = INDICES.index(name)
            if self._shape is None or axis >= len(self._shape) or self._shape[axis] < 0:
                raise Error(
                    f"`{name}` counts along axis {axis}; give the entry a `shape` with that axis"
                )
            self._arithmetic.spend(self._shape[axis])
            return np.arange(self._shape[axis]).reshape(-1, *[1] * (len(self._shape) - axis - 1))
        if name in CONSTANTS:
            return CONSTANTS[name]
        if name in FUNCTIONS:
            raise Error(f"`{name}` is a function; call it as {_usage(name)}")
        known = nearest(name, [*self._names, *INDICES, *CONSTANTS])
        raise Error(f"unknown name {name!r}, which `with` could give a tensor; {known}")

    def _chain(self, node: ast.BinOp) -> Array:
        """Evaluate a chain such as a + b + c in a loop, so that it does not count as nested."""
        links = [node]
        while isinstance(links[-1].left, ast.BinOp):
            links.append(links[-1].left)
        result = self.value(links[-1].left)
        for link in reversed(links):
            right = self.value(link.right)
            with self._at(link):
                base = link.left.value if isinstance(link.left, ast.Constant) else None
                if isinstance(link.op, ast.BitXor) and base in (2, 10):
                    raise Error(
                        "`^` is exclusive or; write `**` for a power, or swap the two sides"
                    )
                result = self._apply(link.op, result, right)
        return result

    def _apply(self, operator: ast.AST, a: Array, b: Array) -> Array:
        if type(operator) not in _SIGNS:
            raise Error(_NOT_ARITHMETIC)
        return self._arithmetic.binary(_SIGNS[type(operator)], a, b)

    def _where(self, condition: ast.expr, *branches: ast.expr) -> Array:
        arithmetic, values = self._arithmetic, []
        chosen, outer = arithmetic.truth(self.value(condition)), arithmetic.wanted
        for branch, wanted in zip(branches, (chosen, ~chosen), strict=True):
            if outer is not None:
                arithmetic.spend_on(outer, wanted)
            arithmetic.wanted = wanted if outer is None else outer & wanted
            values.append(self.value(branch))
        arithmetic.wanted = outer
        arithmetic.spend_on(chosen, *values)
        return np.where(chosen, *alike(*values))

    def _call(self, name: str, call: ast.Call) -> object:
        if name not in FUNCTIONS:
            raise Error(f"unknown function {name!r}; {nearest(name, ['where', *FUNCTIONS])}")
        outer = self._arithmetic.wanted
        if name in ("sum", "cumsum", "mean") or (name in ("min", "max") and len(call.args) == 1):
            self._arithmetic.wanted = None  # These read every element.
        values = [self.value(argument) for argument in call.args]
        named = {str(each.arg): self.value(each.value) for each in call.keywords}
        self._arithmetic.wanted = outer
        try:
            inspect.signature(FUNCTIONS[name]).bind(self._arithmetic, *values, **named)
        except TypeError:
            raise Error(f"it is called as {_usage(name)}") from None
        if name in ("sum", "cumsum", "mean", "min", "max") and len(values) == 1:
            values = [self._spread(values[0], call.args[0])]
        if name == "cumsum" and values and not values[0].shape and self._shape:
            self._arithmetic.spend(abs(self._shape[-1]))
            values[0] = np.repeat(values[0], max(self._shape[-1], 0))
        self._arithmetic.spend(max((value.size for value in values), default=0))
        return FUNCTIONS[name](self._arithmetic, *values, **named)

    def _spread(self, value: Array, node: ast.expr) -> Array:
        """Broadcast a value that depends on an index to the whole shape, before it is reduced."""
        used = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
        if self._shape and value.shape and (used - self._names.keys()).intersection(INDICES):
            whole_shape = np.broadcast_to(0, self._shape)
            self._arithmetic.spend_on(value, whole_shape)
            return np.broadcast_arrays(value, whole_shape)[0]
        return value

    def _indexed(self, array: Array, index: ast.expr) -> object:
        parts = index.elts if isinstance(index, ast.Tuple) else [index]
        if len(parts) > array.ndim:
            raise Error(f"this has {len(parts)} indices for the shape {list(array.shape)}")
        chosen = [self._index(part, size) for part, size in zip(parts, array.shape, strict=False)]
        gathers = [part for part in chosen if not isinstance(part, slice)]
        self._arithmetic.spend_on(*gathers)
        kept = [
            size
            for n, size in enumerate(array.shape)
            if n >= len(chosen) or isinstance(chosen[n], slice)
        ]
        self._arithmetic.spend(np.broadcast(0, *gathers).size * math.prod(kept))
        return array[tuple(chosen)]

    def _index(self, node: ast.expr, size: int) -> Array | slice:
        if isinstance(node, ast.Slice):
            ends = [self.value(e) if e else None for e in (node.lower, node.upper, node.step)]
            if any(end is not None and (end.shape or not is_integer(end)) for end in ends):
                raise Error("a slice takes single whole numbers")
            start, stop, step = (None if end is None else int(end) for end in ends)
            if step == 0 or any(end is not None and abs(end) > size for end in (start, stop)):
                raise Error(f"this slice does not fit an axis of {size:,}")
            return slice(start, stop, step)
        places = whole(self.value(node), "an index")
        # Only a single number counts from the end: `a[i - 1]` must not wrap around in silence.
        is_outside = np.asarray((places < (0 if places.shape else -size)) | (places >= size))
        low, high = extremes(places)
        problem = f"this index goes from {low:,} to {high:,}, on an axis of {size:,}"
        self._arithmetic.excused(is_outside, places, problem)
        if not size:
            raise Error(problem)
        return np.where(is_outside, 0, places).astype(np.int64)


def _usage(name: str) -> str:
    _, *parameters = inspect.signature(FUNCTIONS[name]).parameters.values()
    words = (
        f"{p.name}=0"
        if p.default is not p.empty
        else "..."
        if p.kind is p.VAR_POSITIONAL
        else p.name
        for p in parameters
    )
    return f"{name}({', '.join(words)})"
