import math

import pytest

from paramgen.core import arrays
from paramgen.core.numbers import from_numbers, parse_number, parse_numbers

SPELLINGS = {
    "1e-3": 0.001,
    "1.0E10": 1e10,
    "1.5D+02": 150.0,
    ".5": 0.5,
    "5.": 5.0,
    " +7 ": 7,
    "010": 10,
    "08": 8,
    "0x1F": 31,
    "-0X1f": -31,
    "0b101": 5,
    "0o17": 15,
    "1_000": 1000,
    "0.5f": 0.5,
    "1e3F": 1000.0,
    "2.L": 2.0,
    "10UL": 10,
    "0xFFu": 255,
    "0x1.8p1f": 3.0,
    "inf": math.inf,
    "-.inf": -math.inf,
    "Infinity": math.inf,
    "\N{MINUS SIGN}2": -2,
    "NaN": math.nan,
    ".nan": math.nan,
    "-0.0": -0.0,
    "-0": -0.0,
    "1e300": 1e300,
    "18446744073709551615": 2**64 - 1,
    "9007199254740993.0": 2**53 + 1,
    "-9.223372036854775807e+18": -(2**63) + 1,
    "1.8446744073709551615e19": 2**64 - 1,
    "18446744073709551616": 2.0**64,
}


@pytest.mark.parametrize(("text", "number"), SPELLINGS.items())
def test_numbers_are_read_as_people_write_them(text, number):
    assert repr(parse_number(text)) == repr(number)
    (in_bulk,) = parse_numbers([text])
    assert in_bulk == number or math.isnan(number)


@pytest.mark.parametrize(
    "text", ["", ".", "-", "1e", "1,5", "1__0", "0x", "1f", "1d5", "5%", "1 2", "1e999", "9" * 9999]
)
def test_other_text_is_no_number(text):
    assert parse_number(text) is None
    assert parse_numbers(["1", text]) is None


@pytest.mark.parametrize(
    ("numbers", "dtype"),
    [
        ([], "int64"),
        ([1, 2.0, -(2**63)], "int64"),
        ([0, 2**64 - 1], "uint64"),
        ([-0.0, 2**53 + 1], "int64"),
        ([-0.0, 1], "float64"),
        ([1, 0.5], "float64"),
        ([1, math.inf], "float64"),
        ([-1, 2**63], "float64"),
    ],
)
def test_numbers_are_held_exactly(numbers, dtype):
    item = from_numbers("w", numbers, (len(numbers),))
    tensor = item.tensor
    assert (tensor.dtype.name, item.hints.untyped, item.hints.flat) == (dtype, True, True)
    assert arrays.load(tensor).tolist() == numbers
