"""`layout: FROM -> TO`. Every TO becomes a formula, and one mechanism stores a tensor by it.

A formula has a term for each stored axis, saying which index runs along it:

    o       the logical axis o              yx     the axes y and x, flattened into one
    o/16    its index divided by 16         -x     x in reverse order
    o%16    the remainder; also o/4%8       x@2    x after the Winograd transform F(2,3)
    o^32    o padded to a multiple of 32    x/2!   2 must divide x, which is otherwise padded
"""

from __future__ import annotations

import re
from dataclasses import replace
from functools import lru_cache
from math import lcm, prod
from typing import NamedTuple

from paramgen.core import limits
from paramgen.core.errors import Error, nearest
from paramgen.core.late import load
from paramgen.core.tensor import Layout, Tensor, show_shape
from paramgen.transforms import cldnn, shapes
from paramgen.transforms.options import Pad
from paramgen.transforms.work import Work, each

NAME_LENGTH = 63
NAMED = {
    **cldnn.DATA,
    **cldnn.WEIGHTS,
    "winograd_2x3": "o i y@2 x@2",
    "winograd_6x3": "o i y@6 x@6",
}
_TERM = re.compile(r"(-?)([a-z]+)(?:@(\d))?(?:/(\d+))?(?:%(\d+))?(?:\^(\d+))?(!?)")


class _Term(NamedTuple):
    axes: tuple[int, ...]  # of the logical shape
    flipped: bool
    winograd: int  # This is the outputs per Winograd tile, or 0 for no transform.
    step: int
    size: int  # It is 0 for the outermost term of an axis, which takes what the others leave.
    multiple: int
    exact: bool


@each("layout")
def step(work: Work) -> Work:
    return work.moved(lambda tensor: apply_layout(tensor, work.options["layout"]), "layout")


def apply_layout(tensor: Tensor, text: str) -> Tensor:
    """The tensor stored as "FROM -> TO" says. FROM gives each of its axes a letter."""
    try:
        letters, name, terms = _parse(text)
        if len(letters) != len(tensor.shape):
            raise Error(
                f"{letters!r} names {len(letters)} axes, and the tensor has {len(tensor.shape)}; "
                "give each a letter, or `reshape` first"
            )
        stored = _store(tensor, terms)
    except Error as error:
        raise Error(
            f"cannot apply layout {text!r} to shape {show_shape(tensor.shape)}: {error.message}"
        ) from None
    return replace(stored, layout=Layout(name, tensor.shape))


@lru_cache(maxsize=256)
def _parse(text: str) -> tuple[str, str, tuple[_Term, ...]]:
    """FROM's letters, TO's name, and TO's terms."""
    source, _, name = (side.strip() for side in text.partition("->"))
    if not (source and name):
        raise Error("write it as FROM -> TO, such as `oihw -> ohwi`")
    letters = source.lower()
    if not re.fullmatch("[A-Za-z]+", source):
        raise Error(f"FROM must be plain, with one letter for each axis, and {source!r} is not")
    _check_once(letters)
    formula = NAMED.get(name.lower()) or _onednn_formula(name)
    if letters in NAMED or name.lower() in NAMED:
        formula = formula.translate(_synonyms(letters, formula))
    found = _TERM.findall(formula)
    used = "".join(dict.fromkeys(term[1] for term in found))
    if sorted(used) != sorted(letters):
        hint = (
            ""
            if name.lower() in NAMED or len(used) <= len(letters)
            else "; no layout has that name"
        )
        raise Error(
            f"FROM has the axes {letters!r}, and TO has {used!r}{hint}; they must be the same"
        )
    if len(found) > limits.RANK:
        raise Error(f"it stores {len(found)} axes, and the limit is {limits.RANK}")
    terms = tuple(
        _Term(
            tuple(map(letters.index, axes)),
            bool(flipped),
            int(winograd or 0),
            int(step or 1),
            int(size or 0),
            int(multiple or 1),
            bool(exact),
        )
        for flipped, axes, winograd, step, size, multiple, exact in found
    )
    return letters, name, terms


def _onednn_formula(name: str) -> str:
    """The formula for axis letters and then blocks, outermost first: `OIhw8i16o2i`."""
    if len(name) > NAME_LENGTH:
        raise Error(f"TO has {len(name)} characters, and the limit is {NAME_LENGTH}")
    if reason := cldnn.LEFT_OUT.get(name.lower()):
        raise Error(f"{name} is no layout for constants: {reason}")
    match = re.fullmatch("([A-Za-z]+)((?:[1-9][0-9]*[A-Za-z])*)", name)
    if not match:
        raise Error(
            f"{name!r} is not axis letters (`ohwi`), letters and blocks (`nChw8c`) or a layout's "
            f"name; {nearest(name, NAMED)}"
        )
    outer = match[1]
    _check_once(outer.lower())
    steps = dict.fromkeys(outer.lower(), 1)
    inner: list[str] = []
    for size, letter in reversed(re.findall("([0-9]+)(.)", match[2].lower())):
        if letter not in steps:
            raise Error(f"the block {size}{letter} is of no axis in {outer!r}")
        inner.insert(0, f"{letter}/{steps[letter]}%{size}")
        steps[letter] *= int(size)
    for letter in "" if outer.isupper() else outer:
        if letter.isupper() and letter.lower() not in match[2].lower():
            raise Error(
                f"the capital {letter} asks for a block, such as 8{letter.lower()}, at the end"
            )
    return " ".join([*(f"{letter}/{step}" for letter, step in steps.items()), *inner])


def _check_once(letters: str) -> None:
    for letter in letters:
        if letters.count(letter) > 1:
            raise Error(f"{letters!r} names the axis {letter!r} twice")


def _synonyms(letters: str, formula: str) -> dict[int, str]:
    """A table for `str.translate` that respells the formula's axes with FROM's letters."""
    return {
        ord(theirs): ours
        for group in cldnn.SYNONYMS
        for theirs in group
        for ours in group
        if theirs not in letters and ours in letters and ours not in formula
    }


def _store(tensor: Tensor, terms: tuple[_Term, ...]) -> Tensor:
    shapes.check_movable(tensor)
    tensor, groups = _prepare(tensor, terms)
    for term in terms:
        if term.exact and (size := tensor.shape[groups.index(term.axes)]) % term.step:
            raise Error(f"axis {term.axes[0]} must be a multiple of {term.step}, and is {size}")
    pads = (
        Pad(groups.index(t.axes), multiple=lcm(t.step, t.multiple)) for t in terms if not t.size
    )
    tensor = shapes.pad(tensor, tuple(pads))
    sizes = [term.size or tensor.shape[groups.index(term.axes)] // term.step for term in terms]
    # Sort the terms into the order in which the tensor has them before it is blocked.
    plain = sorted(
        range(len(terms)),
        key=lambda n: (groups.index(terms[n].axes), -terms[n].step, bool(terms[n].size), n),
    )
    blocked = replace(tensor, shape=tuple(sizes[n] for n in plain), axis=None)
    stored = shapes.transpose(blocked, tuple(plain.index(n) for n in range(len(terms))))
    if tensor.axis is None:
        return stored
    steps = [term.step if term.axes == groups[tensor.axis] else 0 for term in terms]
    outer, *blocks = (n for n in plain if steps[n])
    grid = tuple(zip(sizes, steps, strict=True)) if blocks else None
    return replace(stored, axis=outer, grid=grid)


def _prepare(tensor: Tensor, terms: tuple[_Term, ...]) -> tuple[Tensor, list[tuple[int, ...]]]:
    """Flip, transform and flatten. Also gives the logical axes that each resulting axis holds."""
    special = {t.axes: t for t in terms if t.flipped or t.winograd or len(t.axes) > 1}
    if not special:
        return tensor, [(axis,) for axis in range(len(tensor.shape))]
    for axes, term in special.items():
        if tensor.axis in axes and (term.winograd or len(axes) > 1):
            raise Error(
                f"it mixes axis {tensor.axis} up, and each channel along that axis has its own "
                "scale or palette; choose another `axis`"
            )
    # The special axes go last. Then the rows to work on are short, and the tensor is not copied
    # whole.
    groups = [*dict.fromkeys(t.axes for t in terms if t.axes not in special), *special]
    order = tuple(axis for axes in groups for axis in axes)
    tensor = shapes.transpose(tensor, order)
    tensor = shapes.flip(tensor, [order.index(t.axes[0]) for t in special.values() if t.flipped])
    if tiles := [term.winograd for term in special.values() if term.winograd]:
        tensor = load("paramgen.transforms.winograd:transform")(tensor, tiles)
    merged = tuple(prod(tensor.shape[order.index(axis)] for axis in axes) for axes in groups)
    channel = None if tensor.axis is None else groups.index((order[tensor.axis],))
    return replace(tensor, shape=merged, axis=channel), groups
