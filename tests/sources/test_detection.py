import pickle
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat

import paramgen
from paramgen import sources
from paramgen.cli.draft import draft
from paramgen.core.dtypes import DTYPES
from paramgen.manifest.model import Reading
from paramgen.sources.source import Source
from tests.support.reading import error_of, only

INT16 = DTYPES["int16"]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("name", "content", "dtype", "format"),
    [
        ("t.dat", b"1;2;3;4", None, "text"),
        ("t.dat", b"7 8 % first\n9 1 % second\n", None, "text"),
        ("t.dat", "\ufeff1\n2\n".encode("utf-16-be"), None, "text"),
        ("t.dat", b"gain,1\nbias,2\n", INT16, "text"),
        ("t.dat", b"gain,1\nbias,2\n", None, "raw"),
        ("t.dat", np.arange(-257, 99, dtype="<i2").tobytes(), INT16, "raw"),
        ("t.h", b"/* taps */\n1, 2,\n3, 4\n", None, "text"),
        ("t.h", b"/*\n1 2\n*/ int t[] = {1};", None, "c"),
        ("t.inc", b"const short t[2] = {1, 2};", None, "c"),
        ("t.mat", b" 1.5e+00 2.0e+00\n", None, "text"),
        ("t.weights", b"1\n2\n", None, "text"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_text_is_told_from_bytes_and_from_c(name, content, dtype, format):
    Path(name).write_bytes(content)
    assert sources.format_of(Source.at(name)._replace(reading=Reading(dtype=dtype))) == format


def test_numbers_as_text_in_a_bin_file_need_a_format():
    Path("t.bin").write_text("1\n2\n")
    assert "`format: text`" in error_of("t.bin", dtype=INT16)


def test_quantising_a_raw_file_needs_its_own_type():
    np.float32([0.5]).tofile("t.bin")
    assert "`stored_as`" in error_of("t.bin", dtype=INT16, quantizes=True)
    assert only("t.bin", dtype=INT16, quantizes=True, stored_as=DTYPES["float32"]) == [0.5]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("t.mif", b"width=8;\ndepth=1;\ncontent\nbegin\n0 : 1;\nend;\n", "memory initialisation"),
        ("t.pb", b"\n\x10\n\x01x\x12\x0bPlaceholder", "TensorFlow"),
        ("t.weights", bytes(20), "darknet"),
        ("t.param", b"7767517\n1 1\nInput in 0 1 x\n", "ncnn"),
    ],
)
def test_a_format_that_is_not_read_is_named(name, content, words):
    Path(name).write_bytes(content)
    assert words in error_of(name)


def test_init_embeds_whole_models_and_builds_for_matlab_and_pickles():
    for name in "a.pte", "b.mnn":
        Path(name).write_bytes(b"\0\1")
    savemat("c.mat", {"m": np.eye(2), "note": "hi"})
    Path("d.pkl").write_bytes(pickle.dumps(np.ones(2)))
    Path("m.yaml").write_text(draft(["a.pte", "b.mnn", "c.mat", "d.pkl"]))
    assert list(paramgen.load("m.yaml")) == ["a", "b", "m", "d"]
