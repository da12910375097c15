import struct
import zipfile

import numpy as np
import pytest

from paramgen.core import limits
from paramgen.core.errors import Error
from paramgen.core.stream import CHUNK
from paramgen.sources.containers import archive
from paramgen.sources.source import Source
from tests.support.reading import assert_same, error_of, load, only, read, refusal

CODES = "? i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8 c8 c16"


@pytest.mark.parametrize("code", CODES.split())
def test_every_type_in_every_order_gives_the_logical_values(tmp_path, code):
    rng = np.random.default_rng(1)
    cases = {}
    for shape in [(), (0, 3), (5,), (3, 1, 4), (2, 3, 5)]:
        values = rng.integers(0, 100, shape) * (1 + 2j if code[0] == "c" else 1)
        for byteorder in "<>":
            for order in "CF":
                cases[f"x{len(cases)}"] = np.array(values, byteorder + code, order=order)
    np.savez(tmp_path / "stored.npz", **cases)
    np.savez_compressed(tmp_path / "deflated.npz", **cases)
    stored, deflated = load(tmp_path / "stored.npz"), load(tmp_path / "deflated.npz")
    assert list(stored) == list(deflated) == list(cases)
    for name, array in cases.items():
        np.save(tmp_path / "w.npy", array)
        for found in (load(tmp_path / "w.npy")["w"], stored[name], deflated[name]):
            assert_same(found, array)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_every_header_version_is_read(tmp_path, version):
    with open(tmp_path / "w.npy", "wb") as file:
        np.lib.format.write_array(file, np.arange(3), version)
    assert only(tmp_path / "w.npy").tolist() == [0, 1, 2]


def npy(header, data=b""):
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header.encode() + data


def test_python_2_long_sizes_are_read(tmp_path):
    header = "{'descr': '|u1', 'fortran_order': False, 'shape': (1L, 2L), }\n"
    (tmp_path / "w.npy").write_bytes(npy(header, b"\7\5"))
    assert only(tmp_path / "w.npy").tolist() == [[7, 5]]


def test_arrays_saved_one_after_another_are_all_read(tmp_path):
    with open(tmp_path / "w.npy", "wb") as file:
        np.save(file, [1, 2])
        np.save(file, [3.5])
    found = {name: array.tolist() for name, array in load(tmp_path / "w.npy").items()}
    assert found == {"tensor_0": [1, 2], "tensor_1": [3.5]}


@pytest.mark.parametrize(
    ("array", "words"),
    [
        (np.array([{}, 1], object), "pickled"),
        (np.zeros(2, [("descr", "<f4"), ("shape", "<i4")]), "structured"),
        (np.array(["a"]), "strings"),
        (np.array([b"a"]), "strings"),
        (np.zeros(2, "M8[s]"), "M8"),
        (np.zeros(2, "V2"), "bfloat16"),
    ],
)
def test_what_is_not_numbers_is_refused_by_name_and_spoils_no_other(tmp_path, array, words):
    np.savez(tmp_path / "w.npz", odd=array, fine=[1])
    np.save(tmp_path / "w.npy", array)
    tensors = read(tmp_path / "w.npz")
    assert words in refusal(tensors["odd"])
    assert not refusal(tensors["fine"])
    assert words in refusal(read(tmp_path / "w.npy")["w"])


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (npy("{'descr': '<f4', 'fortran_order': False, 'shape': (99999999999,)}"), "truncated"),
        (npy("{'descr': '|u1', 'fortran_order': False, 'shape': (1,)}", b"ab"), "1 bytes follow"),
        (npy("{'descr': '|u1', 'fortran_order': False, 'shape': (-1,)}", b"a"), "damaged"),
        (b"\x93NUMPY\2\0\xff\xff\xff\xff", "limit"),
        (b"PK\3\4", "does not start like a .npy"),
    ],
)
def test_a_header_that_does_not_fit_its_file_is_refused(tmp_path, content, words):
    (tmp_path / "w.npy").write_bytes(content)
    assert words in error_of(tmp_path / "w.npy")


def test_a_changed_byte_in_an_npz_fails_its_crc(tmp_path):
    np.savez(tmp_path / "w.npz", a=np.frombuffer(b"weights", np.uint8))
    content = (tmp_path / "w.npz").read_bytes()
    (tmp_path / "w.npz").write_bytes(content.replace(b"weights", b"heights"))
    assert "fails its CRC" in error_of(tmp_path / "w.npz")
    (tmp_path / "w.npz").write_bytes(content[:-30])
    assert "truncated" in error_of(tmp_path / "w.npz")


def test_expansion_past_the_limit_is_refused_before_it_starts(tmp_path, monkeypatch):
    np.savez_compressed(tmp_path / "w.npz", a=np.zeros(2000, np.uint8))
    monkeypatch.setattr(limits, "DECOMPRESSED_BYTES", 1000)
    with pytest.raises(Error, match="limit is 1,000; save it without compression"):
        read(tmp_path / "w.npz")


def test_a_huge_zip_directory_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP_FILECOUNT_LIMIT", 1)  # as past 65,535 members
    np.savez(tmp_path / "w.npz", 1, 2, 3)
    assert len(read(tmp_path / "w.npz")) == 3
    monkeypatch.setattr(archive, "_MOST_MEMBERS", 2)
    assert "3 members, and the limit is 2" in error_of(tmp_path / "w.npz")


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_range_of_a_zip_member_comes_in_whole_chunks(tmp_path, method):
    content = np.random.default_rng(2).bytes(CHUNK + 5) + bytes(2 * CHUNK)
    with zipfile.ZipFile(tmp_path / "w.zip", "w", method) as file:
        file.writestr("m", content)
    (member,) = archive.members(Source.at(str(tmp_path / "w.zip")))
    assert member.head(9) == content[:9]
    assert member.read() == content
    chunks = list(member.data(3, 2 * CHUNK + 1)())
    assert [len(chunk) for chunk in chunks] == [CHUNK, CHUNK, 1]
    assert b"".join(chunks) == content[3 : 2 * CHUNK + 4]
    with pytest.raises(Error, match="truncated"):
        member.data(1, len(content))
