"""`formula`, against Python's own integers, numpy, SciPy and zlib."""

import binascii
import json
import math
import random
import zlib

import numpy as np
import pytest
from scipy.signal import windows

import paramgen
from paramgen.core.errors import Error
from paramgen.sources.formulas.evaluate import evaluate
from paramgen.sources.formulas.functions import FUNCTIONS
from tests.support.docs import blocks
from tests.support.tools import ROOT


def computed(text, *shape, **names):
    given = {name: lambda value=value: np.asarray(value) for name, value in names.items()}
    return np.broadcast_to(evaluate(text, shape or None, given), shape or ()).tolist()


def entry(project, formula, rest="shape: [4], dtype: float32"):
    return project.write(f"tensors:\n  - {{name: t, formula: {json.dumps(formula)}, {rest}}}")


def random_formula(rng, depth):
    if not depth:
        return rng.choice(["i", "j", "3", "255", "0x9E3779B97F4A7C15", str(2**63 - 1), "(-7)"])
    a, b = random_formula(rng, depth - 1), random_formula(rng, rng.randrange(depth))
    sign = rng.choice(["+", "-", "*", "//", "%", "&", "|", "^", "<", ">=", "==", "<<", ">>", "**"])
    b = {"<<": "(i * 9)", ">>": "(j * 31)", "**": "j", "//": f"({b} | 1)", "%": f"({b} | 1)"}.get(
        sign, b
    )
    return f"{rng.choice(['', '', '-', '~'])}(0 + ({a} {sign} {b}))".join("()")


def test_integers_are_exact_as_in_python():
    rng, compared = random.Random(0), 0
    for _ in range(400):
        text = random_formula(rng, 3)
        expected = [[eval(text, {"i": i, "j": j}) for j in range(3)] for i in range(4)]
        try:
            assert computed(text, 4, 3) == expected, text
            compared += 1
        except Error as error:
            assert "limit of 256 bits" in error.message
    assert compared > 350


@pytest.mark.parametrize(
    "name", sorted(FUNCTIONS.keys() & vars(math).keys() - {"atan2", "pow", "hypot"})
)
def test_a_function_is_that_of_the_math_module(name):
    shift = 1.5 if name == "acosh" else 0.1
    expected = [getattr(math, name)(i / 5 + shift) for i in range(4)]
    assert computed(f"{name}(i / 5 + {shift})", 4) == pytest.approx(expected, 1e-14)


@pytest.mark.parametrize(
    "name", ["hann", "hamming", "blackman", "blackman_harris", "flattop", "bartlett", "kaiser"]
)
@pytest.mark.parametrize(("count", "periodic"), [(1, 0), (8, 0), (9, 0), (8, 1), (9, 1)])
def test_a_window_is_scipys(name, count, periodic):
    beta = [5.5] if name == "kaiser" else []
    expected = getattr(windows, name.replace("_", ""))(count, *beta, sym=not periodic)
    text = f"{name}({', '.join(map(str, [count, *beta]))}, periodic={periodic})"
    assert computed(text, count) == pytest.approx(expected, abs=1e-14)


def test_crc_tables_give_the_standard_checksums():
    table = computed("crc(i, 32, 0x04C11DB7, reflected=true)", 256)
    assert table == [zlib.crc32(bytes([i]), 0xFFFFFFFF) ^ 0xFFFFFFFF for i in range(256)]
    assert computed("crc(i, 16, 0x1021)", 256) == [
        binascii.crc_hqx(bytes([i]), 0) for i in range(256)
    ]
    table, crc = computed("crc(i, 64, 0x42F0E1EBA9EA3693, 1)", 256), 2**64 - 1
    for byte in b"123456789":
        crc = table[(crc ^ byte) & 255] ^ crc >> 8
    assert crc ^ 2**64 - 1 == 0x995DC9BBDF1939FA  # the check value of CRC-64/XZ


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("where(i > 0, 12 // i, -1)", [-1, 12, 6, 4]),
        ("round(i - 1.5)", [-2, -1, 1, 2]),
        ("0 < i <= 2 or not i", [1, 1, 1, 0]),
        ("clip(i, 1, 2) + min(i, 1) + max(a)", [41, 42, 43, 43]),
        ("interp(i, [1, 3], [10, 20])", [10, 10, 15, 20]),
        ("a[3 - i] + a[::-1] + a[-1]", [120, 100, 80, 60]),
        ("a[i - 1] if i else 0", [0, 10, 20, 30]),
        ("bit_reverse(i, 3) + 10 * popcount(i)", [0, 14, 12, 26]),
        ("cumsum(a) / sum(a)", [0.1, 0.3, 0.6, 1]),
        ("cumsum(0.25)", [0.25, 0.5, 0.75, 1]),
        (" 2 ** -i\n", [1, 0.5, 0.25, 0.125]),
        ("+".join("i" * 500), [0, 500, 1000, 1500]),
    ],
)
def test_a_formula_has_its_plain_meaning(text, expected):
    assert computed(text, 4, a=[10, 20, 30, 40]) == expected


@pytest.mark.parametrize(
    ("text", "column", "message"),
    [
        ("1 + 9**9**9", 5, "limit of 256 bits"),
        ("1 << 10**12", 1, "limit of 256 bits"),
        ("2 * sine(i)", 5, "did you mean 'sin'"),
        ("i + taps", 5, "unknown name 'taps'"),
        ("i + j", 5, "give the entry a `shape`"),
        ("i + pi.real", 5, "not arithmetic"),
        ("__import__('os')", 1, "unknown function"),
        ("(lambda: 1)()", 1, "not arithmetic"),
        ("[x for x in i]", 1, "not arithmetic"),
        ("1) + (2", 2, "brackets do not match"),
        ("i # c", 3, "no meaning"),
        ("i > 0 ? 1 : 2", 7, "where(condition, a, b)"),
        ("1 + (i / 2)^2", 1, "`**` is a power"),
        ("10^3", 1, "write `**` for a power"),
        ("3 + 1 // i", 5, "divides an integer by zero"),
        ("[1, 2][i]", 1, "from 0 to 3, on an axis of 2"),
        ("[1, 2, 3, 4][i - 1]", 1, "from -1 to 2"),
        ("hann(10**9)", 1, "from 1 to 33,554,432"),
        ("clip(i)", 1, "clip(x, low, high)"),
        ("i + [1, 2]", 1, "do not go together"),
        ("crc(i, 32, 0xEDB88320)", 1, "unreflected"),
    ],
)
def test_an_error_points_at_its_column(project, text, column, message):
    error = entry(project, text).error()
    assert error.startswith(f"m.yaml:2:{24 + column}: error: column {column} of the formula")
    assert message in error


@pytest.mark.parametrize(
    ("text", "rest", "message"),
    [
        ("log(i)", "shape: [4], dtype: float32", "gives -inf at [0]"),
        ("i", "shape: [4]", "needs a `dtype`"),
        ("i", "shape: [100000, 100000], dtype: int8", "over the limit"),
        ("hann(3)", "shape: [4], dtype: float32", "gives the shape [3], not [4]"),
        ("a", "with: {a: t}, dtype: int8", "without end: t -> t"),
        ("a", "with: {a: u}, dtype: int8", "there is no tensor 'u'"),
        ("1", "with: {a: t}, dtype: int8", "does not use `a`"),
        ("-" * 3000 + "1", "dtype: int8", "nested over the limit"),
    ],
)
def test_a_formula_that_has_no_values_is_refused(project, text, rest, message):
    assert message in entry(project, text, rest).error()


def test_with_sees_real_values_before_conversion_even_of_what_is_left_out(project):
    np.savez(project.folder / "w.npz", a=np.float32([0.26, 1]), b=np.float32([0.5, 2]))
    project.write("""
tensors:
  - {name: twice, formula: 2 * s + i, with: {s: sum}, dtype: float32}
  - {name: sum, formula: a + b, with: {a: a, b: b}, dtype: int8, rounding: away}
  - {file: w.npz, exclude: b, dtype: int8, rounding: away}
""")
    tensors = project.load()
    assert tensors["twice"].array().tolist() == pytest.approx([1.52, 7])
    assert (list(tensors), tensors["sum"].array().tolist()) == (["twice", "sum", "a"], [1, 3])


def test_a_negative_variable_and_a_records_field_keep_their_values(project):
    project.write("""
variables: {n: -2}
tensors:
  - {name: motor, fields: {kp: q15}, values: {kp: 0.5}}
  - {name: t, formula: "${n}**2 + kp", with: {kp: motor.kp}, dtype: float32}
""")
    assert project.load()["t"].array() == 4.5


def test_damaged_formulas_give_values_or_our_error():
    rng, outcomes = random.Random(1), set()
    for _ in range(3000):
        try:
            evaluate(damaged_formula(rng), (3, 2), {"a": lambda: np.arange(6).reshape(3, 2)})
            outcomes.add("values")
        except Error:
            outcomes.add("refused")
    assert len(outcomes) == 2


def damaged_formula(rng, depth=3):
    if not depth or rng.random() < 0.2:
        atoms = "i j k a 0 1 -1 8 0.5 2**64 -2**63 1e308 inf nan [1,2] a[0:0] a[1] [[1]] () 1j ''"
        return rng.choice(atoms.split())
    x, y, z = (damaged_formula(rng, depth - 1) for _ in range(3))
    function = rng.choice([*FUNCTIONS, "where"])
    sign = rng.choice(
        [
            "+",
            "-",
            "*",
            "/",
            "//",
            "%",
            "**",
            "<<",
            ">>",
            "&",
            "^",
            "<",
            "==",
            "and",
            "@",
            "in",
            ",",
            ":",
        ]
    )
    forms = [f"({x} {sign} {y})", f"~{x}", f"{x}[{y}]", f"a[{x}, {y}:{z}]", f"[{x}, {y}]"]
    return rng.choice(forms + [f"{function}({', '.join((x, y, z)[:n])})" for n in (1, 1, 2, 3)])


def test_the_manuals_formulas_give_what_it_says(project):
    np.savez(
        project.folder / "lstm.npz", bias_ih=np.float32([1]), bias_hh=np.float32([2]), weight=[1]
    )
    project.write(blocks("docs/formulas.md", "yaml")[0])
    tensors = paramgen.load(project.manifest, variables={"taps": 9})
    assert tensors["sine"].array()[[0, 64, 192]].tolist() == [0, 32767, -32768]
    assert tensors["lowpass"].shape == (9,) and tensors["bias"].array().tolist() == [3]
    page = (ROOT / "docs" / "formulas.md").read_text()
    assert not [name for name in FUNCTIONS if f"`{name}" not in page]
