from dataclasses import replace

import numpy as np
import pytest
from scipy.cluster.vq import kmeans

from paramgen.core import arrays
from paramgen.core.dtypes import DTYPES, palette_indices
from paramgen.core.errors import Error
from paramgen.transforms.options import Palettize
from paramgen.transforms.palette import palettize
from tests.support.conversions import converted, quantized, raw, real, stored, tensor


def paletted(values, bits, axis=None, padded=False):
    source = tensor(values)
    return palettize(
        source if axis is None else replace(source, axis=axis), Palettize(bits, axis), padded
    )


def normal(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def test_indices_are_packed_most_significant_bit_first():
    result = paletted([7, 0, 3, 2, 1, 4, 5, 6], 3)
    assert raw(result) == bytes([0b111_000_01, 0b1_010_001_1, 0b00_101_110])
    assert stored(result, "palette").tolist() == [list(range(8))]


@pytest.mark.parametrize("bits", range(1, 8))
def test_any_number_of_indices_is_one_run_of_bits(bits):
    for count in range(20):
        indices = np.random.default_rng(count).integers(0, 1 << bits, count, np.uint8)
        expected = np.packbits(np.unpackbits(indices[:, None], axis=1)[:, -bits:]).tobytes()
        assert bytes(arrays.pack(indices, palette_indices(bits))) == expected
        assert (arrays.unpack(expected, palette_indices(bits), count) == indices).all()


@pytest.mark.parametrize("name", [n for n, dtype in DTYPES.items() if dtype.kind != "complex"])
def test_values_that_fit_keep_their_bit_patterns(name, monkeypatch):
    monkeypatch.setattr(arrays, "BLOCK", 256)
    dtype, random = DTYPES[name], np.random.default_rng(3)
    for bits in range(1, 8):
        pool = random.integers(0, 2 if name == "bool" else 256, dtype.nbytes(1 << bits), np.uint8)
        if name != "bool" and bits > 2:  # both zeros, both ends and NaNs
            special = [0, 1 << dtype.bits - 1, (1 << dtype.bits) - 1, (1 << dtype.bits - 1) - 1]
            pool.view(f"u{dtype.word}")[:4] = special[: len(pool)]
        values = random.choice(arrays.unpack(pool.data, dtype, 1 << bits), (3, 301))
        for axis in None, 0, 1:
            result = paletted(tensor(values, name), bits, axis)
            channel = 0 if axis is None else np.indices(values.shape)[axis]
            assert stored(result, "palette")[channel, stored(result)].tobytes() == values.tobytes()
            assert len(raw(result)) == result.nbytes


def test_one_rare_value_in_a_large_tensor_is_kept():
    values = np.zeros(3 * arrays.BLOCK, np.float32)
    values[[5, 400_000, -1]] = -1, 1e-9, 1
    assert (real(paletted(values, 2)) == values).all()


@pytest.mark.parametrize("name", ["float32", "float16", "bfloat16", "float8_e4m3fn", "int8", "q31"])
@pytest.mark.parametrize("axis", [None, 0, 1])
def test_each_value_takes_its_nearest_entry(axis, name):
    source = converted(normal(40, 50) * (30 if name == "int8" else 0.2), name, rounding="even")
    result = paletted(source, 3, axis)
    table, values = real(result.parts["palette"]).astype(float), real(source).astype(float)
    channel = 0 if axis is None else np.indices(values.shape)[axis]
    assert (abs(real(result) - values) == abs(table[channel] - values[..., None]).min(-1)).all()


@pytest.mark.parametrize("bits", [1, 2, 4, 6])
@pytest.mark.parametrize("power", [1, 3])
def test_clusters_are_about_as_good_as_scipys(bits, power):
    values = normal(2000).astype(np.float64) ** power
    np.random.seed(0)
    centres, _ = kmeans(values, 1 << bits, iter=3)
    theirs = ((values[:, None] - centres) ** 2).min(1).mean()
    assert ((real(paletted(values, bits)) - values) ** 2).mean() < 1.08 * theirs


def test_a_large_tensor_comes_close_to_the_best_possible_table():
    values = normal(3 * arrays.BLOCK)
    assert ((real(paletted(values, 4)) - values) ** 2).mean() < 1.05 * 0.009497  # Max, 1960


@pytest.mark.parametrize("huge", [np.float32(-3e38), -1.7e308])
def test_outliers_do_not_swamp_the_other_values(huge):
    values = np.concatenate([[huge, huge, -huge], normal(500)])
    assert np.abs(real(paletted(values, 5)) - values).max() < 0.3


def test_a_channel_is_clustered_whatever_its_neighbours():
    values = normal(30, 200)
    alone = [stored(paletted(row, 3), "palette")[0] for row in values]
    assert (stored(paletted(values, 3, 0), "palette") == alone).all()
    assert (stored(paletted(values.T, 3, 1), "palette") == alone).all()


def test_channels_of_a_blocked_layout_get_their_own_tables():
    values = np.arange(6, dtype=np.float32)[:, None] + np.float32([0, 0.5, 0, 0.5])
    blocked = values.reshape(2, 3, 4).transpose(0, 2, 1)
    source = replace(tensor(blocked), grid=((2, 3), (4, 0), (3, 1)))
    result = paletted(source, 1, 0)
    assert (stored(result, "palette") == values[:, :2]).all()
    assert (real(result) == blocked).all()


@pytest.mark.parametrize("axis", [None, 0])
@pytest.mark.parametrize("quantise", [False, True])
def test_padding_stays_zero(quantise, axis):
    values = np.pad(normal(3, 100) + np.float32([[1], [-1], [0.3]]), ((0, 0), (0, 1)))
    source = quantized(values, scheme="affine", axis=0) if quantise else values
    found = real(paletted(source, 3, axis, padded=True))
    assert (found[:, -1] == 0).all()
    assert np.abs(found - values).mean() < 0.25


def test_padding_stays_zero_in_a_long_tensor_of_few_values():
    values = np.tile(np.float32([-1, 1]), arrays.BLOCK)
    values[:3], values[-1] = (0.25, 0.5, 0.75), 0
    values[-4:-1] = values[:3]
    assert real(paletted(values, 2, padded=True))[-1] == 0


def test_an_empty_tensor_has_tables_of_zeros():
    result = paletted(np.zeros((0, 3), np.float32), 1, 1)
    assert (raw(result), stored(result, "palette").tolist()) == (b"", [[0, 0]] * 3)


def test_what_cannot_be_clustered_is_refused():
    with pytest.raises(Error, match="NaN or infinity cannot be clustered"):
        raw(paletted([1, 2, np.inf], 1))
    with pytest.raises(Error, match="holds real values"):
        paletted(np.complex64([1]), 1)
    source = quantized(np.zeros((3, 2)), scale=(1,), zero_point=(1, 2, 3), axis=0)
    with pytest.raises(Error, match="3 different zero points"):
        raw(paletted(source, 1, padded=True))
