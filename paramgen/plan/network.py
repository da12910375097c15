"""The manifest's `model`: its program for a target, its constants, its RAM and its C names."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from math import prod
from typing import TYPE_CHECKING, NamedTuple

from paramgen.core.errors import Error, blame
from paramgen.core.inputs import Inputs
from paramgen.core.late import Late
from paramgen.manifest.model import ModelFile, Options, Target
from paramgen.network import importers, program
from paramgen.network.compiler import compile_graph
from paramgen.network.graph import Graph
from paramgen.network.program import InstructionSet, Port, Program
from paramgen.plan.model import Placed
from paramgen.plan.placement import Claims
from paramgen.sources.source import Source
from paramgen.toolchain.facts import Facts
from paramgen.transforms.work import Role, Work

if TYPE_CHECKING:
    from paramgen.kernel_constants.cmsis_nn import lowering as _cmsis_nn
else:
    _cmsis_nn = Late("paramgen.kernel_constants.cmsis_nn.lowering")

LIBRARY_KERNEL = "cmsis_"  # starts the name of each kernel that is not built in
_KERNEL_PREFIXES = "pg_", "PG_"  # of every name in the kernels and in their calls


class Network(NamedTuple):
    """A model, compiled for one target."""

    file: ModelFile
    program: Program
    ram_bytes: int  # of NAME_arena and NAME_state together
    float_layers: frozenset[int]  # by their numbers
    library_text: str  # the C that calls a kernel library, if the program uses one

    def constants(self) -> Iterator[Work]:
        """They are ordinary tensors from here on."""
        at, section = self.file.at, self.file.section
        options = Options({"section": at["section"]}, section=section) if section else Options()
        for tensor in self.program.constants:
            yield Work(tensor, Role.MODEL_CONSTANT, self.file.file, at[""], options, options)

    def claim(self, prefix: str, tensors: Iterable[Placed], claims: Claims) -> None:
        """Refuses a tensor whose C name is one of the model's."""
        claims.take(c_names(self.program, prefix), "the model", self.file.at[""])
        for placed in tensors:
            if placed.symbol.startswith(_KERNEL_PREFIXES):
                raise Error(
                    f"tensor {placed.tensor.name!r} would be {placed.symbol}, and the model's "
                    "kernels have the names that start so; change `name` or `symbol`",
                    placed.at,
                )


def compile_network(target: Target, get_facts: Callable[[], Facts], inputs: Inputs) -> Network:
    file = target.model
    assert file is not None
    with blame(file.at["file"]):
        source = Source.find(file.file, inputs)
    with blame(file.at["file"], file.file):
        graph = importers.load(source, dict(file.input_shapes), file.dtype)
    facts = get_facts()
    facts.platform.check_settings(target)
    instruction_set = InstructionSet(facts.instruction_set or "portable")
    options = program.Options(instruction_set, facts.byteorder)
    with blame(file.at["file"], file.file):
        if file.kernels == "cmsis-nn":
            compiled, library_text = _cmsis_nn.compile_with_library(source, graph, options)
        else:
            compiled, library_text = compile_graph(graph, options), ""
    ram_bytes = _ram_bytes(compiled, facts, target.packs is not None)
    return Network(file, compiled, ram_bytes, float_layers(graph, compiled), library_text)


def float_layers(graph: Graph, compiled: Program) -> frozenset[int]:
    """The numbers of the layers that work on floating-point activations."""
    with_floats = {
        operator.number
        for operator in graph.operators
        for value in (*operator.inputs, *operator.outputs)
        if value and not value.constant and value.type.startswith("float")
    }
    return frozenset(with_floats & {layer.number for layer in compiled.layers if layer.calls})


def _ram_bytes(compiled: Program, facts: Facts, takes_packs: bool) -> int:
    """As the header declares the two types. Bytes in them are aligned for an int64_t."""
    pointers = facts.pointer_bytes * (1 + takes_packs * len(compiled.constants))
    sizes = [compiled.arena_bytes]
    if not compiled.state_bytes:
        return _whole_words(sizes) + pointers
    return _whole_words([*sizes, pointers, compiled.state_bytes])


def _whole_words(sizes: Iterable[int]) -> int:
    return sum(size + -size % 8 for size in sizes)


def ports(compiled: Program) -> Iterator[tuple[str, Port]]:
    """The inputs and outputs under their names: input0, input1, output0..."""
    for side, listed in ("input", compiled.inputs), ("output", compiled.outputs):
        yield from ((f"{side}{number}", port) for number, port in enumerate(listed))


def port_macros(function: str, port: Port) -> Iterator[tuple[str, int]]:
    """The macros that go with the C function for an input or output."""
    yield f"{function.upper()}_SIZE", prod(port.shape)
    yield f"{function.upper()}_NDIM", len(port.shape)
    yield from ((f"{function.upper()}_DIM{axis}", size) for axis, size in enumerate(port.shape))


def c_names(compiled: Program, prefix: str) -> Iterator[str]:
    """The public C names that the model takes, with or without packs."""
    yield from (f"{prefix}_{word}" for word in ("state", "arena", "init", "init_from", "run"))
    yield from (f"{prefix.upper()}_{word}_BYTES" for word in ("ARENA", "STATE"))
    for name, port in ports(compiled):
        yield f"{prefix}_{name}"
        yield from (macro for macro, _ in port_macros(f"{prefix}_{name}", port))
        if port.quantization:
            yield f"{prefix}_{name}_quantization"
