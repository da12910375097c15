"""The definition of the `model` key."""

from __future__ import annotations

from paramgen.core import limits
from paramgen.core.dtypes import DTYPES
from paramgen.manifest import kinds
from paramgen.manifest.kinds import SECTION, TEXT, choice, integer, many, record, table, then
from paramgen.manifest.model import ModelFile
from paramgen.manifest.reading import PATH

MODEL = record(
    {
        "file": (PATH, "a .tflite or .onnx file, relative to the manifest"),
        "kernels": (choice("builtin", "cmsis-nn"), "what computes the layers; default builtin"),
        "section": (kinds.or_none(SECTION), "the linker section for its weights"),
        "dtype": (
            then(choice("float32", "float16"), lambda name, _: DTYPES[name]),
            "how float weights are stored; default: as in the file",
        ),
        "input_shapes": (
            table(TEXT, many(integer(1, limits.TENSOR_BYTES))),
            "the shape of each input that the file leaves open, by its name",
        ),
    },
    lambda values, at: ModelFile(at, **values),
    ("file",),
)
