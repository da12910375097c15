import subprocess
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from paramgen.core import arrays
from paramgen.core.dtypes import DTYPES
from paramgen.core.errors import Error
from paramgen.core.tensor import Tensor, encoding_of
from paramgen.transforms.options import Pad, Split
from paramgen.transforms.shapes import flip, pad, reshape, split, transpose
from tests.support.moved import counting, per_channel, real, stored

equal = np.testing.assert_array_equal
QKV = (("q", None), ("k", None), ("v", None))


def test_reshape_works_out_one_size_and_keeps_the_stream():
    tensor, _ = counting((4, 6))
    result = reshape(tensor, (2, -1, 3))
    assert (result.shape, result.data) == ((2, 4, 3), tensor.data)
    assert reshape(counting((1, 1))[0], ()).shape == ()
    assert reshape(counting((0, 3))[0], (-1, 2)).shape == (0, 2)


def test_steps_that_move_nothing_need_no_numpy():
    script = """
import sys
from paramgen.core.dtypes import UINT8
from paramgen.core.stream import held
from paramgen.core.tensor import Tensor
from paramgen.transforms.layout import apply_layout
from paramgen.transforms.shapes import reshape
pointwise = reshape(Tensor("w", UINT8, (6,), held(b"abcdef")), (2, -1, 1, 1))
assert b"".join(apply_layout(pointwise, "oihw -> ohwi").data()) == b"abcdef"
assert "numpy" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (lambda t: reshape(t, (5, -1)), r"reshape 4x6 to \[5, -1\].*24 elements"),
        (lambda t: reshape(t, (0, -1)), "do not fill"),
        (lambda t: reshape(t, (-1, -1)), "one size may be -1"),
        (lambda t: reshape(t, (-4, -6)), "no other may be negative"),
        (lambda t: reshape(t, (24,) + (1,) * 10), "limit is 10 axes"),
        (lambda t: flip(t, (2,)), "4x6 has no axis 2; use -2 to 1"),
        (lambda t: flip(t, (1, -1)), "4x6 twice"),
        (lambda t: split(t, Split(QKV)), "4x6 has size 4, which 3 equal pieces"),
        (lambda t: split(t, Split((("a", 1), ("b", 2)), -1)), "size 6, but the pieces add up to 3"),
        (lambda t: pad(t, (Pad(after=1, to=6),)), "4x6 to 6: it already has 7"),
        (lambda t: pad(t, (Pad(-3, after=1),)), "no axis -3"),
    ],
)
def test_a_step_that_does_not_fit_shows_the_shape(step, words):
    with pytest.raises(Error, match=words):
        step(counting((4, 6))[0])


@pytest.mark.parametrize(("shape", "axis"), [((6, 5, 8), 1), ((3, 2, 1, 5, 2, 4), 3)])
def test_the_channel_axis_follows_a_reshape(shape, axis):
    tensor = per_channel((2, 3, 5, 8), 2)
    result = reshape(tensor, shape)
    assert result.axis == axis
    equal(real(result), real(tensor).reshape(shape))


@pytest.mark.parametrize("shape", [(24,), (2, 2, 6), (6, 4)])
def test_a_reshape_may_not_break_up_the_channel_axis(shape):
    with pytest.raises(Error, match="4 channels along axis 0"):
        reshape(per_channel((4, 6), 0), shape)


@pytest.mark.parametrize(
    "step",
    [
        lambda t: reshape(t, (-1,)),
        lambda t: flip(t, (0,)),
        lambda t: pad(t, (Pad(after=1),)),
        lambda t: split(t, Split(QKV, 1)),
    ],
)
def test_elements_quantised_in_blocks_are_not_moved(step):
    with pytest.raises(Error, match="quantised in blocks"):
        step(replace(per_channel((8, 6), 0), grid=((8, 2), (2, 1), (3, 0))))


def test_pieces_are_named_and_take_their_own_channels():
    tensor = per_channel((6, 4), 0)
    pieces = split(tensor, Split((("q", 4), ("k", 0), ("v", 2))))
    assert [(p.name, p.shape) for p in pieces] == [
        ("w.q", (4, 4)),
        ("w.k", (0, 4)),
        ("w.v", (2, 4)),
    ]
    equal(stored(pieces[2].parts["shift"]), stored(tensor.parts["shift"])[4:])
    assert {part.name for piece in pieces for part in piece.parts.values()} == {""}


def test_parts_that_do_not_change_keep_their_names():
    tensor = per_channel((4, 6), 0)
    for result in flip(tensor, (1,)), pad(tensor, (Pad(to=8),)), *split(tensor, Split(QKV, 1)):
        assert result.parts == tensor.parts


def test_many_pieces_cost_one_reading_even_when_each_is_read_twice():
    tensor, values = counting((500, 3))
    passes = []
    counted = replace(tensor, data=lambda: passes.append(1) or tensor.data())
    pieces = split(counted, Split(tuple((f"p{n}", None) for n in range(500))))
    assert not passes
    equal(np.concatenate([stored(piece) for piece in pieces]), values)
    assert len(passes) == 2  # the last piece's second pass reads again


def test_pad_adds_before_and_after_and_then_reaches_its_size():
    tensor, values = counting((2, 3))
    pads = Pad(0, before=1, multiple=4), Pad(after=1, to=5), Pad(1, before=2)
    equal(stored(pad(tensor, pads)), np.pad(values, ((1, 1), (2, 2))))
    equal(stored(pad(counting((0, 2))[0], (Pad(0, to=3),))), np.zeros((3, 2)))


def test_added_channels_have_neutral_parts():
    tensor = per_channel((3, 2), 0)
    result = pad(tensor, (Pad(0, before=1, after=2),))
    for kind, fill in {"scale": 1, "zero_point": 0, "multiplier": 0, "shift": 0}.items():
        expected = np.pad(stored(tensor.parts[kind]), (1, 2), constant_values=fill)
        equal(stored(result.parts[kind]), expected)
        assert result.parts[kind].name == ""


def test_padding_holds_a_zero_point_that_all_channels_share():
    parts = per_channel((1,), 0, seed=3).parts
    result = pad(
        replace(counting((2, 2), "int8")[0], encoding=encoding_of(parts)), (Pad(0, after=1),)
    )
    assert result.parts == parts
    assert stored(result)[2].tolist() == [stored(parts["zero_point"])[0]] * 2 != [0, 0]


def test_padding_does_not_hold_the_tensor_in_memory():
    chunk = bytes(1 << 20)
    tensor = Tensor("w", DTYPES["int8"], (4, 16 << 20), lambda: [chunk] * 64)
    result = pad(tensor, (Pad(0, after=1), Pad(1, before=3)))
    tracemalloc.start()
    total = sum(map(len, result.data()))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == result.nbytes
    assert peak < 8 << 20


def test_a_check_at_the_end_of_the_source_is_still_made():
    def data():
        yield bytes(8)
        raise Error("bad checksum")

    with pytest.raises(Error, match="bad checksum"):
        stored(flip(Tensor("w", DTYPES["int8"], (8,), data), (0,)))


@pytest.mark.parametrize("dtype", ["int2", "uint4", "int8", "int16"])
@pytest.mark.parametrize("block", [8, 64, 1 << 18])
def test_random_steps_agree_with_numpy_on_the_real_values(dtype, block, monkeypatch):
    monkeypatch.setattr("paramgen.core.arrays.BLOCK", block)
    monkeypatch.setattr("paramgen.transforms.moves.BLOCK", block)
    rng = np.random.default_rng(block)
    for seed in range(25):
        shape = tuple(rng.integers(1, 7, rng.integers(1, 5)).tolist())
        rank = len(shape)
        tensor = per_channel(shape, int(rng.integers(rank)), dtype, seed)
        values = real(tensor)

        axes = rng.permutation(rank)[: rng.integers(1, rank + 1)].tolist()
        equal(real(flip(tensor, [axis - rank for axis in axes])), np.flip(values, axes))

        widths = rng.integers(0, 3, (rank, 2)).tolist()
        pads = tuple(Pad(axis, *width) for axis, width in enumerate(widths))
        equal(real(pad(tensor, pads)), np.pad(values, widths))

        order = tuple(rng.permutation(rank).tolist())
        equal(real(transpose(tensor, order)), values.transpose(order))

        if (size := shape[axes[0]]) > 1:
            first = int(rng.integers(1, size))
            pieces = split(tensor, Split((("a", first), ("b", size - first)), axes[0]))
            for piece, expected in zip(pieces, np.split(values, [first], axes[0]), strict=True):
                equal(real(piece), expected)


@pytest.mark.parametrize(
    ("shape", "order"),
    [
        ((1301, 1027), (1, 0)),
        ((3, 3, 130, 257), (3, 0, 1, 2)),
        ((3, 3, 130, 257), (3, 2, 0, 1)),
        ((5, 3, 101, 203), (0, 2, 3, 1)),
    ],
)
def test_large_transposes_are_tiled_without_losing_an_edge(shape, order):
    tensor, values = counting(shape)
    equal(stored(transpose(tensor, order)), values.transpose(order))
    foreign = values.astype(">i4")[::-1].transpose(order)
    equal(stored(arrays.from_array("w", foreign)), foreign)
