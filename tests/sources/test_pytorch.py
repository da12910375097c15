import pickle
from functools import partial

import numpy as np
import pytest

from paramgen.core.errors import Error
from tests.support.model_files import (
    Call,
    Name,
    Storage,
    assert_holds,
    content,
    read,
    torch_save,
    torch_tensor,
    zipped,
)
from tests.support.reading import refusal

TWELVE = Storage("0", np.arange(12), device="cuda:0")
WEIGHT = torch_tensor(TWELVE)


@pytest.fixture(params=["zip", "legacy"])
def saved(request, tmp_path):
    def save_and_read(root):
        torch_save(tmp_path / "m.pt", root, legacy=request.param == "legacy")
        return read(tmp_path / "m.pt")

    return save_and_read


def test_a_transposed_slice_gives_its_logical_values(saved):
    tensor = saved(torch_tensor(TWELVE, 5, (2, 2), (1, 4)))["m"]
    assert_holds(tensor, np.array([[5, 9], [6, 10]]))


def test_random_views_match_numpy(saved):
    rng, storage = np.random.default_rng(2), Storage("0", np.arange(999, dtype="f4"))
    views = {}
    for place in range(100):
        sizes, strides = map(tuple, rng.integers(0, 5, (2, rng.integers(5))).tolist())
        views[f"v{place}"] = int(rng.integers(99)), sizes, strides
    tensors = saved({name: torch_tensor(storage, *view) for name, view in views.items()})
    for name, (offset, sizes, strides) in views.items():
        steps = [4 * step for step in strides]
        assert_holds(tensors[name], np.ndarray(sizes, "f4", storage.array, 4 * offset, steps))


@pytest.mark.parametrize(
    ("view", "words"),
    [
        ((1, (12,), (1,)), "damaged"),
        ((0, (3,), (-1,)), "damaged"),
        ((0, (1 << 40,), (0,)), "limit"),
    ],
)
def test_a_view_beyond_its_storage_is_an_error(saved, view, words):
    with pytest.raises(Error, match=words):
        saved([torch_tensor(TWELVE, *view), torch_tensor(Storage("1", np.arange(9)))])


def test_nested_containers_modules_and_parameters_give_dotted_names(saved):
    parameter = Call("torch._utils._rebuild_parameter", (WEIGHT, True, None))
    subclass = Call(
        "torch._tensor._rebuild_from_type_v2", (Name(WEIGHT.maker), Name("my.T"), WEIGHT.args, {})
    )
    members = {"_parameters": {"weight": parameter, "bias": None}, "_flat_weights": [parameter]}
    layer = Call("torch.nn.LSTM", state=members)
    tensors = saved(
        {
            "epoch": 3,
            "state_dict": {"w": subclass},
            "model": Call("my.Net", state={"_modules": {"fc": layer}}),
            "state": {7: [0.5, WEIGHT]},
            "mean": np.arange(12),
        }
    )
    assert list(tensors) == ["state_dict.w", "model.fc.weight", "state.7.1", "mean"]
    for tensor in tensors.values():
        assert_holds(tensor, TWELVE.array)


def test_narrow_floats_keep_their_bits(saved):
    untyped = Storage("1", np.uint8([0x38, 0xC2]), "storage.Untyped")
    v3 = partial(torch_tensor, untyped, function="tensor_v3")
    tensors = saved(
        [
            torch_tensor(Storage("0", np.uint16([0x3F80, 0xC020]), "BFloat16")),
            v3(more=[Name("torch.float8_e4m3fn")]),
            v3(more=[Name("torch.float8_e5m2fnuz")]),
            v3(more=[Name("torch.float4_e2m1fn_x2")]),
        ]
    )
    assert [(t.dtype.name, content(t).hex()) for t in tensors.values()] == [
        ("bfloat16", "803f20c0"),
        ("float8_e4m3fn", "38c2"),
        ("uint8", "38c2"),
        ("uint4", "38c2"),
    ]
    assert tensors["3"].layout == ("float4_e2m1", (4,))
    assert tensors["2"].layout.name == "float8_e5m2fnuz"


def test_quantised_tensors_bring_their_scales(saved):
    def qtensor(*stated):
        storage = Storage("0", np.arange(6, dtype="i1"), "QInt8")
        return Call(
            "torch._utils._rebuild_qtensor", (storage, 0, (3, 2), (2, 1), stated, False, {})
        )

    scales = torch_tensor(Storage("1", np.float64([0.5, 2]), "Double"))
    zeros = torch_tensor(Storage("2", np.int64([1, -1])))
    whole, channels = saved(
        [
            qtensor(Name("torch.per_tensor_affine"), 0.1, 3),
            qtensor(Name("torch.per_channel_affine"), scales, zeros, 1),
        ]
    ).values()
    assert (whole.axis, channels.axis) == (None, 1)
    assert_holds(whole.parts["scale"], np.float32([0.1]))
    assert_holds(whole.parts["zero_point"], np.int32([3]))
    assert_holds(channels.parts["scale"], np.float32([0.5, 2]))
    assert_holds(channels.parts["zero_point"], np.int32([1, -1]))


def test_what_cannot_be_embedded_is_refused_by_name(saved):
    tensors = saved(
        {
            "sparse": Call("torch._utils._rebuild_sparse_tensor", (None, (WEIGHT, WEIGHT))),
            "meta": Call("torch._utils._rebuild_meta_tensor_no_storage"),
            "conj": torch_tensor(TWELVE, more=[{"conj": True}]),
        }
    )
    assert all(name in refusal(tensors[name]) for name in ("sparse", "meta", "conj"))


def test_nothing_in_a_pickle_is_imported_or_run(saved, tmp_path, monkeypatch):
    (tmp_path / "trap.py").write_text(f"open({str(tmp_path / 'imported')!r}, 'w')")
    monkeypatch.syspath_prepend(tmp_path)
    tensors = saved({"a": Call("trap.f"), "b": Call("os.mkdir", (f"{tmp_path}/run",)), "w": WEIGHT})
    assert list(tensors) == ["w"]
    assert {path.name for path in tmp_path.iterdir()} == {"trap.py", "m.pt"}


def test_a_checkpoint_from_a_big_endian_machine_is_swapped(tmp_path):
    array = np.arange(6, dtype=">i4")
    torch_save(tmp_path / "m.pt", torch_tensor(Storage("0", array)), byteorder=b"big")
    assert_holds(read(tmp_path / "m.pt")["m"], array)


def test_a_plain_pickle_is_told_how_to_be_saved(tmp_path):
    (tmp_path / "m.pt").write_bytes(pickle.dumps({"w": 1}))
    with pytest.raises(Error, match=r"format: pickle"):
        read(tmp_path / "m.pt")


@pytest.mark.parametrize("first", ["data/0", "code/__torch__.py"])
def test_torchscript_is_recognised_under_any_suffix(tmp_path, first):
    zipped(tmp_path / "m.jit", {f"m/{first}": b"", "m/data.pkl": pickle.dumps({"w": np.ones(2)})})
    assert list(read(tmp_path / "m.jit")) == ["w"]


def test_a_parameter_of_an_old_release_has_its_own_name(saved):
    assert list(saved({"weight": Call("torch.nn.parameter.Parameter", WEIGHT)})) == ["weight"]
