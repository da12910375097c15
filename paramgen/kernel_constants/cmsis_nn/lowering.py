"""`kernels: cmsis-nn` under `model`: the entry form's constants, passed to the C in `glue`."""

from __future__ import annotations

import os

import numpy as np

from paramgen import sources
from paramgen.core import arrays
from paramgen.core.arrays import Array
from paramgen.core.errors import Error
from paramgen.kernel_constants.cmsis_nn import layer_for, scratch, versions
from paramgen.kernel_constants.cmsis_nn.layer import Layer, Unserved
from paramgen.network.compiler import compile_graph
from paramgen.network.graph import Graph, Operator
from paramgen.network.lowering.builder import Builder
from paramgen.network.operators import row_for
from paramgen.network.program import ARENA, Field, InstructionSet, Options, Place, Program
from paramgen.sources.source import Source

_GLUE = os.path.join(os.path.dirname(os.path.abspath(__file__)), "glue")
_LONGEST_SOFTMAX = 511  # The sum over a longer row can make the library shift by 32 or more.
_RANGE = "activation_min", "activation_max"
_NOT_FOR_HELIUM = """#ifdef __ARM_FEATURE_MVE
#error "this model was not generated for Helium; give paramgen this compiler and these flags"
#endif
"""


def compile_with_library(source: Source, graph: Graph, options: Options) -> tuple[Program, str]:
    """The program, and the C of those of its kernels that call the library."""
    if sources.format_of(source) != "tflite":
        raise Error("`kernels: cmsis-nn` takes a .tflite model; remove `kernels`")
    if options.byteorder != "little":
        raise Error("CMSIS-NN is for little-endian targets; remove `kernels`")
    program = compile_graph(graph, options, dict.fromkeys(_LOWERINGS, _lower))
    used = sorted({call.kernel for call in program.calls if call.kernel.startswith("cmsis_")})
    if not used:
        raise Error(
            "CMSIS-NN can compute none of its layers; convert the model with full integer "
            "quantisation, or remove `kernels`"
        )
    texts = [] if _is_helium(options) else [_NOT_FOR_HELIUM]
    texts.append(versions.needs_version(7, "a_model"))
    for name in ("common.h", *(f"{kernel.removeprefix('cmsis_')}.c" for kernel in used)):
        with open(os.path.join(_GLUE, name), encoding="ascii") as file:
            texts.append(file.read())
    return program, "\n".join(texts).strip()


def _is_helium(options: Options) -> bool:
    return options.instruction_set is InstructionSet.HELIUM


def _lower(builder: Builder, operator: Operator) -> None:
    try:
        layer = layer_for(operator, {})
        _check(layer, operator, builder.options)
    except Unserved:
        row_for(operator).lower(builder, operator)
    else:
        _LOWERINGS[operator.kind](builder, operator, layer)


def _check(layer: Layer, operator: Operator, options: Options) -> None:
    """Of the layers that the entry form serves, these are left to the built-in kernels."""
    settings = operator.settings
    if layer.facts.get("is_wrong_on_helium") and _is_helium(options):
        raise Unserved("the wrapper picks a wrong kernel on Helium")
    if not settings.same_padding and any((*settings.padding_before, *settings.padding_after)):
        raise Unserved("its padding is neither SAME nor VALID")
    is_served = (
        layer.facts["kernel"] == "arm_softmax_s8" and layer.facts["row_size"] <= _LONGEST_SOFTMAX
    )
    if operator.kind == "SOFTMAX" and not is_served:
        raise Unserved("it is not int8, or its rows are too long")


def _tensors(layer: Layer, *names: str) -> Array:
    """The elements of these of a layer's constants, end to end."""
    by_name = {tensor.name.partition(".")[2]: tensor for tensor in layer.tensors}
    return np.concatenate([arrays.load(by_name[name]).reshape(-1) for name in names])


def _dims(layer: Layer, *roles: str) -> dict[str, Field]:
    return {
        f"{role}_dims": tuple(layer.facts[f"{role}_{axis}"] for axis in "nhwc") for role in roles
    }


def _tiles(layer: Layer, *names: str) -> dict[str, Field]:
    return {name: tuple(layer.facts.get(f"{name}_{axis}", 0) for axis in "wh") for name in names}


def _types(layer: Layer) -> str:
    """The C constant for what the kernel's name ends in."""
    return f"PG_CMSIS_{layer.facts['kernel'].rpartition('_')[2].upper()}"


def _ends(builder: Builder, operator: Operator) -> dict[str, Field]:
    return {"input": builder.read(operator.input()), "output": builder.write(operator.output)}


def _scratch(builder: Builder, layer: Layer) -> dict[str, Field]:
    nbytes = scratch.nbytes(layer.facts, _is_helium(builder.options))
    return {"context": builder.scratch(nbytes) if nbytes else Place(ARENA), "context_bytes": nbytes}


def _weighted(builder: Builder, operator: Operator, layer: Layer) -> None:
    function, weights = layer.facts["kernel"], operator.input(1)
    kernel = next(name for word, name in _WEIGHTED.items() if word in function)
    bias, multipliers = _tensors(layer, "bias"), _tensors(layer, "multiplier")
    builder.multiply_adds = operator.output.size * weights.size // len(bias)
    context = _scratch(builder, layer)
    if kernel == "cmsis_dense" and function.endswith("s8") and _is_helium(builder.options):
        sums = _tensors(layer, "kernel_sums")
        context = {"context": builder.store("biases", sums), "context_bytes": sums.nbytes}
    numbers = [
        _tensors(layer, "input_offset", "output_offset", *_RANGE),
        _tensors(layer, "filter_offset") if kernel == "cmsis_dense" else 0,
        multipliers,
        _tensors(layer, "shift"),
    ]
    builder.call(
        kernel,
        _types(layer),
        **_ends(builder, operator),
        weights=builder.store_once(("cmsis", weights), "weights", weights.elements, weights.type),
        bias=builder.store("biases", bias, bias.dtype.name),
        numbers=builder.store("numbers", np.hstack(numbers)),
        **context,
        factors=len(multipliers),
        has_int32_bias=int(bias.itemsize == 4),
        **_dims(layer, "input", "filter", "output"),
        **_tiles(layer, "stride", "padding", "dilation"),
    )


def _pool(builder: Builder, operator: Operator, layer: Layer) -> None:
    builder.call(
        "cmsis_pool",
        _types(layer),
        str(int(operator.kind == "AVERAGE_POOL_2D")),
        **_ends(builder, operator),
        numbers=builder.store("numbers", _tensors(layer, *_RANGE)),
        **_scratch(builder, layer),
        **_dims(layer, "input", "filter", "output"),
        **_tiles(layer, "stride", "padding"),
    )


def _add(builder: Builder, operator: Operator, layer: Layer) -> None:
    names = [f"input{n}_{key}" for n in (1, 2) for key in ("offset", "multiplier", "shift")]
    numbers = _tensors(layer, *names, "output_offset", "multiplier", "shift", *_RANGE)
    builder.call(
        "cmsis_add",
        _types(layer),
        second=builder.read(operator.input(1)),
        **_ends(builder, operator),
        numbers=builder.store("numbers", numbers),
        left_shift=layer.facts["left_shift"],
        count=operator.output.size,
    )


def _softmax(builder: Builder, operator: Operator, layer: Layer) -> None:
    builder.call(
        "cmsis_softmax",
        **_ends(builder, operator),
        numbers=builder.store("numbers", _tensors(layer, "multiplier", "shift", "diff_min")),
        rows=layer.facts["num_rows"],
        depth=layer.facts["row_size"],
    )


# From a word in the name of the library's function to the kernel that calls it.
_WEIGHTED = {
    "convolve": "cmsis_convolution",
    "depthwise": "cmsis_depthwise",
    "fully_connected": "cmsis_dense",
}
_LOWERINGS = {
    "CONV_2D": _weighted,
    "DEPTHWISE_CONV_2D": _weighted,
    "FULLY_CONNECTED": _weighted,
    "AVERAGE_POOL_2D": _pool,
    "MAX_POOL_2D": _pool,
    "ADD": _add,
    "SOFTMAX": _softmax,
}
