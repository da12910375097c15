"""What a lowering works with: it asks for places, stores constants and adds calls."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from paramgen.core import arrays
from paramgen.core.arrays import Array
from paramgen.core.dtypes import DTYPES
from paramgen.core.errors import Error
from paramgen.core.tensor import Tensor
from paramgen.network import limits
from paramgen.network.graph import DAMAGED, Operator, Value
from paramgen.network.overlap import Offer
from paramgen.network.program import (
    ALIGN,
    ARENA,
    STATE,
    Call,
    Field,
    Layer,
    Options,
    Place,
    Span,
    leaves,
)

Lowering = Callable[["Builder", Operator], None]

# Types that are stored among the constants of another, since each tensor costs a table row.
_STORED_AS = {"uint8": "int8", "bool": "int8", "uint16": "int16", "uint32": "int32"}


class Wanted(NamedTuple):
    """A buffer that has no offset yet."""

    nbytes: int
    is_scratch: bool


class Builder:
    def __init__(self, options: Options) -> None:
        self.options = options
        self.buffers: list[Wanted] = []
        self.arena_align = ALIGN
        self.state_bytes = 0
        self.reset: list[Call] = []
        self.multiply_adds = 0  # of the current layer
        self.offers: dict[int, list[Offer]] = {}  # by the index of the layer
        self._layer_count = 0
        self._places: dict[Value, Place] = {}
        self._variables: dict[Value, tuple[Place, str, int]] = {}  # with their type and size
        self._shared: dict[Hashable, Place] = {}
        self._pools: dict[str, list[Array]] = {}  # the constants, by element type
        self._pool_bytes: dict[str, int] = {}
        self._calls: list[Call] = []
        self._spans: list[Span] = []
        self._call_count = self._field_count = 0

    # Activations.

    def read(self, value: Value) -> Place:
        """Where an operand is. A constant is stored anew for each use, because whether a file
        shares one between layers can depend on its values."""
        if value.constant:
            return self.store("operand", value.elements(), value.type)
        if value.is_state and (place := self.variable(value, value)):
            return place
        if value not in self._places:
            raise Error(f"its {value} operand is never given a value; {DAMAGED}")
        return self._places[value]

    def write(self, value: Value) -> Place:
        """A new buffer for a result."""
        self.arena_align = max(self.arena_align, value.dtype.word)
        return self.alias(value, self._buffer(Wanted(value.nbytes, is_scratch=False)))

    def alias(self, value: Value, place: Place) -> Place:
        """Says that a result is already in the arena."""
        if value in self._places or value.constant or value.is_state:
            raise Error(f"its {value} tensor is given a value twice; {DAMAGED}")
        self._places[value] = place
        return place

    def assume_written(self, values: Iterable[Value]) -> None:
        """Keeps a layer's fault from showing again in the layers after it."""
        for value in values:
            self._places.setdefault(value, Place(ARENA))

    def scratch(self, nbytes: int) -> Place:
        """A buffer that only the current layer uses."""
        return self._buffer(Wanted(nbytes, is_scratch=True))

    def may_overlap(self, source: Value, result: Value, lead: int = 0) -> None:
        """Says that the current layer is still right if its input lies in its output's buffer,
        `lead` bytes or more from the start. The result must have a buffer of its own by now."""
        if source in self._places:
            offer = Offer(self._places[source], source.nbytes, self._places[result], lead)
            self.offers.setdefault(self._layer_count, []).append(offer)

    def _buffer(self, wanted: Wanted) -> Place:
        self.buffers.append(wanted)
        return Place(ARENA, 0, len(self.buffers) - 1)

    # What lasts between runs.

    def variable(self, handle: Value, like: Value) -> Place | None:
        """Where a variable is, or None if it has no place yet."""
        if handle not in self._variables:
            return None
        place, type, size = self._variables[handle]
        if (type, size) != (like.type, like.size):
            raise Error(
                f"its variable of {size:,} {type} elements is used as {like}; fix its shape"
            )
        return place

    def new_variable(self, handle: Value, like: Value) -> Place:
        offset = self.state_bytes + -self.state_bytes % max(ALIGN, like.dtype.word)
        self.state_bytes = offset + like.nbytes
        self._variables[handle] = Place(STATE, offset), like.type, like.size
        return Place(STATE, offset)

    @contextmanager
    def resetting(self) -> Iterator[None]:
        """The calls that are added within it run in NAME_init."""
        calls, self._calls = self._calls, self.reset
        try:
            yield
        finally:
            self._calls = calls

    # Constants.

    def store(self, role: str, elements: ArrayLike, type: str = "int32") -> Place:
        """Adds elements to the constants of their type. int4 goes two to a byte, low bits first."""
        flat = np.asarray(elements).astype(DTYPES[type].numpy, copy=False).reshape(-1)
        if DTYPES[type].bits < 8:
            flat, type = np.frombuffer(arrays.pack(flat, DTYPES[type]), np.int8), "int8"
        type = _STORED_AS.get(type, type)
        pool, end = self._pools.setdefault(type, []), self._pool_bytes.get(type, 0)
        if padding := -end % ALIGN:
            pool.append(np.zeros(padding // flat.itemsize, DTYPES[type].numpy))
        pool.append(flat.view(DTYPES[type].numpy))
        self._pool_bytes[type] = end + padding + flat.nbytes
        self._spans.append(Span(_pool_name(type), end + padding, flat.nbytes, role))
        return Place(_pool_name(type), end + padding)

    def store_once(self, key: Hashable, role: str, make: Callable[[], Array], type: str) -> Place:
        """Like `store`, for what all the layers that give the same key can share."""
        if key not in self._shared:
            self._shared[key] = self.store(role, make(), type)
        return self._shared[key]

    def numbers(self, *groups: int | Sequence[int]) -> Place:
        """Stores a kernel's `pg_KERNEL_numbers`, a struct of int32 members."""
        return self.store("numbers", np.hstack(groups))

    def quantization(self, value: Value) -> Place:
        """Stores a `pg_quantization`."""
        return self.numbers(float_bits(value.scale), value.zero_point)

    def constants(self) -> tuple[Tensor, ...]:
        tensors = []
        for type in filter(self._pools.__contains__, DTYPES):
            runs, dtype = self._pools[type], DTYPES[type]
            data = arrays.joined_data(partial(iter, runs), dtype)
            tensors.append(Tensor(_pool_name(type), dtype, (sum(map(len, runs)),), data))
        return tuple(tensors)

    # Calls.

    def call(self, kernel: str, /, *variant: str, **descriptor: Field) -> None:
        """The descriptor's members must come in the order in which the kernel declares them."""
        self._calls.append(Call(kernel, variant, descriptor))
        self._call_count += 1
        self._field_count += sum(1 for _ in leaves(descriptor))

    @property
    def has_calls(self) -> bool:
        """Whether any have been added since the last layer was finished."""
        return bool(self._calls)

    def finish_layer(self, operator: Operator) -> Layer:
        inputs, outputs = (
            tuple(v.shape for v in values if v and not v.constant and v.type != "resource")
            for values in (operator.inputs, operator.outputs)
        )
        spans, calls = tuple(self._spans), tuple(self._calls)
        layer = Layer(
            operator.number, operator.kind, inputs, outputs, self.multiply_adds, spans, calls
        )
        self.multiply_adds, self._spans, self._calls = 0, [], []
        self._layer_count += 1
        return layer

    def check_limits(self) -> None:
        if max([self.state_bytes, *self._pool_bytes.values()]) >= limits.BYTES:
            raise Error(f"its weights or its state are over the limit of {limits.BYTES >> 20} MiB")
        if self._call_count > limits.CALLS:
            raise Error(f"it needs more than the limit of {limits.CALLS:,} calls; split it")
        if self._field_count > limits.FIELDS:
            raise Error(f"its calls take over the limit of {limits.FIELDS:,} numbers; split it")


def _pool_name(type: str) -> str:
    return f"model.{type}"


def float_bits(real: float) -> int:
    """A float32 as an int32, so that it needs no tensor of its own."""
    return int(np.float32(real).view(np.int32))
