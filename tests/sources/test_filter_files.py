"""Filter Designer's .fcf and Xilinx's .coe."""

import pytest

from paramgen.core.dtypes import DTYPES
from tests.support.reading import error_of, load, only

SECTIONS = "SOS Matrix:\n1 2 1 1 -1 0.5\n1 0 -1 1 0 0.25  \n\nScale Values:\n"


@pytest.fixture
def write(tmp_path):
    def write(suffix, text):
        (tmp_path / f"w.{suffix}").write_text(text)
        return tmp_path / f"w.{suffix}"

    return write


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("% Coefficient Format: Decimal\n\nNumerator:  \n 0.5 \n-1\n", {"w": [0.5, -1]}),
        ("FIR Filter\n------\nFilter Length : 1\nNumerator:\n2\n", {"w": [2]}),
        ("Numerator:\n1\nDenominator:\n1\n0.5\n", {"numerator": [1], "denominator": [1, 0.5]}),
        (SECTIONS + "2\n3\n5\n", {"w": [[2, 4, 2, 1, -1, 0.5], [15, 0, -15, 1, 0, 0.25]]}),
    ],
)
def test_an_fcf_file_gives_its_filter(write, text, expected):
    assert {name: array.tolist() for name, array in load(write("fcf", text)).items()} == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("% Coefficient Format: Hexadecimal\nNumerator:\n0010\n", "hexadecimal"),
        ("Numerator:\n1\nNumerator:\n2\n", "w.fcf:3:"),
        ("Lattice:\n1\n", "w.fcf:2:"),
        ("Numerator:\n1\nGain:\n2\n", "w.fcf:3:"),
        ("SOS Matrix:\n1 2 1 1 0\n", "w.fcf:2:"),
        ("SOS Matrix:\n1 2 1 1 0 0\n", "`Scale Values:`"),
        (SECTIONS, "truncated"),
        (SECTIONS + "1\n" * 4, "4 scale values for 2 sections"),
    ],
)
def test_any_other_fcf_file_is_refused(write, text, words):
    assert words in error_of(write("fcf", text))


@pytest.mark.parametrize(
    ("text", "dtype", "expected"),
    [
        ("; a = 1;\nRADIX = 10; decimal\nCoefData = -1, 0.5\n2;\n", "float32", [-1, 0.5, 2]),
        ("radix=16; coefdata=8000,7fff;", "q15", [-32768, 32767]),
        ("radix=16;\ncoefdata=ff,01;", None, [-1, 1]),
        ("Radix=16;\nCoefficient_Width=12;\nCoefData=fff,7ff;", "int16", [-1, 2047]),
        (
            "memory_initialization_radix=2;\nmemory_initialization_vector=\n11 10\n;",
            "uint8",
            [3, 2],
        ),
        ("memory_initialization_radix=16;\nmemory_initialization_vector=ff;", "int16", [255]),
    ],
)
def test_a_coe_file_is_read_in_its_radix(write, text, dtype, expected):
    assert only(write("coe", text), dtype=DTYPES.get(dtype)).tolist() == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("coefdata=1;", "needs `radix`"),
        ("radix=7;\ncoefdata=1;", "w.coe:1:"),
        ("radix=10;\ncoefdata=1,\n2", "w.coe:2:"),
        ("radix=10;\ncoefdata=1;\n2;", "w.coe:3:"),
        ("radix=10;\ncoefdata=1,\n,2;", "w.coe:3:"),
        ("radix=10;\ncoefdata=1,\nff;", "w.coe:3:"),
        ("radix=10;\ncoefdata=1;\ncoefdata=2;", "again"),
        ("radix=16;\ncoefdata=1ffff;", "more than 16 bits"),
        ("radix=16;\ncoefdata=fff;", "`coefficient_width = 12;`"),
    ],
)
def test_a_faulty_coe_file_is_refused(write, text, words):
    assert words in error_of(write("coe", text), dtype=DTYPES["int16"])
