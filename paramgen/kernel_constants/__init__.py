"""`kernels:` on an entry: its tensors become the constants that a kernel library's calls need."""

from __future__ import annotations

from collections.abc import Callable

from paramgen import sources
from paramgen.core.errors import Error
from paramgen.core.items import Contents, Item
from paramgen.core.late import load
from paramgen.core.tensor import Tensor
from paramgen.manifest.model import Entry, Options
from paramgen.sources.source import Source

Read = Callable[[], list[Item]]  # what the entry has without `kernels`
OptionsOf = Callable[[str], Options]  # the entry's for a tensor, after the target's overrides

# From the manifest's spelling to the module here that has an `expand` like the one below.
KERNELS = {
    "cmsis-nn": "cmsis_nn",
    "cmsis-dsp-biquad": "biquad",
    "tflite-micro": "tflite_micro",
}


def expand(entry: Entry, source: Source | None, read: Read, options_of: OptionsOf) -> Contents:
    """What an entry with `kernels` brings. No later step converts these tensors."""
    assert entry.kernels is not None
    expander = load(f"{__name__}.{KERNELS[entry.kernels]}:expand")
    contents: Contents = expander(entry, source, read, options_of)
    return contents


def check_tflite(entry: Entry, source: Source) -> None:
    named = entry.format or ("raw" if entry.reading.stored_as else None)
    if (format := sources.format_of(source, named)) != "tflite":
        raise Error(
            f"`kernels: {entry.kernels}` takes a .tflite model, but {source.name} is read as "
            f"{format}; correct `format`, or convert the model to TensorFlow Lite",
            entry.at.get("format"),
        )


def refuse_conversion(tensor: Tensor, options: Options) -> None:
    """A kernel's constants depend on one another, so converting one would make the rest wrong."""
    if options["quantize"] or options["dtype"] not in (None, tensor.dtype):
        key = "quantize" if options["quantize"] else "dtype"
        raise Error(
            f"this `{key}` would change {tensor.name!r}, which `kernels` worked out together with "
            "other constants; remove it, or `exclude` those tensors from the override",
            options.at[key],
        )
