"""`paramgen inspect`: what is in a weights file."""

from __future__ import annotations

import argparse
import json
import math
import struct
from typing import Any

from paramgen import readers
from paramgen.cli.table import format_table
from paramgen.readers.source import Source
from paramgen.tensor import Tensor, show_shape

HELP = "list the tensors in a weights file or a pack"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE")
    parser.add_argument("--format", help="the file's format; default: by its suffix")
    parser.add_argument("--json", action="store_true", help="print a JSON list, for scripts")


def run(args: argparse.Namespace) -> int:
    source = Source.at(args.file)
    tensors = readers.read(source, args.format)
    readers.check_usable(source, tensors)
    if args.json:
        print("[\n" + ",\n".join(f"  {json.dumps(_record(t))}" for t in tensors) + "\n]")
        return 0
    titles = "name", "dtype", "shape", "bytes", "quantisation"
    print(format_table(titles, map(_row, tensors), right=["bytes"]))
    usable = [tensor for tensor in tensors if not tensor.refusal]
    total = sum(tensor.nbytes for tensor in usable)
    print(f"{len(usable):,} tensor{'s' * (len(usable) != 1)}, {total:,} bytes")
    return 0


def _row(tensor: Tensor) -> tuple[str, ...]:
    if tensor.refusal:
        return tensor.name, "-", "-", "-", f"cannot be embedded: it is {tensor.refusal}"
    shape, size = show_shape(tensor.shape), f"{tensor.nbytes:,}"
    return tensor.name, tensor.dtype.name, shape, size, ", ".join(_notes(tensor)) or "-"


def _notes(tensor: Tensor) -> list[str]:
    notes = []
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
    if tensor.untyped:
        notes += ["text: the manifest gives its dtype"]
    return notes


def _record(tensor: Tensor) -> dict[str, Any]:
    if tensor.refusal:
        return {"name": tensor.name, "refused": tensor.refusal}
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
    if tensor.untyped:
        record["untyped"] = True
    return record


def _values(part: Tensor) -> tuple[float, ...]:
    code = "f" if part.dtype.kind == "float" else "i"
    return struct.unpack(f"<{part.count}{code}", b"".join(part.data()))
