"""Coefficient files of MATLAB's Filter Designer."""

from __future__ import annotations

import re

from paramgen.core.errors import Error, Location
from paramgen.core.items import Item
from paramgen.core.numbers import Number, from_numbers, parse_numbers
from paramgen.sources.source import Source
from paramgen.sources.tables.text_lines import contents

Block = list[list[Number]]

_WIDTHS = {"numerator": 1, "denominator": 1, "sos matrix": 6, "scale values": 1}
_FORMAT = re.compile(r"Coefficient Format[ \t]*:[ \t]*(\w+)", re.IGNORECASE)
_ADVICE = "export a single-stage direct-form or second-order-section filter, in decimal"


def read(source: Source) -> list[Item]:
    text = contents(source)
    if (format := _FORMAT.search(text)) and format[1].lower() != "decimal":
        raise Error(f"its coefficients are {format[1][:20].lower()}; {_ADVICE}")
    blocks = _blocks(text, source)
    if source.account is not None:
        source.account.facts.update(layout="filter", blocks=list(blocks))
    flat = {name: [number for row in rows for number in row] for name, rows in blocks.items()}
    if not all(flat.values()):
        raise Error("one of its headings has no numbers; it is truncated, so export it again")
    if set(blocks) == {"sos matrix", "scale values"}:
        return [_scaled_sections(blocks["sos matrix"], flat["scale values"])]
    if set(blocks) == {"numerator"}:
        return [from_numbers("", flat["numerator"], (len(flat["numerator"]),))]
    if set(blocks) == {"numerator", "denominator"}:
        return [from_numbers(name, numbers, (len(numbers),)) for name, numbers in flat.items()]
    raise Error(
        "it must hold `Numerator:`, with or without `Denominator:`, or else `SOS Matrix:` and "
        f"`Scale Values:`; {_ADVICE}"
    )


def _blocks(text: str, source: Source) -> dict[str, Block]:
    """The rows of numbers under each heading."""
    blocks: dict[str, Block] = {}
    heading = ""
    for number, whole in enumerate(text.removesuffix("\n").split("\n"), 1):
        line, at = whole.partition("%")[0].strip(), Location(source.path, number)
        name = line.removesuffix(":").strip().lower()
        if name in blocks:
            raise Error(f"this is a second {line!r}; {_ADVICE}", at)
        if name in _WIDTHS:
            heading, blocks[name] = name, []
        elif not line or (not heading and re.match(r"[A-Za-z]|---", line)):
            if source.account is not None:  # older releases describe the filter without `%`
                kind = "title" if line else "comment" if whole.strip() else "empty"
                source.account.skip([number], kind)
        else:
            row = parse_numbers(line.split())
            if not heading or row is None or len(row) != _WIDTHS[heading]:
                wanted = f"a row of {heading!r}" if heading else "under a heading that is read"
                raise Error(f"{line[:40]!r} is not {wanted}; {_ADVICE}", at)
            blocks[heading].append(row)
    return blocks


def _scaled_sections(sections: Block, scales: list[Number]) -> Item:
    """The sections with the scale values in their numerators, so that none can be left behind."""
    count = len(sections)
    if len(scales) not in (1, count, count + 1):
        raise Error(f"it has {len(scales)} scale values for {count} sections; export it again")
    for place, scale in enumerate(scales):
        row = sections[min(place, count - 1)]
        row[:3] = [number * scale for number in row[:3]]
    return from_numbers("", [number for row in sections for number in row], (count, 6))
