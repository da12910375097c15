"""Paddle's files, and through them the pickle parser that PyTorch's share."""

import argparse
import collections
import datetime
import fractions

import numpy as np
import pytest

from paramgen.core.errors import Error
from paramgen.sources.containers import checkpoints, pickles
from tests.support.model_files import assert_holds, content, read, write_paddle
from tests.support.reading import refusal

ARRAY = np.arange(6, dtype="f4").reshape(2, 3)
every_protocol = pytest.mark.parametrize("protocol", [2, 3, 4, 5])


@pytest.fixture
def saved(tmp_path):
    def save_and_read(root, protocol=4):
        write_paddle(tmp_path / "m.pdparams", root, protocol)
        return read(tmp_path / "m.pdparams")

    return save_and_read


class Reduced:
    def __init__(self, *reduced):
        self.reduced = reduced

    def __reduce__(self):
        return self.reduced


@every_protocol
def test_arrays_of_any_order_and_size_give_their_logical_values(saved, protocol):
    arrays = {
        "fortran": np.asfortranarray(ARRAY),
        "big-endian": ARRAY.astype(">c16"),
        "größe": np.array(3),
        "empty": np.zeros((0, 3), "?"),
        "large": np.random.default_rng(0).normal(size=300_001),
    }
    tensors = saved(arrays, protocol)
    for name, array in arrays.items():
        assert_holds(tensors[name], array)


@every_protocol
def test_arrays_are_found_among_other_objects(saved, protocol):
    others = [{1}, frozenset("a"), 1 << 99, 0.5, b"x", bytearray(2), "y" * 5000, None, np.int8(1)]
    root = {
        "others": [*others, datetime.date(2020, 1, 1), fractions.Fraction(1, 3), range(3)],
        "options": argparse.Namespace(mean=ARRAY),
        "ordered": collections.OrderedDict(w=ARRAY),
        "queue": collections.deque([ARRAY]),
        "labels": np.array(["cat"]),
    }
    tensors = saved(root, protocol)
    assert list(tensors) == ["options.mean", "ordered.w", "queue.0", "labels"]
    assert "not of plain numbers" in refusal(tensors["labels"])


def test_uint16_is_bfloat16(saved):
    tensor = saved({"w": np.uint16([0x3F80, 0xC020])})["w"]
    assert (tensor.dtype.name, content(tensor).hex()) == ("bfloat16", "803f20c0")


@every_protocol
def test_nested_tensors_lose_paddles_wrappers(saved, protocol):
    wrapped = {
        "w": Reduced(tuple, (("linear_0.w_0", ARRAY),)),
        "b": Reduced(eval, ("data", {"data": ARRAY})),
    }
    assert list(saved({"model": wrapped}, protocol)) == ["model.w", "model.b"]


def test_a_sliced_tensor_is_joined(saved):
    sliced = {"w": {"OriginShape": (2, 3), "slices": ["w@@.0", "w@@.1"]}}
    root = {"w@@.0": ARRAY.ravel()[:5], "w@@.1": ARRAY.ravel()[5:], "UnpackBigParamInfor@@": sliced}
    tensors = saved(root, 2)
    assert list(tensors) == ["w"]
    assert_holds(tensors["w"], ARRAY)


def doubled(node, times=50):
    for _ in range(times):
        node = (node, node)
    return node


def test_cycles_and_shared_empty_branches_cost_nothing(saved):
    loop = {"w": ARRAY, "bomb": doubled(1)}
    loop["self"] = [loop]
    assert list(saved({"loop": loop})) == ["loop.w"]


def test_endless_paths_to_a_tensor_reach_a_limit(saved, monkeypatch):
    monkeypatch.setattr(checkpoints, "MOST_STEPS", 5000)
    with pytest.raises(Error, match="over 5,000 paths"):
        saved({"bomb": doubled(ARRAY)})


def test_a_bomb_in_place_of_a_shape_is_not_printed(saved):
    maker, args, (version, _, *rest) = ARRAY.__reduce__()
    with pytest.raises(Error, match="is not a shape"):
        saved({"w": Reduced(maker, args, (version, doubled(1), *rest))})


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b")" + b"\x85" * 5000, "nested more than 64 deep"),
        (b"N0" * 9000, "limit of 9,999 steps"),
        (b"}" * 100, "limit of 99 objects"),
        (b"\x8e" + b"\xff" * 8, "truncated"),
        (b"j\xff\xff\xff\x7f", "damaged"),
        (b"\x82\x01", "not an opcode"),
    ],
    ids=["deep", "long", "many objects", "huge bytes", "no such memo", "extension"],
)
def test_hostile_pickles_are_refused(tmp_path, monkeypatch, body, words):
    monkeypatch.setattr(pickles, "MOST_STEPS", 9999)
    monkeypatch.setattr(pickles, "_MOST_OBJECTS", 99)
    (tmp_path / "m.pdparams").write_bytes(b"\x80\x04" + body + b".")
    with pytest.raises(Error, match=words):
        read(tmp_path / "m.pdparams")
