"""`paramgen inspect`: what is in a weights file."""

from __future__ import annotations

import argparse
import json
import math
import struct
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple

from paramgen import sources
from paramgen.audit.found_packs import find_packs
from paramgen.cli import numbers
from paramgen.cli.table import format_table, printable
from paramgen.core.errors import Error, Location, nearest
from paramgen.core.items import Item, Refused, hints_of, tensor_of
from paramgen.core.late import Late
from paramgen.core.numbers import counted
from paramgen.core.tensor import Tensor, show_shape
from paramgen.image import flash_image
from paramgen.manifest.kinds import DTYPE
from paramgen.manifest.model import Reading
from paramgen.manifest.reading import READING
from paramgen.manifest.syntax import Node
from paramgen.sources.plain.pack import is_pack, read_header
from paramgen.sources.source import Account, Source

HELP = "list the tensors in a weights file, a pack, or the packs in a flash image"

_models = Late("paramgen.cli.inspect_model")
_ABOUT_PACK = (
    'pack "{label}": schema 0x{schema:08X}, version {version}, {byteorder}-endian, '
    "aligned to {alignment}, {bytes:,} bytes"
)
_KEYS = "columns", "header", "decimal", "radix", "sheet", "cells", "dtype"


class _Listing(NamedTuple):
    """What is in a weights file, or in one of an image's packs."""

    items: list[Item]
    pack: dict[str, Any]  # what its header says, if it is a pack
    account: Account
    model: dict[str, Any] | None  # its inputs, outputs and layers, if it has a graph


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE")
    parser.add_argument("--format", help="the file's format; default: by its suffix")
    parser.add_argument("--json", action="store_true", help="print a JSON list, for scripts")
    parser.add_argument("--values", metavar="NAME", help="print this tensor's real values")
    parser.add_argument(
        "--address", type=numbers.address, help="take the pack that starts here in an image"
    )
    keys = parser.add_argument_group("how to read a table, as on a manifest's entry")
    for key in _KEYS:
        help = READING[key][1] if key in READING else "the entry's dtype"
        keys.add_argument(f"--{key}", nargs="+" if key == "columns" else None, help=help)


def run(args: argparse.Namespace) -> int:
    source = Source.at(args.file)
    with ExitStack() as stack:
        packs = _packs_in(source, args, stack)
        if args.address is not None and not packs:
            raise Error(f"--address does not apply to {args.file}, which holds no pack")
        listings, errors = [], []
        for each, address in packs or [(source, None)]:
            try:
                listings.append(_read(each, "pack" if packs else args.format, address, args))
            except Error as error:
                errors.append(error)
        if listings and args.values is not None:
            numbers.print_values(_chosen(listings, args), args.json)
        elif listings and args.json:
            records = [_record(item) | _about(each) for each in listings for item in each.items]
            records[0] |= {"model": listings[0].model} if listings[0].model else {}
            print("[\n" + ",\n".join(f"  {json.dumps(record)}" for record in records) + "\n]")
        elif listings:
            print("\n\n".join("\n".join(_lines(each)) for each in listings))
    if errors:  # The packs that could be read have been listed first.
        raise errors[0]
    return 0


def _packs_in(
    source: Source, args: argparse.Namespace, stack: ExitStack
) -> list[tuple[Source, int | None]]:
    """The packs in what may be a flash image, each with its address unless the file is a pack."""
    if args.format and sources.format_named(args.format) != "pack":
        return []
    is_addressed = flash_image.has_addresses(source.path)
    with suppress(Error):  # a dump may have any suffix
        if not (is_addressed or args.format) and sources.detect(source) not in ("raw", "pack"):
            return []
    if not is_addressed and source.size > flash_image.MOST_BYTES:
        return []  # it is too large to be a chip's
    image = stack.enter_context(flash_image.open_image(source.path))
    packs = list(find_packs(image))
    if is_addressed and not packs:
        raise Error(
            "it holds no pack; `paramgen verify` checks the tensors that are linked into it",
            image.at,
        )
    if packs and args.address is not None:
        places = ", ".join(f"{pack.address:#x}" for pack in packs[:24])
        if not (packs := [pack for pack in packs if pack.address == args.address]):
            raise Error(f"no pack starts at {args.address:#x}; choose from {places}", image.at)
    return [(p.source, p.address if p.address or is_addressed else None) for p in packs]


def _read(
    source: Source, format: str | None, address: int | None, args: argparse.Namespace
) -> _Listing:
    format = sources.format_of(source, format)
    if format == "raw" and not args.format and is_pack(source):
        format = "pack"  # Flashing tools want a pack to be called .bin.
    account = Account()
    source = source._replace(reading=_reading(args, format), account=account)
    items = sources.read(source, format)
    has_graph = format in ("tflite", "onnx") and args.values is None
    model = _models.model_record(source) if has_graph else None
    if args.json or not model:
        sources.check_usable(source, items)
    pack = _pack(source) if format == "pack" else {}
    return _Listing(items, pack if address is None else pack | {"address": address}, account, model)


def _chosen(listings: list[_Listing], args: argparse.Namespace) -> Item:
    """The one item that --values names."""
    name, at = args.values, Location(args.file)
    found = [(each, item) for each in listings for item in each.items if item.name == name]
    if not found:
        names = (item.name for each in listings for item in each.items)
        raise Error(f"it has no tensor {name!r}; {nearest(name, names)}", at)
    if len(found) > 1:
        places = ", ".join(f"{each.pack.get('address', 0):#x}" for each, _ in found[:24])
        raise Error(f"the packs at {places} all have {name!r}; choose one with --address", at)
    return found[0][1]


def _about(listing: _Listing) -> dict[str, Any]:
    about = {"pack": listing.pack} if listing.pack else {}
    if listing.account.facts:
        about["reading"] = {**listing.account.facts, "skipped": _skipped(listing.account)}
    return about


def _lines(listing: _Listing) -> Iterator[str]:
    items, pack, account, model = listing
    if pack:
        place = f", at {pack['address']:#x}" if "address" in pack else ""
        yield printable(_ABOUT_PACK.format_map(pack)) + place
    titles = "name", "dtype", "shape", "bytes", "quantisation"
    yield format_table(titles, map(_row, items), right=["bytes"])
    usable = [tensor_of(item) for item in items if not isinstance(item, Refused)]
    total = sum(tensor.nbytes for tensor in usable)
    yield f"{counted(len(usable), 'tensor')}, {total:,} bytes"
    if account.facts:
        yield from map(printable, _explanation(account))
    if model:
        yield f"\n{_models.model_text(model)}"


def _reading(args: argparse.Namespace, format: str) -> Reading:
    """The command's options for reading a table, checked like the keys of an entry."""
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
        "label": header.label_text,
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
