"""What `inspect` and `init` say of a model file: its inputs, outputs and layers, and if it runs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from paramgen.audit.model import show_shapes
from paramgen.cli.table import format_table, printable
from paramgen.core.errors import Error
from paramgen.core.numbers import counted
from paramgen.network import importers
from paramgen.network.compiler import compile_graph
from paramgen.network.graph import Graph, Operator, Value
from paramgen.network.program import Options, Port, Program
from paramgen.sources.source import Source


class Examined(NamedTuple):
    graph: Graph | None  # None if the file gives none
    program: Program | None  # with the portable kernels; None if it cannot run
    why_not: str = ""


def examine(source: Source) -> Examined:
    graph = None
    try:
        graph = importers.load(source, {}, None)
        return Examined(graph, compile_graph(graph, Options()))
    except Error as error:
        return Examined(graph, None, error.message.removeprefix("the model cannot run:").strip())


def model_record(source: Source) -> dict[str, Any] | None:
    """The JSON of a model, or None for a file that holds only weights."""
    graph, program, why_not = examine(source)
    record: dict[str, Any] = {"runs": program is not None, "why_not": why_not or None}
    if graph is None:
        return record | {"inputs": [], "outputs": [], "layers": []}
    if not graph.operators:
        return None
    for side in ("input", "output"):
        values = getattr(graph, f"{side}s")
        ports = getattr(program, f"{side}s") if program else [None] * len(values)
        pairs = enumerate(zip(values, ports, strict=True))
        record[f"{side}s"] = [_port(f"{side}{number}", *pair) for number, pair in pairs]
    fields = "number", "kind", "inputs", "outputs", "multiply_adds"
    rows = (
        (tuple(getattr(layer, f) for f in fields) for layer in program.layers)
        if program
        else map(_stated_layer, graph.operators)
    )
    record["layers"] = [dict(zip(fields, row, strict=True)) for row in rows]
    return record


def _port(name: str, value: Value, port: Port | None) -> dict[str, Any]:
    stated = value.quantization if value.is_quantized else None
    return {
        "name": name,
        "dtype": port.dtype.name if port else value.type,
        "shape": (port or value).shape,
        "scale": float(stated.scales[0]) if stated else None,
        "zero_point": int(stated.zero_points[0]) if stated else None,
    }


def _stated_layer(operator: Operator) -> tuple[Any, ...]:
    """A layer of a model that was not compiled, with the shapes that the file states."""
    inputs, outputs = (
        [value.shape for value in values if value and not value.constant]
        for values in (operator.inputs, operator.outputs)
    )
    return operator.number, operator.kind, inputs, outputs, None


def model_text(record: dict[str, Any]) -> str:
    """What `model_record` gave, for the terminal."""
    if not record["layers"]:
        return "\n".join(_verdict(record))
    ports = map(_port_row, (*record["inputs"], *record["outputs"]))
    layers = map(_layer_row, record["layers"])
    return "\n\n".join(
        [
            format_table(("port", "dtype", "shape", "quantisation"), ports),
            format_table(
                ("layer", "operator", "inputs", "outputs", "multiply-adds"),
                layers,
                right=("layer", "multiply-adds"),
            ),
            "\n".join(_verdict(record)),
        ]
    )


def _port_row(port: dict[str, Any]) -> tuple[str, ...]:
    stated = "scale {scale:.9g}, zero point {zero_point}".format(**port) if port["scale"] else "-"
    return port["name"], port["dtype"], show_shapes([port["shape"]]), stated


def _layer_row(layer: dict[str, Any]) -> tuple[str, ...]:
    shapes = show_shapes(layer["inputs"]), show_shapes(layer["outputs"])
    work = f"{layer['multiply_adds']:,}" if layer["multiply_adds"] else ""
    return str(layer["number"]), layer["kind"], *shapes, work


def _verdict(record: dict[str, Any]) -> Iterator[str]:
    count = counted(len(record["layers"]), "layer")
    if record["runs"]:
        work = sum(layer["multiply_adds"] for layer in record["layers"])
        yield f"{count}, {work:,} multiply-adds. It can run as a manifest's `model`."
    else:
        yield f"{count}. " * bool(record["layers"]) + "It cannot run as a manifest's `model`:"
        yield from (f"  {printable(line.strip())}" for line in record["why_not"].split("\n"))
