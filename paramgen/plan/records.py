"""An entry with `fields` to one tensor of records. Each field takes the steps as a tensor does."""

from __future__ import annotations

import re

from paramgen.core import arrays, dtypes, records
from paramgen.core.dtypes import Field
from paramgen.core.errors import Error
from paramgen.core.items import Contents, named
from paramgen.manifest.model import Entry
from paramgen.plan.entries import Gathered
from paramgen.plan.names import RESERVED
from paramgen.plan.overrides import Overrides
from paramgen.plan.steps import transform
from paramgen.sources import records as record_sources
from paramgen.sources.source import Source
from paramgen.transforms.work import Role, Work

_NOT_A_MEMBER = re.compile(r"padding\d+_|_[A-Z_].*|errno|offsetof")


def read(entry: Entry, source: Source | None) -> Contents:
    _check_names(entry)
    name = source.stem if source else entry.name
    assert name is not None
    columns = record_sources.read(entry, source)
    works = []
    for field, given in entry.fields:
        item = named(columns.fields[field], f"{entry.name or name}.{field}")
        options, origin = given.without(["shape"]), entry.file or "values"
        works.append(
            Work(item.tensor, Role.TENSOR, origin, given.at[""], options, options, hints=item.hints)
        )
    converted = transform(Gathered(works, {}, [], []), Overrides(()))
    dtype = dtypes.record(
        Field(field, own["dtype"], own["shape"] or (), unit=own["unit"], doc=own["doc"])
        for field, own in entry.fields
    )
    stored = {f.name: arrays.load(w.tensor) for f, w in zip(dtype.fields, converted, strict=True)}
    return Contents([records.assemble(name, dtype, columns.shape, stored)])


def _check_names(entry: Entry) -> None:
    seen: dict[str, str] = {}
    for name, options in entry.fields:
        if (RESERVED.fullmatch(name) and name != "main") or _NOT_A_MEMBER.fullmatch(name):
            raise Error(
                f"C or paramgen reserves the name {name!r}; call this field otherwise, and give "
                "its title as `column` if it comes from a table",
                options.at[""],
            )
        if (first := seen.setdefault(name.upper(), name)) != name:
            raise Error(
                f"the fields {first!r} and {name!r} would share their macros; rename one",
                options.at[""],
            )
