"""Numbers on the command line: the addresses that users type, and a tensor's values."""

from __future__ import annotations

import json
import re
import sys
from argparse import ArgumentTypeError
from collections.abc import Iterator
from itertools import accumulate
from operator import mul

from paramgen.cli.table import printable
from paramgen.core import strings
from paramgen.core.items import Item, tensor_of
from paramgen.core.late import arrays, load, np
from paramgen.core.tensor import Tensor


def address(text: str) -> int:
    try:
        return int(text, 0)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is no address; write it as 0x08000000") from None


def print_values(item: Item, as_json: bool) -> None:
    """A line for each row, or for each element of a vector; or else JSON's nested lists."""
    tensor = tensor_of(item)
    if tensor.dtype.kind == "string":
        texts = strings.decoded(b"".join(tensor.data()))
        print(json.dumps(texts) if as_json else "\n".join(map(printable, texts)))
        return
    if tensor.layout and tensor.layout.name.startswith("records_"):
        note = "a pack holds no fields, so these are bytes; `paramgen verify` checks their values"
        print(f"paramgen: note: {note}", file=sys.stderr)
    tensor = load("paramgen.transforms.convert:real_values")(tensor)
    shape = tensor.shape
    if not tensor.count:
        sys.stdout.write("[]\n" * as_json)
        return
    width = shape[-1] if len(shape) > 1 else 1
    # This is the number of elements in a JSON list at each depth, from the innermost.
    lists = list(accumulate(reversed(shape), mul))
    done = 0
    sys.stdout.write("[" * len(shape) * as_json)
    for words in _words(tensor, as_json):
        ends = [", "] * len(words)
        if as_json:
            for depth, size in enumerate(lists, 1):
                for at in range((-done - 1) % size, len(words), size):
                    ends[at] = f"{']' * depth},\n{'[' * depth}"
        else:
            for at in range((-done - 1) % width, len(words), width):
                ends[at] = "\n"
        done += len(words)
        if done == tensor.count:
            ends[-1] = "]" * len(shape) * as_json + "\n"
        sys.stdout.write("".join(map(str.__add__, words, ends)))


def _words(tensor: Tensor, as_json: bool) -> Iterator[list[str]]:
    """Floats get the fewest digits that give the same value in their own type."""
    for _, block in arrays.blocks(tensor):
        if as_json and block.dtype.kind == "c":
            pairs = zip(block.real.astype(str), block.imag.astype(str), strict=True)
            yield [re.sub("-?inf|nan", "null", f"[{real}, {imag}]") for real, imag in pairs]
        elif as_json and block.dtype.kind == "f":
            yield np.where(np.isfinite(block), block.astype(str), "null").tolist()
        else:
            numbers = block.astype(np.uint8) if block.dtype.kind == "b" else block
            yield [word.strip("()") for word in numbers.astype(str).tolist()]
