"""The definition of `values`, and of the `fields` that make records of an entry."""

from __future__ import annotations

from typing import Any

from paramgen.core.dtypes import STRING
from paramgen.core.errors import Error, Location
from paramgen.core.numbers import parse_number
from paramgen.manifest import kinds
from paramgen.manifest.kinds import DTYPE_OR_STRING, IDENTIFIER, TEXT, Fields, Kind, then
from paramgen.manifest.model import Options, Values
from paramgen.manifest.syntax import Node

# Whether `values` holds numbers, strings or records depends on the entry's other keys. So it stays
# a syntax tree until those are known.
VALUES = Kind(lambda node, key: node, {"type": ["array", "object", "number", "string"]})

# The options of a tensor that a field may have too.
FIELD_KEYS = ("dtype", "shape", "range", "monotonic", "rounding", "overflow", "unit", "doc")


def numbers(node: Node, key: str) -> Values:
    """One number, or nested lists of them."""
    if isinstance(node.value, list):
        rows = [numbers(item, key) for item in node.value]
        for item, row in zip(node.value, rows, strict=True):
            if row.shape != rows[0].shape:
                raise Error(
                    f"this item has shape {list(row.shape)}, but the first has "
                    f"{list(rows[0].shape)}; make them equal",
                    item.at,
                )
        return Values(
            tuple(number for row in rows for number in row.numbers),
            (len(rows), *(rows[0].shape if rows else ())),
            tuple(place for row in rows for place in row.places),
        )
    text = node.value if isinstance(node.value, str) else ""
    number = {"true": 1, "false": 0}.get(text.lower(), parse_number(text))
    if number is None:
        raise kinds.expected("numbers, with commas between them", node, key)
    return Values((number,), (), (node.at,))


def fields_kind(options: Fields) -> Kind:
    """A table of fields, each given by its dtype alone or by its options."""
    keys = {key: options[key] for key in FIELD_KEYS}
    keys["column"] = TEXT, "the title of the field's column in a table; default: the field's name"
    field = kinds.either(
        kinds.is_mapping,
        kinds.record(keys, _field, ("dtype",)),
        then(DTYPE_OR_STRING, lambda dtype, at: _field({"dtype": dtype}, {"": at, "dtype": at})),
    )
    return kinds.table(IDENTIFIER, field)


def _field(values: dict[str, Any], at: dict[str, Location]) -> Options:
    dtype = values["dtype"]
    if dtype.bits < 8 or dtype.kind in ("complex", "string"):
        raise Error(
            f"a field cannot be {dtype}; choose a real number of 8 bits or more", at["dtype"]
        )
    if min(values.get("shape", ()), default=1) < 1:
        raise Error(
            "a field's `shape` is a part of its C type; give each size, from 1", at["shape"]
        )
    return Options(at, **values)


def settle_values(values: dict[str, Any], options: Options, at: dict[str, Location]) -> None:
    """Check an entry's keys for records and strings, and read its `values` if they are numbers."""
    if "where" in values and not (values["where"] and "fields" in values):
        raise Error(
            "`where` picks one record, so it needs `fields`, and a column with its text",
            at["where"],
        )
    if "fields" in values and not values["fields"]:
        raise Error("`fields` is empty; list each with its dtype, as `kp: float32`", at["fields"])
    if "fields" in values or options["dtype"] == STRING:
        for key in "formula", "kernels":
            if key in values:
                raise Error(f"`{key}` gives numbers, not records or strings; remove it", at[key])
        if "values" in values:
            values["written"] = values.pop("values")
    elif "values" in values:
        if isinstance(values["values"].value, dict):
            raise Error("`values` with keys are a record, which needs `fields`", at["values"])
        values["values"] = numbers(values["values"], "values")
