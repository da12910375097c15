"""Applies each tensor's options, in the one order that the manifest's reference gives.

Transforms are imported where they are used: a tensor that needs none never waits for numpy.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import Any

from paramgen import limits
from paramgen.dtypes import DTYPES, DType
from paramgen.errors import Error, Location, blame, nearest
from paramgen.manifest.model import Options, Override
from paramgen.plan.entries import Gathered, Sourced
from paramgen.plan.overrides import Overrides, check_all_match
from paramgen.stream import Chunk
from paramgen.tensor import Tensor, show_shape


def transform(gathered: Gathered, overrides: Sequence[Override]) -> list[Sourced]:
    """The tensors as they will be stored, each with its final options."""
    sources = _by_name(gathered.selected)
    early = Overrides(overrides, sources)
    wholes = {n: _shaped(s, early.options(s.options, n)) for n, s in sources.items()}
    wholes = _folded(wholes, gathered.others, early)
    early = early if wholes.keys() == sources.keys() else Overrides(overrides, wholes)
    pieces = [
        (piece, name)
        for name, whole in wholes.items()
        for piece in _split(whole, early.options(whole.options, name))
    ]
    named = _by_name([piece for piece, _ in pieces])
    names = sources | wholes | named
    check_all_match(overrides, names)
    late = early if len(names) == len(wholes) else Overrides(overrides, names)
    for piece, whole_name in pieces:
        name = piece.tensor.name
        options = late.options(piece.options, name, whole_name)
        if name != whole_name:
            whole_options = early.options(piece.options, whole_name)
            options = _piece_options(options, whole_options, name[len(whole_name) :], named)
        named[name] = piece._replace(options=options)
    converter = _Converter(named, gathered.others)
    return [_arranged(item, converter.find(name)) for name, item in named.items()]


def _by_name(items: Sequence[Sourced]) -> dict[str, Sourced]:
    if len(items) > limits.TENSORS:
        raise Error(
            f"{len(items):,} tensors are over the limit of {limits.TENSORS:,}; "
            "`select` fewer, or use several manifests",
            items[limits.TENSORS].at,
        )
    named: dict[str, Sourced] = {}
    for item in items:
        first = named.setdefault(item.tensor.name, item)
        if first is not item:
            raise Error(
                f"two tensors are named {item.tensor.name!r}: one from {first.origin} on line "
                f"{first.at.line} and one from {item.origin} on line {item.at.line}; "
                "use `name` or `rename` on one",
                item.at,
            )
    return named


def _step(options: Options, key: str, apply: Callable[..., Any], tensor: Tensor, *rest: Any) -> Any:
    """Run the transform of one option, with its errors put at that option."""
    with blame(options.at[key], f"tensor {tensor.name!r}"):
        return apply(tensor, *rest)


def _shaped(item: Sourced, options: Options) -> Sourced:
    tensor = item.tensor
    if tensor.refusal:
        raise Error(
            f"cannot embed {tensor.name!r} of {item.origin}: it is {tensor.refusal}; "
            "leave it out with `exclude`",
            item.at,
        )
    if tensor.decoded and options.dtype:
        tensor = replace(tensor.decoded, name=tensor.name)
    elif (tensor.grid or (tensor.axis is not None and options.reshape is not None)) and (
        options.quantize or options.dtype not in (None, tensor.dtype)
    ):
        from paramgen.transforms.convert import real_values

        tensor = real_values(tensor)  # scales that are to go need not follow the elements
    if options.shape is not None and not tensor.blob:
        tensor = _step(options, "shape", _with_shape, tensor, options.shape)
    if options.reshape is not None and not tensor.blob:
        from paramgen.transforms.shapes import reshape

        tensor = _step(options, "reshape", reshape, tensor, options.reshape)
    return item if tensor is item.tensor else item._replace(tensor=tensor)


def _with_shape(tensor: Tensor, shape: tuple[int, ...]) -> Tensor:
    if tensor.flat:
        known = prod(size for size in shape if size != -1)
        sizes = tuple(tensor.count // max(known, 1) if size == -1 else size for size in shape)
        if prod(sizes) != tensor.count:
            raise Error(f"it has {tensor.count:,} elements, which do not fill shape {list(shape)}")
        return replace(tensor, shape=sizes)
    if len(shape) != len(tensor.shape) or any(
        wanted not in (-1, found) for wanted, found in zip(shape, tensor.shape, strict=True)
    ):
        raise Error(
            f"its shape is {list(tensor.shape)}, not {list(shape)}; "
            "correct `shape`, or use `reshape` to change it"
        )
    return tensor


def _folded(
    items: dict[str, Sourced], others: Mapping[str, Tensor], overrides: Overrides
) -> dict[str, Sourced]:
    asked = {
        n: o for n, s in items.items() if (o := overrides.options(s.options, n)).fold_batchnorm
    }
    if not asked:
        return items
    from paramgen.transforms.batchnorm import bias_name, fold, stray_biases

    tensors = {**others, **{name: item.tensor for name, item in items.items()}}
    biases = {bias_name(name) for name in asked if len(tensors[name].shape) > 1}
    strays = stray_biases(tensors)
    folds = {
        name: _step(
            options, "fold_batchnorm", fold, tensors[name], options.fold_batchnorm, tensors, strays
        )
        for name, options in asked.items()
        if name not in biases
        and not (options.fold_batchnorm and name.startswith(f"{options.fold_batchnorm.name}."))
    }
    consumed = {name for folded in folds.values() for name in folded.consumed}
    result: dict[str, Sourced] = {}
    firsts: dict[Location, str] = {}
    for name, item in items.items():
        if name in folds:
            at, folded = asked[name].at["fold_batchnorm"], folds[name]
            if (first := firsts.setdefault(at, name)) != name:
                raise Error(
                    f"this would fold one BatchNorm into both {first!r} and {name!r}; "
                    "`select` only the weights that come right before it",
                    at,
                )
            # A new bias takes the place of the BatchNorm's vectors, and so their entry's options.
            like = items.get(folded.consumed[0])
            if like is None or like.options.fold_batchnorm:
                like = item._replace(options=Options())
            for owner, tensor, source in (
                (item, folded.weights, item.tensor),
                (items.get(folded.bias.name, like), folded.bias, tensors.get(folded.bias.name)),
            ):
                options = _typed(owner.options, (source or item.tensor).dtype, at)
                result[tensor.name] = owner._replace(tensor=_blamed(tensor, at), options=options)
        elif name not in consumed:
            result.setdefault(name, item)
    return result


def _typed(options: Options, dtype: DType, at: Location) -> Options:
    """Folding widens a narrow float, and yet no `dtype` means the source's own."""
    if options.dtype or dtype.bits >= 32:
        return options
    return replace(options, at={**options.at, "dtype": at}, dtype=dtype)


def _split(item: Sourced, options: Options) -> list[Sourced]:
    if options.split is None or item.tensor.blob:
        return [item]
    from paramgen.transforms.shapes import split

    pieces = _step(options, "split", split, item.tensor, options.split)
    return [item._replace(tensor=piece) for piece in pieces]


def _piece_options(options: Options, whole: Options, suffix: str, names: Container[str]) -> Options:
    from paramgen.plan.names import c_name

    for key in ("shape", "reshape", "fold_batchnorm", "split"):
        if options.at.get(key) != whole.at.get(key):
            raise Error(
                f"`{key}` comes before `split`, so it cannot select a piece", options.at[key]
            )
    how = options.quantize
    if how and how.bias_of and how.bias_of not in names and how.bias_of + suffix in names:
        options = replace(options, quantize=how._replace(bias_of=how.bias_of + suffix))
    if options.symbol and options.symbol == whole.symbol:
        return replace(options, symbol=c_name(options.symbol, suffix))
    return options


class _Converter:
    """Flips and converts tensors on demand, since one's `quantize` may name another."""

    def __init__(self, items: Mapping[str, Sourced], others: Mapping[str, Tensor]) -> None:
        self._items = items
        self._others = others
        self._done: dict[str, Tensor] = {}
        self._begun: list[str] = []
        self._biases: dict[str, list[Sourced]] = {}
        for item in items.values():
            if (how := item.options.quantize) and how.bias_of is not None:
                self._biases.setdefault(how.bias_of, []).append(item)

    def find(self, name: str) -> Tensor:
        if name not in self._items:
            if name not in self._others or self._others[name].refusal:
                raise Error(f"there is no tensor {name!r}; {nearest(name, self._items)}")
            return self._others[name]
        if name not in self._done:
            if name in self._begun or len(self._begun) > limits.NESTING:
                raise Error(
                    f"its `quantize` leads back to {name!r}; `exclude` the tensors that it names"
                )
            self._begun.append(name)
            self._done[name] = self._converted(self._items[name])
            self._begun.pop()
        return self._done[name]

    def _converted(self, item: Sourced) -> Tensor:
        if item.tensor.blob:
            return item.tensor
        tensor, options = _flipped(item), item.options
        if item.for_kernel:
            return tensor
        if options.dtype is None and (tensor.untyped or options.quantize):
            why = "`quantize` needs a type to store" if options.quantize else "text has no type"
            raise Error(f"tensor {tensor.name!r} needs a `dtype`, since {why}", item.at)
        if options.quantize:
            from paramgen.transforms.quantize import quantize

            biases = [(_flipped(bias), bias.options) for bias in self._biases.get(tensor.name, ())]
            result = _step(
                options, "quantize", quantize, tensor, options.dtype, options, self.find, biases
            )
            return _blamed(result, options.at["quantize"])
        if options.dtype and options.dtype != tensor.dtype:
            from paramgen.transforms.convert import convert

            result = _step(options, "dtype", convert, tensor, options.dtype, options)
            return _blamed(result, options.at["dtype"])
        return tensor


def _flipped(item: Sourced) -> Tensor:
    if not item.options.flip:
        return item.tensor
    from paramgen.transforms.shapes import flip

    result: Tensor = _step(item.options, "flip", flip, item.tensor, item.options.flip)
    return result


def _arranged(item: Sourced, tensor: Tensor) -> Sourced:
    options, original = item.options, tensor.original
    if tensor.blob or not (options.pad or options.layout or options.palette):
        return item._replace(tensor=tensor)
    converted = tensor
    if options.palette and options.palette.axis is not None:
        tensor = _step(options, "palette", _along, tensor, options.palette.axis)
    tensor = _moved(tensor, options)
    if options.palette:
        from paramgen.transforms.palette import palettize

        padded = tensor.count > converted.count
        tensor = _step(options, "palette", palettize, tensor, options.palette, padded)
        tensor = _blamed(tensor, options.at["palette"])
    elif original and converted.dtype.is_integer:  # moving the wider original would cost memory
        return item._replace(tensor=replace(tensor, original=original, unmoved=converted))
    if original and converted.dtype.kind == "float" and original.dtype.kind != "float":
        from paramgen.transforms.convert import convert

        original = convert(original, DTYPES["float64"], Options())  # Winograd takes only floats
    if original or options.palette:
        tensor = replace(tensor, original=_moved(original or converted, options))
    return item._replace(tensor=tensor)


def _moved(tensor: Tensor, options: Options) -> Tensor:
    if options.pad:
        from paramgen.transforms.shapes import pad

        tensor = _step(options, "pad", pad, tensor, options.pad)
    if options.layout:
        from paramgen.transforms.layout import apply_layout

        tensor = _step(options, "layout", apply_layout, tensor, options.layout)
        tensor = _blamed(tensor, options.at["layout"])
    return tensor


def _along(tensor: Tensor, axis: int) -> Tensor:
    if not -len(tensor.shape) <= axis < len(tensor.shape):
        raise Error(f"shape {show_shape(tensor.shape)} has no axis {axis}")
    axis %= len(tensor.shape)
    if tensor.grid or tensor.axis not in (None, axis):
        raise Error(f"its scales are on axis {tensor.axis}; put the palette on it too, or on none")
    return replace(tensor, axis=axis)


def _blamed(tensor: Tensor, at: Location) -> Tensor:
    """The same tensor, with the errors that its values raise later put at `at`."""
    subject = f"tensor {tensor.name!r}"

    def guarded(array: Tensor) -> Tensor:
        def data() -> Iterator[Chunk]:
            with blame(at, subject):
                yield from array.data()

        return replace(array, data=data)

    return replace(guarded(tensor), parts={key: guarded(p) for key, p in tensor.parts.items()})
