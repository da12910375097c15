"""The table of tensor options, in the order in which they act.

The manifest's validator, its JSON Schema and the manual's list all follow from this table.
"""

from __future__ import annotations

from typing import NamedTuple

from paramgen.manifest.kinds import (
    BOOLEAN,
    DTYPE_OR_STRING,
    IDENTIFIER,
    SECTION,
    TEXT,
    Kind,
    choice,
    many,
    or_none,
    then,
)
from paramgen.transforms import options
from paramgen.transforms.work import Role


class Step(NamedTuple):
    key: str
    value: Kind
    about: str
    # This names the step's `Apply` function, as module:function in this package. If it is None, the
    # option only guides another step or the tensor's placement.
    apply: str | None
    accepts: Role = Role.TENSOR  # The option is an error on a tensor with any other role.


STEPS = (
    Step("pixels", or_none(options.PIXELS), "stores an image as a display takes it", "pixels:step"),
    Step(
        "shape",
        options.SHAPE,
        "the shape of a source that has none; on any other, a check",
        "shape_steps:shape",
        Role.TENSOR | Role.KERNEL_CONSTANT | Role.RECORDS | Role.STRINGS,
    ),
    Step(
        "reshape",
        or_none(options.SHAPE),
        "a new shape for the same elements",
        "shape_steps:reshape",
        Role.TENSOR | Role.KERNEL_CONSTANT,
    ),
    Step(
        "fold_batchnorm",
        or_none(options.BATCHNORM),
        "the BatchNorm to merge into these weights and their bias",
        "fold_step:fold_batchnorm",
    ),
    Step(
        "split",
        or_none(options.SPLIT),
        "cuts it into tensors named NAME.piece",
        "shape_steps:split",
        Role.TENSOR | Role.KERNEL_CONSTANT,
    ),
    Step(
        "flip",
        or_none(many(options.AXIS)),
        "the axes to reverse",
        "shape_steps:flip",
        Role.TENSOR | Role.BLOB,
    ),
    Step("range", or_none(options.RANGE), "the least and greatest value allowed", "checks:within"),
    Step(
        "dtype", DTYPE_OR_STRING, "the element type; by default the source's", "value_steps:dtype"
    ),
    Step(
        "quantize",
        or_none(options.QUANTIZE),
        "stores integers with a scale and a zero point",
        "value_steps:quantize",
    ),
    Step("rounding", choice("away", "even", "truncate"), "for integers; by default away", None),
    Step(
        "overflow", choice("error", "saturate"), "for values out of range; by default error", None
    ),
    Step(
        "monotonic",
        or_none(choice("increasing", "decreasing", "nondecreasing", "nonincreasing")),
        "the order that the values must have along the last axis",
        "checks:monotonic",
    ),
    Step(
        "pad",
        or_none(many(options.PAD)),
        "lengthens axes with zeros",
        "shape_steps:pad",
        Role.TENSOR | Role.BLOB,
    ),
    Step("layout", or_none(TEXT), "FROM -> TO, such as oihw -> ohwi", "layout:step"),
    Step(
        "kernel_sums",
        or_none(options.KERNEL_SUMS),
        "adds NAME.kernel_sums to a dense layer's bias, as CMSIS-NN needs on Helium",
        "kernel_sums:step",
    ),
    Step("palette", or_none(options.PALETTE), "stores indices into a table", "palette:step"),
    Step("compress", or_none(choice("gzip")), "compresses a blob", "compress:step", Role.BLOB),
    Step(
        "axes",
        then(BOOLEAN, lambda wanted, _: wanted or None),
        "declares the array with its axes, so that C reads it as name[i][j]",
        "shape_steps:axes",
    ),
    Step("unit", or_none(TEXT), "of the values, for the header and the report", None, Role.ANY),
    Step("doc", or_none(TEXT), "what it is, for the header and the report", None, Role.ANY),
    Step("align", options.ALIGN, "a power of two; by default 16, and 1 on AVR", None, Role.ANY),
    Step("section", or_none(SECTION), "the linker section", None, Role.ANY),
    Step("keep", BOOLEAN, "keeps it under --gc-sections even if it is unused", None, Role.ANY),
    Step("symbol", IDENTIFIER, "the whole C name", None, Role.ANY),
)
