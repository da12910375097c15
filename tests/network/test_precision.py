"""A multiplier that is off in its last bits shows in only a few of many thousand outputs."""

import numpy as np

from tests.network import cases, writer
from tests.network.firmware import check_exact, run_model

MANY = (6000,)


def elementwise(w):
    for kind, table in ("ADD", "Add"), ("SUB", "Sub"), ("MUL", "Mul"), ("SQUARED_DIFFERENCE", None):
        inputs = [w.input("int16", MANY), w.input("int16", MANY)]
        w.layer(kind, inputs, w.activation("int16", MANY, 0.06 if len(kind) == 3 else 0.5), table)
    for kind, type in ("RELU", "int16"), ("QUANTIZE", "int16"), ("QUANTIZE", "float32"):
        w.layer(kind, [w.input(type, MANY)], w.activation("int16", MANY))
    w.layer(
        "LEAKY_RELU", [w.input("int16", MANY)], w.activation("int16", MANY), "LeakyRelu", alpha=0.7
    )
    w.layer("DEQUANTIZE", [w.input("int16", MANY)], w.tensor("float32", MANY))
    w.layer(
        "MEAN",
        [w.input("int16", (*MANY, 3)), w.integers([1])],
        w.activation("int16", MANY, 0.03),
        "Reducer",
    )


def products(w):
    source, weights = w.input("int16", (500, 6)), w.weights((16, 6), per_channel=False)
    inputs = [source, weights, w.bias("int32", source, weights, 16)]
    w.layer("FULLY_CONNECTED", inputs, w.activation("int16", (500, 16)), "FullyConnected")
    inputs = [w.input("int8", (500, 4)), w.input("int8", (4, 500))]
    w.layer("BATCH_MATMUL", inputs, w.activation("int8", (500, 500), 0.2), "BatchMatMul")
    cases.lstm(w, (60, 60))


def test_many_outputs_are_exact(tmp_path):
    check_exact(cases.model_of([elementwise, products], 8, tmp_path / "m.tflite"), tmp_path, runs=1)


def test_hard_swish_is_exact_where_float32_would_round_its_multipliers_otherwise(tmp_path):
    def cut(ratios):
        return np.round(np.frexp(ratios.astype("f8"))[0] * 2**15)

    scales = np.random.RandomState(0).uniform(0.01, 0.1, (2, 100_000)).astype("f4")
    w = writer.Writer()
    for ends in scales.T[cut(scales[0] / scales[1]) != cut(scales[0].astype("f8") / scales[1])]:
        source, result = (w.tensor("int8", (256,), scale) for scale in ends)
        w.layer("HARD_SWISH", [w.as_input(source)], result)
    path, inputs = (
        w.save(tmp_path / "m.tflite"),
        [[np.arange(256).astype("i1")] * len(w.graph.inputs)],
    )
    assert len(inputs[0]) > 20
    assert np.array_equal(run_model(path, tmp_path, inputs), writer.reference(path, inputs))
