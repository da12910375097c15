"""What compiling a model takes and gives. Only `Program.constants` depend on trained values."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Literal, NamedTuple, TypeAlias

from paramgen.core.dtypes import DType
from paramgen.core.tensor import Shape, Tensor

ARENA, STATE = "arena", "state"
ALIGN = 4  # of every buffer and every run of constants, unless their elements need more


class InstructionSet(Enum):
    PORTABLE = "portable"
    ARM_DSP = "arm-dsp"
    HELIUM = "helium"


class Options(NamedTuple):
    """The facts of the target that may decide the kernels, and so the layout of the weights."""

    instruction_set: InstructionSet = InstructionSet.PORTABLE
    byteorder: Literal["little", "big"] = "little"


@dataclass(frozen=True)
class Place:
    """Where an operand starts."""

    region: str  # ARENA, STATE, or the name of one of the program's constants
    offset: int = 0  # in bytes from the start of the region, or of the buffer if it has one
    buffer: int | None = None  # in the arena, an index into `Program.buffers`


@dataclass(frozen=True)
class Table:
    """A C array of any length, which a descriptor points at."""

    c_type: str
    rows: tuple[Field, ...]


# A member of a kernel's descriptor. A mapping is a struct with its members in the order of their
# declaration, and a tuple is an array.
Field: TypeAlias = "int | Place | Table | Mapping[str, Field] | tuple[Field, ...]"


def leaves(field: Field) -> Iterator[int | Place]:
    """Every number and place in a descriptor."""
    if isinstance(field, int | Place):
        yield field
    elif isinstance(field, Table):
        yield from leaves(field.rows)
    else:
        for member in field if isinstance(field, tuple) else field.values():
            yield from leaves(member)


class Call(NamedTuple):
    """`pg_KERNEL(&descriptor, memory, VARIANT...)`, which `kernels/KERNEL.c` defines."""

    kernel: str
    variant: tuple[str, ...]  # C constants, such as the element type
    descriptor: Mapping[str, Field]  # a `pg_KERNEL_layer`


class Span(NamedTuple):
    """Some bytes of one of the program's constants."""

    tensor: str
    offset: int
    nbytes: int
    role: str  # such as "weights" or "biases"


class Layer(NamedTuple):
    number: int  # its position in the file
    kind: str
    inputs: tuple[Shape, ...]  # of those that are not constants
    outputs: tuple[Shape, ...]
    multiply_adds: int
    constants: tuple[Span, ...]  # Those that layers share are listed under the first to use them.
    calls: tuple[Call, ...]  # none for a layer that costs nothing


class Buffer(NamedTuple):
    """A part of the arena. Its lifetime is in indices into `Program.layers`, both included.

    An input that its layer's output grows over is moved into the output's buffer, and so ends a
    layer early. An input of the model that goes this way still counts as alive in layer 0.
    """

    offset: int
    nbytes: int
    first: int
    last: int
    is_scratch: bool = False


class Port(NamedTuple):
    """An input or an output of the model."""

    dtype: DType
    shape: Shape
    place: Place
    quantization: Place | None  # two int32: the bits of the float32 scale, then the zero point


class Program(NamedTuple):
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    layers: tuple[Layer, ...]  # in the order in which they run
    reset: tuple[Call, ...]  # give the state its first values, and do not touch the arena
    constants: tuple[Tensor, ...]  # flat, one for each element type; to be aligned to ALIGN
    buffers: tuple[Buffer, ...]
    arena_bytes: int
    state_bytes: int  # of the variables alone; NAME_state also holds a few pointers
    fingerprint: str  # equal for two programs only if each can run on the other's constants
    instruction_set: InstructionSet = InstructionSet.PORTABLE  # that the weights are laid out for
    rounds_once: bool = False  # as in `Graph`

    @property
    def calls(self) -> tuple[Call, ...]:
        """Those of one run."""
        return tuple(call for layer in self.layers for call in layer.calls)

    def offset(self, place: Place) -> int:
        """In bytes from the start of the place's region."""
        return place.offset + (0 if place.buffer is None else self.buffers[place.buffer].offset)
