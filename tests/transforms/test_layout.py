import itertools
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from paramgen.core.dtypes import DTYPES
from paramgen.core.errors import Error
from paramgen.core.tensor import Layout, Tensor
from paramgen.transforms.layout import NAMED, apply_layout
from tests.support.moved import counting, per_channel, real, stored

equal = np.testing.assert_array_equal


def test_every_permutation_of_letters_is_that_transpose():
    tensor, values = counting((2, 3, 4, 5))
    for name in map("".join, itertools.permutations("oihw")):
        result = apply_layout(tensor, f"oihw -> {name}")
        equal(stored(result), np.einsum(f"oihw->{name}", values))
        assert result.layout == Layout(name, (2, 3, 4, 5))


@pytest.mark.parametrize("text", ["nchw->nhwc", " NCHW  ->  NHWC ", "nchw -> byxf", "bfyx -> nhwc"])
def test_spellings_of_one_layout(text):
    tensor, values = counting((2, 3, 4, 5))
    equal(stored(apply_layout(tensor, text)), values.transpose(0, 2, 3, 1))


@pytest.mark.parametrize("text", ["nchw -> nChw8c", "NCHW -> NCHW8c", "abcd -> aBcd8b"])
def test_a_block_follows_onednns_offset_formula(text):
    tensor, values = counting((2, 17, 5, 4))
    n, c, h, w = np.indices(values.shape)
    expected = np.zeros(2 * 24 * 20, int)
    expected[n * 24 * 20 + c // 8 * 20 * 8 + h * 4 * 8 + w * 8 + c % 8] = values
    equal(stored(apply_layout(tensor, text)), expected.reshape(2, 3, 5, 4, 8))


def test_an_axis_may_have_several_blocks():
    tensor, values = counting((3, 2, 19, 33))
    h, w, i, o = np.indices(values.shape)
    expected = np.zeros((3, 2, 3, 2, 8, 16, 2), int)
    expected[o // 16, i // 16, h, w, i % 16 // 2, o % 16, i % 2] = values
    equal(stored(apply_layout(tensor, "hwio -> OIhw8i16o2i")), expected)


def test_an_empty_tensor_has_a_layout():
    result = apply_layout(counting((0, 3))[0], "oi -> Io2i")
    assert stored(result).shape == (2, 0, 2)


@pytest.mark.parametrize("dtype", ["int4", "uint8"])
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize(
    "name",
    [
        "ihwo",
        "Oihw1o",
        "OIhw8i16o2i",
        "byxf_af32",
        "bf8_xy16",
        "os_iyx_osv16_rotate_180",
        "os_is_yx_isa8_osv8_isv4_swizzled_by_4",
    ],
)
def test_scales_follow_their_axis_and_padding_stands_for_zero(name, axis, dtype):
    tensor = per_channel((35, 19, 3, 2), axis, dtype)
    places = stored(apply_layout(counting(tensor.shape)[0], f"oihw -> {name}"))
    expected = np.append(0, real(tensor))[places]
    equal(real(apply_layout(tensor, f"oihw -> {name}")), expected)


def test_a_flipped_channel_axis_takes_its_scales_along():
    tensor = per_channel((16, 1, 3, 2), 2)
    result = apply_layout(tensor, "oihw -> os_iyx_osv16_rotate_180")
    equal(real(result)[0], real(tensor)[:, :, ::-1, ::-1].transpose(1, 2, 3, 0))


def test_a_blocked_channel_axis_is_named_by_its_outer_part():
    result = apply_layout(per_channel((3, 5), 1), "io -> iO4o")
    assert (result.shape, result.axis, result.grid) == ((3, 2, 4), 1, ((3, 0), (2, 4), (4, 1)))
    assert stored(result.parts["scale"])[5:].tolist() == [1, 1, 1]
    assert stored(result.parts["multiplier"])[5:].tolist() == [0, 0, 0]


def test_an_axis_with_no_parts_yet_follows_too():
    result = apply_layout(replace(counting((4, 1, 3, 3))[0], axis=0), "oihw -> ihwo")
    assert (result.axis, result.grid) == (3, None)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("oi -> io", "'oi' names 2 axes, and the tensor has 4"),
        ("oihh -> ohhi", "names the axis 'h' twice"),
        ("oihw -> ohwo", "names the axis 'o' twice"),
        ("oihw -> nhwc", "FROM has the axes 'oihw', and TO has 'nhwc'"),
        ("oihw -> ohw", "must be the same"),
        ("oihw -> os_i_osv16", "must be the same"),
        ("ohwi", "write it as FROM -> TO"),
        ("oihw -> ohwi -> oihw", "is not axis letters"),
        ("oihw -> öhwi", "is not axis letters"),
        ("nChw8c -> nchw", "FROM must be plain"),
        ("oihw -> os_iyx_osv61", "did you mean 'os_iyx_osv"),
        ("oihw -> Oihw0o", "is not axis letters"),
        ("oihw -> Oihw8c", "8c is of no axis"),
        ("oihw -> OIhw8i", "capital O asks for a block"),
        ("oihw -> Oihw" + "2o" * 7, "stores 11 axes, and the limit is 10"),
        ("oihw -> Oihw" + "9" * 70 + "o", "limit is 63"),
        ("bfyx -> winograd_2x3_s1_data", "no layout for constants"),
        ("oiyx -> iy_xs_os_xsv2_osv8__ao32", "axis 3 must be a multiple of 2, and is 5"),
    ],
)
def test_a_layout_that_does_not_fit_shows_the_shape(text, words):
    with pytest.raises(Error, match=f"shape 2x3x4x5: .*{words}"):
        apply_layout(counting((2, 3, 4, 5))[0], text)


def test_a_layout_may_not_flatten_the_channel_axis_or_move_blocks():
    with pytest.raises(Error, match="mixes axis 2 up"):
        apply_layout(per_channel((2, 3, 4, 5), 2), "bfyx -> bf8_xy16")
    with pytest.raises(Error, match="quantised in blocks"):
        apply_layout(replace(per_channel((8, 6), 0), grid=((8, 1), (6, 0))), "oi -> io")


def test_names_fit_the_descriptor():
    assert all(name.isascii() and len(name) <= 63 for name in NAMED)


@pytest.mark.parametrize(
    ("text", "copies"),
    [("oihw -> ohwi", 0.3), ("oihw -> hwio", 1.3), ("oihw -> hwIO16i16o", 1.3)],
)
def test_at_most_one_copy_is_held(text, copies):
    chunk = bytes(1000 * 9 * 4)
    tensor = Tensor("w", DTYPES["float32"], (2001, 1000, 3, 3), lambda: [chunk] * 2001)
    result = apply_layout(tensor, text)
    tracemalloc.start()
    total = sum(map(len, result.data()))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == result.nbytes
    assert peak < copies * tensor.nbytes
