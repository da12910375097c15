"""Filters are run through Arm's own kernels and compared with SciPy."""

import json

import cmsisdsp as dsp
import numpy as np
import pytest
from scipy import signal

from paramgen.core.errors import Error
from tests.kernel_constants.planned import planned
from tests.support.docs import blocks
from tests.support.platforms import STRICT
from tests.support.tools import run

SIGNAL = np.random.default_rng(1).uniform(-0.2, 0.2, 2000)
DESIGNS = {
    "lowpass": signal.butter(4, 0.2, output="sos"),
    "odd order": signal.cheby1(5, 1, 0.3, output="sos"),
    "highpass": signal.butter(3, 0.1, "high", output="sos"),
    "bandpass": signal.ellip(3, 1, 40, [0.2, 0.4], "band", output="sos"),
    "notch": signal.tf2sos(*signal.iirnotch(0.12, 10)),
    "tiny gain": signal.butter(6, 0.05, output="sos"),
}
DECLARATIONS = """\
#include "m.h"
#define BLOCK 32
typedef int16_t q15_t;
typedef struct { int unused; } arm_fir_instance_q15, arm_biquad_casd_df1_inst_q15;
int arm_fir_init_q15(arm_fir_instance_q15 *, uint16_t, const q15_t *, q15_t *, uint32_t);
void arm_biquad_cascade_df1_init_q15(arm_biquad_casd_df1_inst_q15 *, uint8_t, const q15_t *,
                                     q15_t *, int8_t);
"""


def entry(folder, keys):
    return planned(folder, f"tensors:\n- {{kernels: cmsis-dsp-biquad, {keys}}}\n")


def cascade(folder, sos, dtype, more=""):
    np.save(folder / "f.npy", sos)
    return entry(folder, f"file: f.npy, dtype: {dtype}, {more}").arrays


def through_biquads(stored, name="f"):
    coefficients, stages = stored[name].ravel(), len(stored[name])
    state = np.zeros(4 * stages, coefficients.dtype)
    if coefficients.dtype == np.float64:
        instance = dsp.arm_biquad_cascade_df2T_instance_f64()
        dsp.arm_biquad_cascade_df2T_init_f64(instance, stages, coefficients, state)
        return dsp.arm_biquad_cascade_df2T_f64(instance, SIGNAL)
    if coefficients.dtype == np.float32:
        instance = dsp.arm_biquad_casd_df1_inst_f32()
        dsp.arm_biquad_cascade_df1_init_f32(instance, stages, coefficients, state)
        return dsp.arm_biquad_cascade_df1_f32(instance, SIGNAL)
    q = 8 * coefficients.itemsize - 1
    instance = getattr(dsp, f"arm_biquad_casd_df1_inst_q{q}")()
    init = getattr(dsp, f"arm_biquad_cascade_df1_init_q{q}")
    init(instance, stages, coefficients, state, int(stored[f"{name}.post_shift"]))
    samples = np.round(SIGNAL * 2**q).astype(coefficients.dtype)
    return getattr(dsp, f"arm_biquad_cascade_df1_q{q}")(instance, samples) / 2**q


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize(
    ("dtype", "tolerance"), [("float64", 1e-12), ("float32", 1e-5), ("q31", 1e-6), ("q15", 4e-3)]
)
def test_biquads_filter_as_scipy_does(tmp_path, design, dtype, tolerance):
    got = through_biquads(cascade(tmp_path, DESIGNS[design], dtype))
    assert np.abs(got - signal.sosfilt(DESIGNS[design], SIGNAL)).max() < tolerance


def test_q15_sections_have_the_gap_the_signs_and_the_shift(tmp_path):
    stored = cascade(tmp_path, [[0.5, 0.25, -0.125, 1, -1.5, 0.75]], "q15")
    assert stored["f"].tolist() == [[8192, 0, 4096, -2048, 24576, -12288]]
    assert (stored["f.post_shift"].dtype, stored["f.post_shift"]) == (np.int8, 1)


@pytest.mark.parametrize(
    ("b0", "shift"), [(0.99, 0), (-1, 0), (0.99999, 1), (1, 1), (-2, 1), (2, 2)]
)
def test_post_shift_is_the_least_that_clips_nothing(tmp_path, b0, shift):
    stored = cascade(tmp_path, [[b0, 0, 0, 1, 0, 0]], "q15")
    assert stored["f.post_shift"] == shift
    assert stored["f"][0, 0] == round(b0 * 2 ** (15 - shift))


def test_the_entrys_rounding_applies(tmp_path):
    sos = [[8192.75 / 32768, 0, 0, 1, 0, 0]]
    assert cascade(tmp_path, sos, "q15")["f"][0, 0] == 8193
    assert cascade(tmp_path, sos, "q15", "rounding: truncate")["f"][0, 0] == 8192


def test_float16_is_the_nearest_half(tmp_path):
    stored = cascade(tmp_path, [[0.1, 0.2, 0.1, 1, -0.7, 0.3]], "float16")
    assert list(stored) == ["f"]
    assert stored["f"].tobytes() == np.float16([0.1, 0.2, 0.1, 0.7, -0.3]).tobytes()


def test_a_flat_list_is_divided_by_a0(tmp_path):
    found = entry(tmp_path, "name: f, dtype: f32, values: [2, 4, 2, 8, -4, 2, 1, 0, 0, 1, 0, 0]")
    assert found.arrays["f"].tolist() == [[0.25, 0.5, 0.25, 0.5, -0.25], [1, 0, 0, 0, 0]]
    assert found.macros == {"NET_F_STAGES": "2"}


@pytest.mark.parametrize("gains", [0.01, [0.1, 0.1], [0.1, 0.2, 0.5]])
def test_matlabs_gains_are_multiplied_in(tmp_path, gains):
    sos = [[1, 2, 1, 1, -1.0, 0.3], [1, 2, 1, 1, -1.3, 0.6]]
    (tmp_path / "f.json").write_text(json.dumps({"SOS": sos, "G": gains}))
    stored = entry(tmp_path, "file: f.json, dtype: q31, rename: {'SOS*': 'f*'}").arrays
    assert list(stored) == ["f", "f.post_shift"]
    assert np.abs(through_biquads(stored) - 0.01 * signal.sosfilt(sos, SIGNAL)).max() < 1e-6


def test_a_file_may_hold_several_filters_and_other_things(tmp_path):
    np.savez(tmp_path / "f.npz", low=DESIGNS["lowpass"], fs=8000, notch=DESIGNS["notch"])
    with pytest.raises(Error, match=r"'fs'.*not a matrix of second-order sections"):
        entry(tmp_path, "file: f.npz")
    found = entry(tmp_path, "file: f.npz, exclude: fs")
    assert found.macros == {"NET_LOW_STAGES": "2", "NET_NOTCH_STAGES": "1"}
    assert found.arrays["low"].dtype == np.float64


def test_an_integrator_is_stored_unchecked(tmp_path):
    assert cascade(tmp_path, [[1, 0, 0, 1, -1, 0]], "q15")["f"].tolist() == [
        [16384, 0, 0, 0, 16384, 0]
    ]


@pytest.mark.parametrize("seed", range(40))
def test_a_q15_cascade_has_the_designs_response_or_is_refused(tmp_path, seed):
    random = np.random.default_rng(seed)
    sos = signal.iirfilter(
        random.integers(1, 9),
        10 ** random.uniform(-2.5, -0.1),
        rp=1,
        rs=50,
        btype=random.choice(["low", "high"]),
        ftype=random.choice(["butter", "cheby1", "cheby2", "ellip"]),
        output="sos",
    )
    try:
        stored = cascade(tmp_path, sos, "q15")
    except Error as error:
        assert "use q31 or float32" in error.message
        return
    real = stored["f"] * 2.0 ** (int(stored["f.post_shift"]) - 15)
    rounded = np.hstack([real[:, [0, 2, 3]], np.ones((len(sos), 1)), -real[:, 4:]])
    wanted, got = (abs(signal.sosfreqz(each, 8192)[1]) for each in (sos, rounded))
    assert abs(wanted - got).max() < 0.12


@pytest.mark.parametrize(
    ("sos", "dtype", "words"),
    [
        (np.ones((2, 5)), "q15", r"shape 2x5.*b0, b1, b2, a0, a1, a2"),
        (np.ones((6, 2)), "q15", "shape 6x2"),
        (np.ones((0, 6)), "q15", "shape 0x6"),
        (np.ones((128, 6)), "q15", "128 sections.*at most 127"),
        ([[1, 0, 0, 1, 0, 0], [1, 0, 0, 0, 0, 0]], "q15", "a0 is 0 in section 1"),
        ([[np.nan, 0, 0, 1, 0, 0]], "float32", "NaN"),
        ([[1j, 0, 0, 1, 0, 0]], "float32", "imaginary"),
        ([[1e5, 0, 0, 1, 0, 0]], "q15", "100000 is too large for q15"),
        ([[1, 0, 0, 1, 0, 0]], "q7", "no biquad for q7"),
        ([[1, 0, 0, 1, 0, 0]], "q15, shape: [2, 6]", "1x6.*`shape`"),
        (signal.butter(2, 0.0005, output="sos"), "q15", "unstable; use q31"),
        (signal.butter(2, 0.003, output="sos"), "q15", r"response by \d+%; use q31"),
    ],
)
def test_bad_sections_are_refused(tmp_path, sos, dtype, words):
    with pytest.raises(Error, match=words) as caught:
        cascade(tmp_path, sos, dtype)
    assert caught.value.at.line == 2


@pytest.mark.parametrize(
    ("content", "keys", "words"),
    [
        ({"sos": [1, 0, 0, 1, 0, 0]}, "", "set `dtype`"),
        ({"x": [1, 2, 1], "y": [1, 0, 0]}, "dtype: q15", "six columns"),
        ({"b": [1, 2, 1], "a": [0, 1, 0]}, "dtype: q15", r"a\[0\] is 0"),
        ({"b": [1] * 256, "a": [1]}, "dtype: q15", "at most 254"),
        ({"f": [0.2, 0.4, 0.2, 0.5, -0.2] * 6}, "dtype: f32", "CMSIS-DSP's order"),
        ({"f": [[0.2, 0, 0.4, 0.2, 0.5, -0.2]]}, "dtype: q15", "CMSIS-DSP's order"),
        ({"sos": [[1, 0, 0, 1, 0, 0]], "g": [1, 1, 1]}, "dtype: q15", "'g' must hold"),
        ({"sos": [[1, 0, 0, 1, 0, 0]], "g": 1}, "name: f", "use `rename`"),
        ({"a": [[1] * 6], "b": [[1] * 6], "g": 1}, "dtype: q15", "which filter"),
    ],
)
def test_an_unclear_entry_is_refused(tmp_path, content, keys, words):
    (tmp_path / "f.json").write_text(json.dumps(content))
    with pytest.raises(Error, match=words):
        entry(tmp_path, f"file: f.json, {keys}")


@pytest.fixture
def designed(tmp_path, monkeypatch):
    """A folder with the files that the docs design."""
    monkeypatch.chdir(tmp_path)
    exec(blocks("docs/filters.md", "python")[0], {})
    return tmp_path


def test_the_biquad_recipe(designed):
    stored = planned(designed, blocks("docs/filters.md", "yaml")[1]).arrays
    for name, sos in ("lowpass", DESIGNS["lowpass"]), ("dc_block", [1, -1, 0, 1, -0.995, 0]):
        assert np.abs(through_biquads(stored, name) - signal.sosfilt(sos, SIGNAL)).max() < 3e-3


@pytest.mark.parametrize("recipe", [0, 1])
def test_the_calls_in_the_recipes_compile(designed, project, recipe):
    project.write(blocks("docs/filters.md", "yaml")[recipe]).build()
    (designed / "calls.c").write_text(
        f"{DECLARATIONS}void start(void)\n{{\n{blocks('docs/filters.md', 'c')[recipe]}}}\n"
    )
    run(f"gcc {STRICT} -Iout -c calls.c", designed)
    assert (designed / "calls.o").exists()


@pytest.mark.parametrize("symmetric", [True, False])
@pytest.mark.parametrize(
    ("dtype", "tolerance"), [("float32", 1e-6), ("q31", 1e-8), ("q15", 1e-4), ("q7", 0.02)]
)
def test_the_fir_recipe_filters_as_scipy_does_with_no_delay(designed, dtype, tolerance, symmetric):
    if not symmetric:
        np.savetxt("taps.csv", signal.minimum_phase(signal.firwin(57, 0.5)))
    recipe = blocks("docs/filters.md", "yaml")[0].replace("q15", dtype)
    taps = planned(designed, recipe).arrays["taps"]
    suffix, one = ("f32", 1) if dtype == "float32" else (dtype, 2 ** int(dtype[1:]))
    samples = (SIGNAL * one).astype(taps.dtype)
    instance = getattr(dsp, f"arm_fir_instance_{suffix}")()
    state = np.zeros(len(taps) + len(samples) - 1, taps.dtype)
    getattr(dsp, f"arm_fir_init_{suffix}")(instance, len(taps), taps, state)
    got = getattr(dsp, f"arm_fir_{suffix}")(instance, samples) / one
    assert len(taps) == 32
    assert np.abs(got - signal.lfilter(np.loadtxt("taps.csv"), 1, samples / one)).max() < tolerance


@pytest.mark.parametrize("select", ["'*'", "low"])
@pytest.mark.parametrize(
    ("first", "last"), [("q31", "float32"), ("float32", "q15"), ("q31", "q15")]
)
def test_an_overrides_dtype_gives_the_filter_for_that_dtype(tmp_path, select, first, last):
    wanted = cascade(tmp_path, DESIGNS["notch"], last)
    overridden = planned(
        tmp_path,
        f"tensors: [{{file: f.npy, kernels: cmsis-dsp-biquad, dtype: {first},\n"
        "           rename: {f*: low*}}]\n"
        f"overrides: [{{select: {select}, dtype: {last}}}]",
    ).arrays
    assert [a.tobytes() for a in overridden.values()] == [a.tobytes() for a in wanted.values()]


@pytest.mark.parametrize("override", ["f.post_shift, dtype: int32", "f, quantize: symmetric"])
def test_other_conversions_of_a_filter_are_errors(tmp_path, override):
    cascade(tmp_path, DESIGNS["notch"], "q15")
    text = "tensors: [{file: f.npy, kernels: cmsis-dsp-biquad, dtype: q15}]\n"
    with pytest.raises(Error, match=r"net.yaml:2:\d+: error: this `\w+` would change 'f"):
        planned(tmp_path, f"{text}overrides: [{{select: {override}}}]")


@pytest.mark.parametrize(
    ("b", "a"),
    [
        signal.butter(5, 0.2),  # six numbers each, like two single sections
        signal.ellip(3, 1, 40, [0.2, 0.4], "band"),
        (signal.butter(4, 0.2)[0] * 1e-16, signal.butter(4, 0.2)[1]),
        ([0, 1], [2, -1]),
        ([0, 0, 0, 1, 0.5, 0.25], [1, -0.5]),
        ([0.5, 0.25, 0], 1),
        (3, 2),
    ],
)
def test_b_and_a_filter_as_scipy_does(tmp_path, b, a):
    np.savez(tmp_path / "f.npz", b=b, a=a)
    got = through_biquads(entry(tmp_path, "file: f.npz, dtype: float64").arrays)
    wanted = signal.lfilter(np.atleast_1d(b), np.atleast_1d(a), SIGNAL)
    assert np.abs(got - wanted).max() < 1e-9 * np.abs(wanted).max()


def test_shape_says_that_unusual_numbers_are_sections(tmp_path):
    keys = f"name: f, dtype: f32, values: {[2, 0, 0, 2, 1, 0] * 5}"
    with pytest.raises(Error, match=r"`shape: \[5, 6\]`"):
        entry(tmp_path, keys)
    assert (
        entry(tmp_path, f"{keys}, shape: [5, 6]").arrays["f"].tolist() == [[1, 0, 0, -0.5, 0]] * 5
    )


def test_the_recipe_for_b_and_a(designed):
    stored = planned(designed, blocks("docs/filters.md", "yaml")[2]).arrays
    wanted = signal.lfilter(*signal.iirnotch(0.12, 10), SIGNAL)
    assert np.abs(through_biquads(stored, "notch") - wanted).max() < 1e-5
