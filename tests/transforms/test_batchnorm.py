from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest

from paramgen.core import arrays
from paramgen.core.dtypes import DTYPES
from paramgen.core.errors import Error
from paramgen.transforms import batchnorm
from paramgen.transforms.batchnorm import bias_name
from paramgen.transforms.options import FoldBatchnorm
from tests.support.moved import per_channel, stored

RNG = np.random.default_rng(0)
SCALE, OFFSET, MEAN, BIAS = RNG.normal(size=(4, 6)).astype("f4")
VARIANCE = RNG.uniform(1e-4, 1e-2, 6).astype("f4")  # small, so that epsilon matters
TORCH = "bn.weight bn.bias bn.running_mean bn.running_var"
KERAS2 = "bn/bn/gamma:0 bn/bn/beta:0 bn/bn/moving_mean:0 bn/bn/moving_variance:0"
KERAS3 = "bn/vars/0 bn/vars/1 bn/vars/2 bn/vars/3"
ONNX = "bn_scale bn_B bn_mean bn_var"
PADDLE = "bn.weight bn.bias bn._mean bn._variance"


def fold(weights, how, tensors):
    return batchnorm.fold(weights, how, tensors, batchnorm.stray_biases(tensors))


def model(names, others):
    """A BatchNorm's tensors under these names, with "-" for one that is absent, and others."""
    values = dict(zip(names.split(), (SCALE, OFFSET, MEAN, VARIANCE), strict=True)) | others
    return {name: arrays.from_array(name, v) for name, v in values.items() if name != "-"}


def outputs(weights, axes, x):
    """The layer's response to one patch, for output channels that lie along `axes`."""
    rows = np.moveaxis(weights.astype("f8"), axes, range(len(axes))).reshape(6, -1)
    return rows @ x


@pytest.mark.parametrize("has_bias", [False, True])
@pytest.mark.parametrize(
    ("names", "weights", "bias", "shape", "axes", "epsilon"),
    [
        (TORCH, "conv.weight", "conv.bias", (6, 6, 3, 3), [0], 1e-5),
        (TORCH, "fc.weight", "fc.bias", (6, 6), [0], 1e-5),
        (TORCH, "onnx::MatMul_3", "onnx::MatMul_3.bias", (4, 6), [1], 1e-5),
        ("- - bn.running_mean bn.running_var", "conv.weight", "conv.bias", (6, 2, 3), [0], 1e-5),
        (
            "bn_gamma bn_beta bn_running_mean bn_running_var",
            "c_weight",
            "c_bias",
            (6, 2),
            [0],
            1e-5,
        ),
        (KERAS2, "c/c/kernel:0", "c/c/bias:0", (3, 3, 6, 6), [3], 1e-3),
        (KERAS2, "d/depthwise_kernel:0", "d/bias:0", (3, 3, 6, 1), [2], 1e-3),
        (KERAS2, "d/depthwise_kernel:0", "d/bias:0", (3, 3, 3, 2), [2, 3], 1e-3),
        (KERAS2, "s/pointwise_kernel:0", "s/bias:0", (1, 1, 4, 6), [3], 1e-3),
        (KERAS2, "conv2d_transpose/kernel:0", "conv2d_transpose/bias:0", (2, 2, 6, 6), [2], 1e-3),
        ("- bn/beta bn/moving_mean bn/moving_variance", "d/kernel", "d/bias", (6, 6), [1], 1e-3),
        (KERAS3, "dense/vars/0", "dense/vars/1", (6, 6), [1], 1e-3),
        (KERAS3, "depthwise_conv2d/vars/0", "depthwise_conv2d/vars/1", (3, 3, 2, 3), [2, 3], 1e-3),
        ("- - bn/vars/0 bn/vars/1", "sep/vars/1", "sep/vars/2", (1, 1, 2, 6), [3], 1e-3),
        (PADDLE, "conv.weight", "conv.bias", (6, 6, 1, 1), [0], 1e-5),
        (PADDLE, "fc.weight", "fc.bias", (6, 6), [1], 1e-5),
        ("bn.w_0 bn.b_0 bn.w_1 bn.w_2", "conv2d_0.w_0", "conv2d_0.b_0", (6, 2, 3, 3), [0], 1e-5),
        ("bn_scale bn_offset bn_mean bn_variance", "c_weights", "c_bias", (6, 1, 3), [0], 1e-5),
        (ONNX, "conv_W", "conv_B", (6, 6, 3, 3), [0], 1e-5),
        (ONNX, "fc_w", "fc_b", (4, 6), [1], 1e-5),
    ],
)
def test_the_folded_layer_does_the_work_of_both(
    names, weights, bias, shape, axes, epsilon, has_bias
):
    rng = np.random.default_rng(1)
    kernel = rng.normal(size=shape).astype("f4")
    tensors = model(names, {weights: kernel} | ({bias: BIAS} if has_bias else {}))
    folded = fold(tensors[weights], FoldBatchnorm("bn"), tensors)

    x = rng.normal(size=kernel.size // 6)
    expected = (outputs(kernel, axes, x) + BIAS * has_bias - MEAN) / np.sqrt(VARIANCE + epsilon)
    scale, offset, *_ = names.split()
    expected = expected * (1 if scale == "-" else SCALE) + (0 if offset == "-" else OFFSET)
    found = outputs(stored(folded.weights), axes, x) + stored(folded.bias)
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-5)
    assert (folded.weights.name, folded.bias.name, bias_name(weights)) == (weights, bias, bias)
    assert set(folded.consumed) == set(names.split()) - {"-"}


@pytest.mark.parametrize(
    ("source", "result"),
    [("float16", "f4"), ("bfloat16", "f4"), ("float32", "f4"), ("float64", "f8")],
)
def test_a_given_axis_and_epsilon_are_used_and_the_result_is_rounded_once(source, result):
    kind = ml_dtypes.bfloat16 if source == "bfloat16" else source
    kernel = np.random.default_rng(2).normal(size=(10_001, 6, 5)).astype(kind)
    weights = arrays.from_array("up.weight", kernel.view(DTYPES[source].numpy), DTYPES[source])
    tensors = model(TORCH, {"bn.num_batches_tracked": np.array(7)})
    folded = fold(weights, FoldBatchnorm("bn", 0.25, -2), tensors)
    factors = SCALE / np.sqrt(VARIANCE.astype("f8") + 0.25)
    expected = (kernel.astype("f8") * factors[:, None]).astype(result)
    assert stored(folded.weights).tobytes() == expected.tobytes()
    assert stored(folded.bias).tobytes() == (OFFSET - MEAN * factors).astype(result).tobytes()
    assert "bn.num_batches_tracked" in folded.consumed


KERNEL = np.ones((6, 6), "f4")


@pytest.mark.parametrize(
    ("names", "others", "words"),
    [
        (TORCH.replace("bn", "bn1"), {"c.weight": KERNEL}, "start with 'bn'.*did you mean 'bn1'"),
        (TORCH, {"c.weight": KERNEL[:4]}, "6 channels, but axis 0 of shape 4x6 has 4"),
        (TORCH, {"c.weight": KERNEL, "c.bias": BIAS[:2]}, "'c.bias' has shape 2"),
        (TORCH, {"c.weight": KERNEL.astype("i1")}, "only in floats.*is int8"),
        (TORCH, {"bn.weight": SCALE}, "part of BatchNorm 'bn'"),
        (TORCH, {"Parameter5": KERNEL, "Parameter6": BIAS}, "whether 'Parameter6' is its bias"),
        (TORCH, {"new.weight": KERNEL, "old.bias": BIAS}, "whether 'old.bias' is its bias"),
        (KERAS3, {"w": KERNEL, "dense/vars/1": BIAS}, "whether 'dense/vars/1' is its bias"),
        ("- - x/moving_mean x/moving_variance", {"kernel": KERNEL}, "would; [^']*'x'[^']*$"),
        (ONNX, {"W": KERNEL}, "either axis of shape 6x6"),
        ("bn.g bn.b bn.running_mean bn.running_var", {"c.weight": KERNEL}, "such as 'bn.g'"),
        ("- bn/vars/0 bn/vars/1 bn/vars/2", {"d/vars/0": KERNEL}, "cannot tell which"),
        (TORCH, {"c.weight": KERNEL, "bn.running_var": -VARIANCE}, "must be positive"),
        (TORCH, {"c.weight": KERNEL * 3e38}, "not finite in float32"),
    ],
)
def test_what_cannot_be_folded_is_refused(names, others, words):
    tensors = model(names, others)
    with pytest.raises(Error, match=words):
        stored(fold(tensors[next(iter(others))], FoldBatchnorm("bn"), tensors).weights)


def test_quantised_weights_are_refused():
    weights = replace(per_channel((6, 2), 0), name="c.weight")
    with pytest.raises(Error, match="is quantised int8; start from the float checkpoint"):
        fold(weights, FoldBatchnorm("bn"), model(TORCH, {}))


def test_the_biases_of_other_layers_are_left_alone():
    others = {"c.weight": KERNEL, "d.weight": KERNEL, "d.bias": BIAS, "n_scale": SCALE, "n_B": BIAS}
    tensors = model(TORCH, others)
    assert fold(tensors["c.weight"], FoldBatchnorm("bn"), tensors).bias.name == "c.bias"
