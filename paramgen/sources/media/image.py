"""Images, through Pillow: height x width, then channels if there are several."""

from __future__ import annotations

import re
import warnings
from functools import partial
from typing import Any

import numpy as np

from paramgen.core import limits
from paramgen.core.arrays import Array, from_array
from paramgen.core.errors import Error
from paramgen.core.items import Hinted, Hints, Item, Refused
from paramgen.core.late import Late
from paramgen.core.tensor import Tensor
from paramgen.sources import parsing
from paramgen.sources.source import Source

# Pillow knows more formats, but reads some of them by running another program.
_FORMATS = ("PNG", "BMP", "JPEG", "GIF", "TIFF", "PPM", "WEBP")
_PIXEL_BYTES = 4  # as Pillow holds them, at most
# TIFF's tags.
_BITS, _COMPRESSION, _PHOTOMETRIC, _ORIENTATION = 258, 259, 262, 274
_SAMPLES, _EXTRA, _SAMPLE_FORMAT = 277, 338, 339


def read(source: Source) -> list[Item]:
    """The pixels as stored, with a palette looked up. Several frames add a first axis."""
    pillow = Late("PIL.Image", "images")
    with warnings.catch_warnings(), open(source.path, "rb") as file:
        warnings.simplefilter("ignore")  # about metadata, and about sizes, which are checked here
        try:
            image = pillow.open(file, formats=_FORMATS)
        except pillow.UnidentifiedImageError:
            raise Error(f"it is damaged, or is none of {', '.join(_FORMATS)}; convert it") from None
        except pillow.DecompressionBombError as error:
            raise Error(f"it is too large ({error}); scale it down") from None
        mode = image.mode
        if mode in ("P", "PA"):
            mode = "RGBA" if mode == "PA" or "transparency" in image.info else "RGB"
        frames, pixels = [], 0
        for frame in range(1 if image.format == "MPO" else getattr(image, "n_frames", 1)):
            image.seek(frame)
            pixels += image.width * image.height
            if pixels * _PIXEL_BYTES > limits.DECOMPRESSED_BYTES:
                limit = limits.DECOMPRESSED_BYTES // _PIXEL_BYTES
                raise Error(f"it has more than the limit of {limit:,} pixels; scale it down")
            if why := _objection(image):
                return [Refused("", why)]
            frames.append(_samples(image, mode))
            if (frames[-1].shape, frames[-1].dtype) != (frames[0].shape, frames[0].dtype):
                return [Refused("", "made of pages of several sizes or depths; save each alone")]
    tensor = from_array("", np.stack(frames) if len(frames) > 1 else frames[0])
    return [Hinted(tensor, Hints(picture=partial(_picture, source, len(frames))))]


def _picture(source: Source, count: int) -> Tensor:
    """The frames as a viewer shows them: upright, in 8 bits each of red, green, blue and alpha."""
    pillow, operations = Late("PIL.Image", "images"), Late("PIL.ImageOps", "images")
    frames = []
    with parsing(source, "image"), warnings.catch_warnings(), open(source.path, "rb") as file:
        warnings.simplefilter("ignore")
        image = pillow.open(file, formats=_FORMATS)
        for frame in range(count):
            image.seek(frame)
            upright = operations.exif_transpose(image)
            if image.mode.startswith("I;16") or (image.mode == "I" and image.format != "TIFF"):
                grey = np.asarray(upright)  # Pillow would clip these to 8 bits, not scale them
                alpha = 255 * (grey != image.info.get("transparency", -1))
                upright = pillow.fromarray(np.dstack([grey >> 8, alpha]).astype(np.uint8))
            elif image.mode in ("I", "F"):
                raise Error("its samples have no fixed white; save it with 8 or 16 bits")
            frames.append(np.asarray(upright.convert("RGBA")))
        return from_array("", np.stack(frames) if count > 1 else frames[0])


def _objection(image: Any) -> str:
    """Why Pillow would not give this frame's stored samples, if it would not."""
    tags = getattr(image, "tag_v2", {})
    is_deep = any(map(_is_deep, image.tile)) or max(tags.get(_BITS, [8])) > 8
    if is_deep and len(image.getbands()) > 1:
        return "an image in 16-bit colour, which Pillow cuts to 8; use .npy"
    if re.match(r"BGRA?;1[56]", _packing(image)):
        return "an image of 16 bits for each pixel, which Pillow scales; save it with 24"
    if image.format != "TIFF":
        return ""
    if (turn := image.getexif().get(_ORIENTATION, 1)) != 1:
        return f"a TIFF with orientation {turn}, stored otherwise than it is shown; save it upright"
    if image.mode != "P" and tags.get(_SAMPLES, 1) != len(image.getbands()):
        return "a TIFF with extra samples, which Pillow drops; save it as PNG or .npy"
    if tags.get(_PHOTOMETRIC) in (6, 8) or 1 in tags.get(_EXTRA, ()):
        return "a TIFF in YCbCr, Lab or premultiplied colour; save it as plain RGB or RGBA"
    if image.mode in ("I", "F") and image.tag_v2.prefix == b"MM" and tags.get(_COMPRESSION, 1) != 1:
        return "a compressed big-endian TIFF, which Pillow misreads; save it uncompressed"
    return ""


def _packing(image: Any) -> str:
    """Pillow's name for how the samples are stored, such as `L;4I`: grey, 4 bits, inverted."""
    arguments = image.tile[0][-1] if image.tile else ""
    return str(arguments[0] if isinstance(arguments, tuple) else arguments)


def _samples(image: Any, mode: str) -> Array:
    """A frame's stored samples. Pillow scales, inverts and casts some of them for display."""
    packing, tags = _packing(image), getattr(image, "tag_v2", {})
    tile: Any = image.tile[0] if image.tile else ("",)
    if image.format != "TIFF" and image.mode != mode:
        return np.asarray(image.convert(mode))
    if image.mode in ("P", "PA"):
        return np.asarray(image.convert("RGBA" if mode == "RGBA" else "RGB"))
    samples = np.asarray(image)
    grey = re.fullmatch(r"[1L];([24]?)(I?)R?", packing)
    if image.mode == "1":  # Pillow's true is the byte 255
        return np.asarray((samples.view(np.uint8) != 0) ^ bool(grey and grey[2]))
    if grey and (grey[1] or grey[2]):
        samples = (~samples if grey[2] else samples) // (255 // (2 ** int(grey[1] or 8) - 1))
    elif tile[0].startswith("ppm"):  # scaled up from the file's maxval, so nothing was lost
        full = 65535 if image.mode == "I" else 255
        samples = np.rint(samples * (tile[-1][-1] / full)).astype(samples.dtype)
    stored = tags.get(_SAMPLE_FORMAT, [1])[0], *tags.get(_BITS, [0])[:1]
    return samples.view({(2, 8): np.int8, (1, 32): np.uint32}.get(stored, samples.dtype))


def _is_deep(tile: tuple[Any, ...]) -> bool:
    """Whether the decoder's arguments show samples of over 8 bits."""
    codec, *_, arguments = tile
    if codec.startswith("ppm"):
        return isinstance(arguments, tuple) and arguments[-1] > 255
    return re.search(r";16[BLN]", str(arguments)) is not None
