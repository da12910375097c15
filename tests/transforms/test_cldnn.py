"""Each row of the table against the offsets that clDNN's reorder kernels compute.

The functions restate the arithmetic of kernel_selector's fetch.cl and the sizes of tensor_type.cpp.
Each takes indices and sizes in the order b f y x or o i y x, and gives the offsets and buffer size.
"""

import numpy as np
import pytest

from paramgen.core import arrays
from paramgen.transforms import cldnn
from paramgen.transforms.layout import apply_layout
from tests.support.moved import counting, stored
from tests.support.winograd import G


def up(size, multiple):
    return (size + multiple - 1) // multiple * multiple


def swizzle(o):
    return o % 4 * 8 + o % 32 // 4 + o // 32 * 32


def sliced(group, align=1, rotate=False):
    def offsets(o, i, y, x, no, ni, ny, nx):
        if rotate:
            y, x = ny - y - 1, nx - x - 1
        pitch = up(ni, align) * ny * nx
        inside = x + y * nx + i * ny * nx + o // group * pitch
        return o % group + group * inside, up(no, group) * pitch

    return offsets


def feature_slices(group):
    def offsets(b, f, y, x, nb, nf, ny, nx):
        batch = up(nf, group) * ny * nx
        return b * batch + (f // group * ny * nx + y * nx + x) * group + f % group, nb * batch

    return offsets


def features_last(x_align, f_align):
    def offsets(b, f, y, x, nb, nf, ny, nx):
        pixel = up(nf, f_align)
        line = pixel * up(nx, x_align)
        return b * ny * line + y * line + x * pixel + f, nb * ny * line

    return offsets


def bf8_xy16(b, f, y, x, nb, nf, ny, nx):
    xy, tiles = x + y * nx, up(ny * nx, 16) // 16
    batch = up(nf, 8) // 8 * tiles * 128
    return xy % 16 + xy // 16 * 128 + f % 8 * 16 + f // 8 * tiles * 128 + b * batch, nb * batch


def fs_bs_yx(b, f, y, x, nb, nf, ny, nx):
    four = 128 * nx * ny
    slab = four * up(nb, 4) // 4
    inside = f % 32 + b % 4 * 32 + 128 * x + 128 * nx * y
    return inside + b // 4 * four + f // 32 * slab, slab * up(nf, 32) // 32


def input_slices(swizzled):
    def offsets(o, i, y, x, no, ni, ny, nx):
        if swizzled:
            o, no = swizzle(o), up(no, 32)
        return i % 32 + 32 * (x + nx * (y + ny * (o + no * (i // 32)))), no * up(ni, 32) * ny * nx

    return offsets


def i16_o16(o, i, y, x, no, ni, ny, nx):
    pitch = up(ni, 16) * ny * nx
    inside = x * 16 + y * 16 * nx + i % 16 + i // 16 * 16 * ny * nx + o // 16 * pitch
    return o % 16 + 16 * inside, up(no, 16) * pitch


def pairs(group, align, by_row):
    def offsets(o, i, y, x, no, ni, ny, nx):
        height = ny * up(nx, 2) if by_row else up(ny * nx, 2)
        tap = y * up(nx, 2) + x if by_row else y * nx + x
        in_line = 2 * group * (o // group) + group * (tap & 1) + o % group
        return (i * height + tap & ~1) * up(no, align) + in_line, ni * height * up(no, align)

    return offsets


def isa8(swizzled):
    def offsets(o, i, y, x, no, ni, ny, nx):
        o = swizzle(o) if swizzled else o
        tile = x + y * nx + i // 32 * ny * nx + o // 8 * (up(ni, 32) // 32) * ny * nx
        size = up(no, 32 if swizzled else 8) * up(ni, 32) * ny * nx
        return i % 4 + 4 * (o % 8 + 8 * (i // 4 % 8)) + 256 * tile, size

    return offsets


def isv4(group, x_align, swizzled=False):
    def offsets(o, i, y, x, no, ni, ny, nx):
        o, nx = swizzle(o) if swizzled else o, up(nx, x_align)
        tile = x + nx * (y + ny * (i // 4 + up(ni, 4) // 4 * (o // group)))
        size = up(no, 32 if swizzled else group) * up(ni, 4) * ny * nx
        return i % 4 + 4 * (o % group + group * tile), size

    return offsets


def image_c4(o, i, y, x, no, ni, ny, nx):
    line = up(ni * ny * nx, 4)
    return o * line + (i * ny + y) * nx + x, no * line


def image_c1(o, i, y, x, no, ni, ny, nx):
    return ((i * ny + y) * nx + x) * no + o, no * ni * ny * nx


BLOCKED = {
    "bfyx_f16": feature_slices(16),
    "b_fs_yx_fsv4": feature_slices(4),
    "bs_f_bsv8__af8": sliced(8, 8),
    "bs_f_bsv16__af8": sliced(16, 8),
    "bf8_xy16": bf8_xy16,
    "byxf_af32": features_last(1, 32),
    "byx8_f4": features_last(8, 4),
    "fs_bs_yx_bsv4_fsv32": fs_bs_yx,
    "fs_b_yx_fsv32": input_slices(False),
    "os_iyx_osv16": sliced(16),
    "os_iyx_osv32": sliced(32),
    "os_iyx_osv64": sliced(64),
    "os_iyx_osv16_rotate_180": sliced(16, rotate=True),
    "o_i_yx_i16_o16": i16_o16,
    "os_i_osv16": sliced(16),
    "os_i_osv8__ai8": sliced(8, 8),
    "os_i_osv16__ai8": sliced(16, 8),
    "i_yxs_os_yxsv2_osv16": pairs(16, 16, False),
    "iy_xs_os_xsv2_osv16__ao32": pairs(16, 32, True),
    "iy_xs_os_xsv2_osv8__ao32": pairs(8, 32, True),
    "os_is_yx_isa8_osv8_isv4": isa8(False),
    "os_is_yx_isa8_osv8_isv4_swizzled_by_4": isa8(True),
    "is_o_yx_isv32": input_slices(False),
    "is_o32_yx_isv32_swizzled_by_4": input_slices(True),
    "os_is_y_x8_osv8_isv4": isv4(8, 8),
    "os_is_y_x8_osv8_isv4_swizzled_by_4": isv4(8, 8, True),
    "os_is_yx_osv16_isv4": isv4(16, 1),
    "image_2d_weights_c4_fyx_b": image_c4,
    "image_2d_weights_c1_b_fyx": image_c1,
}

# Each axis's place counted from the innermost, as in clDNN's tables of channels.
SIMPLE = {
    "bf": {"f": 0, "b": 1},
    "fb": {"f": 1, "b": 0},
    "bfyx": {"x": 0, "y": 1, "f": 2, "b": 3},
    "yxfb": {"x": 2, "y": 3, "f": 1, "b": 0},
    "byxf": {"x": 1, "y": 2, "f": 0, "b": 3},
    "fyxb": {"x": 1, "y": 2, "f": 3, "b": 0},
    "brfyx": {"x": 0, "y": 1, "f": 2, "r": 3, "b": 4},
    "bfzyx": {"x": 0, "y": 1, "f": 3, "b": 4, "z": 2},
    "oi": {"i": 0, "o": 1},
    "io": {"i": 1, "o": 0},
    "oiyx": {"x": 0, "y": 1, "i": 2, "o": 3},
    "oyxi": {"x": 1, "y": 2, "i": 0, "o": 3},
    "iyxo": {"x": 1, "y": 2, "i": 3, "o": 0},
    "yxio": {"x": 2, "y": 3, "i": 1, "o": 0},
    "oizyx": {"x": 0, "y": 1, "i": 3, "o": 4, "z": 2},
    "bf_lyx_yx": {"x": 0, "y": 1, "l": 2, "k": 3, "i": 4, "o": 5},  # as its convolution reads it
}

# The tile, the transformed axis, and the offset of point k beside tap t of the other axis.
WINOGRAD = {
    "winograd_2x3_s1_weights": (2, "x", lambda o, i, k, t, no, ni: o + no * (i + ni * (t + 3 * k))),
    "winograd_2x3_s1_fused_weights": (
        2,
        "y",
        lambda o, i, k, t, no, ni: o % 8 + t * 8 + k * 24 + o // 8 * 96 + i * 96 * (no // 8),
    ),
    "image_2d_weights_winograd_6x3_s1_fbxyb": (
        6,
        "y",
        lambda o, i, k, t, no, ni: o % 16 + t * 16 + k * 48 + o // 16 * 384 + i * no * 24,
    ),
    **dict.fromkeys(
        ["winograd_6x3_s1_fused_weights", "image_2d_weights_winograd_6x3_s1_xfbyb"],
        (6, "y", lambda o, i, k, t, no, ni: o % 16 + t * 16 + o // 16 * 48 + (i + k * ni) * no * 3),
    ),
}


def test_every_layout_of_both_enumerations_is_checked_or_left_out():
    assert {*BLOCKED, *SIMPLE, *WINOGRAD} == {*cldnn.DATA, *cldnn.WEIGHTS}
    assert (len(cldnn.DATA) + len(cldnn.LEFT_OUT), len(cldnn.WEIGHTS)) == (18, 33)


@pytest.mark.parametrize("name", SIMPLE)
def test_simple_layouts(name):
    places = SIMPLE[name]
    tensor, values = counting(tuple(range(2, 2 + len(places))))
    expected = np.moveaxis(values, range(len(places)), [-1 - place for place in places.values()])
    result = apply_layout(tensor, f"{''.join(places)} -> {name}")
    np.testing.assert_array_equal(stored(result), expected)


@pytest.mark.parametrize("name", BLOCKED)
@pytest.mark.parametrize("shape", [(1, 1, 1, 1), (64, 32, 2, 8), (67, 37, 3, 5), (5, 70, 2, 11)])
def test_blocked_layouts(name, shape):
    if name.startswith("iy_xs"):
        shape = (*shape[:3], up(shape[3], 2))
    flat = name.startswith(("bs_f_", "os_i_"))
    tensor, values = counting((*shape[:2], 1, 1) if flat else shape)
    offsets, size = BLOCKED[name](*np.indices(values.shape), *values.shape)
    expected = np.zeros(size, int)
    expected[offsets] = values
    sources = {"oi": values[:, :, 0, 0], "io": values[:, :, 0, 0].T}
    if not flat:
        sources = {"bfyx": values, "oihw": values, "whio": values.T}
    for letters, source in sources.items():
        result = apply_layout(arrays.from_array(tensor.name, source), f"{letters} -> {name}")
        np.testing.assert_array_equal(stored(result).ravel(), expected)


@pytest.mark.parametrize("name", WINOGRAD)
def test_winograd_layouts(name):
    tile, axis, offsets = WINOGRAD[name]
    tensor, values = counting((32, 5, 3, 3), "float64")
    points = np.einsum(f"k{axis},oiyx->oik{'x' if axis == 'y' else 'y'}", G[tile], values)
    expected = np.zeros(points.size)
    expected[offsets(*np.indices(points.shape), 32, 5)] = points
    result = apply_layout(tensor, f"oiyx -> {name}")
    np.testing.assert_allclose(stored(result).ravel(), expected, rtol=1e-12)
