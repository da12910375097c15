"""Float32 and float16 .tflite models give TensorFlow Lite Micro's values."""

import pytest

from paramgen import Error
from paramgen.core.dtypes import DTYPES
from tests.network import cases, writer
from tests.network.floats.running import compiled, misses, run_model
from tests.network.writer import TANH, Writer
from tests.support.tools import ROOT


class FloatWriter(Writer):
    """Turns the integer cases into float32 ones. The reference cannot read float16, so
    `halves` says whether to store the weights so or only to round them so."""

    def __init__(self, seed=0, halves=False):
        super().__init__(seed)
        self.halves = halves

    def activation(self, type, shape, about=0.05, **more):
        return self.tensor("float32", shape, **more)

    def constant(self, type, shape, about=0.05):
        return self.weights(shape)

    def weights(self, shape, axis=0, type="int8", per_channel=True, zero=0):
        values = self.values.uniform(-0.6, 0.6, shape).astype("f2")
        if not self.halves:
            return self.tensor("float32", shape, values=values)
        stored = self.tensor("float16", shape, values=values)
        return self.layer("DEQUANTIZE", [stored], self.tensor("float32", shape))

    def bias(self, type, source, weights, count):
        return self.weights((count,))


def lstm(w):
    (depth, units), by_time, outer = w.shape(2, 10), w.choose(0, 1), w.shape(2, 3)
    source, result = w.input("", (*outer, depth)), w.activation("", (*outer, units))
    weights = [w.weights((units, n)) for n in [depth] * 4 + [units] * 4]
    biases = [w.weights((units,)) for _ in range(4)]
    states = [w.activation("", (outer[by_time], units), state=True) for _ in range(2)]
    inputs = [source, *weights, -1, -1, -1, *biases, -1, -1, *states, -1, -1, -1, -1]
    options = {"fusedActivationFunction": TANH, "timeMajor": by_time, "cellClip": w.choose(0, 0.7)}
    w.layer("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, result, "UnidirectionalSequenceLSTM", **options)


def svdf(w):
    (batches, rank), (depth, units, length) = w.shape(2, 2), w.shape(3, 6)
    weights = [
        w.weights(shape) for shape in ((units * rank, depth), (units * rank, length), (units,))
    ]
    history = w.activation("", (batches, units * rank * length), state=True)
    inputs, result = (
        [w.input("", (batches, depth)), *weights, history],
        w.activation("", (batches, units)),
    )
    w.layer("SVDF", inputs, result, "SVDF", rank=rank, fusedActivationFunction=w.choose(0, 1))


def functions(w):
    for kind in "LOGISTIC", "TANH", "EXP", "ABS", "NEG", "SQUARE", "ELU", "FLOOR", "LOG_SOFTMAX":
        w.layer(kind, [w.input("", (3, 20))], w.activation("", (3, 20)))
    w.layer("SOFTMAX", [w.input("", (3, 9))], w.activation("", (3, 9)), "Softmax", beta=0.7)
    w.layer("DIV", [w.input("", (3, 4)), w.weights((4,))], w.activation("", (3, 4)), "Div")


CASES = (
    *(cases.convolution, cases.depthwise, cases.transposed_convolution, cases.dense, lstm, svdf),
    *(cases.dense_of_two_activations, cases.matrix_product, cases.pool, cases.resize, functions),
    *(cases.arithmetic, cases.squared_difference, cases.extreme, cases.prelu, cases.activation),
    cases.reduction,
)


def written(path, repeats, halves=False):
    w = FloatWriter(repeats, halves)
    for case in CASES * repeats:
        case(w)
    return w.save(path)


def check(path, folder, target="host", reference=None):
    inputs = writer.samples(path)
    found = run_model(path, folder, inputs, target)
    assert not misses(writer.reference(reference or path, inputs), found)


@pytest.mark.parametrize(("target", "repeats"), [("gcc", 12), ("m4", 3)])
def test_every_operator(target, repeats, tmp_path):
    check(written(tmp_path / "m.tflite", repeats), tmp_path, target)


def test_a_float16_model_is_stored_as_such_unless_the_manifest_says_otherwise(tmp_path):
    path = written(tmp_path / "half.tflite", 4, halves=True)
    check(path, tmp_path, "m4", reference=written(tmp_path / "m.tflite", 4))
    halves, singles = (
        {tensor.name: tensor.count for tensor in compiled(path, dtype=dtype).constants}
        for dtype in (None, DTYPES["float32"])
    )
    assert halves["model.float16"] > halves["model.float32"] and "model.float16" not in singles


def test_a_weight_that_float16_cannot_hold_is_refused(tmp_path):
    w = FloatWriter()
    inputs = [w.input("", (1, 1)), w.tensor("float32", (1, 1), values=70000)]
    w.layer("FULLY_CONNECTED", inputs, w.activation("", (1, 1)), "FullyConnected")
    with pytest.raises(Error, match=r"layer 0 .*float16 cannot hold its weight of 70000"):
        compiled(w.save(tmp_path / "m.tflite"), dtype=DTYPES["float16"])


def test_a_dtype_for_an_integer_model_is_refused(tmp_path):
    with pytest.raises(Error, match="no floating-point weights"):
        compiled(cases.model_of([cases.dense], 1, tmp_path / "m.tflite"), dtype=DTYPES["float16"])


def test_input_shapes_set_the_open_sizes(tmp_path):
    w = FloatWriter()
    w.layer("RELU", [w.input("", (1, 1, 3))], w.activation("", (1, 1, 3)))
    for tensor in w.graph.tensors:
        tensor.shapeSignature = [1, -1, 3]
    path = w.save(tmp_path / "m.tflite")
    assert compiled(path, {"t0": (1, 7, 3)}).outputs[0].shape == (1, 7, 3)
    with pytest.raises(Error, match=r"the file says \[1, open, 3\]"):
        compiled(path, {"input0": (1, 7, 4)})


@pytest.mark.parametrize(
    "name", ["ad01_fp32", "hello_world_float", "pretrainedResnet", "trained_lstm"]
)
def test_a_public_model(name, tmp_path):
    path = ROOT.parent / "shared" / "corpus" / "tflite" / f"{name}.tflite"
    if not path.exists():
        pytest.skip("no public models beside this checkout")
    check(path, tmp_path)
