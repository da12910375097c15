"""What conversions cost, against numpy's own arithmetic in float64."""

import ml_dtypes
import numpy as np
import pytest

from paramgen.audit.report import make_report, plan_targets
from paramgen.plan.job import Job

W = np.random.default_rng(3).normal(0, 0.6, (601, 1001)).astype("f4")  # several blocks
SYMMETRIC = "dtype: int8, quantize: {scheme: symmetric, axis: 0}"


def symmetric(w):
    scale = np.abs(w).max(1, keepdims=True) / 127
    return np.round(w / scale) * scale


def q15(w):
    return np.clip(np.round(w * 32768), -32768, 32767) / 32768


def given(w):
    return np.clip(np.round(w * 8), -8, 7) / 8


def check(accuracy, before, after):
    error = after - before
    assert accuracy["max_error"] == pytest.approx(np.abs(error).max(), rel=1e-3)
    snr = 20 * np.log10(np.linalg.norm(before) / np.linalg.norm(error))
    assert accuracy["snr_db"] == pytest.approx(snr, abs=0.011)


@pytest.mark.parametrize("order", ["little", "big"])
@pytest.mark.parametrize(
    ("options", "reference", "clipped"),
    [
        ("dtype: float16", lambda w: w.astype("f2"), 0),
        ("dtype: bfloat16", lambda w: w.astype(ml_dtypes.bfloat16).astype("f8"), 0),
        (SYMMETRIC, symmetric, 0),
        (f"{SYMMETRIC}, layout: oi -> Io4i", symmetric, 0),
        ("dtype: q15, overflow: saturate", q15, np.sum((W > 1) | (np.round(W * 32768) < -32768))),
        (
            "dtype: int4, quantize: {scale: 0.125}, overflow: saturate, layout: oi -> io",
            given,
            np.sum((W >= 7.5 / 8) | (W <= -8.5 / 8)),
        ),
    ],
)
def test_error_snr_and_clipping(project, report, options, reference, clipped, order):
    text = f"tensors: [{{file: w.npy, {options}}}]\ntargets: {{chip: {{byteorder: {order}}}}}"
    project.write(text, w=W)
    accuracy = report()["tensors"][0]["accuracy"]
    check(accuracy, W.astype("f8"), reference(W.astype("f8")))
    assert (accuracy["source_dtype"], accuracy["clipped"]) == ("float32", clipped)


@pytest.mark.parametrize("first", ["", f"{SYMMETRIC}, "])
def test_a_palette_is_compared_with_the_source(project, report, first):
    w = W[:9, :50]
    project.write(f"tensors: [{{file: w.npy, {first}palette: {{bits: 3}}, layout: oi -> io}}]", w=w)
    check(report()["tensors"][0]["accuracy"], w.T.astype("f8"), project.load()["w"].values())


@pytest.mark.parametrize(
    ("values", "dtype", "worst", "snr"),
    [
        (np.array([0.5, -2.0]), "float16", 0, None),
        (np.zeros(4), "float16", 0, None),
        (np.zeros((0, 3)), "float16", 0, None),
        (np.array([np.nan, np.inf, 1 + 2**-12]), "float16", 2**-12, 72.25),
        (np.array([1e-200, 1e-200]), "float32", 1e-200, 0),
        (np.array([1e300, -1e300]), "float32", 1e300, 0),
        (np.array([3 + 4j]) * (1 + 2**-30), "complex64", 5 * 2**-30, 180.62),
        (np.array([2**24 + 1], "i4"), "float32", 1, 144.49),
        (np.array([2**62 + 1], "i8"), "float64", 1, 373.28),
    ],
)
def test_awkward_values(project, cli, report, values, dtype, worst, snr):
    project.write(f"tensors: [{{file: w.npy, dtype: {dtype}, overflow: saturate}}]", w=values)
    accuracy = report()["tensors"][0]["accuracy"]
    assert accuracy["max_error"] == pytest.approx(worst, rel=1e-5, abs=0)
    assert accuracy["snr_db"] == snr
    cli("report", "m.yaml", "--html", "m.html")


def test_histograms_count_the_values_before_and_after(project):
    w = W[:20].astype("f8")
    project.write("tensors: [{file: w.npy, dtype: q15, overflow: saturate}]", w=w)
    [target] = make_report(plan_targets(Job(str(project.manifest))), histograms=True).targets
    found = target.tensors[0].accuracy.histogram
    assert (found.low, found.high, found.sampled) == (w.min(), w.max(), False)
    for counts, values in (found.before, w), (found.after, q15(w)):
        assert counts == np.histogram(values, len(counts), (w.min(), w.max()))[0].tolist()
