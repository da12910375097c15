"""The integer kernels round an ONNX model's sums once, as ONNX Runtime does."""

import numpy as np
import pytest

from tests.network.floats.cases import Writer
from tests.network.floats.running import compiled, reference, run_model, samples
from tests.network.floats.test_qdq import quantized


@pytest.mark.parametrize("target", ["gcc", "m0", "m4", "m55", "rv32"])
def test_hardly_any_output_is_a_step_away(target, tmp_path):
    """Rounding twice would move about one in 200 of these."""
    w = Writer()
    image = w.input([1, 8, 16, 16])
    w.node("Conv", image, w.weights(8, 8, 1, 1))
    w.node("Conv", image, w.weights(8, 1, 3, 3), group=8, pads=[1] * 4)
    w.node("Conv", image, w.weights(16, 1, 2, 2), group=8)
    w.node("MatMul", w.input([400, 3]), w.weights(3, 5))
    w.node("Mul", image, w.input([1, 8, 16, 16]))
    path = quantized(w.save(tmp_path / "m.onnx"), per_channel=True)
    inputs = samples(compiled(path), 1)
    (expected,), (found,) = reference(path, inputs), run_model(path, tmp_path, inputs, target)
    assert max(np.sum(a != b) for a, b in zip(expected, found, strict=True)) <= 1
