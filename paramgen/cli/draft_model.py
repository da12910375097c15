"""The `model` of a first manifest, with comments that show how to call it."""

from __future__ import annotations

import re
from collections.abc import Iterator

from paramgen.core.c_names import c_name
from paramgen.core.numbers import counted
from paramgen.core.tensor import show_shape
from paramgen.network.program import Port, Program
from paramgen.plan.network import c_names, ports
from paramgen.sources.source import Source

_MOST_PORTS = 8
_PLAIN_NAME = re.compile(r"(?!(?:paramgen|pg)(?:_|$))[a-z][a-z0-9]*(?:_[a-z0-9]+)*")


def manifest_name(source: Source) -> str:
    """The stem of the model's file if C names can start with that, or else "model"."""
    return source.stem if _PLAIN_NAME.fullmatch(source.stem) else "model"


def taken_names(program: Program, prefix: str) -> Iterator[str]:
    yield from c_names(program, prefix)
    yield from (c_name(prefix, tensor.name) for tensor in program.constants)


def lines(program: Program, name: str, quoted_file: str) -> Iterator[str]:
    yield from ("# The model becomes a C function:", "#")
    yield from (f"#   {line}".rstrip() for line in _usage(program, name))
    yield from ("#", f"# To try it here: paramgen run {name}.yaml INPUTS.npy -o OUTPUTS.npz")
    yield from ("model:", f"  file: {quoted_file}  # {counted(len(program.layers), 'layer')}")


def _usage(program: Program, name: str) -> Iterator[str]:
    """C for a manifest that is saved as NAME.yaml."""
    yield f'#include "{name}.h"'
    yield ""
    yield f"static {name}_state state;"
    yield f"static {name}_arena arena;"
    yield ""
    yield f"{name}_init(&state, &arena);"
    named = list(ports(program))
    count = len(program.inputs)
    for port_name, port in named[:count][:_MOST_PORTS]:
        yield _pointer(name, port_name, port)
    yield "/* Fill the inputs, and then: */"
    yield f"{name}_run(&state);"
    for port_name, port in named[count:][:_MOST_PORTS]:
        yield f"const {_pointer(name, port_name, port)}"


def _pointer(prefix: str, name: str, port: Port) -> str:
    size = f"{prefix}_{name}_size".upper()
    call = f"{port.dtype.c_type} *{name} = {prefix}_{name}(&state);"
    return f"{call}  /* {size} elements: {show_shape(port.shape)} */"
