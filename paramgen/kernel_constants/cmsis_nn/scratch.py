"""How much scratch CMSIS-NN's kernels take. The generated C asks the library too, as it runs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

_HELIUM_CHANNELS = 124  # that its depthwise kernel works on at once


def nbytes(facts: Mapping[str, Any], helium: bool) -> int:
    """For a layer with these macros. Without Helium, it suits cores with and without DSP."""
    kernel = facts["kernel"]
    if "avgpool" in kernel:
        return 0 if helium else 4 * int(facts["input_c"])
    if "wrapper" not in kernel:
        return 0
    taps: int = facts["filter_h"] * facts["filter_w"]
    channels: int = facts["input_c"]
    padding = max(facts["padding_h"], facts["padding_w"])
    is_dilated = max(facts["dilation_h"], facts["dilation_w"]) > 1
    is_int16 = kernel.endswith("s16")

    def patches(depth: int) -> int:
        """Helium keeps four patches of the input, and other cores two that are widened."""
        if not helium:
            return 2 * 2 * _rounded_up(depth, 4)
        return 4 * _rounded_up(depth * (2 if is_int16 else 1), 16)

    if "convolve" in kernel:
        is_pointwise = taps == 1 and not (padding or is_dilated) and facts["filter_c"] == channels
        return 0 if is_pointwise and helium and not is_int16 else patches(taps * channels)
    outputs: int = facts["output_c"]
    if helium and kernel.endswith("s8") and channels == 1 < outputs:
        return patches(taps) + taps * outputs  # It is turned into a convolution.
    if outputs != channels or is_dilated:
        return 0
    if helium:
        return 8 * channels * taps + 8 if is_int16 else 4 * _HELIUM_CHANNELS * taps
    is_3x3 = facts["filter_h"] == facts["filter_w"] == 3 and padding <= 1
    return 0 if is_3x3 and kernel.endswith("s8") else 2 * channels * taps


def _rounded_up(number: int, multiple: int) -> int:
    return number + -number % multiple
