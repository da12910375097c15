"""Gives each tensor its options, and takes them all through the table of steps."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from paramgen.core import limits
from paramgen.core.dtypes import STRING
from paramgen.core.errors import Error
from paramgen.core.late import load
from paramgen.manifest.model import Options
from paramgen.manifest.values import FIELD_KEYS
from paramgen.plan.entries import Gathered
from paramgen.plan.overrides import Overrides
from paramgen.transforms.steps import STEPS, Step
from paramgen.transforms.value_steps import with_fixed_point_scale
from paramgen.transforms.work import Role, Scope, Work

_KEYS = [step.key for step in STEPS]
# No later step makes a tensor that an override can select.
_AFTER_NAMING = _KEYS.index("split") + 1
_FOR_TENSORS_ONLY = {step.key for step in STEPS if step.accepts not in (Role.ANY, Role.BLOB)}


def transform(gathered: Gathered, overrides: Overrides) -> list[Work]:
    """The tensors as they will be stored, each with its final options."""
    selected = _by_name(gathered.selected)

    def resolve(base: Options, names: Sequence[str]) -> Options:
        return overrides.options(base, overrides.selecting(names, selected))

    works: Mapping[str, Work]
    works = {work.name: _decoded(work) for work in _with_options(selected, overrides)}
    for step in STEPS[:_AFTER_NAMING]:
        works = _apply(step, Scope(works, gathered.left_out, resolve))
    overrides.check_all_matched({**selected, **works})
    for work in works.values():
        _check_typed(work)
    for step in STEPS[_AFTER_NAMING:]:
        works = _apply(step, Scope(works, gathered.left_out, resolve))
    return [with_fixed_point_scale(work) for work in works.values()]


def _by_name(works: Sequence[Work]) -> dict[str, Work]:
    if len(works) > limits.TENSORS:
        raise Error(
            f"{len(works):,} tensors are over the limit of {limits.TENSORS:,}; "
            "`select` fewer, or use several manifests",
            works[limits.TENSORS].at,
        )
    named: dict[str, Work] = {}
    for work in works:
        first = named.setdefault(work.name, work)
        if first is not work:
            raise Error(
                f"two tensors are named {work.name!r}: one from {first.origin} on line "
                f"{first.at.line} and one from {work.origin} on line {work.at.line}; "
                "use `name` or `rename` on one",
                work.at,
            )
    return named


def _with_options(selected: Mapping[str, Work], overrides: Overrides) -> Iterable[Work]:
    """Give each tensor its options.

    An override that is `*`, or that selects any tensor of numbers, is broad. It may place blobs,
    records and strings, but only a narrower override may change them.
    """
    selecting = {name: overrides.selecting([name], selected) for name in selected}
    if not any(selecting.values()) and not overrides.for_everything():
        yield from selected.values()
        return
    broad = overrides.for_everything().union(
        *(selecting[name] for name, work in selected.items() if work.role not in Role.NOT_NUMBERS)
    )
    for name, work in selected.items():
        options = overrides.options(work.entry_options, selecting[name])
        if work.role in Role.NOT_NUMBERS:
            changes = overrides.options(work.entry_options, selecting[name] - broad)
            options = changes | options.without(_FOR_TENSORS_ONLY)
        yield work if options is work.options else work._replace(options=options)


def _decoded(work: Work) -> Work:
    """Decode a tensor early, if it will be converted and its encoding would hinder a move."""
    tensor, options = work.tensor, work.options
    if work.role is not Role.TENSOR:
        return work
    if tensor.decoded and options["dtype"]:
        return work._replace(tensor=replace(tensor.decoded, name=tensor.name))
    scales_hinder = tensor.grid or (tensor.axis is not None and options["reshape"] is not None)
    if scales_hinder and (options["quantize"] or options["dtype"] not in (None, tensor.dtype)):
        return work._replace(tensor=load("paramgen.transforms.convert:real_values")(tensor))
    return work


def _apply(step: Step, scope: Scope) -> Mapping[str, Work]:
    asking = [w for w in scope.works.values() if step.key in w.options.at and _asks(w, step)]
    if not asking or step.apply is None:
        return scope.works
    replaced = load(f"paramgen.transforms.{step.apply}")(asking, scope)
    if step.key == "split":
        _check_pieces(asking, replaced)
    return _by_name([new for n, work in scope.works.items() for new in replaced.get(n, [work])])


def _asks(work: Work, step: Step) -> bool:
    """Whether a tensor has a step's option. It is an error if the step does not take its kind."""
    value = work.options[step.key]
    if value is None or work.options.at[step.key] in work.settled:
        return False
    if work.role in step.accepts:
        return True
    if step.key == "dtype" and value == work.tensor.dtype:
        return False
    if step.apply is None and work.role not in Role.NOT_NUMBERS:
        # An option such as `rounding` in a broad override is meant for the tensors that are
        # converted.
        return False
    if work.role is Role.BLOB:
        problem = (
            f"`{step.key}` does not apply to {work.name!r}, a blob of bytes with no type or fixed "
            "length; remove it, or give the file's entry `stored_as: uint8` to make it a tensor"
        )
    elif work.role in Role.NOT_NUMBERS:
        advice = ", or put it on a field" * (work.role is Role.RECORDS and step.key in FIELD_KEYS)
        problem = (
            f"`{step.key}` does not apply to {work.name!r}, which holds {work.tensor.dtype}s; "
            f"remove it{advice}"
        )
    elif work.role is Role.TENSOR:
        problem = (
            f"`{step.key}` is for a blob, but {work.name!r} has typed elements; remove it, or give "
            "the entry `format: raw` and no `dtype` or `shape`"
        )
    else:
        maker = "model" if work.role is Role.MODEL_CONSTANT else "kernels"
        problem = (
            f"this `{step.key}` would change {work.name!r}, which `{maker}` worked out together "
            "with other constants; remove it, or `exclude` those tensors from the override"
        )
    raise Error(problem, work.options.at[step.key])


def _check_pieces(wholes: Sequence[Work], pieces: Mapping[str, Collection[Work]]) -> None:
    for whole in wholes:
        for options in (piece.options for piece in pieces[whole.name]):
            for key in _KEYS[:_AFTER_NAMING]:
                if options.at.get(key) != whole.options.at.get(key):
                    raise Error(
                        f"`{key}` comes before `split`, so it cannot select a piece",
                        options.at.get(key, whole.at),
                    )


def _check_typed(work: Work) -> None:
    if work.options["dtype"] == STRING and work.role is not Role.STRINGS:
        raise Error(
            f"{work.name!r} was not read as strings; put `dtype: string` on its entry",
            work.options.at["dtype"],
        )
    quantizes = work.options["quantize"] and work.role is Role.TENSOR
    if work.options["dtype"] is None and (work.hints.untyped or quantizes):
        why = "`quantize` needs a type to store" if quantizes else "text has no type"
        raise Error(f"tensor {work.name!r} needs a `dtype`, since {why}", work.at)
