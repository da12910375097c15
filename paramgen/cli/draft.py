"""Writes a first manifest for some files, which builds as it stands. The text is all ASCII."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from paramgen import sources
from paramgen.cli.draft_names import Namer, literal
from paramgen.core import limits
from paramgen.core.dtypes import DTYPES
from paramgen.core.items import Item, Refused, hints_of, tensor_of
from paramgen.core.late import Late, arrays, load, np
from paramgen.core.numbers import counted
from paramgen.core.tensor import Tensor
from paramgen.sources.detection import Foreign
from paramgen.sources.source import Source

if TYPE_CHECKING:
    from paramgen.cli import draft_model
    from paramgen.network.program import Program
else:
    draft_model = Late("paramgen.cli.draft_model")

_OPTIMISER = re.compile(
    r"(?:.*?[./])??(?:optimi[sz]ers?(?:_\w+|\d+)?|[a-z]+_optimi[sz]er|optim|opt(?:im)?_state\w*"
    r"|lr_schedulers?)[./]"
    r"|(?:.*?\.)??state\.(?=\d+\.(?:exp_avg|momentum_buffer|square_avg))"
    r"|.+?\.(?=\w+\.[wb]_\d+_(?:moment\d?|velocity)_\d+\Z)",  # Paddle's
    re.IGNORECASE,
)
_HEAD = """\
# Save this as {name}.yaml, say, and run `paramgen build {name}.yaml -o build`.
# C names start with the manifest's stem, or with what `name:` gives.

"""
_TAIL = """
# With no `targets`, the build is for this machine. For a board, fill these in:
# targets:
#   m4:
#     toolchain: arm-none-eabi
#     flags: -mcpu=cortex-m4 -mthumb -Os
#     budget: 256 KiB
"""
_HINTS = {
    "raw": "Plain bytes. If they are numbers, give their `dtype` and `shape`.",
    "tflite": "For an interpreter, keep only `file`, and add `kernels: tflite-micro`.",
}
_MODEL_FORMATS = "tflite", "onnx"
_MOST_REASONS = 8


def draft(files: Sequence[str], format: str | None = None) -> str:
    """The manifest's text. Relative paths stay as they are given."""
    namer = Namer()
    entries: list[str] = []
    overrides: list[str] = []
    opened = [_open(file, format) for file in files]
    model = next((each for each in opened if each.program), None)
    name, model_lines = "model", []
    if model and model.program:
        name = draft_model.manifest_name(model.source)
        model_lines = list(draft_model.lines(model.program, name, _quoted(model.source.name)))
        namer.reserve(partial(draft_model.taken_names, model.program))
    for source, found, whole, _, why_not in (each for each in opened if each is not model):
        items = sources.read(source, found)
        sources.check_usable(source, items)
        kept, excluded = _choose(items)
        names, rules = namer.name(source.stem, kept, [item.name for item in items])

        nbytes = sum(tensor_of(item).nbytes for item in kept)
        size = "" if hints_of(kept[0]).untyped else f", {nbytes:,} bytes"
        count = counted(len(kept), "tensor")
        entries.append(f"  - file: {_quoted(source.name)}  # {count}{size}")
        keys = [f"# {_HINTS[found]}"] if found in _HINTS else []
        keys = [f"# It is {whole.what}, and is embedded whole."] if whole else keys
        keys[:0] = _not_the_model(why_not) if found in _MODEL_FORMATS else []
        keys += [f"format: {found}"] if format or whole else []
        by_dtype: dict[str, list[str]] = {}
        for item in kept:
            if hints_of(item).untyped:
                by_dtype.setdefault(_holding_dtype(tensor_of(item)), []).append(names[item.name])
        # An entry's dtype would also convert typed tensors, and leave out a C source's strings.
        if all(hints_of(item).untyped for item in (items if found == "c" else kept)):
            dtype = max(by_dtype, key=lambda name: len(by_dtype[name]))
            keys.append(f"dtype: {dtype}  # holds the values as written; or float16, q15, ...")
            del by_dtype[dtype]
        for dtype, chosen in by_dtype.items():
            overrides.append(f"  - {{select: [{', '.join(map(_quoted, chosen))}], dtype: {dtype}}}")
        if excluded:
            keys.append("exclude:")
            keys += (f"  - {_quoted(p)}  # {_comment(why)}" for p, why in excluded.items())
        if rules and len(items) == 1:
            keys.append(f"name: {_quoted(names[kept[0].name])}")
        elif rules:
            keys += ["rename:  # to names that are short, and distinct in C", *_mapping(rules)]
        entries += (f"    {key}" for key in keys)
    parts = (
        model_lines,
        entries and ["tensors:", *entries],
        overrides and ["overrides:", *overrides],
    )
    body = "\n\n".join("\n".join(lines) for lines in parts if lines)
    return _HEAD.format(name=name) + body + "\n" + _TAIL


class _Opened(NamedTuple):
    source: Source
    format: str
    whole: Foreign | None  # This is set for a model that can only be embedded whole.
    program: Program | None  # This is set for a model that can run.
    why_not: str  # This says why a model cannot run.


def _open(file: str, format: str | None) -> _Opened:
    source = Source.at(file)
    detected = None if format else sources.detect(source)
    whole = detected if isinstance(detected, Foreign) and detected.is_whole_model else None
    found = "raw" if whole else sources.format_of(source, format)
    if found not in _MODEL_FORMATS:
        return _Opened(source, found, whole, None, "")
    examined = load("paramgen.cli.inspect_model:examine")(source)
    return _Opened(source, found, whole, examined.program, examined.why_not)


def _not_the_model(why_not: str) -> list[str]:
    if not why_not:
        return ["# Only its weights are here, since a manifest has one `model`."]
    reasons = [f"#   {_comment(line.strip())}" for line in why_not.split("\n")]
    more = ["#   `paramgen inspect` lists the rest."] * (len(reasons) > _MOST_REASONS)
    start = "# Only its weights are here, since it cannot run as a `model`:"
    return [start, *reasons[:_MOST_REASONS], *more]


def _choose(items: list[Item]) -> tuple[list[Item], dict[str, str]]:
    """The tensors to embed, and patterns for the others with the reason for each."""
    usable = [item for item in items if not _objection(item)]
    starts = tuple(dict.fromkeys(found[0] for t in items if (found := _OPTIMISER.match(t.name))))
    training = {item.name for item in items if item.name.startswith(starts)}
    if all(item.name in training for item in usable):
        starts, training = (), set()
    excluded = {f"{literal(start)}*": "optimiser state" for start in starts}
    for item in items:
        if item.name not in training and (why := _objection(item)):
            excluded[item.name if item.name.isprintable() else literal(item.name)] = why
    kept = [item for item in usable if item.name not in training]
    return (kept, excluded) if kept else ([t for t in items if not isinstance(t, Refused)], {})


def _objection(item: Item) -> str:
    if isinstance(item, Refused):
        return item.why
    tensor = tensor_of(item)
    if len(tensor.shape) > limits.RANK:
        return f"has more than {limits.RANK} axes; `reshape` it to embed it"
    if tensor.nbytes > limits.TENSOR_BYTES:
        return "has 4 GiB or more; `split` it to embed it"
    return ""


def _holding_dtype(tensor: Tensor) -> str:
    """The narrowest type that gives back the numbers as they are written."""
    if tensor.dtype.is_integer:
        values = arrays.load(tensor)
        low, high = int(values.min(initial=0)), int(values.max(initial=0))
        types = (dtype for dtype in DTYPES.values() if dtype.is_integer and dtype.bits >= 8)
        return next(t.name for t in types if t.range[0] <= low and high <= t.range[1])
    for _, block in arrays.blocks(tensor):
        with np.errstate(all="ignore"):
            narrow = block.astype(np.float32)
        rounded = (narrow != block) & ~np.isnan(block)
        pairs = zip(narrow[rounded], block[rounded], strict=True)
        # float32 is written with its shortest digits, or with nine.
        if any(x != float(str(near)) and x != float(f"{float(near):.9g}") for near, x in pairs):
            return "float64"
    return "float32"


def _mapping(rules: dict[str, str]) -> Iterator[str]:
    for pattern, name in rules.items():
        key = _quoted(pattern)
        if len(key) > 1000:  # YAML's limit for a key with no `?`
            yield from (f"  ? {key}", f"  : {_quoted(name)}")
        else:
            yield f"  {key}: {_quoted(name)}"


def _quoted(text: str) -> str:
    """A YAML scalar that every parser takes for this text."""
    if re.fullmatch(r"[A-Za-z_/][\w/-]*[._/][\w./-]*", text, re.ASCII):
        return text
    return '"' + _comment(text.replace("\\", "\\\\").replace('"', '\\"')) + '"'


def _comment(text: str) -> str:
    return re.sub(r"[^ -~]", lambda char: ascii(char[0])[1:-1], text)
