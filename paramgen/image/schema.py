"""A pack's schema: a fingerprint of all that compiled code may rely on.

Firmware in the field holds these numbers, so the text that is hashed must never change for a
manifest that already builds.
"""

from __future__ import annotations

from collections.abc import Iterator

from paramgen.core.late import hashlib
from paramgen.plan.model import Placed, Plan
from paramgen.plan.names import is_value, size_macros


def tensor_macros(placed: Placed, number: int) -> Iterator[str]:
    """The header's lines that give a tensor's id and sizes."""
    yield f"#define {placed.symbol.upper()}_ID {number}"
    for name, value in size_macros(placed.symbol, placed.tensor, placed.is_blob):
        yield f"#define {name} {value}"
    for suffix, companion in placed.companions.items():
        if not is_value(suffix):
            yield f"#define {companion.symbol.upper()}_COUNT {companion.tensor.count}"


def schema(plan: Plan) -> int:
    """Neither the values nor the length of a blob or of strings are a part of it."""
    lines: list[str] = [plan.facts.byteorder, plan.target.lookup]
    for number, placed in enumerate(plan.tensors):
        tensor = placed.tensor
        layout = tensor.layout and (tensor.layout.name, *tensor.layout.logical_shape)
        parts = [(part, array.dtype.name) for part, array in sorted(tensor.parts.items())]
        lines.append(
            ascii((tensor.name, tensor.dtype.name, placed.align, layout, tensor.axis, parts))
        )
        lines += sorted(tensor_macros(placed, number))
        lines += (ascii((f.name, f.dtype.name, f.shape, f.offset)) for f in placed.fields)
        if pixels := placed.work.options["pixels"]:
            lines.append(pixels.format)
    lines += (ascii((macro.name, macro.text)) for macro in plan.macros)
    if plan.network:
        lines.append(plan.network.program.fingerprint)
    return int.from_bytes(hashlib.sha256("\n".join(lines).encode()).digest()[:4], "big")
