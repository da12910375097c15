import pickle

import numpy as np
import pytest
from scipy import sparse

from tests.support.reading import assert_same, error_of, load, read, refusal

A = np.arange(6, dtype="f4").reshape(2, 3)


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_arrays_are_named_by_their_paths(tmp_path, protocol):
    (tmp_path / "w.pkl").write_bytes(pickle.dumps({"w": A, "b": [A.T], "epoch": 3}, protocol))
    found = load(tmp_path / "w.pkl")
    assert list(found) == ["w", "b.0"]
    assert_same(found["b.0"], A.T)


def test_later_pickles_are_read_and_a_sparse_matrix_is_not_taken_for_its_parts(tmp_path):
    (tmp_path / "w.pkl").write_bytes(pickle.dumps(A) + pickle.dumps(sparse.csr_matrix(A)))
    refusals = {name: refusal(t)[:6] for name, t in read(tmp_path / "w.pkl").items()}
    assert refusals == {"0": "", "1": "sparse"}


def test_a_pickle_without_arrays_says_what_to_save(tmp_path):
    (tmp_path / "w.pkl").write_bytes(pickle.dumps([1.5]))
    assert "no numpy arrays" in error_of(tmp_path / "w.pkl")


def test_an_array_whose_shape_is_no_tuple_is_damaged(tmp_path):
    content = pickle.dumps(A, 4).replace(b"K\x02K\x03\x86", b"K\x02K\x030")
    (tmp_path / "w.pkl").write_bytes(content)
    assert "damaged" in error_of(tmp_path / "w.pkl")
