from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest
from scipy.signal import correlate

from paramgen.core import arrays
from paramgen.core.dtypes import DTYPES
from paramgen.core.errors import Error
from paramgen.transforms.layout import apply_layout
from tests.support.moved import counting, per_channel, stored
from tests.support.winograd import AT, BT


def layer(tile):
    """Filters, one tile of input, and their direct convolution."""
    rng = np.random.default_rng(tile)
    filters, image = rng.normal(size=(16, 3, 3, 3)), rng.normal(size=(3, tile + 2, tile + 2))
    return filters, image, np.stack([correlate(image, each, "valid")[0] for each in filters])


@pytest.mark.parametrize("tile", [2, 6])
@pytest.mark.parametrize("letters", ["oihw", "hwio"])
def test_transformed_filters_convolve(tile, letters):
    filters, image, expected = layer(tile)
    tensor = arrays.from_array("w", np.einsum(f"oihw->{letters}", filters))
    points = stored(apply_layout(tensor, f"{letters} -> winograd_{tile}x3"))
    products = (points * (BT[tile] @ image @ BT[tile].T)).sum(1)
    np.testing.assert_allclose(AT[tile] @ products @ AT[tile].T, expected, atol=1e-9)


def test_filters_transformed_along_one_axis_convolve():
    filters, image, expected = layer(6)
    result = apply_layout(arrays.from_array("w", filters), "oihw -> winograd_6x3_s1_fused_weights")
    points, columns = stored(result)[:, :, 0], BT[6] @ image
    products = sum(
        np.einsum("kio,ikx->okx", points[:, :, t], columns[..., t : t + 6]) for t in range(3)
    )
    np.testing.assert_allclose(AT[6] @ products, expected, atol=1e-9)


def test_the_result_keeps_a_narrow_float_type():
    values = np.arange(9.0).reshape(1, 1, 3, 3)
    tensor = arrays.from_array(
        "w", values.astype(ml_dtypes.bfloat16).view("u2"), DTYPES["bfloat16"]
    )
    narrow, wide = (
        stored(apply_layout(each, "oihw -> winograd_6x3"))
        for each in (tensor, arrays.from_array("w", values))
    )
    np.testing.assert_array_equal(narrow, wide.astype(ml_dtypes.bfloat16).view("u2"))


@pytest.mark.parametrize(
    ("tensor", "words"),
    [
        (counting((1, 1, 3, 3))[0], "needs plain floats, and this is int32"),
        (per_channel((2, 1, 3, 3), 0), "this is quantised int8"),
        (counting((1, 1, 5, 3), "f4")[0], "filter of size 3, not 5x3"),
        (replace(counting((1, 1, 3, 3), "f4")[0], axis=3), "mixes axis 3 up"),
        (arrays.from_array("w", np.full((1, 1, 3, 3), 6e4, "f2")), "not finite in float16"),
    ],
)
def test_what_cannot_be_transformed_is_refused(tensor, words):
    with pytest.raises(Error, match=words):
        stored(apply_layout(tensor, "oihw -> winograd_2x3"))
