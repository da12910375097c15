"""What the steps pass from one to the next, and what every step has in common."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from enum import Flag, auto
from typing import NamedTuple

from paramgen.core.c_names import c_name
from paramgen.core.errors import Location, blame
from paramgen.core.items import Hints, Item
from paramgen.core.stream import Chunk
from paramgen.core.tensor import Tensor
from paramgen.manifest.model import Entry, Options

Move = Callable[[Tensor], Tensor]


class Role(Flag):
    """What kind of thing a tensor is, which decides the options that it takes."""

    TENSOR = auto()
    BLOB = auto()  # Its length may change from one build to the next.
    KERNEL_CONSTANT = auto()  # `kernels` computed it, along with other constants and macros.
    MODEL_CONSTANT = auto()  # It is laid out for the kernels of the manifest's `model`.
    RECORDS = auto()  # These are C structs, whose fields have options of their own.
    STRINGS = auto()
    NOT_NUMBERS = BLOB | RECORDS | STRINGS
    ANY = TENSOR | NOT_NUMBERS | KERNEL_CONSTANT | MODEL_CONSTANT


class Conversion(NamedTuple):
    """A change of a tensor's values, kept so that a report can measure its cost."""

    source: Tensor
    count_clipped: Callable[[], int] | None = None  # This is set with `overflow: saturate`.


class Converted(NamedTuple):
    tensor: Tensor
    conversion: Conversion | None = None  # None if the values are as they were


class Work(NamedTuple):
    """A tensor on its way through the steps."""

    tensor: Tensor
    role: Role
    origin: str  # This is its file as the manifest names it, or "values" or "formula".
    at: Location  # of its entry
    entry_options: Options
    options: Options  # These are the entry's options, with the overrides applied.
    # `kernels` has already applied the options that are written at these locations.
    settled: frozenset[Location] = frozenset()
    hints: Hints = Hints()
    conversion: Conversion | None = None
    # `pad` and `layout` are kept so that they can be done again, to the values before conversion.
    moves: tuple[Move, ...] = ()
    unmoved: Tensor | None = None  # This is the tensor as it was before the first move.
    entry: Entry | None = None  # None for a model's constant

    @property
    def name(self) -> str:
        return self.tensor.name

    def blaming(self, key: str) -> blame:
        """A context in which errors point to this option in the manifest."""
        return blame(self.options.at[key], f"tensor {self.name!r}")

    def becomes(self, tensor: Tensor, key: str) -> Work:
        """The work with a new tensor.

        An error in reading its values later will point to the option `key`.
        """
        at, subject = self.options.at[key], f"tensor {tensor.name!r}"

        def guarded(array: Tensor) -> Tensor:
            def data() -> Iterator[Chunk]:
                with blame(at, subject):
                    yield from array.data()

            return replace(array, data=data)

        parts = {kind: guarded(part) for kind, part in tensor.parts.items()}
        return self._replace(tensor=guarded(tensor).with_parts(parts))

    def derived(self, tensor: Tensor, options: Options) -> Work:
        """The work for a tensor named NAME.suffix that is made from this one.

        If it inherits a `symbol`, that gets the suffix too.
        """
        if options["symbol"] and options["symbol"] == self.options["symbol"]:
            options |= Options(symbol=c_name(options["symbol"], tensor.name[len(self.name) :]))
        return self._replace(tensor=tensor, options=options)

    def moved(self, move: Move, key: str) -> Work:
        work = self.becomes(move(self.tensor), key)
        return work._replace(moves=(*self.moves, move), unmoved=self.unmoved or self.tensor)

    def moved_alike(self, tensor: Tensor) -> Tensor:
        """Apply this work's moves to another tensor, which has the shape of `unmoved`."""
        for move in self.moves:
            tensor = move(tensor)
        return tensor


class Scope(NamedTuple):
    """What a step can see besides the tensors that ask for it."""

    # These are all the tensors, in order, as the earlier steps left them.
    works: Mapping[str, Work]
    # These are not selected, but a scale or a BatchNorm may still name them.
    left_out: Mapping[str, Item]
    # This gives the options for a tensor that the step makes, from its entry's options and its
    # names.
    resolve: Callable[[Options, Sequence[str]], Options]


# A step takes the works that have its option, which are called `asking`. It returns, by name, the
# works that replace each one.
Apply = Callable[[Sequence[Work], Scope], Mapping[str, Sequence[Work]]]


def each(key: str) -> Callable[[Callable[[Work], Work]], Apply]:
    """Makes a step out of a function that changes one tensor."""

    def decorate(change: Callable[[Work], Work]) -> Apply:
        def apply(asking: Sequence[Work], _: Scope) -> Mapping[str, Sequence[Work]]:
            changed = {}
            for work in asking:
                with work.blaming(key):
                    changed[work.name] = [change(work)]
            return changed

        return apply

    return decorate
