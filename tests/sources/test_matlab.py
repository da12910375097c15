import h5py
import numpy as np
import pytest
from scipy import io, sparse

from paramgen.core import limits
from paramgen.core.errors import Error
from tests.support.reading import assert_same, error_of, load, mutants, read, refusal

M = np.arange(6.0).reshape(2, 3)
CUBE = np.arange(24, dtype="i2").reshape(2, 3, 4)
Z = (M + 1j).astype("c8")


@pytest.mark.parametrize("options", [{"format": "4"}, {}, {"do_compression": True}])
def test_elements_are_where_matlab_shows_them(tmp_path, options):
    io.savemat(tmp_path / "m.mat", {"m": M, "z": M + 1j, "row": M[:1], "x": 2.5}, **options)
    found = load(tmp_path / "m.mat")
    for name, array in {"m": M, "z": M + 1j, "row": M[0], "x": np.array(2.5)}.items():
        assert_same(found[name], array)


def test_structs_and_cells_give_dotted_names_and_the_rest_is_refused(tmp_path):
    several = np.array([(M,), (CUBE,)], [("w", object)])
    cal = {"on": M > 1, "z": Z, "note": "hi", "thin": sparse.eye(2).tocsc()}
    io.savemat(tmp_path / "m.mat", {"cal": cal, "s": several, "c": several["w"]})
    found, tensors = load(tmp_path / "m.mat"), read(tmp_path / "m.mat")
    for name, array in {"cal.on": M > 1, "cal.z": Z, "s.1.w": CUBE, "c.0": M}.items():
        assert_same(found[name], array)
    assert [name for name, t in tensors.items() if refusal(t)] == ["cal.note", "cal.thin"]


def test_version_7_3_is_transposed_back(tmp_path):
    def put(name, array, kind):
        dataset = file.create_dataset(name, data=array.T)
        dataset.attrs["MATLAB_class"] = np.bytes_(kind)
        return dataset.ref

    with h5py.File(tmp_path / "m.mat", "w", userblock_size=512) as file:
        put("cal/cube", CUBE, "int16")
        put("cal/z", Z.view([("real", "f4"), ("imag", "f4")]), "single")
        put("note", np.uint16([[104]]), "char")
        references = np.array([[put("#refs#/a", M, "double")] * 2], h5py.ref_dtype)
        put("c", references, "cell")
        file["s/w"] = references.T
        for name in "cal", "s":
            file[name].attrs["MATLAB_class"] = np.bytes_("struct")
    with open(tmp_path / "m.mat", "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
    found = load(tmp_path / "m.mat")
    for name, array in {"cal.cube": CUBE, "cal.z": Z, "c.1": M, "s.1.w": M}.items():
        assert_same(found[name], array)
    assert "text" in refusal(read(tmp_path / "m.mat")["note"])


def test_a_file_that_expands_past_the_limit_or_is_cut_is_refused(tmp_path, monkeypatch):
    io.savemat(tmp_path / "m.mat", {"m": np.zeros(9999)}, do_compression=True)
    (tmp_path / "cut.mat").write_bytes((tmp_path / "m.mat").read_bytes()[:-9])
    assert "truncated" in error_of(tmp_path / "cut.mat")
    monkeypatch.setattr(limits, "DECOMPRESSED_BYTES", 9999)
    assert "limit of 9,999 bytes" in error_of(tmp_path / "m.mat")


def test_a_damaged_file_never_crashes_scipy(tmp_path):
    io.savemat(tmp_path / "m.mat", {"m": M, "s": {"a": CUBE, "t": "hi"}})
    outcomes = set()
    for mutant in mutants((tmp_path / "m.mat").read_bytes(), 500):
        (tmp_path / "m.mat").write_bytes(mutant)
        try:
            load(tmp_path / "m.mat")
            outcomes.add("read")
        except Error:
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}
