"""Operators that pick their outputs from a table, from a list of indices or from an image."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil, floor, prod

import numpy as np

from paramgen.network.graph import Operator
from paramgen.network.lowering.builder import Builder
from paramgen.network.lowering.float_elements import check_floats
from paramgen.network.lowering.operands import element_type
from paramgen.network.program import Field, Table

_ONE = 1 << 10  # a whole pixel in kernels/resize_bilinear.c


def look_up(builder: Builder, operator: Operator) -> None:
    """The second operand has a result for each bit pattern of the first."""
    source, table = operator.input(0), operator.input(1)
    builder.call(
        "lookup",
        input=builder.read(source),
        output=builder.write(operator.output),
        table=builder.store("table", table.elements(), table.type),
        count=source.size,
    )
    builder.may_overlap(source, operator.output)


def take(builder: Builder, operator: Operator) -> None:
    source, indices, axis = operator.input(0), operator.input(1), operator.settings.axis
    builder.call(
        "take",
        element_type(indices, allowed=("int16", "int32", "int64")),
        input=builder.read(source),
        indices=builder.read(indices),
        output=builder.write(operator.output),
        outer=prod(source.shape[:axis]),
        choices=source.shape[axis],
        count=indices.size,
        slice_bytes=source.dtype.nbytes(prod(source.shape[axis + 1 :])),
    )


def resample(builder: Builder, operator: Operator) -> None:
    _resample(builder, operator, operator.settings.samples, operator.settings.blends)


def resize_bilinear(builder: Builder, operator: Operator) -> None:
    """For float32, with the samples where TensorFlow Lite puts them."""
    check_floats(operator.input())
    settings, samples = operator.settings, []
    for old, new in zip(operator.input().shape[1:3], operator.output.shape[1:3], strict=True):
        step = (old - 1) / (new - 1) if settings.align_corners and new > 1 else old / new
        centre = settings.half_pixel_centers / 2
        samples.append(np.clip((np.arange(new) + centre) * step - centre, 0, old - 1).tolist())
    _resample(builder, operator, samples, blends=True)


def _resample(
    builder: Builder, operator: Operator, samples: Sequence[Sequence[float]], blends: bool
) -> None:
    source, result = operator.input(), operator.output
    (batches, old_height, old_width, depth), (_, height, width, _) = source.shape, result.shape
    fields: dict[str, Field] = {"input": builder.read(source), "output": builder.write(result)}
    if not blends:
        kernel, c_type = "resize_nearest", "pg_size"
    elif source.type == "float32":
        kernel, c_type = "resize_float", "pg_neighbours"
        fields["shares"] = builder.store("table", np.concatenate(samples) % 1, "float32")
    else:
        element_type(source, result, allowed=("int8",))
        kernel, c_type = "resize_bilinear", "pg_blend"

    def entry(place: float) -> Field:
        numbers = floor(place), ceil(place), round(place % 1 * _ONE)
        return numbers[: 2 if source.type == "float32" else 3] if blends else numbers[0]

    builder.call(
        kernel,
        **fields,
        rows=Table(c_type, tuple(map(entry, samples[0]))),
        columns=Table(c_type, tuple(map(entry, samples[1]))),
        sizes={
            "batches": batches,
            "input_height": old_height,
            "input_width": old_width,
            "height": height,
            "width": width,
            "pixel_bytes": source.dtype.nbytes(depth),
        },
    )
