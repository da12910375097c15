"""Finds the declarations among a source's tokens, and rewrites each as standard C.

The parser then gets one declaration at a time. So C++, a compiler's extensions and code that it
cannot parse cost at most the one array that they stand in.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from paramgen.core.errors import Error, Location
from paramgen.sources.c import c_types
from paramgen.sources.c.c_numbers import Unreadable
from paramgen.sources.c.c_preprocess import MISSING
from paramgen.sources.c.c_scope import UNKNOWN_TYPE, Scope
from paramgen.sources.c.c_tokens import SPACE, WORD, Token, words

Tokens = list[Token]

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
TAGS = "struct", "union", "enum"
_TYPE_WORDS = {*c_types.KEYWORDS, "void", "_Complex", "__int128"}
_RENAMED = {"constexpr": "const", "complex": "_Complex", "__complex__": "_Complex"}
_POINTERS = "made of pointers, which are not plain numbers"
_NOT_TYPES = "return", "else", "do", "case", "goto", "operator", "default"


def spelled(text: str) -> Tokens:
    return [token for token in words(text) if token.type != SPACE]


def _after(tokens: Tokens, start: int) -> int:
    """The place after the bracket that closes the one at `start`."""
    depth = 0
    for place in range(start, len(tokens)):
        value = tokens[place].value
        depth += (value in _CLOSERS) - (value in (")", "]", "}"))
        if not depth:
            return place + 1
    raise _unclosed(tokens[start])


def _unclosed(token: Token) -> Error:
    at = Location(token.source, token.lineno)
    return Error("this bracket is never closed; the file may be truncated", at)


def outer(tokens: Tokens) -> list[Tokens]:
    """The tokens one by one, but each pair of brackets as one piece with all that it holds."""
    pieces, at = [], 0
    while at < len(tokens):
        end = _after(tokens, at) if tokens[at].value in _CLOSERS else at + 1
        pieces.append(tokens[at:end])
        at = end
    return pieces


def statements(tokens: Tokens) -> Iterator[Tokens]:
    """Each statement without its semicolon, inside namespaces, classes and functions too."""
    start = at = 0
    blocks: list[Token] = []
    has_equals = False
    while at < len(tokens):
        value = tokens[at].value
        is_label = value == ":" and tokens[start].value in ("public", "private", "protected")
        if value in ("(", "[") or (value == "{" and (has_equals or _is_list(tokens, start, at))):
            at = _after(tokens, at)
            continue
        if value in (";", "{", "}") or is_label or (tokens[at].type == MISSING and at == start):
            if value in (";", "}") and at > start:
                yield tokens[start:at]
            if value == "{":
                blocks.append(tokens[at])
            elif value == "}" and not (blocks and blocks.pop()):
                where = Location(tokens[at].source, tokens[at].lineno)
                raise Error("this brace closes nothing; correct the file", where)
            start, has_equals = at + 1, False
        has_equals = has_equals or (value == "=" and tokens[at - 1].value != "operator")
        at += 1
    if blocks:
        raise _unclosed(blocks[-1])
    if start < len(tokens):
        yield tokens[start:]


def _is_list(tokens: Tokens, start: int, brace: int) -> bool:
    """Whether a brace with no `=` before it opens values or members, rather than a block."""
    head = [piece[0].value for piece in outer(tokens[start:brace])]
    is_function = head[-1:] == ["("] and head[-2:-1] not in (["__attribute__"], ["alignas"])
    if not is_function and any(tag in head for tag in TAGS):
        # A struct with tables or functions in it is C++'s, and is searched like a namespace.
        body = {token.value for token in tokens[brace + 1 : _after(tokens, brace)]}
        return bool({"enum", "typedef", "["} & set(head)) or not body & {"=", "static", "{"}
    if not head or head[0] in ("namespace", "class", "template"):
        return False
    last = next((value for value in reversed(head) if value in ("(", "[", ">")), "")
    is_constant = not last and head[0] in ("const", "constexpr", "static", "inline")
    return last in ("[", ">") or (is_constant and "namespace" not in head)


def declarators(statement: Tokens) -> Iterator[tuple[Tokens, Tokens]]:
    """What stands before each `=` of a statement, with the shared type, and what stands after."""
    parts: list[tuple[Tokens, Tokens]] = [([], [])]
    angles, in_value, has_tag = 0, False, False
    for piece in outer(statement):
        value, (head, initializer) = piece[0].value, parts[-1]
        if not in_value:
            angles += {"<": 1, ">": -1, ">>": -2}.get(value, 0)
        if value == "," and not angles:
            parts.append(([], []))
            in_value = False
        elif value == "=" and not in_value:
            in_value = True
        elif in_value or (value == "{" and not has_tag):
            initializer += piece
            in_value = True
        else:
            head += piece
            has_tag = value in TAGS or (has_tag and value not in ("{", "["))
    first = parts[0][0]
    shared = first[: name_place(first)]
    while shared and shared[-1].value == "*":
        shared.pop()
    yield parts[0]
    yield from ((shared + head, initializer) for head, initializer in parts[1:] if head)


def name_place(head: Tokens) -> int:
    """Where the declared name is: before its first `[`, or else the last word that can be it."""
    place, found = 0, 0
    pieces = outer(head)
    for piece, following in zip(pieces, [*pieces[1:], []], strict=False):
        after = "".join(token.value for token in following[:2])
        if piece[0].value == "(" and piece[1].value == "*":  # a pointer to a function or an array
            return place + next((n for n, token in enumerate(piece) if token.type == WORD), 0)
        if piece[0].type == WORD and after.startswith("[") and after != "[[":
            return place
        if piece[0].type == WORD and not after.startswith("(") and piece[0].value != "PROGMEM":
            found = place
        place += len(piece)
    return found


def is_declaration(head: Tokens) -> bool:
    """Whether this declares a name, unlike the assignment `table[3] = 1`."""
    place = name_place(head)
    is_member = place > 0 and head[place - 1].value in (".", "->", ":")
    has_type = any(token.type == WORD for token in head[:place])
    is_code = bool(head) and head[0].value in (*_NOT_TYPES, "if", "for", "while")
    return has_type and not is_member and not is_code


def standard_head(head: Tokens, scope: Scope) -> Tokens:
    """A declaration up to its `=`, with nothing but its type, its name and its sizes."""
    place = name_place(head)
    if any(a.value + b.value == "(*" for a, b in pairwise(head[:place])):
        raise Unreadable(_POINTERS)
    before = outer(_unqualified(head[:place]))
    sizes = [piece for piece in outer(head[place + 1 :]) if piece[0].value == "["]
    sizes = [piece for piece in sizes if piece[1].value != "["]
    values = [piece[0].value for piece in before]
    if "<" in values:
        before, size = _container(before, values.index("<"))
        sizes.append(size)
    kind = _type_words(before, scope)
    return [*kind, head[place], *standard_values([t for size in sizes for t in size], scope)]


def _container(pieces: list[Tokens], angle: int) -> tuple[list[Tokens], Tokens]:
    """The element type and the size of a `std::array` or a `std::vector`."""
    values = [piece[0].value for piece in pieces]
    if values[angle - 1] not in ("array", "vector") or values.count("<") > 1 or ">" not in values:
        raise Unreadable("of a C++ template type; declare it as a plain array")
    end = values.index(">")
    comma = values.index(",") if "," in values else end
    size = [token for piece in pieces[comma + 1 : end] for token in piece]
    return pieces[angle + 1 : comma], [*spelled("["), *size, *spelled("]")]


def _type_words(pieces: list[Tokens], scope: Scope) -> Tokens:
    """The type among words such as `static`, `PROGMEM` and `alignas(16)`."""
    values = [_RENAMED.get(piece[0].value, piece[0].value) for piece in pieces]
    if "*" in values or "&" in values:
        raise Unreadable(_POINTERS)
    tag = next((place for place, value in enumerate(values) if value in TAGS), None)
    if tag is not None:
        return standard_tag(pieces[tag:], scope)
    keywords = [value for value in values if value in _TYPE_WORDS]
    named = [value for value in values if scope.is_type(value)]
    return spelled(" ".join(keywords or named[:1] or [UNKNOWN_TYPE]))


def standard_tag(pieces: list[Tokens], scope: Scope) -> Tokens:
    """A `struct`, `union` or `enum`, with its tag and its members if it has them."""
    values = [piece[0].value for piece in pieces]
    names = [
        piece[0]
        for piece, following in zip(pieces[1:], [*values[2:], ""], strict=False)
        if piece[0].type == WORD and following != "(" and piece[0].value != "class"
    ]
    if "{" not in values:
        is_known = values[0] != "struct" or (names and f"struct {names[0].value}" in scope.types)
        return [*pieces[0], *names[:1]] if is_known else spelled(UNKNOWN_TYPE)
    brace = values.index("{")
    tag = [
        name for name in names[:1] if name.value in values[: min(brace, (*values, ":").index(":"))]
    ]
    return [*pieces[0], *tag, *standard_values(pieces[brace], scope)]


def _unqualified(tokens: Tokens) -> Tokens:
    """The tokens without `std::` and the like."""
    result: Tokens = []
    for token in tokens:
        if token.value != "::":
            result.append(token)
        elif result and result[-1].type == WORD:
            result.pop()
    return result


def standard_values(tokens: Tokens, scope: Scope) -> Tokens:
    """Expressions with C's casts in place of `static_cast<short>(x)` and `short(x)`."""
    tokens = _unqualified(tokens)
    result: Tokens = []
    in_cast = False
    for place, token in enumerate(tokens):
        value = token.value
        if token.type == MISSING:
            raise Unreadable(f"made with the missing header {value}; add it to `include_dirs`")
        if value == "static_cast":
            in_cast = True
        elif in_cast and value in ("<", ">"):
            result += spelled("(" if value == "<" else ")")
            in_cast = value == "<"
        elif (
            token.type == WORD
            and (value in c_types.KEYWORDS or scope.is_type(value))
            and [each.value for each in tokens[place + 1 : place + 2]] == ["("]
        ):
            result += spelled(f"({value})")
        else:
            result.append(token)
    return result
