"""Runs the manifests of docs/layouts.md, and checks its tables."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from safetensors.numpy import save_file

import paramgen
from paramgen.core.errors import Error
from paramgen.core.tensor import show_shape
from paramgen.transforms import cldnn
from paramgen.transforms.layout import apply_layout
from tests.support.docs import blocks
from tests.support.model_files import write_onnx
from tests.support.moved import counting

LAYOUTS, PAGE = (
    (Path(__file__).parents[2] / "docs" / page).read_text(encoding="utf-8")
    for page in ("layouts.md", "appendix.md")
)


def load(folder, text):
    path = folder / "net.yaml"
    path.write_text(text)
    return paramgen.load(path)


def values(tensor, part=None):
    return tensor.parts()[part] if part else tensor.array()


def recipe(word):
    (text,) = (block for block in blocks("docs/layouts.md", "yaml") if word in block)
    return text


def batchnorm(rng, prefix, endings):
    arrays = (*rng.uniform(0.5, 1.2, (1, 8)), *rng.normal(0, 0.2, (2, 8)), rng.uniform(0.5, 2, 8))
    return {prefix + ending: array for ending, array in zip(endings, arrays, strict=True)}


def normalised(x, norm, epsilon):
    """Of activations whose last axis is the channel."""
    scale, offset, mean, variance = norm.values()
    return (x - mean) / np.sqrt(variance + epsilon) * scale + offset


def requantised(sums, bias):
    """An int8 kernel's output for a zero point of 0."""
    factor = np.ldexp(values(bias, "multiplier") / 2**31, values(bias, "shift"))
    return np.clip(np.rint((sums + values(bias)) * factor), -128, 127).astype(int)


def test_a_float_checkpoint_runs_on_int8_kernels(tmp_path):
    rng = np.random.default_rng(0)
    endings = "weight", "bias", "running_mean", "running_var"
    bn1, bn2 = batchnorm(rng, "bn1.", endings), batchnorm(rng, "bn2.", endings)
    net = {
        "conv.weight": rng.normal(0, 0.2, (8, 3, 3, 3)),
        "conv.bias": rng.normal(0, 0.2, 8),
        "depthwise.weight": rng.normal(0, 0.5, (8, 1, 3, 3)),
        "fc.weight": rng.normal(0, 0.2, (10, 160)),
        "fc.bias": rng.normal(0, 0.2, 10),
    }
    state = {name: array.astype("f4") for name, array in (net | bn1 | bn2).items()}
    save_file(state | {"bn1.num_batches_tracked": np.array(9)}, tmp_path / "net.safetensors")
    image = rng.integers(-128, 128, (8, 9, 3))

    def patches(x):
        return sliding_window_view(x, (3, 3), (0, 1))

    x = np.einsum("yxihw,oihw->yxo", patches(image * 0.008), net["conv.weight"]) + net["conv.bias"]
    x = normalised(x, bn1, 1e-5).clip(0)
    x = np.einsum("yxchw,chw->yxc", patches(x), net["depthwise.weight"][:, 0])
    x = normalised(x, bn2, 1e-5).clip(0)
    expected = net["fc.weight"] @ x.transpose(2, 0, 1).ravel() + net["fc.bias"]

    out = load(tmp_path, recipe("net.safetensors"))
    assert sorted(out) == sorted([*net, "depthwise.bias", "fc.bias.kernel_sums"])

    def flash(name, *shape):
        return values(out[name]).ravel().reshape(shape)

    q = np.einsum("yxihw,ohwi->yxo", patches(image), flash("conv.weight", 8, 3, 3, 3))
    q = requantised(q, out["conv.bias"]).clip(0)
    q = np.einsum("yxchw,hwc->yxc", patches(q), flash("depthwise.weight", 3, 3, 8))
    q = requantised(q, out["depthwise.bias"]).clip(0)
    q = requantised(flash("fc.weight", 10, 160) @ q.ravel(), out["fc.bias"])
    assert np.ptp(expected) > 2
    np.testing.assert_allclose(q * 0.05, expected, atol=0.1)


def test_a_keras_depthwise_filter_gets_a_scale_per_output(tmp_path):
    rng = np.random.default_rng(1)
    endings = "gamma:0", "beta:0", "moving_mean:0", "moving_variance:0"
    norm = batchnorm(rng, "batch_normalization/", endings)
    kernel, patch = rng.normal(size=(3, 3, 4, 2)), rng.uniform(-1, 1, (3, 3, 4))
    np.savez(tmp_path / "keras.npz", **norm, **{"dw/depthwise_kernel:0": kernel})
    expected = normalised(np.einsum("hwc,hwcm->cm", patch, kernel).ravel(), norm, 1e-3)

    weights, bias = load(tmp_path, recipe("keras.npz")).values()
    assert (weights.shape, values(weights, "scale").shape) == ((1, 3, 3, 8), (8,))
    sums = (patch.repeat(2, -1) * values(weights)[0]).sum((0, 1))
    np.testing.assert_allclose(sums * values(weights, "scale") + values(bias), expected, atol=0.03)


def test_lstm_gates_are_cut_apart(tmp_path):
    gates = np.arange(24, dtype="f4").reshape(8, 3)
    save_file({"weight_ih_l0": gates}, tmp_path / "lstm.safetensors")
    pieces = [values(piece) for piece in load(tmp_path, recipe("lstm")).values()]
    assert [piece.dtype for piece in pieces] == ["f2", "f4", "f2", "f2"]
    np.testing.assert_array_equal(np.concatenate(pieces), gates)


@pytest.mark.parametrize(
    ("file", "weights", "norm", "axis", "epsilon"),
    [
        ("pytorch/yunet_s.pth", "*.model0.conv1.weight", "state_dict.backbone.model0.bn1", 0, 1e-5),
        (
            "keras/pretrainedResnet.h5",
            "*/conv2d/kernel:0",
            "model_weights/batch_normalization",
            3,
            1e-3,
        ),
    ],
)
def test_real_checkpoints_fold(corpus, tmp_path, file, weights, norm, axis, epsilon):
    source = f"tensors: [{{file: '{corpus / file}'}}]\n"
    before = load(tmp_path, source)
    after = load(tmp_path, f"{source}overrides: [{{select: '{weights}', fold_batchnorm: {norm}}}]")
    gone = {name: values(before[name]) for name in before.keys() - after.keys()}
    (scale,) = (v for name, v in gone.items() if re.search(r"gamma|\.weight", name))
    (variance,) = (v for name, v in gone.items() if "_var" in name)
    (name,) = (name for name in after if name.endswith(weights[1:]))
    old, new = (np.moveaxis(values(tensors[name]), axis, -1) for tensors in (before, after))
    np.testing.assert_allclose(new, old * scale / np.sqrt(variance + epsilon), rtol=1e-6)


def test_the_page_lists_every_cldnn_layout():
    for name, formula in (cldnn.DATA | cldnn.WEIGHTS).items():
        assert f"| `{name}` | `{formula}` |" in PAGE
    assert all(f"| `{name}` |" in PAGE for name in cldnn.LEFT_OUT)


def test_the_pages_stored_shapes_are_right():
    rows = re.findall(r"\| `(oihw -> \w+)` \| ([0-9x]+) \|", LAYOUTS)
    tensor, _ = counting((20, 3, 5, 5))
    assert len(rows) == 3
    assert rows == [(text, show_shape(apply_layout(tensor, text).shape)) for text, _ in rows]


def test_whole_numbers_written_as_text_can_take_a_winograd_transform(tmp_path):
    entry = "name: w, values: [2, 2, 2, 2, 2, 2, 2, 2, 2], shape: [1, 1, 3, 3], dtype: float32"
    out = load(tmp_path, f"tensors: [{{{entry}, layout: oihw -> winograd_2x3}}]")
    assert values(out["w"])[0, 0, 1].tolist() == [3, 4.5, 1.5, 3]


def test_a_source_quantised_in_blocks_can_be_moved_once_it_has_a_dtype(tmp_path):
    elements, scales = np.arange(8, dtype="i1").reshape(2, 4), np.array([[1, 2], [3, 4]], "f4")
    node = onnx.helper.make_node("DequantizeLinear", ["w", "s"], ["y"], axis=1, block_size=2)
    constants = [onnx.numpy_helper.from_array(*pair) for pair in ((elements, "w"), (scales, "s"))]
    graph = onnx.helper.make_graph([node], "g", [], [], constants)
    onnx.save(onnx.helper.make_model(graph), tmp_path / "m.onnx")
    entry = "file: m.onnx, select: w, flip: [1], layout: oi -> io"
    with pytest.raises(Error, match=r"quantised in blocks.*`dtype: float32`"):
        load(tmp_path, f"tensors: [{{{entry}}}]")
    out = load(tmp_path, f"tensors: [{{{entry}, dtype: float32}}]")
    np.testing.assert_array_equal(values(out["w"]), (elements * scales.repeat(2, 1))[:, ::-1].T)


def test_an_error_in_the_values_points_at_the_option(tmp_path):
    state = {"c.weight": [[1.0]], "bn.running_mean": [0.0], "bn.running_var": [-1.0]}
    np.savez(tmp_path / "m.npz", **state)
    text = "tensors: [{file: m.npz}]\noverrides: [{select: c.weight, fold_batchnorm: bn}]"
    with pytest.raises(Error, match=r"net.yaml:2:\d+: error: tensor 'c.weight'.*must be positive"):
        values(load(tmp_path, text)["c.weight"])


def save_with_batchnorm(folder, kind="f4", **layers):
    """Saves these layers and a BatchNorm `bn` of two channels that halves the second."""
    norm = {"bn.running_mean": [1, 1], "bn.running_var": [1, 4]}
    np.savez(folder / "m.npz", **{name: np.array(v, kind) for name, v in (layers | norm).items()})


def test_folding_keeps_a_narrow_float_unless_a_dtype_is_given(tmp_path):
    save_with_batchnorm(tmp_path, "f2", **{"c.weight": [[1], [3]]})
    text = "tensors: [{file: m.npz}]\noverrides:\n- {select: c.weight, fold_batchnorm: bn}\n"
    out = load(tmp_path, text)
    assert [(t.dtype, values(t).ravel().tolist()) for t in out.values()] == [
        ("float16", [1, 1.5]),
        ("float16", [-1, -0.5]),
    ]
    out = load(tmp_path, text + "- {select: c.weight, dtype: float32}")
    assert values(out["c.weight"])[1] == np.float32(3 / np.sqrt(4 + 1e-5))


def test_a_bias_made_by_folding_has_the_options_of_its_file(tmp_path):
    save_with_batchnorm(tmp_path, **{"c.weight": [[1], [3]]})
    fold = "overrides: [{select: c.weight, fold_batchnorm: bn}]"
    out = load(tmp_path, f"tensors: [{{file: m.npz, dtype: bfloat16}}]\n{fold}")
    assert out["c.bias"].dtype == "bfloat16"
    out = load(tmp_path, "tensors: [{file: m.npz, select: c.*, fold_batchnorm: bn, flip: 1}]")
    assert out["c.bias"].shape == (2,)


def test_one_batchnorm_is_not_folded_into_two_layers(tmp_path):
    save_with_batchnorm(tmp_path, **{f"s/{k}wise_kernel": np.eye(2) for k in ("depth", "point")})
    with pytest.raises(Error, match="into both 's/depthwise_kernel' and 's/pointwise_kernel'"):
        load(tmp_path, "tensors: [{file: m.npz, select: s/*, fold_batchnorm: bn}]")


QUANTISED = """
tensors: [{file: m.npz, %s}]
overrides:
  - {select: w, dtype: int8, quantize: {scheme: symmetric, axis: 0}}
  - {select: b, dtype: int32, quantize: {bias_of: w, input_scale: 0.02, output_scale: 0.1}}
"""


def test_a_dead_channel_leaves_room_for_its_bias(tmp_path):
    np.savez(tmp_path / "m.npz", w=np.float32([[1e-12], [1]]), b=np.float32([-1.5, 0]))
    out = load(tmp_path, QUANTISED % "flip: 0")
    assert values(out["w"]).tolist() == [[127], [0]]
    assert out["b"].values() == pytest.approx([0, -1.5])


def test_each_piece_of_a_bias_goes_with_the_same_piece_of_its_weights(tmp_path):
    np.savez(tmp_path / "m.npz", w=np.float32([[127], [254]]), b=np.float32([1, 1]))
    out = load(tmp_path, QUANTISED % "split: {into: [q, k]}")
    assert [values(out[name]).item() for name in ("b.q", "b.k")] == [50, 25]


def test_weights_with_unknown_scales_can_be_moved_but_not_padded_or_converted(tmp_path):
    elements = np.arange(6, dtype="u1").reshape(2, 3)
    node = onnx.helper.make_node("MatMulInteger", ["x", "w"], ["y"])
    write_onnx(tmp_path / "m.onnx", {"w": elements}, [node])
    out = load(tmp_path, "tensors: [{file: m.onnx, flip: 0, layout: io -> oi}]")
    np.testing.assert_array_equal(values(out["w"]), elements[::-1].T)
    for option, words in {
        "layout: io -> Oi4o": "cannot be padded",
        "palette: {bits: 2}": "needs its real values",
        "dtype: float32, flip: 0": "are unknown",
    }.items():
        with pytest.raises(Error, match=words):
            values(load(tmp_path, f"tensors: [{{file: m.onnx, {option}}}]")["w"])


def test_a_source_with_a_scale_per_channel_can_be_flattened_once_it_has_a_dtype(tmp_path):
    node = onnx.helper.make_node("DequantizeLinear", ["w", "s"], ["y"], axis=0)
    write_onnx(tmp_path / "m.onnx", {"w": np.ones((2, 2), "i1"), "s": np.float32([1, 2])}, [node])
    out = load(tmp_path, "tensors: [{file: m.onnx, select: w, reshape: [4], dtype: float32}]")
    assert values(out["w"]).tolist() == [1, 1, 2, 2]
