import os
from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator

from paramgen.core import arrays
from paramgen.core.dtypes import DTYPES
from paramgen.core.errors import Error
from paramgen.core.inputs import Inputs
from paramgen.manifest.model import Options
from paramgen.sources.models import tflite
from paramgen.sources.source import Source
from paramgen.transforms.options import Quantize
from paramgen.transforms.quantize import quantize
from paramgen.transforms.scales import multiplier_and_shift
from tests.support.conversions import FLOATS, clipped, quantized, raw, real, stored, tensor

SCHEMES = ["symmetric", "affine", "pow2"]
GREATEST = float(np.finfo(np.float32).max)


def weights(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def test_a_channel_of_zeros_gets_a_finite_positive_scale():
    result = quantized([[0, 0], [1, -1]], scheme="symmetric", axis=0)
    assert stored(result).tolist() == [[0, 0], [127, -127]]
    assert stored(result, "scale").tolist() == [np.float32(1 / 127)] * 2
    assert stored(result, "zero_point").tolist() == [0, 0]


@pytest.mark.parametrize("scheme", SCHEMES)
def test_subnormal_channels_get_normal_scales(scheme):
    values = np.float32([[1e-45, -1e-45], [1e-39, 0], [3e-37, -2e-38]])
    result = quantized(values, scheme=scheme, axis=0)
    assert (stored(result, "scale") == np.finfo(np.float32).tiny).all()
    assert np.abs(real(result) - values).max() < 6e-39


@pytest.mark.parametrize("name", ["int2", "int8", "uint8", "int16", "int32", "float8_e4m3fn"])
def test_the_greatest_float_stays_finite(name):
    values = [GREATEST, -GREATEST]
    assert real(quantized(values, name, scheme="symmetric")).tolist() == pytest.approx(values)


@pytest.mark.parametrize("scheme", ["affine", "pow2"])
def test_a_scheme_that_would_make_the_greatest_float_infinite_is_refused(scheme):
    with pytest.raises(Error, match="would round to infinity"):
        raw(quantized([GREATEST, -GREATEST], scheme=scheme))


@pytest.mark.parametrize("axis", [None, 0, 1, -1])
def test_symmetric_multiplies_by_the_inverse_as_tflite_does(axis):
    values = weights(70, 90, 101)
    others = tuple(a for a in range(3) if axis is None or a != axis % 3)
    largest = np.abs(values).max(others, keepdims=True)
    scaled = (values * (np.float32(127) / largest)).astype(np.float64)
    result = quantized(values, scheme="symmetric", axis=axis)
    assert (stored(result) == np.trunc(scaled + np.copysign(0.5, scaled))).all()
    assert (stored(result, "scale") == largest.ravel() / np.float32(127)).all()


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("name", ["int2", "uint4", "int4", "int8", "uint8", "uint16", "int32"])
def test_every_value_is_within_half_a_step_and_zero_is_exact(name, scheme, monkeypatch):
    monkeypatch.setattr(arrays, "BLOCK", 32)
    random = np.random.default_rng(2)
    low, high = DTYPES[name].range
    for _ in range(20):
        shape = tuple(random.integers(1, 8, random.integers(1, 4)).tolist())
        values = (random.normal(random.normal(), 1, shape) * 10 ** random.uniform(-9, 9)).astype(
            "f4"
        )
        values.flat[-1] = 0
        axis = int(random.integers(len(shape)))
        result = quantized(values, name, scheme=scheme, axis=axis)
        error = np.moveaxis(np.abs(real(result) - values), axis, -1)
        assert (error <= stored(result, "scale") * 0.51 + np.abs(values).max() * 3e-7).all()
        assert real(result).flat[-1] == 0
        assert low + (scheme != "affine") <= stored(result).min() <= stored(result).max() <= high


def test_symmetric_int64_does_not_wrap():
    assert real(quantized([3, -3, 1], "int64", scheme="symmetric")).tolist() == [3, -3, 1]


def test_affine_uses_the_whole_range():
    result = quantized([-1, 0, 4.1], scheme="affine")
    assert stored(result).tolist() == [-128, -78, 127]
    assert stored(result, "scale")[0] == pytest.approx(0.02)


def test_pow2_takes_the_least_scale_that_clips_nothing():
    result = quantized([[127 / 128], [1], [-1000]], scheme="pow2", axis=0)
    assert stored(result, "scale").tolist() == [1 / 128, 1 / 64, 8]


@pytest.mark.parametrize("name", ["float8_e4m3fn", "float8_e5m2"])
def test_float8_is_scaled_to_its_greatest_value(name):
    values = weights(4, 100)
    scale = np.abs(values).max(1) / np.float32(ml_dtypes.finfo(FLOATS[name]).max)
    expected = (values / scale[:, None]).astype(FLOATS[name])
    result = quantized(values, name, scheme="symmetric", axis=0)
    assert raw(result) == expected.tobytes()
    assert (real(result) == expected.astype(np.float32) * scale[:, None]).all()


@pytest.mark.parametrize(
    "name",
    ["int2", "uint2", "int4", "uint4", "int8", "uint8", "int16", "uint16", *list(FLOATS)[:2]],
)
def test_given_scales_equal_onnx_on_every_float16_pattern(name):
    values = np.arange(1 << 16).astype(np.uint16).view(np.float16)
    values = np.tile(values[np.isfinite(values)].astype(np.float32), (3, 1))
    scale = np.float32([0.1, 2, 0.0037])
    zero = (0, 0, 0) if name in FLOATS else (0, 1, DTYPES[name].range[0])
    kind = getattr(ml_dtypes, name, None) or name
    node = helper.make_node("QuantizeLinear", ["x", "s", "z"], ["y"], axis=0)
    feeds = {"x": values, "s": scale, "z": np.array(zero).astype(kind)}
    [expected] = ReferenceEvaluator(node).run(None, feeds)
    how = {"scale": tuple(scale.tolist()), "zero_point": zero, "axis": 0}
    found = stored(quantized(values, name, rounding="even", overflow="saturate", **how))
    assert ((found.view(kind) if name in FLOATS else found) == expected.astype(np.float32)).all()


@pytest.mark.parametrize(
    ("rounding", "expected"),
    [(None, [1, 2, 3, -3]), ("even", [0, 2, 2, -2]), ("truncate", [0, 1, 2, -2])],
)
def test_rounding_comes_before_the_zero_point(rounding, expected):
    for zero in 0, 5:
        result = quantized([0.5, 1.5, 2.5, -2.5], scale=(1,), zero_point=(zero,), rounding=rounding)
        assert (stored(result) - zero).tolist() == expected


def test_a_given_scale_clips_only_when_asked():
    values, how = [[1, 1], [1, -70]], {"scale": (1, 0.5), "axis": 0}
    with pytest.raises(Error, match=r"-70.0 at index \[1, 1\].*scale 0.5.*overflow: saturate"):
        raw(quantized(values, **how))
    result = quantized(values, overflow="saturate", **how)
    assert (stored(result)[1, 1], clipped(result)) == (-128, 1)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("name", ["int8", "float8_e5m2"])
@pytest.mark.parametrize(
    "how", [{"scheme": "symmetric", "axis": 1}, {"scheme": "pow2"}, {"scale": (1,)}]
)
def test_nan_and_infinity_are_refused(how, name, value):
    with pytest.raises(Error, match=rf"{value} at index \[1, 0\] cannot be quantised"):
        raw(quantized([[1, 2], [value, 3]], name, overflow="saturate", **how))


@pytest.mark.parametrize(
    ("name", "how", "words"),
    [
        ("q15", {"scheme": "symmetric"}, "needs an integer or 8-bit float"),
        ("float8_e5m2", {"scheme": "affine"}, "has no zero point"),
        ("uint32", {"scheme": "affine"}, "would not fit int32"),
        ("int8", {"scheme": "pow2", "axis": 2}, "axis 2, which shape 1x2 lacks"),
        ("int8", {"scale": (1, 2)}, "say which `axis`"),
        ("int8", {"scale": (1, 2, 3), "axis": 1}, "3 values.*2 for axis 1"),
        ("int8", {"scale": (1e-60,)}, "positive and finite"),
        ("int8", {"scale": (1,), "zero_point": (128,)}, "from -128 to 127"),
        ("int8", {"scale": (1,), "zero_point": "half"}, "0.5 at index 0.*whole number"),
        ("float8_e5m2", {"scale": (1,), "zero_point": (1,)}, "must be 0"),
        ("int32", {"bias_of": "half", "input_scale": (1,)}, "'half', which is not quantised"),
        ("int32", {"bias_of": "w", "input_scale": (1,)}, "3 scales.*shape 1x2"),
        ("uint32", {"bias_of": "w", "input_scale": (1,)}, "signed integer"),
    ],
)
def test_wrong_options_are_explained(name, how, words):
    others = {"half": tensor([0.5]), "w": quantized(weights(3, 2), scheme="pow2", axis=0)}
    with pytest.raises(Error, match=words):
        raw(quantized([[1, 2]], name, others, **how))


def test_named_scales_and_zero_points_keep_their_names():
    others = {"s": tensor(np.float16([0.5, 2])), "z": tensor([1, 2], "uint8")}
    result = quantized([[4, 4]], "uint8", others, scale="s", zero_point="z", axis=-1)
    assert stored(result).tolist() == [[9, 4]]
    assert [(p.name, p.dtype.name) for p in result.parts.values()] == [
        ("s", "float32"),
        ("z", "int32"),
    ]


def test_a_quantised_source_is_requantised_through_its_real_values():
    source = quantized([0, 7, -7], "uint8", scale=(0.5,), zero_point=(100,))
    assert stored(quantized(source, "int4", scheme="symmetric")).tolist() == [0, 7, -7]


@pytest.mark.parametrize("name", ["int32", "int64"])
def test_a_bias_takes_its_scales_from_its_weights_and_its_input(name):
    others = {"w": quantized([[127], [254]], scheme="symmetric", axis=0), "in": tensor([0.25])}
    result = quantized([1, -1e8], name, others, bias_of="w", input_scale="in", output_scale=(3,))
    assert (stored(result).tolist(), result.axis) == ([4, -200_000_000], 0)
    assert stored(result, "scale").tolist() == [0.25, 0.5]
    assert stored(result, "multiplier").tolist() == [round(2**32 / 3)] * 2
    assert stored(result, "shift").tolist() == [-3, -2]


def test_an_axis_repeats_the_one_scale_of_a_bias_for_per_channel_kernels():
    others = {"w": quantized([127], scheme="symmetric")}
    result = quantized(
        [1, 2], "int32", others, bias_of="w", input_scale=(1,), output_scale=(1,), axis=0
    )
    assert stored(result, "multiplier").tolist() == [2**30] * 2


def test_a_bias_too_large_for_its_weights_is_refused():
    others = {"w": quantized([[1], [1e-12]], scheme="symmetric", axis=0)}
    with pytest.raises(Error, match=r"index \[1\] does not fit int32.*weights are too small"):
        raw(quantized([1, 1], "int32", others, bias_of="w", input_scale=(1,)))


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("axis", [0, 1])
def test_a_dead_channel_gets_a_scale_that_leaves_room_for_its_bias(axis, scheme):
    values, bias = np.moveaxis(np.float32([[1, -0.3], [1e-12, 0]]), 0, axis), tensor([1, -1.5])
    for_bias = Options(dtype=DTYPES["int32"], quantize=Quantize(bias_of="w", input_scale=(0.02,)))
    options = Options(quantize=Quantize(scheme, axis))
    found = {
        "w": quantize(tensor(values), DTYPES["int8"], options, None, [(bias, for_bias)]).tensor
    }
    assert (real(found["w"]) == real(quantized(values.round(3), scheme=scheme, axis=axis))).all()
    result = quantize(bias, DTYPES["int32"], for_bias, found.__getitem__).tensor
    assert 2**29 <= -stored(result)[1] <= 2**30 * 1.001
    assert real(result)[1] == pytest.approx(-1.5)


def test_multipliers_carry_and_vanish_as_in_tflite():
    multiplier, shift = multiplier_and_shift(np.array([0.75, 1 - 2.0**-40, 2.0**-32, 2.0**-33, 0]))
    assert multiplier.tolist() == [3 << 29, 1 << 30, 1 << 30, 0, 0]
    assert shift.tolist() == [0, 1, -31, 0, 0]


@pytest.mark.parametrize(("shape", "axis"), [((), None), ((0, 3), 0), ((0, 3), 1), ((0,), None)])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_scalars_and_empty_tensors(scheme, shape, axis):
    result = quantized(np.ones(shape), scheme=scheme, axis=axis)
    assert real(result).shape == shape
    assert len(raw(result.parts["scale"])) == result.parts["scale"].nbytes


def test_nothing_is_read_until_the_result_is():
    unreadable = replace(tensor(weights(3, 2)), data=lambda: pytest.fail("read"))
    others = {"w": quantized(unreadable, scheme="affine", axis=0)}
    bias = quantized(
        replace(unreadable, shape=(3,)), "int32", others, bias_of="w", input_scale=(1,)
    )
    assert bias.parts["scale"].shape == (3,)


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("axis", [0, 1])
def test_bytes_depend_on_neither_threads_nor_the_order_of_reading(axis, scheme, monkeypatch):
    values, outcomes = weights(701, 1003), set()
    for threads, order in (1, 1), (4, -1):
        monkeypatch.setattr(os, "cpu_count", lambda threads=threads: threads)
        result = quantized(values, "int4", scheme=scheme, axis=axis)
        for _ in range(2):
            outcomes.add(
                tuple([raw(t) for t in [result, *result.parts.values()][::order]][::order])
            )
    assert len(outcomes) == 1


def test_requantising_ad01_gives_the_tflite_converters_bytes(corpus):
    def read(name):
        source = Source.find(name, Inputs(lambda name: str(corpus / "tflite" / name)))
        return source, {t.name: t for t in tflite.read(source)}

    (_, floats), (source, expected) = read("ad01_fp32.tflite"), read("ad01_int8.tflite")
    graph = tflite.parse(source).Subgraphs(0)
    assert graph.OperatorsLength() == 10
    for index in range(10):
        activation, *constants = map(graph.Tensors, graph.Operators(index).InputsAsNumpy())
        w, b = (constant.Name().decode() for constant in constants)
        found = {w: quantized(floats[w], scheme="symmetric")}
        scale = (activation.Quantization().Scale(0),)
        found[b] = quantized(floats[b], "int32", found, bias_of=w, input_scale=scale)
        for name, result in found.items():
            assert raw(result) == raw(expected[name])
            assert raw(result.parts["scale"]) == raw(expected[name].parts["scale"])
