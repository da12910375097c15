"""The `fold_batchnorm` step: which tensors a fold replaces, and which options they then have."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from paramgen.core.dtypes import DType
from paramgen.core.errors import Error, Location
from paramgen.core.items import Hinted, Hints, tensor_of
from paramgen.core.tensor import Tensor
from paramgen.manifest.model import Options
from paramgen.transforms.batchnorm import Folded, bias_name, fold, stray_biases
from paramgen.transforms.work import Role, Scope, Work


def fold_batchnorm(asking: Sequence[Work], scope: Scope) -> Mapping[str, Sequence[Work]]:
    items = {**scope.left_out, **{n: Hinted(w.tensor, w.hints) for n, w in scope.works.items()}}
    places = {name: place for place, name in enumerate(scope.works)}
    strays = stray_biases(items)
    replaced: dict[str, list[Work]] = {}
    first_of: dict[Location, str] = {}
    for weights in _weights(asking):
        with weights.blaming("fold_batchnorm"):
            folded = fold(weights.tensor, weights.options["fold_batchnorm"], items, strays)
        at = weights.options.at["fold_batchnorm"]
        if (first := first_of.setdefault(at, weights.name)) != weights.name:
            raise Error(
                f"this would fold one BatchNorm into both {first!r} and {weights.name!r}; "
                "`select` only the weights that come right before it",
                at,
            )
        name, source_dtype = folded.bias.name, weights.tensor.dtype
        bias = scope.works.get(name) or _new_bias(weights, folded, scope)
        bias_dtype = tensor_of(items.get(name, weights.tensor)).dtype
        bias = _folded(bias._replace(hints=Hints()), weights, folded.bias, bias_dtype)
        replaced |= {consumed: [] for consumed in (*folded.consumed, name)}
        replaced[weights.name] = [_folded(weights, weights, folded.weights, source_dtype)]
        # The bias follows its weights, unless it came before them.
        is_earlier = places.get(name, len(places)) < places[weights.name]
        replaced[name if is_earlier else weights.name].append(bias)
    return replaced


def _weights(asking: Sequence[Work]) -> list[Work]:
    """The weights among the tensors that have the option.

    An entry gives its option to the layer's bias and the BatchNorm's tensors too.
    """
    biases = {bias_name(work.name) for work in asking if len(work.tensor.shape) > 1}
    return [
        work
        for work in asking
        if work.name not in biases
        and not work.name.startswith(f"{work.options['fold_batchnorm'].name}.")
    ]


def _new_bias(weights: Work, folded: Folded, scope: Scope) -> Work:
    """The bias for a layer that had none.

    It replaces the BatchNorm's vectors, so it gets the options of their entry.
    """
    like = scope.works.get(folded.consumed[0])
    if like is None or like.entry_options["fold_batchnorm"]:
        like = weights._replace(entry_options=Options())
    options = scope.resolve(like.entry_options, [folded.bias.name])
    return like._replace(role=Role.TENSOR, options=options)


def _folded(work: Work, weights: Work, tensor: Tensor, source_dtype: DType) -> Work:
    """The work with its folded tensor.

    Folding widens a narrow float, so the source's dtype becomes the default `dtype`.
    """
    work = work._replace(tensor=weights.becomes(tensor, "fold_batchnorm").tensor)
    if source_dtype.bits >= 32:
        return work
    narrow = Options({"dtype": weights.options.at["fold_batchnorm"]}, dtype=source_dtype)
    return work._replace(entry_options=narrow | work.entry_options, options=narrow | work.options)
