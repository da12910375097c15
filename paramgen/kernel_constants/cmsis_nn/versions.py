"""C that keeps a wrong CMSIS-NN, or a wrong one of its kernels, out of a program."""

from __future__ import annotations

# The library has no version macro, so each check names something that came with the version.
_FIRST_IN = {6: "cmsis_nn_bias_data", 7: "&arm_fully_connected_per_channel_s8"}

# On Helium, the kernel that a layer must use in place of the library's own choice.
_GENERAL_CONVOLUTION = """\
/* arm_convolve_{variant}, called as the wrapper is. It may need more scratch than the wrapper. */
#define PARAMGEN_CONVOLVE_{upper}(ctx, params, quant, in_dims, in, w_dims, w, b_dims, b, \\
                             dims, out) \\
    ((ctx)->size < arm_convolve_{variant}_get_buffer_size(in_dims, w_dims) \\
         ? ARM_CMSIS_NN_ARG_ERROR \\
         : arm_convolve_{variant}(ctx, params, quant, in_dims, in, w_dims, w, b_dims, b, \\
                           {upscaling}dims, out))
"""
NO_KERNEL = "(*no_int4_kernel_is_right_for_this_layer_on_helium__use_int8_weights)"


def needs_version(major: int, why: str, only_on_helium: bool = False) -> str:
    """`why` becomes a part of the name that the compiler's error shows."""
    condition = "defined(__has_include)" + " && defined(__ARM_FEATURE_MVE)" * only_on_helium
    name = f"paramgen_needs_cmsis_nn_{major}_for_{why}"
    return f"""#if {condition}
#if __has_include("arm_nnfunctions.h")
#include "arm_nnfunctions.h"
extern const char {name}[sizeof({_FIRST_IN[major]})];
#endif
#endif
"""


def general_convolution(variant: str) -> str:
    """The definition of PARAMGEN_CONVOLVE_S8 or PARAMGEN_CONVOLVE_S4."""
    upscaling = "NULL, " * (variant == "s8")
    return _GENERAL_CONVOLUTION.format(variant=variant, upper=variant.upper(), upscaling=upscaling)
