"""The manifests in docs/conversions.md do what the page says."""

import numpy as np
import pytest

import paramgen
from paramgen.core.errors import Error
from tests.support.docs import blocks

TARGETS, FIXED, CHECKED, BIAS, PALETTE = blocks("docs/conversions.md", "yaml")
WEIGHT = np.random.default_rng(0).standard_normal((4, 64), np.float32)


@pytest.fixture
def load(tmp_path):
    np.savez(tmp_path / "model.npz", **{"fc.weight": WEIGHT, "fc.bias": WEIGHT[:, 0]})

    def load(manifest, target=None):
        (tmp_path / "m.yaml").write_text(manifest)
        return paramgen.load(tmp_path / "m.yaml", target)

    return load


@pytest.mark.parametrize(
    ("target", "nbytes", "error"), [("host", 1024, 0), ("half", 512, 2e-3), ("small", 128, 0.3)]
)
def test_one_file_gives_each_target_its_own_form(load, target, nbytes, error):
    weight = load(TARGETS, target)["fc.weight"]
    assert len(weight.tobytes()) == nbytes
    assert np.abs(weight.values() - WEIGHT).max() <= error


def test_fixed_point_and_saturation(load):
    assert [t.array().tolist() for t in load(FIXED).values()] == [[32767, -32768, 16384], [2, 127]]


def test_an_error_in_a_value_names_the_manifest_the_tensor_and_the_index(load):
    with pytest.raises(Error, match=r"m.yaml:3:\d+: error: tensor 'gains'.* 300.0 at index \[1\]"):
        load(FIXED.replace(", overflow: saturate", ""))["gains"].tobytes()


def test_the_checks_hold_until_a_value_is_wrong(load):
    assert load(CHECKED)["rpm"].values().tolist() == [800, 2000, 6500]
    for wrong, words in ("9500", "outside the range"), ("1500", "not increasing"):
        with pytest.raises(Error, match=words):
            load(CHECKED.replace("6500", wrong))


def test_the_bias_has_the_multipliers_of_its_layer(load):
    tensors = load(BIAS)
    parts, scale = tensors["fc.bias"].parts(), tensors["fc.weight"].parts()["scale"]
    assert parts["multiplier"] * 2.0 ** (parts["shift"] - 31) == pytest.approx(scale * 0.2)
    assert (np.abs(tensors["fc.bias"].values() - WEIGHT[:, 0]) <= scale * 0.0101).all()


def test_the_palette_has_a_float16_table_for_each_row(load):
    weight = load(PALETTE)["fc.weight"]
    table = weight.parts()["palette"]
    assert (table.shape, table.dtype, weight.nbytes) == ((4, 16), np.float16, 128)
    assert np.abs(weight.values() - WEIGHT).mean() < 0.08


@pytest.mark.parametrize("palette", ["", ", palette: {bits: 3, axis: 0}"])
def test_a_layout_moves_the_axis_of_the_scales_and_pads_with_the_zero_point(load, palette):
    options = "select: fc.weight, dtype: int8, quantize: {scheme: affine, axis: 0}"
    manifest = f"tensors: [{{file: model.npz, {options}%s}}]"
    plain = load(manifest % "")["fc.weight"].values()
    moved = load(manifest % f", layout: oi -> OI3i3o{palette}")["fc.weight"].values()
    found = moved.reshape(2, 22, 3, 3).transpose(0, 3, 1, 2).reshape(6, 66)
    assert np.abs(found[:4, :64] - plain).mean() <= (0.2 if palette else 0)
    assert not found[4:].any() and not found[:, 64:].any()
