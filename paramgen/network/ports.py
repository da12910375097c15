"""Matches the manifest's `input_shapes` to a model's inputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from paramgen.core.errors import Error, nearest
from paramgen.core.tensor import Shape


def by_position(names: Sequence[str], input_shapes: Mapping[str, Shape]) -> dict[int, Shape]:
    """An input goes by its name in the file, or else by its name in C, such as `input0`."""
    positions = {f"input{at}": at for at in range(len(names))}
    positions.update((name, at) for at, name in enumerate(names))
    found: dict[int, Shape] = {}
    for name, shape in input_shapes.items():
        if name not in positions:
            raise Error(f"`input_shapes` names no input with {name!r}; {nearest(name, names)}")
        if positions[name] in found:
            raise Error(f"`input_shapes` gives the input {name!r} under two names; remove one")
        found[positions[name]] = shape
    return found


def check_fit(name: str, shape: Shape, stated: Sequence[int | None]) -> None:
    """`stated` has None for each size that the file leaves open."""
    sizes = zip(shape, stated, strict=False)
    if len(shape) != len(stated) or any(fixed not in (None, size) for size, fixed in sizes):
        shown = ", ".join("open" if size is None else str(size) for size in stated)
        raise Error(
            f"`input_shapes` gives {name!r} the shape {list(shape)}, but the file says [{shown}]; "
            "change only the open sizes, or export the model again"
        )
