"""The `pixels` step: an image in the form that a display takes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from paramgen.core import arrays
from paramgen.core.arrays import Array
from paramgen.core.dtypes import UINT8
from paramgen.core.errors import Error
from paramgen.core.items import Hints
from paramgen.core.tensor import Layout, show_shape
from paramgen.transforms.options import Pixels
from paramgen.transforms.work import Work, each


@each("pixels")
def step(work: Work) -> Work:
    how: Pixels = work.options["pixels"]
    picture, layout = _picture(work), None
    if how.format != "argb8888" or how.background:
        picture = _opaque(picture, how)
    if how.format.startswith("mono"):
        layout = Layout(how.format, picture.shape[:-1])
        for key in "flip", "split", "pad", "layout":
            if work.options[key] is not None:
                raise Error(f"`{key}` would move bytes of 8 pixels each; edit the image instead")
    tensor = arrays.from_array(work.name, _FORMATS[how.format](picture))
    return work._replace(tensor=replace(tensor, layout=layout), hints=Hints())


def _picture(work: Work) -> Array:
    """Red, green, blue and alpha along the last axis."""
    if work.hints.picture:
        return arrays.load(work.hints.picture())
    tensor = work.tensor
    is_colour = len(tensor.shape) in (3, 4) and tensor.shape[-1] in (3, 4)
    if tensor.dtype != UINT8 or tensor.encoding or not (is_colour or len(tensor.shape) == 2):
        raise Error(
            f"it is {tensor.dtype} {show_shape(tensor.shape)}, but `pixels` takes an image file, "
            "or uint8 of height x width with none, 3 or 4 channels; remove it, or name an image"
        )
    samples = arrays.load(tensor) if is_colour else arrays.load(tensor)[..., None]
    picture = np.full((*samples.shape[:-1], 4), 255, np.uint8)
    picture[..., : max(3, samples.shape[-1])] = samples
    return picture


def _opaque(picture: Array, how: Pixels) -> Array:
    """The picture laid over its background."""
    if picture[..., 3].min(initial=255) == 255:
        return picture
    alpha = picture[..., 3:].astype(np.uint16)
    background = np.array(how.background or (0, 0, 0), np.uint16)
    shown = np.full_like(picture, 255)
    shown[..., :3] = (picture[..., :3] * alpha + background * (255 - alpha) + 127) // 255
    if how.background is None and alpha.any() and not _FORMATS[how.format](shown).any():
        raise Error(
            "it is dark on a transparent ground, so nothing would show over black; give "
            f"`pixels: {{format: {how.format}, background: white}}`"
        )
    return shown


def _rgb565(picture: Array) -> Array:
    red, green, blue = (picture[..., channel].astype(np.uint16) for channel in range(3))
    return np.asarray(red >> 3 << 11 | green >> 2 << 5 | blue >> 3)


def _grey(picture: Array) -> Array:
    """Luma by ITU-R BT.601, with weights in 16 bits."""
    red, green, blue = (picture[..., channel].astype(np.uint32) for channel in range(3))
    return np.asarray((19595 * red + 38470 * green + 7471 * blue + 32768) >> 16, np.uint8)


_FORMATS: dict[str, Callable[[Array], Array]] = {
    "rgb565": _rgb565,
    "rgb565_swapped": lambda picture: _rgb565(picture).byteswap(),
    "rgb888": lambda picture: picture[..., :3],
    "argb8888": lambda picture: picture.take([2, 1, 0, 3], axis=-1).view("<u4")[..., 0],
    "gray8": _grey,
    "mono": lambda picture: np.packbits(_grey(picture) >= 128, axis=-1),
    "mono_pages": lambda picture: np.packbits(_grey(picture) >= 128, axis=-2, bitorder="little"),
}
