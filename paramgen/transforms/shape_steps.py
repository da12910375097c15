"""The steps that move elements and keep their values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import prod

from paramgen.core.errors import Error
from paramgen.core.late import np
from paramgen.manifest.model import Options
from paramgen.transforms import shapes
from paramgen.transforms.work import Scope, Work, each


@each("shape")
def shape(work: Work) -> Work:
    tensor, wanted = work.tensor, work.options["shape"]
    if work.hints.flat:
        known = prod(size for size in wanted if size != -1)
        sizes = tuple(tensor.count // max(known, 1) if size == -1 else size for size in wanted)
        if prod(sizes) != tensor.count:
            raise Error(f"it has {tensor.count:,} elements, which do not fill shape {list(wanted)}")
        return work._replace(tensor=replace(tensor, shape=sizes))
    if len(wanted) != len(tensor.shape) or any(
        size not in (-1, found) for size, found in zip(wanted, tensor.shape, strict=True)
    ):
        raise Error(
            f"its shape is {list(tensor.shape)}, not {list(wanted)}; "
            "correct `shape`, or use `reshape` to change it"
        )
    return work


@each("reshape")
def reshape(work: Work) -> Work:
    tensor = shapes.reshape(work.tensor, work.options["reshape"])
    if tensor.shape == work.tensor.shape:
        return work
    return work._replace(tensor=tensor, hints=work.hints._replace(output_axis=None))


@each("flip")
def flip(work: Work) -> Work:
    tensor, axes, place = work.tensor, work.options["flip"], work.hints.place

    def flipped_place(index: int) -> str:
        assert place
        return place(int(np.flip(np.arange(tensor.count).reshape(tensor.shape), axes).flat[index]))

    hints = work.hints._replace(place=flipped_place if place else None)
    return work._replace(tensor=shapes.flip(tensor, axes), hints=hints)


@each("axes")
def axes(work: Work) -> Work:
    """Check that C can declare the array with its axes. The header does the rest."""
    tensor = work.tensor
    if tensor.dtype.bits < 8 or not tensor.count:
        found = f"its elements have {tensor.dtype.bits} bits" if tensor.count else "it is empty"
        raise Error(f"{found}, so C cannot index it; remove `axes`")
    return work


@each("pad")
def pad(work: Work) -> Work:
    return work.moved(lambda tensor: shapes.pad(tensor, work.options["pad"]), "pad")


def split(asking: Sequence[Work], scope: Scope) -> Mapping[str, Sequence[Work]]:
    """The `split` step.

    A piece gets the options of the tensor that it was cut from, and those of any override that
    selects the piece by its own name.
    """
    cut = {}
    for whole in asking:
        with whole.blaming("split"):
            cut[whole.name] = shapes.split(whole.tensor, whole.options["split"])
    names = (scope.works.keys() - cut.keys()) | {p.name for pieces in cut.values() for p in pieces}
    result: dict[str, list[Work]] = {}
    for whole in asking:
        for piece in cut[whole.name]:
            options = scope.resolve(whole.entry_options, [piece.name, whole.name])
            suffix = piece.name.removeprefix(whole.name)
            how = options["quantize"]
            if how and how.bias_of and how.bias_of not in names and how.bias_of + suffix in names:
                options |= Options(quantize=how._replace(bias_of=how.bias_of + suffix))
            work = whole.derived(piece, options)._replace(hints=whole.hints._replace(place=None))
            result.setdefault(whole.name, []).append(work)
    return result
