"""The constants themselves. test_firmware.py runs them."""

import math
import random
import re
from fractions import Fraction

import numpy as np
import pytest

from paramgen.core.errors import Error
from tests.kernel_constants import cases
from tests.kernel_constants.models import RELU6, RELU_N1_TO_1, TANH, VALID, Model
from tests.kernel_constants.planned import planned
from tests.support.tools import ROOT

IMAGE, FILTER = (1, 6, 5, 4), (3, 3, 3, 4)


def constants(folder, model, keys="", top=""):
    model.save(folder / "m.tflite")
    return planned(folder, f"{top}\ntensors:\n- {{file: m.tflite, kernels: cmsis-nn, {keys}}}\n")


def change(model, slot, **fields):
    model.slots[slot] = model.slots[slot]._replace(**fields)


def fixed(real):
    fraction, shift = math.frexp(real)
    return math.floor(Fraction(fraction) * 2**31 + Fraction(1, 2)), shift


def test_a_convolution_has_its_geometry_as_macros_and_its_numbers_as_data(tmp_path):
    model = Model()
    output = model.conv((1, 49, 10, 1), (8, 10, 4, 1), stride=(2, 3))
    change(model, 0, zero_point=(83,))
    change(model, output, zero_point=(-7,))
    arrays, macros, notes = constants(tmp_path, model)
    assert (arrays["op0.input_offset"], arrays["op0.output_offset"], notes) == (-83, -7, ())
    assert (arrays["op0.weights"] == model.slots[1].values).all()
    assert (arrays["op0.bias"] == model.slots[2].values).all()
    assert macros["NET_OP0_OUTPUT_DIMS"] == "{1, 25, 4, 8}"
    assert macros["NET_OP0_CONV_PARAMS"] == (
        "{net_op0_input_offset[0], net_op0_output_offset[0], {3, 2}, {1, 4}, {1, 1}, "
        "{net_op0_activation_min[0], net_op0_activation_max[0]}}"
    )
    sizes = [macros[f"NET_OP0_{name}_{axis}"] for name in ("STRIDE", "PADDING") for axis in "HW"]
    assert sizes == ["2", "3", "4", "1"]
    assert (arrays["input0.zero_point"], arrays["output0.zero_point"]) == (83, -7)
    assert arrays["input0.scale"] == np.float32(model.slots[0].scale[0])
    assert arrays["output0.scale"] == np.float32(model.slots[output].scale[0])


def test_every_layer_multiplies_its_scales_in_double_precision(tmp_path):
    model = Model()
    model.dense((1, 4), 2, per_channel=False)
    model.conv(IMAGE, FILTER, per_channel=False)
    model.dense((1, 4), 2)
    for slot, scale in enumerate([0.1, 0.003, None, 0.7] * 3):
        change(model, slot, scale=(scale or 1,) * len(model.slots[slot].scale))
    source, weights, result = (float(np.float32(scale)) for scale in (0.1, 0.003, 0.7))
    single = fixed(float(np.float32(source * weights)) / result)
    double = fixed(source * weights / result)
    assert single != double
    arrays = constants(tmp_path, model).arrays
    found = [
        list(zip(arrays[f"op{n}.multiplier"], arrays[f"op{n}.shift"], strict=True))
        for n in range(3)
    ]
    assert found == [[double], [double] * 3, [double] * 2]


@pytest.mark.parametrize(
    ("function", "scale", "zero_point", "wanted"),
    [
        (RELU6, 0.05, -100, (-100, 20)),
        (RELU6, 0.01, -128, (-128, 127)),
        (RELU6, 1e-9, 3, (3, 127)),
        (RELU_N1_TO_1, 0.4, 10, (7, 13)),  # 1 / 0.4f is 2.5 in float32, and less in double
    ],
)
def test_a_fused_relu_becomes_a_range(tmp_path, function, scale, zero_point, wanted):
    model = Model()
    change(
        model, model.dense((1, 4), 2, function=function), scale=(scale,), zero_point=(zero_point,)
    )
    arrays = constants(tmp_path, model).arrays
    assert (arrays["op0.activation_min"], arrays["op0.activation_max"]) == wanted


def test_kernel_sums_hold_the_bias_and_both_offsets(tmp_path):
    model = Model()
    model.dense((1, 3), 2, per_channel=False, zero=2)
    change(model, 0, zero_point=(-5,))
    change(model, 1, values=np.array([[1, 2, 3], [-127, -127, -127]]))
    change(model, 2, values=np.array([100, -1]))
    assert constants(tmp_path, model).arrays["op0.kernel_sums"].tolist() == [100, -1 - 5 * 387]


def test_layers_with_no_dense_kernel_become_convolutions(tmp_path):
    model = Model()
    model.dense((3, 5), 7, weights="int4")
    arrays, macros, _ = constants(tmp_path, model)
    assert macros["NET_OP0_KERNEL"] == "arm_convolve_wrapper_s4"
    dims = [macros[f"NET_OP0_{role}_DIMS"] for role in ("INPUT", "FILTER", "OUTPUT")]
    assert dims == ["{3, 1, 1, 5}", "{7, 1, 1, 5}", "{3, 1, 1, 7}"]
    assert (arrays["op0.weights"] == model.slots[1].values).all()


def test_a_16x8_depthwise_bias_is_widened(tmp_path):
    model = Model()
    model.conv(IMAGE, (1, 3, 3, 4), "int16", depthwise=True, bias="int32")
    bias = constants(tmp_path, model).arrays["op0.bias"]
    assert (bias.dtype, bias.tolist()) == (np.int64, model.slots[2].values.tolist())


def test_int16_softmax_tables_follow_their_functions(tmp_path):
    model = Model()
    model.softmax((1, 4), "int16", "int16")
    arrays = constants(tmp_path, model).arrays
    steps = np.linspace(0, 1, 513)
    assert abs(arrays["op0.exp_lut"] - 32768 * np.exp(10 * (steps - 1))).max() < 2
    assert abs(arrays["op0.one_by_one_lut"] - 32768 / (1 + steps)).max() < 2


def test_int8_softmax_ignores_differences_that_would_overflow(tmp_path):
    model = Model()
    model.softmax((1, 4))
    change(model, 0, scale=(0.75,))
    arrays = constants(tmp_path, model).arrays
    found = [arrays[f"op0.{name}"] for name in ("multiplier", "shift", "diff_min")]
    assert found == [3 << 29, 26, -31]


def float_ends():
    model = Model()
    model.inputs.append(model.slot("float32", (1, 2, 2)))
    quantized = model.operator("QUANTIZE", [0], model.slot("int8", (1, 2, 2), (0.5,), (3,)))
    flat = model.operator("RESHAPE", [quantized], model.slot("int8", (1, 4), (0.5,), (3,)))
    dense = model.dense((1, 4), 2, source=flat)
    model.operator("DEQUANTIZE", [dense], model.slot("float32", (1, 2)))
    return model


def test_a_model_with_float_ends_gives_their_quantisation_and_its_wiring(tmp_path):
    arrays, macros, notes = constants(tmp_path, float_ends())
    assert (arrays["op0.scale"], arrays["op0.zero_point"], notes) == (0.5, 3, ())
    assert arrays["op3.scale"] == arrays["op2.output_scale"]
    assert "input0.scale" not in arrays
    assert [macros[f"NET_OP{n}_INPUT_OP"] for n in range(4)] == ["(-1)", "0", "1", "2"]
    assert (macros["NET_OUTPUT0_OP"], macros["NET_INPUT0_SIZE"]) == ("3", "4")


UNSERVED = {
    "no constants for this operator": lambda m: m.operator("TANH", [m.input("int8", (4,))], 0),
    "input is uint8": lambda m: m.dense((1, 4), 2, "uint8"),
    "int4 weights for int16": lambda m: m.dense((1, 4), 2, "int16", weights="int4"),
    "weights have a zero point": lambda m: m.conv(IMAGE, FILTER, zero=1),
    "not a ReLU": lambda m: m.conv(IMAGE, FILTER, function=TANH),
    "broadcasts": lambda m: m.add((2, 4), other=(1, 4)),
    "grouped": lambda m: m.conv(IMAGE, (4, 3, 3, 2), weights="int4"),
    "does not fit 4 channels": lambda m: m.conv(IMAGE, (4, 3, 3, 3)),
    "odd number": lambda m: m.conv((1, 4, 4, 3), (1, 3, 3, 6), depthwise=True, weights="int4"),
    "bias is 3 of int64": lambda m: m.conv(IMAGE, FILTER, bias="int64"),
    "3x3x3x0 filter": lambda m: change(m, m.conv(IMAGE, FILTER) - 2, shape=(3, 3, 3, 0)),
    "not finite": lambda m: change(m, m.conv(IMAGE, FILTER) - 2, scale=(1, math.nan, 1)),
    "filter is not a constant": lambda m: change(m, m.conv(IMAGE, FILTER) - 2, values=None),
    "per output channel": lambda m: change(m, m.conv(IMAGE, FILTER) - 2, axis=1),
    "lacks one valid scale": lambda m: change(m, m.conv(IMAGE, FILTER), scale=(0,)),
    "too small": lambda m: change(m, m.conv(IMAGE, FILTER), scale=(1e-30,)),
    "does not make": lambda m: change(m, m.conv(IMAGE, FILTER, padding=VALID), shape=(1, 6, 5, 3)),
    "outside 1 to 65,535": lambda m: m.conv((1, 1, 70_000, 4), FILTER),
    "quantised alike": lambda m: change(m, m.pool("MAX", IMAGE, (2, 2)), scale=(1,)),
    "as the kernels write it": lambda m: change(m, m.softmax((1, 4)), zero_point=(0,)),
    "have a zero point": lambda m: change(m, m.add((4,), "int16"), zero_point=(1,)),
}


@pytest.mark.parametrize("why", UNSERVED)
def test_a_layer_that_cannot_be_served_is_named_and_leaves_nothing(tmp_path, why):
    model = Model()
    UNSERVED[why](model)
    model.dense((1, 4), 2)
    arrays, macros, (note,) = constants(tmp_path, model)
    assert note.startswith(f"op0 ({model.operators[0][0]}) is not served: ")
    assert why in note
    assert "op1.weights" in arrays
    assert not [name for name in (*arrays, *macros) if "op0" in name.lower()]


def test_a_float_model_is_an_error(tmp_path):
    model = Model()
    model.dense((1, 4), 2, "float32")
    with pytest.raises(Error, match=r"m.tflite.*none of its layers.*float32.*integer quantisation"):
        constants(tmp_path, model)


@pytest.mark.parametrize("keys", ["dtype: int8", "name: n", "shape: [1]", "rounding: even"])
def test_keys_that_cannot_apply_are_errors(tmp_path, keys):
    with pytest.raises(Error, match=f"remove `{keys.split(':')[0]}`"):
        constants(tmp_path, float_ends(), keys)


@pytest.mark.parametrize(
    ("source", "words"),
    [("name: n, values: [1]", "needs a `file`"), ("file: x.npy", "takes a .tflite model")],
)
def test_other_sources_are_errors(tmp_path, source, words):
    np.save(tmp_path / "x.npy", [1])
    with pytest.raises(Error, match=words):
        planned(tmp_path, f"tensors:\n- {{{source}, kernels: cmsis-nn}}")


@pytest.mark.parametrize("option", ["dtype: int4, quantize: symmetric", "dtype: float32"])
def test_an_override_cannot_convert_weights_away_from_their_multipliers(tmp_path, option):
    model = Model()
    model.conv(IMAGE, FILTER)
    with pytest.raises(Error, match=r"net.yaml:1:\d+: error: .* would change 'op0.weights'"):
        constants(tmp_path, model, top=f"overrides: [{{select: '*.weights', {option}}}]")


def test_macros_follow_renaming_selection_and_packs(tmp_path):
    model = Model()
    model.conv(IMAGE, FILTER)
    macros = constants(tmp_path, model, "rename: {'op0.*': 'stem.*'}").macros
    assert "net_stem_multiplier" in macros["NET_STEM_QUANT_PARAMS"]
    for keys, top in ("exclude: '*.shift'", ""), ("", "packs: only"):
        macros = constants(tmp_path, model, keys, top).macros
        assert "NET_OP0_QUANT_PARAMS" not in macros
        assert "NET_OP0_INPUT_DIMS" in macros


def test_the_docs_list_every_name(tmp_path):
    page = (ROOT / "docs" / "cmsis-nn.md").read_text("utf-8")
    for model in cases.every_layer()[0], float_ends():
        arrays, macros, _ = constants(tmp_path, model)
        names = {name.split(".")[1] for name in arrays} | {name.split("_", 2)[2] for name in macros}
        assert {
            name for name in names if f"`{re.sub('DIM[23]', 'DIM0', name)}`" not in page
        } == set()


def test_a_damaged_model_gives_constants_or_one_of_our_errors(tmp_path):
    model = float_ends()
    model.conv(IMAGE, FILTER)
    model.conv(IMAGE, (1, 2, 2, 4), depthwise=True)
    model.pool("MAX", IMAGE, (2, 2))
    model.add((4,), constant=True)
    model.softmax((1, 4))
    whole = model.save(tmp_path / "m.tflite").read_bytes()
    chance, refused = random.Random(0), 0
    for attempt in range(150):
        damaged = bytearray(whole)
        for _ in range(3):
            damaged[chance.randrange(len(whole))] = chance.choice([0, 1, 2, 127, 128, 255])
        (tmp_path / f"{attempt}.tflite").write_bytes(damaged)
        try:
            planned(tmp_path, f"tensors:\n- {{file: {attempt}.tflite, kernels: cmsis-nn}}")
        except Error:
            refused += 1
    assert 0 < refused < 150


@pytest.mark.parametrize(
    "name", ["ad01_int8", "kws_ref_model", "person_detect", "micro_speech_quantized"]
)
def test_every_layer_of_a_real_model_is_served(tmp_path, corpus, name):
    entry = f"{{file: '{corpus}/tflite/{name}.tflite', kernels: cmsis-nn}}"
    arrays, _, notes = planned(tmp_path, f"tensors:\n- {entry}")
    assert notes == ()
    assert arrays["input0.scale"] > 0
