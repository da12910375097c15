"""Models from ONNX Runtime's quantiser run on the integer kernels, within three of its steps."""

import logging

import numpy as np
import onnx
import pytest

from tests.network.floats import cases
from tests.network.floats.cases import Writer, model_of
from tests.network.floats.running import (
    check,
    compiled,
    kinds,
    library,
    misses,
    reference,
    run_model,
    samples,
)
from tests.network.floats.test_onnx_operators import network

quantization = library("onnxruntime.quantization")
INT8, UINT8 = quantization.QuantType.QInt8, quantization.QuantType.QUInt8
FORMS = {
    "int8": {},
    "per channel": {"per_channel": True},
    "uint8 activations": {"activation_type": UINT8, "per_channel": True},
    "uint8": {"activation_type": UINT8, "weight_type": UINT8},
    "uint8 per channel": {"activation_type": UINT8, "weight_type": UINT8, "per_channel": True},
    "symmetric": {"extra_options": {"ActivationSymmetric": True, "AddQDQPairToWeight": True}},
    "contrib": {"extra_options": {"UseQDQContribOps": True}},
}


def quantized(path, **options):
    names = [value.name for value in onnx.load(path).graph.input]
    rows = (dict(zip(names, row, strict=True)) for row in samples(compiled(path), 12))

    class Rows(quantization.CalibrationDataReader):
        def get_next(self):
            return next(rows, None)

    logging.disable(logging.WARNING)
    try:
        quantization.quantize_static(path, result := path.with_name("q.onnx"), Rows(), **options)
    finally:
        logging.disable(logging.NOTSET)
    return result


def float_layers(program):
    return [
        layer.kind
        for layer in program.layers
        if any(call.kernel.endswith("_float") for call in layer.calls)
    ]


def weighted(w):
    """As in the float cases, but with nothing that the quantiser would leave in float."""
    sizes, window, options = cases.sliding(w)
    groups, depth, filters = w.choose((1, 5, 9), (2, 3, 4), (9, 1, 1), (4, 1, 2))
    source, bias = w.scrambled([1, groups * depth, *sizes]), w.weights(groups * filters)
    result = w.node(
        "Conv", source, w.weights(groups * filters, depth, *window), bias, group=groups, **options
    )
    cases.clip(w, result, 0, 6)
    w.node(
        "ConvTranspose", source, w.weights(groups * depth, 3, *window), **options | {"pads": None}
    )
    w.node("Flatten", w.node("Relu", result))
    w.node("MatMul", w.node("MatMul", w.input([2, 3, 8]), w.weights(8, 6)), w.scrambled([2, 6, 5]))
    w.node(
        "Gemm", w.node("Flatten", w.scrambled([2, 3, 4])), w.weights(7, 12), w.weights(7), transB=1
    )


def between_layers(w):
    """The quantiser leaves some kinds alone, unless layers around them are quantised."""
    same = w.constant(np.eye(4).reshape(4, 4, 1, 1), "f4")  # Others would magnify a step.
    x, y = (w.node("Conv", w.input([1, 4, 6, 6]), same) for _ in range(2))
    padding = w.integers([0, 0, 1, 2, 0, 0, 0, 1])
    for result in (
        *(w.node(kind, x) for kind in ("Sigmoid", "Tanh", "HardSwish", "LeakyRelu", "Elu", "Gelu")),
        *(w.node(kind, x, y) for kind in ("Add", "Sub", "Mul")),
        w.node("Mul", x, w.weights(4, 1, 1)),
        w.node("Div", x, w.constant(3, "f4")),
        w.node("AveragePool", x, kernel_shape=[3, 3], pads=[1] * 4, count_include_pad=1),
        w.node("AveragePool", x, kernel_shape=[3, 3], strides=[5, 5], ceil_mode=1),
        w.node("MaxPool", x, kernel_shape=[2, 2], dilations=[2, 1]),
        w.node("GlobalAveragePool", x),
        w.listed("ReduceMean", x, axes=[2]),
        w.node("Softmax", x, axis=1),
        w.node("Concat", x, y, axis=2),
        w.node("Pad", x, padding),
        w.node("Pad", x, padding, mode="reflect"),
        *(
            w.node("Resize", x, "", w.constant([1, 1, 2, 3], "f4"), mode=mode)
            for mode in ("nearest", "linear")
        ),
        cases.batch_norm(w, x, 4),
    ):
        w.node("Conv", result, same)


@pytest.mark.parametrize("form", FORMS)
def test_every_layer_runs_on_an_integer_kernel(form, tmp_path):
    path = model_of(
        [weighted] * 5 + [between_layers, network], 1, tmp_path / "m.onnx", seed=len(form)
    )
    program = check(quantized(path, **FORMS[form]), tmp_path, runs=4)
    assert not float_layers(program)


@pytest.mark.parametrize("target", ["m4", "m55"])
def test_a_network_moves_only_its_input_and_does_that_in_int8(target, tmp_path):
    path = quantized(model_of([network], 1, tmp_path / "m.onnx"), per_channel=True)
    found = kinds(check(path, tmp_path, target))
    assert found[:2] == ["QUANTIZE", "TRANSPOSE"] and found.count("TRANSPOSE") == 1
    assert found.count("DEQUANTIZE") == 1


def test_weights_that_a_zero_point_takes_past_int8_are_not_rounded_again(tmp_path):
    """With scales of 1, ONNX Runtime's sums are exact."""
    w = Writer()
    one, zero = w.constant(1, "f4"), w.constant(0, "i1")

    def weights(*shape):
        stored = w.constant(w.values.randint(0, 256, shape), "u1")
        scales, zeros = np.ones(shape[0], "f4"), w.values.randint(1, 256, shape[0]).astype("u1")
        return w.node("DequantizeLinear", stored, w.constant(scales), w.constant(zeros), axis=0)

    source = w.node("DequantizeLinear", w.input([1, 4, 3, 3], "i1"), one, zero)
    for result in (
        w.node("Conv", source, weights(6, 2, 2, 2), group=2, pads=[1] * 4),
        w.node("Conv", source, weights(4, 1, 3, 3), group=4),
        w.node("Gemm", w.node("Flatten", source), weights(5, 36), transB=1),
    ):
        w.node("QuantizeLinear", result, w.constant(3, "f4"), zero)
    path = w.save(tmp_path / "m.onnx")
    inputs = [[row.reshape(1, 4, 3, 3)] for row in np.eye(36, dtype="i1") * 3]
    assert not float_layers(compiled(path))
    assert not misses(reference(path, inputs), run_model(path, tmp_path, inputs))


def test_a_layer_that_was_left_in_float_runs_in_float(tmp_path):
    w = Writer()
    first = w.node("Conv", w.input([1, 2, 9]), w.weights(4, 2, 3))
    second = w.node("Conv", first, w.weights(4, 4, 3))
    steps = w.node("Transpose", w.node("Conv", second, w.weights(4, 4, 1)), perm=[2, 0, 1])
    states = w.node("GRU", steps, w.weights(1, 9, 4), w.weights(1, 9, 3), hidden_size=3)
    w.node("MatMul", states, w.weights(3, 2))
    program = check(quantized(w.save(tmp_path / "m.onnx"), nodes_to_exclude=[second]), tmp_path)
    assert float_layers(program) == ["CONV_2D", "GRU_SEQUENCE"]


def test_sixteen_bit_activations_are_computed_in_float(tmp_path):
    w = Writer(opset=21)
    w.node("Tanh", w.node("Conv", w.input([1, 2, 9]), w.weights(4, 2, 3), w.weights(4)))
    options = {"activation_type": quantization.QuantType.QUInt16}
    assert "CONV_2D" in float_layers(
        check(quantized(w.save(tmp_path / "m.onnx"), **options), tmp_path)
    )


@pytest.mark.parametrize(("type", "zero"), [("i1", -5), ("u1", 120)])
def test_integer_inputs_and_outputs_keep_their_types_and_scales(type, zero, tmp_path):
    w = Writer()
    coding = w.constant(0.05, "f4"), w.constant(zero, type)
    source = w.node("DequantizeLinear", w.input([1, 3, 4, 4], type), *coding)
    stored = w.constant(np.eye(3).reshape(3, 3, 1, 1) * 64, "i1")
    weights = w.node("DequantizeLinear", stored, w.constant(1 / 64, "f4"))
    w.node("QuantizeLinear", w.node("Relu", w.node("Conv", source, weights)), *coding)
    w.node("Cast", w.input([7], type), to=onnx.TensorProto.FLOAT)
    program = check(w.save(tmp_path / "m.onnx"), tmp_path)
    assert program.inputs[0].quantization and program.outputs[0].quantization
    assert not float_layers(program)


def test_quantising_again_after_retraining_keeps_the_program(tmp_path):
    first, second = (
        compiled(
            quantized(model_of([network], 1, tmp_path / "m.onnx", training=n), per_channel=True)
        )
        for n in (0, 1)
    )
    assert first.fingerprint == second.fingerprint
