"""What a source gives: tensors, and the things that are not quite tensors."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

from paramgen.core.dtypes import UINT8
from paramgen.core.errors import Error
from paramgen.core.stream import Data
from paramgen.core.tensor import Tensor


class Hints(NamedTuple):
    """What a source leaves open about a tensor, or knows of its use."""

    untyped: bool = False  # Numbers written as text have no dtype of their own.
    flat: bool = False  # The source gives no shape, so any with as many elements will do.
    output_axis: int | None = None  # In a layer's weights, this axis has the output channels.
    epsilon: float | None = None  # If it is a BatchNorm's variance, the model adds this to it.
    unfoldable: str = ""  # If no BatchNorm can be folded with it, this says why.
    # Given an element's flat index, this says where the source has it.
    place: Callable[[int], str] | None = None
    # The integers are audio samples, whose whole range stands for -1 to 1.
    full_scale: bool = False
    # For an image, this gives the pixels as red, green, blue and alpha.
    picture: Callable[[], Tensor] | None = None


@dataclass(frozen=True, eq=False)
class Hinted:
    tensor: Tensor
    hints: Hints

    @property
    def name(self) -> str:
        return self.tensor.name


@dataclass(frozen=True, eq=False)
class Blob:
    """Bytes with no type, whose length may change from one build to the next."""

    name: str
    nbytes: int
    data: Data


@dataclass(frozen=True, eq=False)
class Refused:
    """Something that a file lists and that cannot be embedded. It is an error only if selected."""

    name: str
    why: str  # This completes the sentence "it is ...", and says what to do.


Item = Tensor | Hinted | Blob | Refused
SomeItem = TypeVar("SomeItem", bound=Item)


def named(item: SomeItem, name: str) -> SomeItem:
    """The same item under another name."""
    if item.name == name:
        return item
    if isinstance(item, Hinted):
        return replace(item, tensor=named(item.tensor, name))
    return replace(item, name=name)


def tensor_of(item: Item) -> Tensor:
    """An item as a tensor. It is an error if the item is refused."""
    if isinstance(item, Refused):
        raise Error(f"{item.name!r} is {item.why}")
    if isinstance(item, Blob):
        return Tensor(item.name, UINT8, (item.nbytes,), item.data)
    return item.tensor if isinstance(item, Hinted) else item


_NO_HINTS = Hints()


def hints_of(item: Item) -> Hints:
    return item.hints if isinstance(item, Hinted) else _NO_HINTS


def with_places(item: Item, place: Callable[[int], str]) -> Hinted:
    """The item with a hint that says where the source has each of its elements."""
    return Hinted(tensor_of(item), hints_of(item)._replace(place=place))


class Macro(NamedTuple):
    """A `#define` for the header, named like a tensor. It must not depend on any tensor's values.

    In `text`, `{0}`, `{1}`... stand for the C symbols of the tensors named in `uses`.
    """

    name: str
    text: str
    uses: tuple[str, ...] = ()
    helium_text: str = ""  # If set, this replaces `text` on Helium. A pack's schema ignores it.


class Contents(NamedTuple):
    """What one entry of a manifest gives. The notes tell the header's reader what was left out."""

    items: list[Item]
    macros: tuple[Macro, ...] = ()
    notes: tuple[str, ...] = ()
    header_checks: tuple[str, ...] = ()  # This C stops a compile that would give wrong results.
    # These checks depend on the values, so they stay out of the header.
    source_checks: tuple[str, ...] = ()
