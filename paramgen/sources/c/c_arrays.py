"""The arrays of a preprocessed C source, and the lists that stand only in its macros."""

from __future__ import annotations

from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple

from pycparser import c_ast

from paramgen.core import limits
from paramgen.core.errors import Error, Location
from paramgen.core.items import Item, Refused, named
from paramgen.sources import check_count
from paramgen.sources.c import c_numbers, c_statements
from paramgen.sources.c.c_initializers import Table
from paramgen.sources.c.c_numbers import Unreadable, Value
from paramgen.sources.c.c_preprocess import Preprocessor, RunInMacroArguments
from paramgen.sources.c.c_scope import UNKNOWN_TYPE, Scope
from paramgen.sources.c.c_statements import TAGS, Tokens, outer, spelled
from paramgen.sources.c.c_tokens import OTHER, STRING, WORD, Token
from paramgen.sources.c.c_types import KEYWORDS, ArrayOf, Scalar, Type
from paramgen.sources.source import Source


class _Found(NamedTuple):
    item: Item
    file: str
    is_text: bool


def read(source: Source) -> list[Item]:
    try:
        found = _Reader(source, with_runs=True).read()
    except RunInMacroArguments:
        found = _Reader(source, with_runs=False).read()
    found = [each for each in found if each.file == source.name] or found
    tables = [each for each in found if not each.is_text] or found
    listed = tables if source.reading.dtype else found
    only = tables[0] if len(tables) == 1 else None
    return [named(each.item, source.stem) if each is only else each.item for each in listed]


class _Reader:
    def __init__(self, source: Source, with_runs: bool) -> None:
        self._source = source
        self._preprocessor = Preprocessor(source, with_runs)
        self._scope = Scope()
        self._externs: dict[str, Tokens] = {}
        self._found: list[_Found] = []
        self._bytes_left = limits.DECOMPRESSED_BYTES

    def read(self) -> list[_Found]:
        tokens = self._preprocessor.run()
        if _starts_list(tokens):  # a file that is meant to be included between braces
            self._add_list("", tokens)
        else:
            for statement in c_statements.statements(tokens):
                self._read_statement(statement)
        self._read_macros()
        return self._found

    def _read_statement(self, statement: Tokens) -> None:
        pieces = outer(statement)
        values = [piece[0].value for piece in pieces]
        self._check_nothing_is_lost(pieces)
        if values[0] == "using" and values[2:3] == ["="]:
            place = (*values, "[").index("[")
            kind, sizes = (sum(part, []) for part in (pieces[3:place], pieces[place:]))  # noqa: RUF017
            self._define_type([*kind, statement[1], *sizes], statement)
            return
        tag = next((place for place, value in enumerate(values) if value in TAGS), None)
        if tag is not None and "{" in values[tag : (*values, "=").index("=")]:
            self._define_tag(pieces[tag:], statement)
        for head, initializer in c_statements.declarators(statement):
            # A list in braces counts even where a macro hides its type.
            is_list = bool(head and initializer) and initializer[0].value == "{"
            if not (is_list or c_statements.is_declaration(head)):
                continue
            name = head[c_statements.name_place(head)].value
            if "typedef" in values:
                self._define_type(head, statement)
            elif not initializer and "extern" in values:
                self._externs[name] = head
            elif initializer and self._is_table(head, initializer):
                self._add(name, head, initializer, statement)
            elif initializer and ("const" in values or "constexpr" in values):
                self._define_constant(name, head, initializer, statement)

    def _check_nothing_is_lost(self, pieces: list[Tokens]) -> None:
        """Refuse two declarations with no semicolon between them, which would hide the second."""
        for piece, following in pairwise(pieces):
            if piece[0].value == "=" and following[0].value == "{":
                first = next(each for each in pieces if each[0].value in ("=", ","))
                has_comma = any(each[0].value == "," for each in pieces)
                if first is not piece and not has_comma:
                    at = Location(piece[0].source, piece[0].lineno)
                    raise Error("a semicolon is missing before this declaration; add it", at)
                if has_comma:
                    return

    def _is_table(self, head: Tokens, initializer: Tokens) -> bool:
        after = [token.value for token in head[c_statements.name_place(head) + 1 :]]
        if "[" in after:
            return True
        pieces = outer(initializer)
        if pieces[-1][0].value != "{" or pieces[0][0].value == "[":  # `[` starts a lambda
            return False
        with suppress(Unreadable):
            declared = self._scope.type(self._parse(head, []).type)
            return not isinstance(declared, Scalar) or declared.dtype is None
        return True

    def _parse(self, head: Tokens, initializer: Tokens) -> Any:
        """The parser's node for one declared name."""
        try:
            tokens = c_statements.standard_head(head, self._scope)
            name = head[c_statements.name_place(head)]
            # The name may be a type's too, or a word that only C reserves.
            tokens = [Token(WORD, "__paramgen_name") if t is name else t for t in tokens]
            if initializer:
                tokens += spelled("=") + c_statements.standard_values(initializer, self._scope)
            return self._scope.parse(_joined_strings(tokens))[0]
        except RecursionError:
            raise Unreadable("nested deeper than the parser's limit") from None

    def _define_type(self, head: Tokens, statement: Tokens) -> None:
        def find() -> Type:
            self._check_certain(statement)
            return self._scope.type(self._parse(head, []).type)

        self._scope.define(self._scope.types, head[c_statements.name_place(head)].value, find)

    def _define_tag(self, pieces: list[Tokens], statement: Tokens) -> None:
        """Make an enum's constants known, and a struct under its bare tag, as in C++."""
        scope = self._scope
        try:
            tokens = c_statements.standard_tag(pieces, scope)
            self._check_certain(statement)
            found = scope.type(scope.parse([*tokens, *spelled("__paramgen_name")])[0].type)
        except Unreadable as why:
            # Record why its names are unreadable, so that they are not taken for unknown ones or
            # for others of the same name.
            body = next(piece for piece in pieces if piece[0].value == "{")
            if pieces[0][0].value == "enum":
                names = [b.value for a, b in pairwise(body) if a.value in ("{", ",")]
                scope.constants |= dict.fromkeys(names, why)
            elif pieces[1][0].type == WORD:
                scope.types[f"struct {pieces[1][0].value}"] = scope.types[pieces[1][0].value] = why
            return
        if tokens[1].type == WORD and self._preprocessor.is_cplusplus:
            scope.define(scope.types, tokens[1].value, lambda: found)

    def _define_constant(self, name: str, head: Tokens, value: Tokens, statement: Tokens) -> None:
        def find() -> Value:
            self._check_certain(statement)
            node = self._parse(head, value[1:-1] if value[0].value == "{" else value)
            found = self._scope.value(node.init)
            if any(token.value == "auto" for token in head):
                return found
            dtype = self._scope.dtype(node.type)
            return Value(c_numbers.converted(found.number, dtype), dtype)

        self._scope.define(self._scope.constants, name, find)

    def _read_macros(self) -> None:
        """Add each list that the file defines as a macro and never uses."""
        preprocessor = self._preprocessor
        unused = [
            macro
            for macro in preprocessor.macros.values()
            if macro.source == self._source.name and macro.arglist is None
            if macro.name not in preprocessor.used
            if any(token.value in (",", "{") for token in macro.value)
        ]
        expansions = [(macro, preprocessor.expansion(macro.name)) for macro in unused]
        inner = {name for _, each in expansions for t in each for name in t.expanded_from[:-1]}
        for macro, tokens in expansions:
            if macro.name not in inner and _is_list(tokens):
                for token in tokens:
                    token.source, token.lineno = macro.source, macro.lineno
                self._add_list(macro.name, tokens)

    def _add_list(self, name: str, tokens: Tokens) -> None:
        listed = tokens[:-1] if tokens[-1].value == ";" else tokens
        if listed[0].value != "{" or len(outer(listed)) > 1:
            listed = [*spelled("{"), *listed, *spelled("}")]
        self._add(name, spelled(f"{UNKNOWN_TYPE} list[]"), listed, tokens)

    def _add(self, name: str, head: Tokens, initializer: Tokens, statement: Tokens) -> None:
        try:
            self._check_certain(statement)
            item: Item = self._table(name, head, initializer).tensor(
                name, self._source.reading.dtype
            )
        except (Unreadable, RecursionError) as why:
            reason = why if isinstance(why, Unreadable) else "nested deeper than the parser's limit"
            item = Refused(name, f"{reason} (line {statement[0].lineno})")
        is_text = any(token.type == STRING for token in initializer) and all(
            token.type == STRING or token.value in ("{", ",", "}") for token in initializer
        )
        is_bytes = any(token.value in ("unsigned", "uint8_t") for token in head)
        self._found.append(_Found(item, statement[0].source, is_text and not is_bytes))
        check_count(len(self._found))

    def _table(self, name: str, head: Tokens, initializer: Tokens) -> Table:
        node = self._parse(head, initializer)
        declared, values = self._scope.type(node.type), node.init
        if isinstance(declared, ArrayOf) and declared.length is None and name in self._externs:
            earlier = self._scope.type(self._parse(self._externs[name], []).type)
            declared = (
                earlier
                if isinstance(earlier, ArrayOf) and earlier.element == declared.element
                else declared
            )
        if isinstance(values, c_ast.InitList):
            is_container = any(
                token.value == "<" for token in head[: c_statements.name_place(head)]
            )
            if is_container and [type(each) for each in values.exprs] == [c_ast.InitList]:
                values = values.exprs[0]  # `std::array` may have a second pair of braces
        elif not (isinstance(values, c_ast.Constant) and values.type == "string"):
            self._scope.value(values)
            raise Unreadable("given a value with no braces; put them around it")
        table = Table(self._scope, declared, values, self._bytes_left)
        self._bytes_left -= table.nbytes
        self._scope.arrays[name] = table.type
        return table

    def _undecorated(self, statement: Tokens) -> Tokens:
        """A statement without the attributes and unknown words before its `=`."""
        pieces = outer(statement)
        equals = next((n for n, piece in enumerate(pieces) if piece[0].value == "="), 0)
        head = [
            piece
            for piece in pieces[:equals]
            if piece[0].value in ("[", "{", *KEYWORDS) or self._scope.is_type(piece[0].value)
        ]
        return [token for piece in head + pieces[equals:] for token in piece]

    def _check_certain(self, statement: Tokens) -> None:
        """Refuse what a missing header could have changed, by way of an `#if`."""
        preprocessor = self._preprocessor
        if not preprocessor.doubts:
            return
        first, last = statement[0], statement[-1]
        names = {name for token in self._undecorated(statement) for name in token.expanded_from}
        places = [place for name in names for place in preprocessor.definitions.get(name, ())]
        for each in preprocessor.doubts:
            start, *others, end = each.lines
            is_cut = any(first.lineno <= line <= last.lineno for line in each.lines)
            has_rival = bool(others) and start < first.lineno < end
            if (each.file == first.source and (is_cut or has_rival)) or any(
                place.file == each.file and start < place.line < end for place in places
            ):
                raise Unreadable(each.doubt)


def _starts_list(tokens: Tokens) -> bool:
    first = next((token for token in tokens if token.value not in ("{", "(", "-", "+")), None)
    return first is not None and first.type == OTHER and first.value.lstrip(".")[:1].isdigit()


def _is_list(tokens: Tokens) -> bool:
    """Whether a macro holds values, unlike one that holds code or the words of a declaration."""
    values = [token.value for token in tokens]
    if ";" in values[:-1] or not any(value.lstrip(".")[:1].isdigit() for value in values):
        return False
    try:
        outermost = [piece[0].value for piece in outer(tokens)]
    except Error:
        return False
    is_code = any(token.type == STRING for token in tokens) or KEYWORDS.intersection(outermost)
    return not is_code and (outermost[0] == "{" or "," in outermost)


def _joined_strings(tokens: Tokens) -> Tokens:
    """Neighbouring strings as one, its bytes in hex. The parser would join escapes wrongly."""
    result: Tokens = []
    parts: list[bytes] = []
    for token in *tokens, None:
        if token and token.type == STRING:
            if len(token.value) < 2 or not token.value.endswith('"'):
                raise Unreadable("made with a string that never ends")
            parts.append(c_numbers.string_bytes(token.value))
            continue
        if parts:
            result.append(Token(STRING, f'"{b"".join(parts).hex()}"'))
            parts = []
        result += [token] if token else []
    return result
