"""The numbers of an entry with `fields`: from the manifest's `values`, JSON or a table's rows."""

from __future__ import annotations

from paramgen import sources
from paramgen.core.errors import Error
from paramgen.manifest.model import Entry
from paramgen.sources.detection import has_suffix
from paramgen.sources.records import mappings, rows
from paramgen.sources.records.columns import Columns
from paramgen.sources.source import Source

# The keys for reading that each format heeds.
_KEYS = {"json": "", "text": "header decimal cells", "workbook": "header sheet cells"}


def read(entry: Entry, source: Source | None) -> Columns:
    if source is None:
        assert entry.written
        return mappings.from_tree(entry, entry.written)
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
