import io
import json
import subprocess
import sys
import zipfile
from importlib import import_module

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import save, save_file
from scipy.io import wavfile

from paramgen import sources
from paramgen.core import limits
from paramgen.core.errors import Error
from paramgen.core.items import Blob
from paramgen.sources.source import Source
from tests.support.reading import error_of, items, mutants, read, usable

A = np.arange(6, dtype=np.int16).reshape(2, 3)


def written(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def torch_zip(file):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("archive/data.pkl", b"")


NPY = written(lambda file: np.save(file, A))
SAMPLES = {
    "plain.npy": NPY,
    "fortran.npy": written(lambda file: np.save(file, A.astype(">f4").T)),
    "stored.npz": written(lambda file: np.savez(file, a=A, b=A.T)),
    "deflated.npz": written(lambda file: np.savez_compressed(file, a=A, b=A.T)),
    "w.safetensors": save({"a": A, "b": np.ones(2, np.float32)}),
    "w.wav": written(lambda file: wavfile.write(file, 8000, A)),
    "w.png": written(lambda file: Image.fromarray(A.astype(np.uint8)).save(file, "PNG")),
    "w.json": b'{"a": [[1, 2], [3, 4.5e3]], "b": {"c": [true, 18446744073709551615]}}',
    "w.csv": b'# note\n"a",b,c\n1,2.5,0x10\n\n4,"5",6,\n',
    "w.tsv": b"a;b\n1,5;2\n-0,25;4e3\n",
    "w.txt": b"float a[2][2] = {{1, 2.f}, /* c */ {3, 4}};\nb = [1 2 ...\n 3; 4 5 6];\n",
}


@pytest.mark.parametrize(
    ("name", "content", "format"),
    [
        ("W.NPY", b"x", "npy"),
        ("w.int8.CSV", b"x", "text"),
        ("model.safetensors.index.json", b"{}", "sharded"),
        ("model.pnnx.param", b"x", "pnnx"),
        ("pytorch_model.bin", written(torch_zip), "pytorch"),
        ("legacy.bin", bytes.fromhex("80028a0a6cfc9c46f9206aa850192e"), "pytorch"),
        ("weights.bin", NPY, "raw"),
        ("digits.bin", b"1\n2\n", "raw"),
        ("weights.dat", bytes(range(99)), "raw"),
        ("taps.dat", b"% taps\n 1.5e-3\n 2\n", "text"),
        ("firwin.26_coeff", b"[\n  -0.5,\n  0.25,\n]\n", "text"),
        ("taps.h", b"static const float taps[] = {0.5f, 0.25f};", "c"),
        ("no_suffix", NPY, "npy"),
        ("a.backup", SAMPLES["stored.npz"], "npz"),
        ("a.st", SAMPLES["w.safetensors"], "safetensors"),
    ],
)
def test_the_format_comes_from_the_suffix_or_else_the_contents(tmp_path, name, content, format):
    (tmp_path / name).write_bytes(content)
    assert sources.format_of(Source.at(str(tmp_path / name))) == format


def test_a_given_format_wins_and_may_be_a_suffix(tmp_path):
    (tmp_path / "w.npy").write_bytes(b"1,2")
    assert read(tmp_path / "w.npy", "CSV")["w"].shape == (2,)
    blob = items(tmp_path / "w.npy", "raw")["w"]
    assert isinstance(blob, Blob)
    assert b"".join(blob.data()) == b"1,2"
    assert "did you mean 'safetensors'" in error_of(tmp_path / "w.npy", format="safetensor")


def test_an_unknown_file_is_named_with_the_formats_to_choose_from(tmp_path):
    (tmp_path / "w.xyz").write_bytes(b"hello\0world")
    message = error_of(tmp_path / "w.xyz")
    assert all(word in message for word in ("w.xyz", "`format:`", "safetensors", "raw"))


def test_an_empty_file_is_refused_unless_raw(tmp_path):
    (tmp_path / "w.npy").touch()
    assert "w.npy: the file is empty" in error_of(tmp_path / "w.npy")
    assert read(tmp_path / "w.npy", "raw")["w"].shape == (0,)


@pytest.mark.parametrize("row", sources.FORMATS.values(), ids=sources.FORMATS)
def test_every_format_has_its_reader(row):
    module, function = row.reader.split(":")
    assert callable(getattr(import_module(f"paramgen.sources.{module}"), function))


def test_unnamed_and_repeated_tensors_get_names_that_take_no_other(tmp_path):
    (tmp_path / "w.json").write_text('{"a": 1, "a": 2, "": 3, "a_1": 4, "a": 5, "tensor_2": 6}')
    assert list(read(tmp_path / "w.json")) == ["a", "a_2", "tensor_2_1", "a_1", "a_3", "tensor_2"]


def test_too_many_tensors_are_refused(tmp_path):
    (tmp_path / "w.json").write_text(json.dumps(dict.fromkeys(range(limits.TENSORS + 1), 0)))
    assert "limit of 60,000" in error_of(tmp_path / "w.json")


def test_plain_copies_never_import_numpy(tmp_path):
    np.save(tmp_path / "a.npy", A)
    np.savez_compressed(tmp_path / "b.npz", A)
    save_file({"a": A}, tmp_path / "c.safetensors")
    (tmp_path / "d.raw").write_bytes(b"abc")
    (tmp_path / "e.csv").write_text("1,2\n")
    script = """if True:
        import sys
        from paramgen.sources import Source, read
        from paramgen.core.items import tensor_of
        for name in sys.argv[1:]:
            assert all(b"".join(tensor_of(item).data()) for item in read(Source.at(name)))
        assert "numpy" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", script, *tmp_path.iterdir()], check=True)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_file_gives_whole_tensors_or_an_error_that_names_it(tmp_path, name):
    path = tmp_path / name
    is_text = path.suffix in (".json", ".csv", ".tsv", ".txt")
    alphabet = b'0123456789 \t\r\n,;.-e"[]{}()#%/*=x\xff' if is_text else bytes(range(256))
    outcomes = set()
    for mutant in mutants(SAMPLES[name], 400, alphabet):
        path.write_bytes(mutant)
        try:
            for tensor in usable(path).values():
                assert sum(map(len, tensor.data())) == tensor.nbytes
            outcomes.add("read")
        except Error as error:
            assert name in str(error)
            assert not (is_text and error.__cause__), mutant  # text has no library to blame
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}
