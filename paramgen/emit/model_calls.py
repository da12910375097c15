"""A model's calls as C: a constant descriptor for each, and the functions that make them."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator, Mapping

from paramgen.core.tensor import Shape, show_shape
from paramgen.network import kernels
from paramgen.network.program import Call, Field, Layer, Place, Program, Table
from paramgen.plan.network import LIBRARY_KERNEL


def region_name(region: str) -> str:
    return f"PG_{region.upper().replace('.', '_')}"


def calls_text(program: Program) -> Iterator[str]:
    """Defines the microkernels, `pg_layers`, and `pg_reset` if the model has a state."""
    built_in = (c.kernel for c in program.calls if not c.kernel.startswith(LIBRARY_KERNEL))
    if text := kernels.microkernels(built_in, program.instruction_set):
        yield text
    if program.reset:
        yield from _function(program, "reset", [("The variables' first values", program.reset)])
    yield from _function(
        program, "layers", ((_title(layer), layer.calls) for layer in program.layers)
    )


def _title(layer: Layer) -> str:
    def listed(shapes: tuple[Shape, ...]) -> str:
        return (
            ", ".join(map(show_shape, shapes[:3])) + (", ..." if shapes[3:] else "") or "the state"
        )

    return f"Layer {layer.number}: {layer.kind}, {listed(layer.inputs)} to {listed(layer.outputs)}"


def _function(
    program: Program, name: str, groups: Iterable[tuple[str, Iterable[Call]]]
) -> Iterator[str]:
    statements: list[str] = []
    for title, calls in groups:
        for call in calls:
            descriptor = f"pg_{name}_{len(statements)}"
            yield f"/* {title} */\n{_Descriptor(program, descriptor).text(call)}"
            arguments = ", ".join([f"&{descriptor}", "memory", *call.variant])
            statements.append(f"    pg_{call.kernel}({arguments});")
    body = "\n".join(statements) or "    (void)memory;"
    yield f"static void pg_{name}(pg_memory memory)\n{{\n{body}\n}}"


class _Descriptor:
    """One call's descriptor, after the tables that it points at."""

    def __init__(self, program: Program, name: str) -> None:
        self._program, self._name = program, name
        self._tables: list[str] = []

    def text(self, call: Call) -> str:
        members = "\n".join(self._members(call.descriptor, "    "))
        definition = f"static const pg_{call.kernel}_layer {self._name} = {{\n{members}\n}};"
        return "\n".join([*self._tables, definition])

    def _members(self, struct: Mapping[str, Field], indent: str) -> Iterator[str]:
        """A line for each member, with its name, since C++ has no designated initialisers."""
        for name, field in struct.items():
            if isinstance(field, Mapping) and any(
                isinstance(f, Place | Mapping) for f in field.values()
            ):
                yield f"{indent}/* {name} */ {{"
                yield from self._members(field, f"{indent}    ")
                yield f"{indent}}},"
            else:
                yield _wrapped(f"/* {name} */ {self._value(field)},", indent)

    def _value(self, field: Field) -> str:
        if isinstance(field, int):
            return str(field)
        if isinstance(field, Place):
            return f"PG_AT({region_name(field.region)}, {self._program.offset(field)})"
        if isinstance(field, Table):
            rows, name = self._value(field.rows), f"{self._name}_table{len(self._tables)}"
            self._tables.append(_wrapped(f"static const {field.c_type} {name}[] = {rows};", ""))
            return name
        members = field if isinstance(field, tuple) else field.values()
        return f"{{{', '.join(map(self._value, members))}}}"


def _wrapped(line: str, indent: str) -> str:
    if len(indent + line) <= 100:
        return indent + line
    return textwrap.fill(line, 100, initial_indent=indent, subsequent_indent=f"{indent}    ")
