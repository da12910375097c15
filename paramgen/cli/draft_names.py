"""Names for a drafted manifest: short enough to type, and never the same in C."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence

from paramgen.core.c_names import c_name
from paramgen.core.items import Blob, Item, tensor_of
from paramgen.plan import names as c_names
from paramgen.plan.patterns import Glob

_PREFIX = "m"  # Any prefix gives the same clashes, so this one stands for the manifest's.
_LONG, _SHORT = 80, 40  # a name over the first length is cut to the second
_MOST_GLOBS = 300  # More globs would slow every build, which tries each on every name.
_UNWRITABLE = re.compile("[\0\ud800-\udfff]")

# The holder of a C name is a file's number, a tensor's name in that file, and its symbol.
Holder = tuple[int, str, str]


def literal(name: str) -> str:
    """A glob that matches this text.

    A character that a manifest cannot hold becomes a class that matches only such characters.
    """
    return _UNWRITABLE.sub("[!\1-\ud7ff\ue000-\U0010ffff]", re.sub(r"[*?[]", r"[\g<0>]", name))


class Namer:
    """Names the tensors of one file after another."""

    def __init__(self) -> None:
        self._file = 0
        self._holders: dict[str, Holder] = {
            name.lower(): (0, "", "") for name in c_names.table_names(_PREFIX)
        }
        self._repeats: dict[str, int] = {}

    def reserve(self, taken: Callable[[str], Iterable[str]]) -> None:
        """Keeps tensors off the C names that `taken` gives for a prefix."""
        self._holders |= dict.fromkeys(map(str.lower, taken(_PREFIX)), (0, "", ""))

    def name(
        self, stem: str, items: Sequence[Item], all_names: Sequence[str]
    ) -> tuple[dict[str, str], dict[str, str]]:
        """Each tensor's final name, and the `rename` rules that give them."""
        self._file += 1
        symbols = (c_name(_PREFIX, item.name).lower() for item in items)
        repeats = any(self._holders.get(symbol, (0,))[0] for symbol in symbols)
        prefix = f"{_plain(stem)}." if repeats and len(items) > 1 and "*" not in all_names else ""

        final: dict[str, str] = {}
        for item in items:  # a name that can stay comes before any that must change
            if _is_fine(item.name) and self._take(item, prefix + item.name):
                final[item.name] = prefix + item.name
        changed = [item for item in items if item.name not in final]
        for item in changed:
            name = base = prefix + _shortened(item.name)
            while not self._take(item, name):
                key = c_name(_PREFIX, base).lower()
                self._repeats[key] = self._repeats.get(key, 1) + 1
                name = f"{base}_{self._repeats[key]}"
            final[item.name] = name

        others = all_names if len(changed) <= _MOST_GLOBS else ()
        rules = {_pattern(item.name, others): final[item.name] for item in changed}
        return final, rules | ({"*": f"{prefix}*"} if prefix else {})

    def _take(self, item: Item, name: str) -> bool:
        """Claim the C names that the tensor needs under this name, if they are all free."""
        tensor, is_blob = tensor_of(item), isinstance(item, Blob)
        symbol = c_name(_PREFIX, name)
        me = self._file, tensor.name, symbol
        wanted = dict.fromkeys(map(str.lower, c_names.claimed(symbol, tensor, is_blob, ())), me)
        parts = {str(suffix): part.name for suffix, part in tensor.parts.items()}
        for suffix in c_names.companion_suffixes(tensor, is_blob):
            # A scale that is a tensor of its own may have its companion's symbol.
            companion = f"{symbol}_{suffix}"
            holder = self._file, parts.get(suffix, ""), companion
            wanted |= dict.fromkeys((companion.lower(), f"{companion.lower()}_count"), holder)
        if any(self._holders.get(taken, holder) != holder for taken, holder in wanted.items()):
            return False
        self._holders |= wanted
        return True


def _is_fine(name: str) -> bool:
    return len(name) <= _LONG and ";" not in name and name.isprintable()


def _plain(text: str) -> str:
    return "".join(char if char.isprintable() and char != "*" else "_" for char in text)


def _shortened(name: str) -> str:
    """A short, printable form of a name.

    Converters join the names of fused operations with `;`, and the first of those is kept.
    """
    if _is_fine(name):
        return name
    role = re.search(r"_(scale|zero_point|quantized)\Z", name) if ";" in name else None
    short = _plain(name.strip(";").partition(";")[0]) + (role[0] if role else "")
    if len(short) > _SHORT:
        # Keep the end. If the cut falls early in a segment of the name, keep that segment whole.
        head, short = short[:-_SHORT], short[-_SHORT:]
        if part := re.search(r"(?:\A|[./])([^./]{,12})\Z", head):
            short = part[1] + short
        else:
            short = re.sub(r"\A[^./]*[./]+(?=.{8})", "", short)
    return short or "tensor"


def _pattern(name: str, all_names: Sequence[str]) -> str:
    """A short pattern that matches no other of `all_names`, or else the whole name."""
    if len(name) > _SHORT and all_names:
        start = name[: name.find(";", 0, _LONG) + 1 or 24]
        for length in range(0, len(name) - len(start) - 8, 12)[:8]:
            pattern = f"{literal(start)}*{literal(name[len(name) - length :])}"
            if sum(found is not None for found in map(Glob(pattern).match, all_names)) == 1:
                return pattern
    if name == "<<":  # As a key, this would be YAML's merge.
        return "<[<]"
    return literal(name) if _UNWRITABLE.search(name) else name
