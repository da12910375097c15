"""Which tensors a target gets, under which names and with which options."""

import fnmatch
import random

import numpy as np
import pytest

from paramgen.plan.patterns import Glob

NAMES = ["state.conv1.weight", "state.conv1.bias", "state.fc.weight", "step[0]"]


@pytest.fixture
def model(project):
    np.savez(project.folder / "m.npz", **{name: np.full((2, 2), 0.5, "f4") for name in NAMES})
    return project


def test_globs_agree_with_fnmatch():
    rng = random.Random(0)
    for _ in range(3000):
        pattern = "".join(rng.choices(["a", "b", ".", "*", "?", "[ab]", "[!a]", "[a-b]"], k=4))
        name = "".join(rng.choices("ab.", k=rng.randrange(7)))
        assert (Glob(pattern).match(name) is not None) == fnmatch.fnmatchcase(name, pattern)


def test_select_exclude_and_rename_keep_the_files_order(model):
    model.write(
        """tensors:
  - file: m.npz
    select: [state.fc.*, state.conv*]
    exclude: "*.bias"
    rename: {"state.conv*.*": "c*_*", "state.*": "*"}
  - {file: m.npz, select: "step[0]", name: step, symbol: g_step}"""
    )
    tensors = model.load().values()
    assert [(t.id, t.name, t.symbol) for t in tensors] == [
        (0, "c1_weight", "m_c1_weight"),
        (1, "fc.weight", "m_fc_weight"),
        (2, "step", "g_step"),
    ]


def test_later_overrides_win_and_a_targets_come_last(model):
    model.write(
        """tensors: [{file: m.npz, dtype: float64}]
overrides:
  - {select: "*.weight", dtype: int8, quantize: symmetric}
  - {select: "*.fc.*", dtype: int4}
targets:
  host: {}
  big: {cc: gcc, overrides: [{select: "*", exclude: "step*", dtype: float16}]}"""
    )
    assert [t.dtype for t in model.load("host").values()] == ["int8", "float64", "int4", "float64"]
    big = model.load("big").values()
    assert [(t.dtype, t.parts()) for t in big] == [("float16", {})] * 3 + [("float64", {})]


def test_overrides_reach_the_pieces_of_a_split(model):
    model.write(
        """tensors:
  - {file: m.npz, select: state.fc.weight, name: w, split: {into: [q, k]}, symbol: g}
overrides: [{select: w, dtype: float16}, {select: w.k, dtype: q7}]"""
    )
    assert [(t.symbol, t.dtype) for t in model.load().values()] == [
        ("g_q", "float16"),
        ("g_k", "q7"),
    ]


def test_raw_files_take_offset_type_and_byte_order(project):
    (project.folder / "r.bin").write_bytes(b"head" + np.arange(6, dtype=">i2").tobytes())
    project.write(
        """tensors:
  - {name: a, file: r.bin, offset: 4, stored_as: int16, byteorder: big, shape: [2, -1], dtype: f32}
  - {name: b, file: r.bin, offset: 6, dtype: int16, byteorder: big, shape: [2]}
  - {name: blob, file: r.bin}
overrides: [{select: [b, blob], dtype: float32}]"""
    )
    tensors = project.load()
    assert tensors["a"].array().tolist() == [[0, 1, 2], [3, 4, 5]]
    assert tensors["b"].tobytes() == np.array([1, 2], "f4").tobytes()
    assert tensors["blob"].tobytes() == (project.folder / "r.bin").read_bytes()


@pytest.mark.parametrize("options", ["dtype: int32", "dtype: int8, shape: [4]"])
def test_a_raw_file_with_bytes_left_over_is_an_error(project, options):
    (project.folder / "r.bin").write_bytes(bytes(6))
    assert "has 6 bytes" in project.write(f"tensors: [{{file: r.bin, {options}}}]").error()


def test_a_git_lfs_pointer_is_not_embedded(project):
    (project.folder / "r.bin").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "git lfs pull" in project.write("tensors: [{file: r.bin, format: raw}]").error()


@pytest.mark.parametrize(
    ("first", "second", "c_name"),
    [("a.b", "a_b", "m_a_b"), ("w", "W", "M_W_ID"), ("w", "w_scale", "m_w_scale")],
)
def test_names_that_meet_in_c_are_never_merged(project, first, second, c_name):
    message = project.write(
        f"""tensors:
  - {{name: {first}, values: [1], dtype: int8, quantize: symmetric}}
  - {{name: {second}, values: [2], dtype: int8}}"""
    ).error()
    for words in (f"'{first}' (line 2)", f"'{second}' (line 3)", c_name, "`rename` or `symbol`"):
        assert words in message


def test_a_tensor_that_is_anothers_scale_is_that_symbol(project):
    project.write(
        """tensors:
  - {name: w, values: [1, 2], dtype: int8, quantize: {scale: w_scale}}
  - {name: w_scale, values: 0.5, dtype: float32}"""
    )
    main = '#include "m.h"\nint main(void) { return m_w[1] * m_w_scale[0] != 2; }'
    assert project.run(main) == ""
    assert project.dump()["w"].floats.tolist() == [1, 2]


def test_a_scale_cannot_depend_on_itself(project):
    text = "tensors: [{name: w, values: [1], dtype: int8, quantize: {scale: w}}]"
    assert "leads back to 'w'" in project.write(text).error()
