"""`range`, `monotonic`, `unit`, `doc`, `axes`, qM.N and the shift of `pow2`."""

import math
import random
import re
import wave
from fractions import Fraction

import numpy as np
import pytest

import paramgen
from paramgen.core import arrays, dtypes


def one(project, keys, **files):
    return project.write(f"tensors: [{{name: t, {keys}}}]", **files)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("values: [1, 5, 6], range: [0, 4]", r"5 at index \[1\], from m.yaml:1:\d+, is outside"),
        ("values: [1, nan], range: [-inf, inf]", r"nan at index \[1\]"),
        ("values: [inf], range: [0, 1e300]", "inf at index"),
        ("values: [0xFFFFFFFFFFFFFFFF], range: [0, 0xFFFFFFFFFFFFFFFE]", "is outside"),
        ("values: [1], range: [1.5, 1.7]", "is outside"),
        ("values: [1], range: [2, 1]", r"takes \[least, greatest\]"),
        ("file: t.csv, range: [0, 4]", r"5 at index \[1, 0\], from t.csv:4, column 0,"),
        ("file: t.csv, flip: 1, range: [0, 4]", r"5 at index \[1, 1\], from t.csv:4, column 0,"),
        ("file: t.csv, monotonic: increasing", r"from t.csv:4, column 1, follows 5"),
        ("values: [1, 1], monotonic: increasing", "follows 1, so it is not increasing"),
        ("values: [2, 2, 3], monotonic: nonincreasing", r"3 at index \[2\]"),
        ("values: [nan], monotonic: decreasing", "nan"),
        ("values: [1, 1.00000001], monotonic: increasing", "once rounded to float32"),
        ("values: 1, monotonic: increasing", "has no order"),
        ("values: [[1, 2]], axes: true, palette: {bits: 1}", "C cannot index it"),
        ("values: [1], compress: gzip", "`compress` is for a blob"),
    ],
)
def test_the_first_value_at_fault_is_named(project, keys, message):
    (project.folder / "t.csv").write_text("a,b\n1,2\n\n5,3\n")
    assert re.search(message, one(project, f"dtype: float32, {keys}").error())


@pytest.mark.parametrize(
    "keys",
    [
        "values: [[1, 2], [0, 1]], dtype: int8, range: [0, 2], monotonic: increasing",
        "values: [1, 1, 2], dtype: int8, monotonic: nondecreasing",
        "values: [1, 2], dtype: int8, flip: 0, monotonic: decreasing",
        "values: [0.1], dtype: float32, range: [0, 0.1]",
        "file: a.npy, range: [0, 0.1]",
    ],
)
def test_a_check_that_holds_changes_nothing(project, keys):
    checked = one(project, keys, a=np.float32([0.1])).load()["t"].tobytes()
    assert checked == one(project, re.sub(", (range|monotonic).*", "", keys)).load()["t"].tobytes()


def test_a_fault_is_found_across_blocks_and_in_a_large_table(project):
    values = np.arange(arrays.BLOCK + 9)
    values[arrays.BLOCK] -= 1
    assert (
        f"index [{arrays.BLOCK}]"
        in one(project, "file: a.npy, monotonic: increasing", a=values).error()
    )
    np.savetxt(project.folder / "t.csv", np.arange(60_000), "%d")
    assert "t.csv:60000," in one(project, "file: t.csv, dtype: i32, range: [0, 59998]").error()


@pytest.mark.parametrize("bits", [8, 16, 32, 64])
@pytest.mark.parametrize("sign", ["", "u"])
def test_any_fixed_point_rounds_as_exact_arithmetic_does(project, bits, sign):
    rng = random.Random(bits)
    low, high = (0, 2**bits - 1) if sign else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
    for fraction in 0, 1, bits // 2, bits - 1, bits:
        top = 1.2 * high / 2**fraction
        reals = [rng.uniform(-top, top) for _ in range(30)] + [2.5 / 2**fraction]
        for values in (
            reals,
            [rng.randint(-2, min(high >> fraction, 2**63 - 3) + 2) for _ in range(9)],
        ):
            dtype = f"{sign}q{bits - fraction}.{fraction}"
            project.write(
                f"tensors: [{{file: t.npy, dtype: {dtype}, overflow: saturate}}]", t=values
            )
            scaled = [Fraction(value) * 2**fraction for value in values]
            rounded = [math.floor(abs(x) + Fraction(1, 2)) * (1 if x > 0 else -1) for x in scaled]
            expected = [min(max(each, low), high) for each in rounded]
            tensor = project.load()["t"]
            assert tensor.array().tolist() == expected, dtype
            assert tensor.values().tolist() == [each / 2**fraction for each in expected], dtype


def test_fixed_point_is_named_and_bounded(project):
    assert [dtypes.parse(f"Q1.{n}").name for n in (7, 15, 31, 63)] == ["q7", "q15", "q31", "q1.63"]
    assert "did you mean 'q16.16'" in one(project, "values: 1, dtype: q15.16").error()
    assert "holds -128 to 127.99609375" in one(project, "values: 128, dtype: q8.8").error()
    assert "does not fit uq8.8" in one(project, "values: -1, dtype: uq8.8").error()
    assert one(project, "values: [1], dtype: uq0.8").load()["t"].array().tolist() == [255]
    assert one(project, "values: [1], dtype: q1.63").load()["t"].array().tolist() == [2**63 - 1]


def test_hex_words_and_raw_bytes_are_fixed_points_bit_patterns(project):
    (project.folder / "t.mem").write_text("ff80\n0180\n")
    (project.folder / "t.bin").write_bytes(bytes.fromhex("80ff8001"))
    for source in "file: t.mem, radix: 16", "file: t.bin":
        for dtype, first in ("q8.8", -0.5), ("uq8.8", 255.5):
            tensor = one(project, f"{source}, dtype: {dtype}").load()["t"]
            assert tensor.values().tolist() == [first, 1.5]


def test_the_runtime_gives_real_values_and_the_header_says_what_they_are(project):
    project.write("""tensors:
      - {name: a, values: [1.5, 200], dtype: uq8.8, unit: kPa, doc: Pressure}
      - {name: b, values: [[1.5, -3], [2, 2]], dtype: q4.4, palette: {bits: 1, axis: 0}}
      - {name: c, values: [-7.25], dtype: q32.32}
      - {name: d, values: [0.5], dtype: q15}
      - {name: e, values: [[1, 3], [0.1, 0]], dtype: i8,
         quantize: {scheme: pow2, axis: 0, shift: true}}
    """)
    seen, loaded = project.dump(), project.load()
    assert [tensor.dtype for tensor in seen.values()][:4] == ["uint16", "palette", "int64", "q15"]
    for name, tensor in loaded.items():
        assert seen[name].floats.tolist() == tensor.values().reshape(-1).tolist()
    assert loaded["b"].values().tolist() == [[1.5, -3], [2, 2]]
    header = (project.out / "m.h").read_text()
    assert re.findall(r"FRACTION_BITS (\d+)", header) == ["8", "4", "32", "15"]
    assert "/* Pressure [kPa] */" in header and "m_e_shift[" in header
    assert loaded["e"].parts()["shift"].tolist() == [-5, -10]
    paramgen.pack(project.manifest, project.folder / "m.pack")
    again = project.write("tensors: [{file: m.pack}]").load()
    assert again["e"].parts()["shift"].tolist() == [-5, -10]
    assert again["a"].values().tolist() == [1.5, 200]


def test_sound_goes_to_fixed_point_at_full_scale(project):
    samples = np.int16([-32768, 1, 32767])
    with wave.open(str(project.folder / "s.wav"), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(samples.tobytes())
    assert one(project, "file: s.wav, dtype: q15").load()["t"].tobytes() == samples.tobytes()
    assert one(project, "file: s.wav, dtype: q7").load()["t"].array().tolist() == [-128, 0, 127]
    assert one(project, "file: s.wav, dtype: f32").load()["t"].array()[2] == 32767


def test_the_order_of_a_single_column_is_checked_downwards(project):
    project.write("tensors: {name: x, values: [[3], [1]], dtype: int8, monotonic: increasing}")
    assert "is not increasing" in project.error()
