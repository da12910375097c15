"""Every operator, on random shapes and options, gives the reference's bits."""

import numpy as np
import pytest

from paramgen.network.operators import OPERATORS
from tests.network import writer
from tests.network.cases import EVERY_CASE, FAMILIES, model_of
from tests.network.firmware import check_exact, compiled, run_model


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_is_exact_under_the_sanitizers(family, tmp_path):
    path = model_of(FAMILIES[family], 25, tmp_path / "m.tflite")
    outputs = check_exact(path, tmp_path, "gcc", runs=4)[1]
    assert np.mean([len(np.unique(out)) > min(2, out.size - 1) for out in outputs]) > 0.8


@pytest.mark.parametrize("target", ["clang", "m0", "m4", "m55", "rv32", "powerpc"])
def test_every_operator_is_exact_on_each_target(target, tmp_path):
    check_exact(model_of(EVERY_CASE, 4, tmp_path / "m.tflite", seed=len(target)), tmp_path, target)


def test_the_cases_leave_out_only_what_other_tests_cover(tmp_path):
    covered = {
        layer.kind for layer in compiled(model_of(EVERY_CASE, 12, tmp_path / "m.tflite")).layers
    }
    assert set(OPERATORS) - covered == {"FILL", "RELU_N1_TO_1", "SHAPE", "TILE", "ZEROS_LIKE"}


def test_no_constants_can_make_a_kernel_misbehave(tmp_path):
    random = np.random.RandomState(0)

    def alter(elements):
        junk = np.frombuffer(random.bytes(elements.nbytes), elements.dtype)
        if elements.dtype.kind == "f":
            return np.where(
                random.rand(len(junk)) < 0.5, elements, np.where(np.isnan(junk), np.nan, junk)
            )
        least, most = np.iinfo(elements.dtype).min, np.iinfo(elements.dtype).max
        edges = random.choice(
            np.array([least, least + 1, most, -1, 0, 31, 32, -32], junk.dtype), len(junk)
        )
        return np.choose(random.randint(0, 3, len(junk)), [junk, edges, elements])

    path = model_of(EVERY_CASE, 8, tmp_path / "m.tflite")
    inputs = writer.samples(path)
    outputs = run_model(path, tmp_path, inputs, "gcc", emit="c", alter=alter)
    same = [
        np.array_equal(a, b)
        for a, b in zip(outputs[0], writer.reference(path, inputs)[0], strict=True)
    ]
    assert np.mean(same) < 0.6


def test_a_kernel_with_one_call_is_not_optimised_away(tmp_path):
    """With -Os for the M0, GCC 12 took this kernel for one that writes nothing."""
    w = writer.Writer()
    w.layer("QUANTIZE", [w.input("int8", (600,))], w.activation("int16", (600,)))
    check_exact(w.save(tmp_path / "m.tflite"), tmp_path, "m0")
