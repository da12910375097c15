import os
from dataclasses import replace
from fractions import Fraction
from itertools import product

import cmsisdsp.fixedpoint
import ml_dtypes
import numpy as np
import pytest

from paramgen.core import arrays
from paramgen.core.dtypes import DTYPES
from paramgen.core.errors import Error
from paramgen.core.tensor import Affine, Opaque, encoding_of
from tests.support.conversions import FLOATS, clipped, converted, raw, real, stored, tensor

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:tests")

INTEGERS = [name for name, dtype in DTYPES.items() if dtype.is_integer]
NARROW = ["float8_e4m3fn", "float8_e5m2", "bfloat16", "float16"]


def patterns(name):
    """Every bit pattern of a narrow float, as a tensor and as the reference's float32."""
    dtype = DTYPES[name]
    words = np.arange(1 << dtype.bits).astype(f"u{dtype.word}")
    return tensor(words.view(dtype.numpy), name), words.view(FLOATS[name]).astype(np.float32)


def assert_same_floats(found, expected):
    found, expected = found.astype(np.float64), expected.astype(np.float64)
    np.testing.assert_array_equal(found, expected)
    assert (np.signbit(found) == np.signbit(expected)).all()


@pytest.mark.parametrize("name", NARROW)
def test_every_pattern_widens_as_in_ml_dtypes(name):
    source, values = patterns(name)
    assert_same_floats(stored(converted(source, "float32")), values)


@pytest.mark.parametrize(("origin", "name"), list(product(NARROW, NARROW)))
def test_every_pattern_narrows_as_in_ml_dtypes_or_is_clipped(origin, name):
    source, values = patterns(origin)
    expected = values.astype(FLOATS[name]).astype(np.float32)
    over = ~np.isfinite(expected) & ~np.isnan(values) & (expected != values)
    expected[over] = np.sign(values[over]) * float(ml_dtypes.finfo(FLOATS[name]).max)
    result = converted(source, name, overflow="saturate")
    assert_same_floats(stored(result).view(FLOATS[name]), expected)
    assert clipped(result) == over.sum()


@pytest.mark.parametrize("name", NARROW)
def test_float32_on_and_beside_every_tie_has_the_bits_of_ml_dtypes(name):
    ends = np.uint32([0, 1, 0xFFF, 0x1000, 0x1001, 0x3000, 0x7FFF, 0x8000, 0x8001, 0xFFFF])
    values = (np.arange(1 << 16, dtype=np.uint32)[:, None] << 16 | ends).view(np.float32).ravel()
    values = values[np.isnan(values) | np.isfinite(values.astype(FLOATS[name]))]
    assert raw(converted(values, name)) == values.astype(FLOATS[name]).tobytes()


@pytest.mark.parametrize("name", NARROW)
def test_float64_is_rounded_once(name):
    values = patterns(name)[1].astype(np.float64)
    values = np.unique(values[np.isfinite(values)])
    ties = (values[:-1] + values[1:]) / 2
    assert (real(converted(np.nextafter(ties, -np.inf), name)) == values[:-1]).all()
    assert (real(converted(np.nextafter(ties, np.inf), name)) == values[1:]).all()


@pytest.mark.parametrize(("name", "digits"), [("bfloat16", 8), ("float32", 24)])
@pytest.mark.parametrize(("origin", "top"), [("i4", 30), ("i8", 62), ("u8", 63)])
def test_wide_integers_are_rounded_once(name, digits, origin, top):
    tie = (1 << top) + (1 << top - digits)
    for sign in (1, -1) if origin[0] == "i" else (1,):
        found = real(converted(np.array([sign * (tie + n) for n in (-1, 0, 1)], origin), name))
        assert [sign * int(x) for x in found] == [1 << top, 1 << top, 2 * tie - (1 << top)]


@pytest.mark.parametrize(
    ("rounding", "expected"),
    [("away", [1, 2, 3, -3]), ("even", [0, 2, 2, -2]), ("truncate", [0, 1, 2, -2])],
)
@pytest.mark.parametrize("name", ["int4", "int16", "int32", "int64"])
def test_rounding_modes(name, rounding, expected):
    assert stored(converted([0.5, 1.5, 2.5, -2.5], name, rounding=rounding)).tolist() == expected


@pytest.mark.parametrize("name", INTEGERS)
@pytest.mark.parametrize("origin", [np.float16, np.float32, np.float64])
def test_rounding_away_and_clipping_agree_with_exact_arithmetic(origin, name):
    low, high = DTYPES[name].range
    points = [
        sign * (2.0**n + d) for n in range(-1, 66) for d in (-0.5, 0, 0.5) for sign in (1, -1)
    ]
    points = np.array(points).astype(origin)
    values = np.concatenate([points, np.nextafter(points, 0), np.nextafter(points, 2 * points)])
    values = values[np.isfinite(values)]
    exact = [int(Fraction(x) + Fraction(1 if x > 0 else -1, 2)) for x in values.tolist()]
    result = converted(values, name, rounding="away", overflow="saturate")
    assert stored(result).tolist() == [min(max(x, low), high) for x in exact]
    assert clipped(result) == sum(not low <= x <= high for x in exact)


@pytest.mark.parametrize("origin", INTEGERS)
def test_integers_never_wrap(origin):
    least, most = DTYPES[origin].range
    for name, values in product(INTEGERS, ([least, 0, 1, most - 1, most], [least], [most])):
        low, high = DTYPES[name].range
        expected = [min(max(x, low), high) for x in values]
        source = tensor(values, origin)
        assert stored(converted(source, name, overflow="saturate")).tolist() == expected
        if expected != values:
            with pytest.raises(Error, match=f"does not fit {name}"):
                raw(converted(source, name))


def test_every_pair_of_dtypes_keeps_the_values_that_both_hold():
    for first, second in product(DTYPES.values(), repeat=2):
        if first.kind == "complex" and second.kind != "complex":
            continue
        kinds = {first.kind, second.kind}
        values = [0] * 9 + [1] * ("fixed" not in kinds) + [-1] * (not kinds & {"uint", "bool"})
        result = converted(converted(values, first.name), second.name)
        assert (result.dtype, len(raw(result))) == (second, result.nbytes)
        assert real(result).tolist() == values, (first, second)


@pytest.mark.parametrize("name", ["q7", "q15", "q31"])
def test_fixed_point_equals_cmsisdsp(name):
    reference = getattr(cmsisdsp.fixedpoint, f"to{name.upper()}")
    values = np.concatenate([patterns("float16")[1], np.arange(-65536, 65537) / 65536])
    values = values[np.abs(values) <= 1]
    assert (stored(converted(values, name, rounding="even")) == reference(values)).all()


def test_every_q15_pattern_reads_as_in_cmsisdsp():
    words = np.arange(-32768, 32768).astype(np.int16)
    assert (real(tensor(words, "q15")) == cmsisdsp.arm_q15_to_float(words)).all()


def test_plus_one_is_the_greatest_fixed_point_value():
    assert stored(converted([1.0, -1.0, 0.5], "q15")).tolist() == [32767, -32768, 16384]
    assert stored(converted([1.0], "q31")).tolist() == [2147483647]
    assert clipped(converted([1.0, 1.5], "q7", overflow="saturate")) == 1


def test_q31_keeps_all_its_bits_on_the_way_to_another_type():
    source = tensor([0x40007FFF, 2**31 - 1], "q31")
    assert stored(converted(source, "q15")).tolist() == [0x4000, 0x7FFF]
    assert stored(converted(source, "float64"))[0] == 0x40007FFF / 2**31


@pytest.mark.parametrize(
    ("value", "name", "saturated"),
    [
        (-1.5, "q15", -1),
        (1.00001, "q15", 32767 / 32768),
        (300.0, "int8", 127),
        (2.0, "bool", True),
        (1e6, "float16", 65504),
        (1e300, "bfloat16", float(ml_dtypes.finfo(ml_dtypes.bfloat16).max)),
        (465.0, "float8_e4m3fn", 448),
        (-np.inf, "float8_e4m3fn", -448),
        (np.inf, "int32", 2**31 - 1),
        (1e6j, "complex32", 65504j),
    ],
)
def test_overflow_is_an_error_unless_saturating(value, name, saturated):
    values = np.array([[0, 0, 0], [0, 0, value]])
    with pytest.raises(Error, match=r"index \[1, 2\] does not fit.*overflow: saturate") as caught:
        raw(converted(values, name))
    assert f"the value {value} at" in caught.value.message
    assert real(converted(values, name, overflow="saturate"))[1, 2] == saturated


def test_a_fraction_is_never_cast_silently():
    with pytest.raises(Error, match=r"0.37 at index \[1\] is not a whole number.*`rounding"):
        raw(converted([1, 0.37], "int8", overflow="saturate"))


@pytest.mark.parametrize("name", ["bool", "int4", "uint8", "int64", "q15"])
@pytest.mark.parametrize("rounding", [None, "away"])
def test_nan_has_no_integer(name, rounding):
    with pytest.raises(Error, match=r"nan at index \[1\].*has no NaN"):
        raw(converted([0, np.nan], name, rounding=rounding, overflow="saturate"))


def test_complex_does_not_become_real():
    with pytest.raises(Error, match="imaginary parts"):
        converted(np.complex64([1]), "float32")


def test_complex32_is_two_float16():
    result = converted(np.array([1 - 2.5j]), "complex32")
    assert raw(result) == np.float16([1, -2.5]).tobytes()
    assert real(result).tolist() == [1 - 2.5j]


def test_int4_packs_the_low_nibble_first_with_no_row_padding():
    assert raw(converted([1, -2, 3], "int4")) == b"\xe1\x03"
    assert raw(converted([[1], [-2], [3]], "int4")) == b"\xe1\x03"


@pytest.mark.parametrize("shape", [(), (0, 3)])
def test_scalars_and_empty_tensors_keep_their_shapes(shape):
    assert real(converted(np.ones(shape), "int4")).shape == shape


@pytest.mark.parametrize("threads", [1, 4])
def test_the_first_offender_is_reported_on_any_number_of_threads(threads, monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: threads)
    values = np.zeros((6, arrays.BLOCK), np.float32)
    values[2, -2:], values[3:] = (300, 0.5), np.nan
    with pytest.raises(Error, match=rf"300.0 at index \[2, {arrays.BLOCK - 2}\]"):
        raw(converted(values, "int8"))


def test_a_quantised_source_converts_through_its_real_values():
    parts = {"scale": tensor([0.5, 2]), "zero_point": tensor([1, -3], "int32")}
    source = replace(tensor([[-128, 127], [1, 0]], "int8"), encoding=encoding_of(parts), axis=1)
    result = converted(source, "float32")
    assert stored(result).tolist() == [[-64.5, 260], [0, 6]]
    assert (result.parts, result.axis) == ({}, None)


def test_the_zero_point_is_subtracted_before_rounding_to_float():
    parts = {"scale": tensor([1]), "zero_point": tensor([2**30], "int32")}
    source = replace(tensor([2**30 + 1, -(2**31)], "int32"), encoding=encoding_of(parts))
    assert real(source).tolist() == [1, -3 * 2**30]
    assert real(replace(tensor([-(2**63)], "int64"), encoding=encoding_of(parts))).tolist() == [
        -(2**63)
    ]


def test_any_grid_gives_each_element_its_own_channel(monkeypatch):
    monkeypatch.setattr(arrays, "BLOCK", 16)
    random = np.random.default_rng(1)
    for _ in range(100):
        sizes, steps = random.integers([[1], [0]], 6, (2, random.integers(1, 5))).tolist()
        channel = np.tensordot(steps, np.indices(sizes), 1).ravel()
        scale = random.random(channel.max() + 1, np.float32)
        zero = random.integers(-8, 8, len(scale))
        values = random.integers(-8, 8, len(channel))
        source = replace(
            tensor(values, "int4"),
            encoding=Affine(tensor(scale), tensor(zero, "int32")),
            grid=tuple(zip(sizes, steps, strict=True)),
        )
        assert (real(source) == np.float32(values - zero[channel]) * scale[channel]).all()


def test_encoded_bytes_convert_through_their_decoded_values():
    source = replace(tensor([7], "uint8"), encoding=Opaque(tensor([1, 2])))
    assert stored(converted(source, "uint8")).tolist() == [1, 2]
