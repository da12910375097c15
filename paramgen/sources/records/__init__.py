"""The numbers of an entry with `fields`: from the manifest's `values`, JSON or a table's rows."""

from __future__ import annotations

from paramgen import sources
from paramgen.core.errors import Error, blame
from paramgen.manifest.model import Entry
from paramgen.sources.detection import has_suffix
from paramgen.sources.records import mappings, rows
from paramgen.sources.records.columns import Columns, Records
from paramgen.sources.source import Source

# The keys for reading that each format heeds.
_KEYS = {"json": "", "text": "header decimal cells", "workbook": "header sheet cells"}
_FIELD_KEYS = "dtype", "shape", "column", "unit"  # the options of a field that reading heeds


def read(entry: Entry, source: Source | None) -> Columns:
    if source is None:
        return all_records(entry, source).chosen(entry.where)
    records = all_records(entry, source)
    with blame(None, source.name):
        return records.chosen(entry.where)


def all_records(entry: Entry, source: Source | None) -> Records:
    """A file is parsed once, however many values of `where` are then looked up in it."""
    if source is None:
        assert entry.written
        return mappings.from_tree(entry, entry.written)
    fields = tuple((name, *(own[key] for key in _FIELD_KEYS)) for name, own in entry.fields)
    how = fields, tuple(column for column, _ in entry.where), entry.format, entry.reading
    return source.once(how, lambda: _parsed(entry, source))


def _parsed(entry: Entry, source: Source) -> Records:
    by_suffix = (name for name in _KEYS if has_suffix(source, sources.FORMATS[name].suffixes))
    format = entry.format or next(by_suffix, None) or sources.format_of(source)
    if format not in _KEYS:
        raise Error(
            f"records come from a table or from JSON, but {source.name} is read as {format}; "
            "save them as one of those, or set `format`"
        )
    sources.check_heeded(entry, _KEYS[format], f"records in {format}")
    with sources.parsing(source, format):
        if format == "json":
            return mappings.from_json(entry, source)
        return rows.from_table(entry, source, format)
