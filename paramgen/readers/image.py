"""Images, through Pillow: height x width, then channels if there are several."""

from __future__ import annotations

import re
import warnings
from typing import Any

import numpy as np

from paramgen import limits
from paramgen.arrays import from_array
from paramgen.errors import Error, require
from paramgen.readers.source import Source, refused
from paramgen.tensor import Tensor

# Pillow knows more formats, but reads some of them by running another program.
_FORMATS = ("PNG", "BMP", "JPEG", "GIF", "TIFF", "PPM", "WEBP")
_PIXEL_BYTES = 4  # as Pillow holds them, at most


def read(source: Source) -> list[Tensor]:
    """The pixels as stored, with a palette looked up. Several frames add a first axis."""
    pillow = require("PIL.Image", "images")
    with warnings.catch_warnings(), open(source.path, "rb") as file:
        warnings.simplefilter("ignore")  # about metadata, and about sizes, which are checked here
        try:
            image = pillow.open(file, formats=_FORMATS)
        except pillow.UnidentifiedImageError:
            raise Error(f"it is damaged, or is none of {', '.join(_FORMATS)}; convert it") from None
        except pillow.DecompressionBombError as error:
            raise Error(f"it is too large ({error}); scale it down") from None
        if image.mode in ("RGB", "RGBA", "CMYK") and any(map(_is_deep, image.tile)):
            return [refused("", "an image in 16-bit colour, which Pillow cuts to 8; use .npy")]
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
            frames.append(np.asarray(image if image.mode == mode else image.convert(mode)))
    array = np.stack(frames) if len(frames) > 1 else frames[0]
    # Pillow's true is the byte 255.
    return [from_array("", array.view(np.uint8) != 0 if mode == "1" else array)]


def _is_deep(tile: tuple[Any, ...]) -> bool:
    """Whether the decoder's arguments show samples of over 8 bits."""
    codec, *_, arguments = tile
    if codec.startswith("ppm"):
        return bool(arguments[-1] > 255)
    return re.search(r";16[BLN]", str(arguments)) is not None
