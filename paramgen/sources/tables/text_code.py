"""The code around lists in brackets. Whatever could change a list's numbers is refused."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property
from math import prod

from paramgen.core.errors import Error
from paramgen.core.numbers import Number, parse_number
from paramgen.core.tensor import Shape
from paramgen.sources.source import Source
from paramgen.sources.tables.text_lines import C_ADVICE, error_at

# What may stand right before a list and right after it.
_BEFORE = re.compile(
    r"(?:^|(?<=;))[ \t]*"
    r"(?:(?P<declared>[A-Za-z_](?:[\w \t\[\]:<>,.]|;(?= *\d+\])|\((?!\d+:)|\))*)=\s*)?"
    r"(?P<call>(?:\w+\.)?(?:array|asarray|matrix|[tT]ensor|single|double)?\(\s*)?\Z",
    re.MULTILINE,
)
_AFTER_CALL = re.compile(
    r"(?:\s*,\s*(?:(?:device|grad_fn|requires_grad)=[^\s,()]+|(?:dtype *= *)?(?P<type>[\w.'\"]+)))*"
    r"\s*\)"
)
_AFTER = re.compile(r"[ \t]*(?:[,;][ \t]*$|;|$)|\s*;", re.MULTILINE)
_VARIABLE = re.compile(r"\b([A-Za-z_]\w*)((?:\s*\[[^\[\]]*\])*)(?:\s+PROGMEM)?\s*\Z")
_CONSTANT = re.compile(r"(?:[A-Za-z_]\w*[ \t]+)*([A-Za-z_]\w*)[ \t]*=[ \t]*([-+.\w]+)[ \t]*;?")
_TITLE = re.compile(
    r"[-=_*]{3,}|[^\W\d](?!.*=\s*(?:[\w.]*\()?[\[{])[^{}]*(?<![-+*/\\^=(@,])(?<!\.\.)"
)
_STATEMENT = re.compile(r"[=;]|\w\(")
_INTEGER_TYPE = re.compile(r"\b(?:u?int(\d\d?)?(?:_t)?|short|long|char|unsigned)\b")
_DEFINED = re.compile(r"#[ \t]*define[ \t]+(\w+)[ \t]+\(?(\d{1,18})[uU]?\)?[ \t]*(?:$|/[/*])", re.M)
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]', re.MULTILINE)


class Code:
    """Follows a text from its start, and accounts for all that is outside its lists."""

    def __init__(self, text: str, original: str, source: Source) -> None:
        self._text, self._original, self._source = text, original, source
        self._lists: set[str] = set()
        self._constants: dict[str, Number] = {}
        self._counted = 0, 1  # a place in the text, and its line

    def around(
        self, at: int, start: int, end: int, numbers: Sequence[Number], shape: Shape
    ) -> tuple[str, int]:
        """Check from `at` to past the list at `start:end`. Give its name and where that ends."""
        before = _BEFORE.search(self._text, max(at, start - 300), start)
        if before is None:
            raise self._left_over(max(at, self._text.rfind("\n", 0, start) + 1))
        self.check_between(at, before.start())
        declared = before["declared"] or ""
        self._check_type(declared, numbers, start)
        if self._includes and not self._includes.isdisjoint(
            range(self._line(start), self._line(end))
        ):
            raise self._error(f"this list includes another file; {C_ADVICE}", start)
        if before["call"]:
            if not (call := _AFTER_CALL.match(self._text, end)):
                raise self._left_over(end)
            self._check_type(call["type"] or "", numbers, start)
            end = call.end()
        if not (after := _AFTER.match(self._text, end)):
            raise self._left_over(end)
        variable = _VARIABLE.search(declared)
        if variable and variable[2]:
            self._check_sizes(variable[2], shape, start)
        name = variable[1] if variable else ""
        self._lists.add(name)
        return name, after.end()

    def check_between(self, start: int, end: int, is_last: bool = False) -> None:
        """Titles may stand above a list, and constants such as `int N = 6;` anywhere."""
        for line in re.finditer(r"\S.*", self._text[start:end]):
            words, at = line[0].rstrip(), start + line.start()
            constant = _CONSTANT.fullmatch(words[:300])
            value = parse_number(constant[2]) if constant else None
            if constant and value is not None and constant[1] not in self._lists:
                self._constants[constant[1]] = value
                kind = "constant"
            elif not is_last and self._is_title(words[:300]):
                kind = "title"
            else:
                raise self._left_over(at)
            if self._source.account is not None:
                self._source.account.skip([self._line(at)], kind)

    def _is_title(self, line: str) -> bool:
        """Below a list, a statement is no title, since it may change that list."""
        may_act = self._lists and line[0].isalpha() and _STATEMENT.search(line)
        return not may_act and _TITLE.fullmatch(line) is not None

    def _check_sizes(self, brackets: str, shape: Shape, at: int) -> None:
        """Refuse a list that is shorter than its declared size, which C would fill with zeros."""
        texts = [text.strip() for text in re.findall(r"\[([^\]]*)\]", brackets)]
        sizes = [
            parse_number(text) or self._constants.get(text) or self._defined.get(text, -1)
            for text in texts
            if text
        ]
        count, declared = prod(shape), prod(sizes)
        if len(shape) == len(texts) or not sizes:
            fits = list(shape[len(shape) - len(sizes) :]) == sizes
        else:
            fits = declared > 0 and (count == declared if texts[0] else not count % declared)
        if not fits:
            found = f"{count:,} numbers may not fill the declared size {brackets.strip()[:40]}"
            raise self._error(f"this list's {found}; {C_ADVICE}", at)

    def _check_type(self, declared: str, numbers: Sequence[Number], at: int) -> None:
        """Refuse a number that the list's declared integer type would cut short or wrap around."""
        if not (named := _INTEGER_TYPE.search(declared)) or re.search("double|float", declared):
            return
        bits = int(named[1] or 0) or (
            8 if "char" in declared else 16 if "short" in declared else 64
        )
        low = 0 if re.search(r"\b(?:uint|unsigned)", declared) else -(1 << bits - 1)
        high = low + (1 << bits) + (128 if named[0] == "char" and "signed" not in declared else 0)
        if (odd := next((n for n in numbers if not low <= n < high or n % 1), None)) is not None:
            advice = (
                C_ADVICE if self._text[at] == "{" else "write the numbers as it would hold them"
            )
            raise self._error(f"this list's declared type would change {odd:g}; {advice}", at)

    @cached_property
    def _defined(self) -> dict[str, int]:
        return {name: int(value) for name, value in _DEFINED.findall(self._original)}

    @cached_property
    def _includes(self) -> set[int]:
        lines = self._original.split("\n") if "include" in self._original else []
        return {number for number, line in enumerate(lines, 1) if _INCLUDE.match(line)}

    def _line(self, at: int) -> int:
        """The line of a place that is no earlier than the last one asked for."""
        place, line = self._counted
        self._counted = at, line + self._text.count("\n", place, at)
        return self._counted[1]

    def _left_over(self, at: int) -> Error:
        found = self._text[at : at + 200].strip().partition("\n")[0][:40]
        advice = "write the numbers themselves, and start a remark with #"
        if "{" in self._text:
            advice += f", or {C_ADVICE}"
        return self._error(f"{found!r} is outside the brackets, and is not read; {advice}", at)

    def _error(self, message: str, at: int) -> Error:
        return error_at(self._text, at, self._source.path, message)
