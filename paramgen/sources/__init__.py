"""The table of file formats, and the one way in to their readers."""

from __future__ import annotations

import errno
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from paramgen.core import limits
from paramgen.core.errors import Error, blame, nearest
from paramgen.core.items import Item, Refused, named
from paramgen.core.late import Late, load
from paramgen.manifest.model import Entry
from paramgen.manifest.reading import READING
from paramgen.sources import detection
from paramgen.sources.detection import C_ARRAY, NUMBERS, Foreign, has_suffix, starts_like
from paramgen.sources.source import Source


class Format(NamedTuple):
    suffixes: str  # with spaces between them
    reader: str  # module:function in this package, imported when first needed
    side_files: bool = False
    signature: bytes = b""  # a pattern for a file's start, tried when its suffix says nothing
    keys: str = ""  # The reader uses these fields of `Reading`, which have spaces between them.


_TORCH = (  # the legacy format's magic number, or the first member of an archive
    rb"\x80[\x02-\x05].{,9}\x8a\x0a\x6c\xfc\x9c\x46"
    rb"|PK\x03\x04.{26}[^\0]*/(?:data\.pkl|data/0|data/weights/|code/__torch__)"
)
_INDEX = rb'\{.{,200}"weight_map": *\{'

_TEXT_KEYS = "columns header decimal radix cells dtype quantizes"

FORMATS = {
    "npy": Format(".npy", "plain.npy:read", signature=rb"\x93NUMPY"),
    "npz": Format(".npz", "plain.npz:read", signature=rb"PK\x03\x04.{26}[^\0]*\.npy"),
    "safetensors": Format(".safetensors", "models.safetensors:read", signature=rb'.{4}\0{4}\{"'),
    "sharded": Format(".index.json", "models.sharded:read", side_files=True, signature=_INDEX),
    "tflite": Format(".tflite .lite", "models.tflite:read", signature=rb".{4}TFL3"),
    "onnx": Format(".onnx", "models.onnx:read", side_files=True),
    "onnx_tensor": Format(".pb", "models.onnx:read_tensor", side_files=True),
    "pytorch": Format(".pt .pth .ckpt .pth.tar", "models.pytorch:read", signature=_TORCH),
    "keras": Format(".h5 .hdf5 .keras", "models.keras:read", signature=rb"\x89HDF"),
    "gguf": Format(".gguf", "models.gguf:read", signature=rb"GGUF"),
    "tvm": Format(".params", "models.tvm:read", signature=rb"\xb7\x9c\x04\x05\x4f\x8d\xe5\xf7"),
    "pnnx": Format(".param", "models.pnnx:read", side_files=True),
    "openvino": Format(".xml", "models.openvino:read", side_files=True),
    "paddle": Format(".pdparams", "models.paddle:read"),
    "pickle": Format(".pkl .pickle", "plain.plain_pickle:read"),
    "matlab": Format(".mat", "plain.matlab:read", signature=rb"MATLAB \d\.\d MAT-file"),
    "pack": Format(".pack", "plain.pack:read", signature=rb"PGGP"),
    "json": Format(".json", "tables.json:read"),
    "wav": Format(".wav", "media.wav:read", signature=rb"(?:RIFF|RF64|BW64).{4}WAVE"),
    "image": Format(
        ".png .bmp .jpg .jpeg .gif .tif .tiff .pbm .pgm .ppm .webp", "media.image:read"
    ),
    "workbook": Format(".xlsx .xlsm", "tables.workbook:read", keys="columns header sheet cells"),
    "fcf": Format(".fcf", "tables.fcf:read"),
    "coe": Format(".coe", "tables.coe:read", keys="dtype"),
    "c": Format(
        ".c .h .cc .cpp .cxx .hh .hpp .hxx .ino",
        "c.c_source:read",
        side_files=True,
        signature=C_ARRAY,
        keys="defines include_dirs dtype",
    ),
    "text": Format(".csv .tsv .txt .mem", "tables.text:read", signature=NUMBERS, keys=_TEXT_KEYS),
    "raw": Format(
        ".raw .bin .dat", "plain.raw:read", keys="offset stored_as byteorder dtype shape quantizes"
    ),
}
_MISFITS = ValueError, LookupError, ArithmeticError, RecursionError, EOFError, OSError, struct.error
# Suffixes that give way to other formats if the file starts like one of them.
_AMBIGUOUS = {
    ".bin": ["pytorch"],
    ".dat": ["text"],
    ".json": ["sharded"],
    ".mat": ["keras", "text"],  # Octave and `save -ascii` write these
    ".pkl .pickle": ["pytorch", "npy", "npz"],
}


def format_named(spelling: str) -> str:
    """The format that a user means by its name or by one of its suffixes: `text`, `CSV`."""
    word = spelling.strip().lower().removeprefix(".")
    for name, row in FORMATS.items():
        if word == name or f".{word}" in row.suffixes.split():
            return name
    raise Error(f"unknown format {spelling!r}; {nearest(word, FORMATS)}")


def format_of(source: Source, format: str | None = None) -> str:
    """The given format, or the one that the file's suffix or, failing that, its start shows."""
    if format is not None:
        return format_named(format)
    found = detect(source)
    if isinstance(found, Foreign):
        raise Error(f"{source.name}: {found}")
    return found


def detect(source: Source) -> str | Foreign:
    """A file's format, or what it is if that is a known format which is not read."""
    start = detection.start_of(source)
    by_suffix = next((n for n, row in FORMATS.items() if has_suffix(source, row.suffixes)), None)
    if foreign := detection.foreign_by_contents(source, start, by_suffix is not None):
        return foreign
    others = next((n for suffix, n in _AMBIGUOUS.items() if has_suffix(source, suffix)), [])
    for name in others if by_suffix else FORMATS:
        if starts_like(start, FORMATS[name].signature):
            return name
    if by_suffix == "c" and detection.is_bare_table(start):
        return "text"
    if by_suffix == "raw" and source.reading.dtype and detection.is_readable_text(start):
        if has_suffix(source, ".dat"):
            return "text"
        if starts_like(start, NUMBERS):
            raise Error(
                f"{source.name}: its suffix says bytes, but it holds numbers as text; give "
                "`format: text` for the numbers, or `format: raw` for the characters' codes"
            )
    if found := by_suffix or detection.foreign_by_suffix(source):
        return found
    raise Error(
        f"{source.name}: neither its suffix nor its contents show a known format; give `format:`, "
        f"one of {', '.join(FORMATS)} (`raw` takes the bytes as they are)"
    )


def read(source: Source, format: str | None = None) -> list[Item]:
    """A file's items in its own order, under distinct names, with their bytes still unread."""
    format = format_of(source, format)
    reader = load(f"{__name__}.{FORMATS[format].reader}")
    with parsing(source, format):
        items: list[Item] = reader(source)
        check_count(len(items))
    return distinct(items, source.stem)


@contextmanager
def parsing(source: Source, format: str) -> Iterator[None]:
    """Report whatever goes wrong inside as a fault of this file."""
    with blame(None, source.name):
        if not source.size and format != "raw":
            raise Error("the file is empty; copy or export it again")
        try:
            yield
        except Exception as error:
            if not _shows_damage(error):
                raise
            cause = f"{type(error).__name__}: {str(error)[:200]}".removesuffix(": ")
            raise Error(
                f"it cannot be read as {format} ({cause}); it is damaged or truncated, so copy "
                "or export it again, or it has another format, which `format:` can name"
            ) from error


def _shows_damage(error: Exception) -> bool:
    """Whether bad content explains an exception, rather than this machine or a bug of ours.

    A damaged file makes a library's parser raise almost anything. Our own code meets it as a
    number or a key that does not fit.
    """
    if isinstance(error, Error | MemoryError | ImportError):
        return False
    if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
        return False
    *_, (frame, _) = Late("traceback").walk_tb(error.__traceback__)
    is_ours = frame.f_globals.get("__name__", "").startswith("paramgen.")
    return not is_ours or isinstance(error, _MISFITS)


def check_heeded(entry: Entry, keys: str, read_as: str) -> None:
    """Refuse any key for reading a file that is not in `keys`, a list with spaces."""
    for key in READING:
        if key in entry.at and key not in keys.split():
            raise Error(
                f"`{key}` does not apply to {entry.file}, which is read as {read_as}; "
                "remove it, or set `format`",
                entry.at[key],
            )


def check_count(count: int) -> None:
    if count > limits.TENSORS:
        raise Error(f"it holds {count:,} tensors, and the limit is {limits.TENSORS:,}; split it")


def check_usable(source: Source, items: list[Item]) -> None:
    """Refuse a file in which nothing can be embedded, with the first reason."""
    if not items:
        raise Error(f"{source.name}: it holds no tensors; `format: raw` embeds the file itself")
    first = items[0]
    if isinstance(first, Refused) and all(isinstance(item, Refused) for item in items):
        raise Error(f"{source.name}: nothing in it can be embedded: {first.name!r} is {first.why}")


def touch_side_files(source: Source, format: str | None = None) -> None:
    """Make `source.inputs.used` name every file that reading this one opens."""
    if FORMATS[format_of(source, format)].side_files:
        read(source, format)


def distinct(items: list[Item], stem: str) -> list[Item]:
    """Name unnamed items by their position, and number the later ones that share a name."""
    taken = {item.name for item in items}
    if len(taken) == len(items) and "" not in taken:
        return items
    seen: set[str] = set()
    repeats: dict[str, int] = {}
    result = []
    for place, item in enumerate(items):
        if item.name and item.name not in seen:
            seen.add(item.name)
            result.append(item)
            continue
        name = base = item.name or (stem if len(items) == 1 else f"tensor_{place}")
        while name in taken:
            repeats[base] = repeats.get(base, 0) + 1
            name = f"{base}_{repeats[base]}"
        taken.add(name)
        result.append(named(item, name))
    return result
