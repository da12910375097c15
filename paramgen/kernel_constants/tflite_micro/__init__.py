"""`kernels: tflite-micro`: a model's whole file, checked, with what its interpreter must know."""

from __future__ import annotations

from collections.abc import Iterator
from math import prod
from typing import Any

from paramgen import sources
from paramgen.core.errors import Error
from paramgen.core.items import Blob, Contents, Macro
from paramgen.core.late import hashlib
from paramgen.kernel_constants import OptionsOf, Read, check_tflite
from paramgen.kernel_constants.tflite_micro.damage import checked_model
from paramgen.kernel_constants.tflite_micro.resolver import methods
from paramgen.manifest.model import Entry
from paramgen.sources.source import Source, checked_shape

_ALIGN = 16  # what the interpreter asks of a model's address


def expand(entry: Entry, source: Source | None, read: Read, options_of: OptionsOf) -> Contents:
    if source is None:
        raise Error("`kernels: tflite-micro` needs a `file` that is a .tflite model, not `values`")
    check_tflite(entry, source)
    for key in ("dtype", "shape", "rounding", "overflow"):
        if entry.options[key] is not None:
            raise Error(
                f"`kernels: tflite-micro` keeps the file as it is; remove `{key}`",
                entry.options.at[key],
            )
    if (entry.options["align"] or _ALIGN) < _ALIGN:
        raise Error(
            f"the interpreter needs its model aligned to {_ALIGN} bytes; raise or remove `align`",
            entry.options.at["align"],
        )
    read()  # This checks each constant against its shape.
    name = entry.name or source.stem
    with sources.parsing(source, "tflite"):
        model = checked_model(source)
        needed = methods(model)
        sizes = [Macro(f"{name}.{fact}", str(number)) for fact, number in _sizes(model)]
    calls = ", ".join(f"(resolver).{method}()" for method in needed)
    # A pack's schema covers each macro's text, and so, through this name, the set of operators.
    shared = f"PARAMGEN_ADD_OPERATORS_{hashlib.sha256(calls.encode()).hexdigest()[:16].upper()}"
    return Contents(
        [Blob(name, source.size, source.span(0, source.size))],
        (
            Macro(f"{name}.operator_count", str(len(needed))),
            Macro(f"{name}.add_operators", shared),
            *sizes,
        ),
        header_checks=(f"#define {shared}(resolver) ({calls})\n",),
    )


def _sizes(model: Any) -> Iterator[tuple[str, int]]:
    """The shape of each input and output, and its type as the file's schema numbers it."""
    graph = model.Subgraphs(0)
    for side in ("Input", "Output"):
        for number in range(getattr(graph, f"{side}sLength")()):
            tensor, port = graph.Tensors(getattr(graph, f"{side}s")(number)), f"{side}{number}"
            shape = checked_shape(map(tensor.Shape, range(tensor.ShapeLength())))
            yield f"{port}.size", prod(shape)
            yield f"{port}.ndim", len(shape)
            yield from ((f"{port}.dim{axis}", size) for axis, size in enumerate(shape))
            yield f"{port}.tensor_type", tensor.Type()
