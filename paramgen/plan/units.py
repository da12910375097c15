"""The values that `pack --each` gives a variable, from the column that `where` compares it to."""

from __future__ import annotations

from paramgen.core.errors import Error, blame
from paramgen.core.inputs import Inputs
from paramgen.plan.job import Job
from paramgen.sources.records import all_records
from paramgen.sources.source import Source

# This stands in for the variable, to show where the manifest uses it.
_MARK = "\N{OBJECT REPLACEMENT CHARACTER}"


def values_of(job: Job, variable: str, inputs: Inputs) -> list[str]:
    """The variable's values, in the order of the first table from which it picks a record."""
    if variable in job.variables:
        raise Error(f"--each gives {variable!r} every value in turn; remove its --set")
    manifest = job._replace(variables={**job.variables, variable: _MARK}).read(inputs)
    for entry in manifest.entries:
        wanted = [text.strip() for _, text in entry.where]
        if _MARK not in wanted:
            continue
        with blame(entry.at.get("file", entry.at[""])):
            source = Source.find(entry.file, inputs) if entry.file else None
            records = all_records(entry, source and source._replace(reading=entry.reading))
            place, values = wanted.index(_MARK), []
            for key in records.keys:
                if all(want in (_MARK, text) for want, text in zip(wanted, key, strict=True)):
                    values.append(key[place])
            if not values:
                raise Error("no record has the other values of `where`; correct them")
            return values
    raise Error(
        f'--each needs an entry with `where: {{COLUMN: "${{{variable}}}"}}`, and there is none',
        manifest.at[""],
    )
