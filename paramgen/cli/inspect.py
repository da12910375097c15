"""`paramgen inspect`: what is in a weights file."""

from __future__ import annotations

import argparse
import json
import math
import struct
from collections.abc import Iterator
from typing import Any

from paramgen import sources
from paramgen.cli.table import format_table, printable
from paramgen.core.errors import Error, Location
from paramgen.core.items import Item, Refused, hints_of, tensor_of
from paramgen.core.tensor import Tensor, show_shape
from paramgen.manifest.kinds import DTYPE
from paramgen.manifest.model import Reading
from paramgen.manifest.reading import READING
from paramgen.manifest.syntax import Node
from paramgen.sources.plain.pack import is_pack, read_header
from paramgen.sources.source import Account, Source

HELP = "list the tensors in a weights file or a pack"

_ABOUT_PACK = (
    'pack "{label}": schema 0x{schema:08X}, version {version}, {byteorder}-endian, '
    "aligned to {alignment}, {bytes:,} bytes"
)
_KEYS = "columns", "header", "decimal", "radix", "sheet", "cells", "dtype"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE")
    parser.add_argument("--format", help="the file's format; default: by its suffix")
    parser.add_argument("--json", action="store_true", help="print a JSON list, for scripts")
    keys = parser.add_argument_group("how to read a table, as on a manifest's entry")
    for key in _KEYS:
        help = READING[key][1] if key in READING else "the entry's dtype"
        keys.add_argument(f"--{key}", nargs="+" if key == "columns" else None, help=help)


def run(args: argparse.Namespace) -> int:
    source = Source.at(args.file)
    format = sources.format_of(source, args.format)
    if format == "raw" and not args.format and is_pack(source):
        format = "pack"  # flashing tools want it called .bin
    account = Account()
    source = source._replace(reading=_reading(args, format), account=account)
    tensors = sources.read(source, format)
    sources.check_usable(source, tensors)
    pack = _pack(source) if format == "pack" else {}
    if args.json:
        about = {"pack": pack} if pack else {}
        if account.facts:
            about["reading"] = {**account.facts, "skipped": _skipped(account)}
        records = (_record(tensor) | about for tensor in tensors)
        print("[\n" + ",\n".join(f"  {json.dumps(record)}" for record in records) + "\n]")
        return 0
    if pack:
        print(printable(_ABOUT_PACK.format_map(pack)))
    titles = "name", "dtype", "shape", "bytes", "quantisation"
    print(format_table(titles, map(_row, tensors), right=["bytes"]))
    usable = [tensor_of(item) for item in tensors if not isinstance(item, Refused)]
    total = sum(tensor.nbytes for tensor in usable)
    print(f"{len(usable):,} tensor{'s' * (len(usable) != 1)}, {total:,} bytes")
    if account.facts:
        print(*map(printable, _explanation(account)), sep="\n")
    return 0


def _reading(args: argparse.Namespace, format: str) -> Reading:
    """The options, checked as the keys of an entry are."""
    given = {}
    for key in _KEYS:
        if (value := getattr(args, key)) is None:
            continue
        if key not in sources.FORMATS[format].keys.split():
            raise Error(f"--{key} does not apply to {args.file}, which is read as {format}")
        at = Location(f"--{key}")
        node = Node([Node(item, at) for item in value] if key == "columns" else value, at)
        given[key] = (READING[key][0] if key in READING else DTYPE).read(node, key)
    return Reading(**given)


def _skipped(account: Account) -> list[dict[str, Any]]:
    """Runs of lines that were skipped for the same reason."""
    runs: list[dict[str, Any]] = []
    for line, kind in sorted(account.skipped.items()):
        if runs and (runs[-1]["last"], runs[-1]["kind"]) == (line - 1, kind):
            runs[-1]["last"] = line
        else:
            runs.append({"first": line, "last": line, "kind": kind})
    return runs


def _explanation(account: Account) -> Iterator[str]:
    for key, value in account.facts.items():
        if isinstance(value, list):
            value = ", ".join(value[:24]) + ", ..." * (len(value) > 24)
        yield f"{key.replace('_', ' ')}: {value}"
    runs = [
        ("{first} ({kind})" if run["first"] == run["last"] else "{first}-{last} ({kind})").format(
            **run
        )
        for run in _skipped(account)
    ]
    more = f", and {len(runs) - 24:,} more, which --json lists" if len(runs) > 24 else ""
    yield f"skipped: {', '.join(runs[:24]) or 'nothing'}{more}"


def _pack(source: Source) -> dict[str, Any]:
    header, byteorder = read_header(source)
    return {
        "label": header.label.partition(b"\0")[0].decode(errors="replace"),
        "schema": header.schema,
        "version": header.version,
        "byteorder": byteorder,
        "alignment": header.alignment,
        "bytes": header.size,
    }


def _row(item: Item) -> tuple[str, ...]:
    if isinstance(item, Refused):
        return item.name, "-", "-", "-", f"cannot be embedded: it is {item.why}"
    tensor = tensor_of(item)
    shape, size = show_shape(tensor.shape), f"{tensor.nbytes:,}"
    return tensor.name, tensor.dtype.name, shape, size, ", ".join(_notes(item)) or "-"


def _notes(item: Item) -> list[str]:
    tensor, notes = tensor_of(item), []
    if scale := tensor.parts.get("scale"):
        if scale.count == 1:
            notes += [f"scale {_values(scale)[0]:.7g}"]
            notes += [f"zero point {_values(tensor.parts['zero_point'])[0]}"]
        else:
            where = "in blocks along" if tensor.grid else "on"
            notes += [f"{scale.count:,} scales {where} axis {tensor.axis}"]
    if "palette" in tensor.parts:
        notes += [f"{tensor.dtype.bits}-bit palette"]
    if tensor.layout:
        notes += [f"{tensor.layout.name} of {show_shape(tensor.layout.logical_shape)}"]
    if hints_of(item).untyped:
        notes += ["text: the manifest gives its dtype"]
    return notes


def _record(item: Item) -> dict[str, Any]:
    if isinstance(item, Refused):
        return {"name": item.name, "refused": item.why}
    tensor = tensor_of(item)
    record: dict[str, Any] = {
        "name": tensor.name,
        "dtype": tensor.dtype.name,
        "shape": tensor.shape,
        "bytes": tensor.nbytes,
        "quantization": None,
    }
    if "scale" in tensor.parts:
        record["quantization"] = {
            "axis": tensor.axis,
            "blocks": tensor.grid is not None,
            "scale": [x if math.isfinite(x) else None for x in _values(tensor.parts["scale"])],
            "zero_point": _values(tensor.parts["zero_point"]),
        }
    if tensor.layout:
        record["layout"] = tensor.layout._asdict()
    if hints_of(item).untyped:
        record["untyped"] = True
    return record


def _values(part: Tensor) -> tuple[float, ...]:
    code = "f" if part.dtype.kind == "float" else "i"
    return struct.unpack(f"<{part.count}{code}", b"".join(part.data()))
