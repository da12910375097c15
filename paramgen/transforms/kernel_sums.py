"""The `kernel_sums` step. On Helium, CMSIS-NN's dense kernels start each output from these."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from paramgen.core import arrays
from paramgen.core.arrays import Array
from paramgen.core.dtypes import DTYPES, INT32
from paramgen.core.errors import Error
from paramgen.core.tensor import Tensor, show_shape
from paramgen.transforms.work import Scope, Work


def kernel_sums(weights: Tensor, bias: Tensor, input_zero_point: int) -> Tensor:
    """The term of each accumulator that does not depend on the input.

    It wraps around at 32 bits, as it does in the kernel.
    """

    def sums() -> Array:
        rows = arrays.load(weights).reshape(bias.count, -1)
        zero_points = arrays.load(weights.parts["zero_point"]).astype(np.int64).reshape(-1)
        totals = rows.sum(axis=1, dtype=np.int64) - rows.shape[1] * zero_points
        wrapped: Array = (arrays.load(bias).reshape(-1) - input_zero_point * totals).astype("<i4")
        return wrapped

    return Tensor(f"{bias.name}.kernel_sums", INT32, (bias.count,), arrays.array_data(sums, INT32))


def step(asking: Sequence[Work], scope: Scope) -> Mapping[str, Sequence[Work]]:
    result = {}
    for bias in asking:
        with bias.blaming("kernel_sums"):
            sums = kernel_sums(_weights(bias, scope), bias.tensor, bias.options["kernel_sums"])
        added = bias.derived(sums, bias.options)._replace(conversion=None, moves=(), unmoved=None)
        result[bias.name] = [bias, added]
    return result


def _weights(bias: Work, scope: Scope) -> Tensor:
    how = bias.options["quantize"]
    work = scope.works.get(how.bias_of) if how and how.bias_of else None
    if work is None or bias.tensor.dtype != INT32 or bias.options["palette"]:
        raise Error(
            "`kernel_sums` is for an int32 bias with no palette, whose `quantize` has `bias_of` "
            "for weights that are selected too"
        )
    weights = work.tensor
    has_rows = weights.shape[:1] == (bias.tensor.count,) and weights.axis in (None, 0)
    if weights.dtype != DTYPES["int8"] or work.options["palette"] or weights.grid or not has_rows:
        raise Error(
            f"`kernel_sums` needs plain int8 weights with a row for each of the "
            f"{bias.tensor.count} outputs, but {weights.name!r} is {weights.dtype} "
            f"{show_shape(weights.shape)}; correct its `dtype` or `layout`, or remove its `palette`"
        )
    return weights
