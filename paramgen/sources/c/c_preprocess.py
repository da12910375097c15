"""Runs the C preprocessor, pcpp, within limits and with our own tokens and header search."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import pcpp

from paramgen.core import limits
from paramgen.core.errors import Error, Location
from paramgen.sources.c import c_headers, c_tokens
from paramgen.sources.c.c_numbers import Unreadable
from paramgen.sources.c.c_scope import Scope
from paramgen.sources.c.c_tokens import OTHER, RUN, SPACE, WORD, Token, words
from paramgen.sources.source import Source

MISSING = "MISSING"  # the kind of token that stands where a header was not found
_CPLUSPLUS = ".cc", ".cpp", ".cxx", ".hh", ".hpp", ".hxx", ".ino"


@dataclass
class Conditional:
    """An `#if` with its branches."""

    file: str
    lines: list[int]  # of each of its directives
    # Why it may have gone the wrong way: it tests a macro that a missing header could define.
    doubt: str = ""
    unknown: list[str] = field(default_factory=list)


class RunInMacroArguments(Exception):
    """A macro may count its arguments, so this file must be read number by number."""


class _Lexer:
    """The lexer with which pcpp splits the text that `##` has joined."""

    def clone(self) -> _Lexer:
        return _Lexer()

    def input(self, text: str) -> None:
        self._tokens = iter(words(text))

    def token(self) -> Token | None:
        return next(self._tokens, None)


class Preprocessor(pcpp.Preprocessor):  # type: ignore[misc]
    """pcpp's preprocessor, within limits.

    `run` and `expansion` are ours, and the other public methods override pcpp's.
    """

    def __init__(self, source: Source, with_runs: bool) -> None:
        self._steps, self._weight, self._bytes = 0, 1, 0
        super().__init__()
        self._source, self._with_runs = source, with_runs
        self._files = {source.name: source}
        self._conditions = Scope(least_bits=64)
        self._open: list[Conditional] = []
        self._missing = ""  # the first header that was not found
        self._at = Location(source.name)
        self.doubts: list[Conditional] = []
        self.definitions: dict[str, list[Location]] = {}  # every #define of a macro, even skipped
        self.used: set[str] = set()  # the macros that were expanded

        self.lexer = _Lexer()
        self.rewrite_paths.clear()
        self.expand_filemacro = self.auto_pragma_once_enabled = False
        self.macros.clear()  # This removes pcpp's macros for the date and the time.
        self.is_cplusplus = source.name.lower().endswith(_CPLUSPLUS)
        language = {"__cplusplus" if self.is_cplusplus else "__STDC_VERSION__": "201710L"}
        self._given = dict(source.reading.defines or ())
        for name, text in (c_headers.PREDEFINED | language | self._given).items():
            self.define(f"{name} {text.encode().decode('latin-1')}")

    def run(self) -> list[Token]:
        """The source's tokens, without white space."""
        name = self._source.name
        return [token for token in self.parsegen("", name, name) if token.type != SPACE]

    def expansion(self, macro: str) -> list[Token]:
        """What a macro stands for at the end of the file."""
        return [token for token in self.expand_macros(words(macro)) if token.type != SPACE]

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > limits.C_TOKENS:
            raise Error(
                f"with its macros and headers it passes the limit of {limits.C_TOKENS:,} tokens; "
                "write the table as plain numbers"
            )

    def tokenize(self, text: str) -> list[Token]:
        return words(text)

    def group_lines(self, _: str, name: str) -> Iterator[list[Token]]:
        line: list[Token] = []
        for token in c_tokens.tokens(self._text(self._files[name]), name, self._with_runs):
            self._spend(1)
            line.append(token)
            if token.value == "\n":
                yield line
                line = []

    def _text(self, file: Source) -> str:
        """A file's text with one character for each byte, so that strings keep their bytes."""
        self._bytes += file.size
        if self._bytes > limits.C_BYTES:
            raise Error(f"with its headers it passes the limit of {limits.C_BYTES >> 20} MiB for C")
        with open(file.path, "rb") as opened:
            content = opened.read()
        if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            content = content.decode("utf-16").encode()
        text = content.removeprefix(codecs.BOM_UTF8).decode("latin-1").rstrip("\x1a")
        return text.replace("\r\n", "\n").replace("\r", "\n")

    def expand_macros(self, tokens: list[Token], within: list[str] | None = None) -> list[Token]:
        """Expand one list item at a time, since pcpp copies all that follows each macro call."""
        within, weight, self._weight = within or [], self._weight, 1
        if len(within) > limits.NESTING:
            raise Error(f"its macros nest deeper than the limit of {limits.NESTING}; simplify them")
        self.used.update(within[-1:])
        result: list[Token] = []
        start, depth, has_macro = 0, 0, False
        for end, token in enumerate(tokens, 1):
            value = token.value
            depth += (value == "(") - (value == ")")
            has_macro = has_macro or value in self.macros or value.startswith("__")
            if end == len(tokens) or (depth <= 0 and value in (",", ";")):
                item = tokens[start:end]
                result += super().expand_macros(item, within) if has_macro else item
                start, has_macro = end, False
        self._spend(len(result) * (weight - 1) + (4 + len(result)) * bool(within))
        self._weight = weight
        return result

    def collect_args(self, tokens: list[Token], ignore_errors: bool = False) -> Any:
        self._spend(len(tokens) // 16)
        count, arguments, positions = super().collect_args(tokens, ignore_errors)
        if any(token.type == RUN for token in tokens[:count]):
            raise RunInMacroArguments
        return count, arguments, positions

    def macro_expand_args(self, macro: Any, arguments: list[list[Token]]) -> Any:
        """Count the copies of the arguments against the limit, before pcpp makes them."""
        uses = len(macro.patch) + len(macro.str_patch)
        self._spend(uses * sum(len(t.value) for each in arguments for t in each) // 16)
        weight, self._weight = self._weight, 1 + uses // 4
        replacement = super().macro_expand_args(macro, arguments)
        self._weight = weight
        return [token.__copy__() for token in replacement]

    def define(self, tokens: str | list[Token]) -> None:
        if not isinstance(tokens, str):
            name, text = tokens[0].value, "".join(token.value for token in tokens[1:])
            is_given = name in self._given and name in self.macros
            if is_given and text.split() != self._given[name].split():
                raise Error(
                    f"this overrules the {name} of `defines`; put `#ifndef {name}` around it",
                    self._at,
                )
            is_guard = len(tokens) == 1 or re.search(r"_(H|HPP|INCLUDED)_*\Z", name)
            if is_guard and self._open and self._open[-1].unknown == [name]:
                self._open[-1].doubt = ""
        super().define(tokens)

    def include(self, tokens: list[Token], _: object) -> Iterator[Token]:
        header, file = self._header(tokens)
        if (macros := c_headers.built_in(header)) is not None and file is None:
            for name, text in macros.items():
                self.define(f"{name} {text}")
        elif file is None:
            self._missing = self._missing or header
            yield Token(MISSING, header, self._at.file, self._at.line)
        elif file.name not in self.include_once:
            if self.include_depth > limits.NESTING:
                raise Error(f"headers nest deeper than the limit of {limits.NESTING}", self._at)
            self._spend(50)  # opening a file takes about that long
            self._files[file.name] = file
            yield from self.parsegen("", file.name, file.name)

    def _header(self, tokens: list[Token]) -> tuple[str, Source | None]:
        text = "".join(token.value for token in tokens).strip()
        if text[:1] + text[-1:] not in ("<>", '""'):
            raise Error('this names no header; write `#include "name.h"`', self._at)
        header, is_quoted = text[1:-1].encode("latin-1").decode(errors="replace"), text[0] == '"'
        if not is_quoted and c_headers.built_in(header) is not None:
            return header, None
        return header, c_headers.find(header, self._at.file if is_quoted else None, self._source)

    def evalexpr(self, tokens: list[Token]) -> tuple[bool, None]:
        """An `#if`, in the same arithmetic as the tables."""
        tokens = self._answered(self.expand_macros(self._answered(tokens)))
        plain, depth = words("int x =")[::2], 0
        for token, following in zip(tokens, [*tokens[1:], None], strict=True):
            if depth or (token.value == "(" and plain[-1].type == MISSING):
                depth += (token.value == "(") - (token.value == ")")  # as in __has_feature(x)
            elif token.type == WORD:
                if token.value not in ("true", "false"):
                    self.on_unknown_macro_in_defined_expr(token)
                is_query = token.value.startswith("__") and following and following.value == "("
                plain.append(Token(MISSING if is_query else OTHER, str(int(token.value == "true"))))
            else:
                plain.append(token)
        self._spend(20 + 2 * len(plain))
        try:
            return self._conditions.holds(self._conditions.parse(plain)[0].init), None
        except Unreadable as why:
            raise Error(f"this condition is {why}", self._at) from None

    def _answered(self, tokens: list[Token]) -> list[Token]:
        """A condition without white space, and with 0 or 1 for `defined` and `__has_include`."""
        result, rest = [], (token for token in tokens if token.type != SPACE)
        for token in rest:
            if token.value in ("defined", "__has_include"):
                operand = [next(rest, token)]
                if operand[0].value == "(":
                    operand = []
                    while (inner := next(rest, None)) and inner.value != ")":
                        operand.append(inner)
                if token.value == "defined":
                    name = operand[0]
                    holds = name.value in self.macros or self.on_unknown_macro_in_defined_expr(name)
                else:
                    header, file = self._header(operand)
                    holds = file is not None or c_headers.built_in(header) is not None
                token = Token(OTHER, str(int(holds)))
            result.append(token)
        return result

    def on_unknown_macro_in_defined_expr(self, token: Token) -> bool:
        # Names that start with two underscores are the compiler's, not a header's.
        if self._missing and self._open and not token.value.startswith("__"):
            self._open[-1].unknown.append(token.value)
            self._open[-1].doubt = (
                f"decided by `{token.value}`, which the missing header {self._missing} may define; "
                "give the header's folder in `include_dirs`, or the macro in `defines`"
            )
        return False

    def on_directive_handle(self, directive: Token, arguments: list[Token], *_: object) -> bool:
        self._at, name = Location(directive.source, directive.lineno), directive.value
        if name in ("elifdef", "elifndef"):
            raise Error(f"#{name} is not read; write `#elif defined(...)`", self._at)
        if not arguments and name in ("if", "ifdef", "ifndef", "elif", "define", "undef", "pragma"):
            raise Error(f"nothing follows this #{name}; complete or remove it", self._at)
        if name == "define":
            self.definitions.setdefault(arguments[0].value, []).append(self._at)
        elif name in ("if", "ifdef", "ifndef"):
            self._open.append(Conditional(directive.source, [directive.lineno]))
        elif name in ("elif", "else", "endif") and self._open:
            self._open[-1].lines.append(directive.lineno)
            if name == "endif" and (closed := self._open.pop()).doubt:
                self.doubts.append(closed)
        return True

    def on_directive_unknown(self, directive: Token, arguments: list[Token], *_: object) -> bool:
        text = "".join(token.value for token in arguments)[:200]
        if directive.value == "error":
            raise Error(f"#error {text}; `defines` can set the macros that it asks for", self._at)
        is_harmless = directive.value in ("pragma", "warning", "line", "ident")
        if not (is_harmless or directive.value.isdigit()) or text.startswith("pop_macro"):
            raise Error(f"#{directive.value} {text} is not read; correct or remove it", self._at)
        return True

    def on_error(self, file: str, line: int, message: str) -> None:
        raise Error(f"{message.strip()[:200]}; correct it", Location(file, line) if file else None)
