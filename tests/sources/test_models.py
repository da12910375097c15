"""What holds for every model format."""

import random
import subprocess
import sys
import tracemalloc
import zlib

import gguf
import numpy as np
import pytest

import paramgen
from paramgen.core.errors import Error
from paramgen.core.items import Refused
from tests.support.docs import blocks
from tests.support.model_files import (
    WRITERS,
    Storage,
    assert_holds,
    content,
    read,
    torch_save,
    torch_tensor,
    write_gguf,
)

every_format = pytest.mark.parametrize("name", WRITERS)
SMALL = {"a.w": np.arange(300, dtype="f4").reshape(3, 100), "b.w": np.arange(5, dtype="i1")}


@every_format
def test_random_tensors_read_back_in_order(tmp_path, name):
    rng = np.random.default_rng(1)
    arrays = {}
    for place in range(40):
        shape = rng.integers(1, 9, rng.integers(1, 5))
        kind = np.dtype(rng.choice(["f4", "f2", "i1", "i4", "i8"]))
        noise = rng.bytes(int(shape.prod()) * kind.itemsize)
        arrays[f"layer{place:02}.w"] = np.frombuffer(noise, kind).reshape(shape)
    WRITERS[name](tmp_path / name, arrays)
    tensors = read(tmp_path / name)
    assert list(tensors) == list(arrays)
    for key, array in arrays.items():
        assert_holds(tensors[key], array)


@every_format
def test_a_large_tensor_is_streamed_not_loaded(tmp_path, name):
    WRITERS[name](tmp_path / name, SMALL)
    read(tmp_path / name)  # so that its imports are not counted
    array = np.arange(4 << 20, dtype="f4")
    WRITERS[name](tmp_path / name, {"big.w": array})
    tracemalloc.start()
    crc = 0
    for chunk in read(tmp_path / name)["big.w"].data():
        crc = zlib.crc32(chunk, crc)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert crc == zlib.crc32(array)
    assert peak < array.nbytes / 3


@every_format
def test_a_truncated_file_is_an_error_that_names_it(tmp_path, name):
    WRITERS[name](path := tmp_path / name, SMALL)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(Error, match=f"{name}.*(truncated|damaged|not valid)"):
        read(path)


@every_format
def test_another_kind_of_file_is_an_error_that_names_it(tmp_path, name):
    (tmp_path / name).write_text("<!DOCTYPE html>\n<html><p>Please sign in</p></html>\n")
    with pytest.raises(Error, match=name):
        read(tmp_path / name)


@every_format
def test_a_mutated_file_gives_a_result_or_our_error(tmp_path, name):
    WRITERS[name](path := tmp_path / name, {key: a.ravel()[:5] for key, a in SMALL.items()})
    whole, rng, refusals = path.read_bytes(), random.Random(name), 0
    for _ in range(250):
        mutated = bytearray(whole)
        for _ in range(rng.choice([1, 1, 2, 6])):
            mutated[rng.randrange(len(whole))] = rng.choice([0, 1, 127, 255, rng.randrange(256)])
        path.unlink()
        path.write_bytes(mutated)
        try:
            for tensor in (t for t in read(path).values() if not isinstance(t, Refused)):
                for each in (tensor, *tensor.parts.values()):
                    content(each)
        except Error:
            refusals += 1
    assert refusals


@pytest.mark.parametrize("name", [n for n in WRITERS if not n.endswith(("tflite", "h5", "keras"))])
def test_copying_plain_tensors_imports_no_heavy_library(tmp_path, name):
    WRITERS[name](tmp_path / name, SMALL)
    script = f"""
import sys
from paramgen import sources
from paramgen.core import inputs
for tensor in sources.read(sources.Source.find({name!r}, inputs.Inputs(str))):
    print(len(b"".join(tensor.data())), *{{"numpy", "onnx", "gguf"}} & set(sys.modules))
"""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert printed.split() == ["1200", "5"]


def test_the_manifest_in_the_docs_loads(tmp_path):
    (tmp_path / "m.yaml").write_text(blocks("docs/formats.md#Model files", "yaml")[0])
    weights, kind = (
        np.linspace(-1, 1, 64, dtype="f4").reshape(2, 32),
        gguf.GGMLQuantizationType.Q8_0,
    )
    packed = gguf.quantize(weights, kind)
    saved = {"epoch": 1, "state_dict": {"fc.weight": torch_tensor(Storage("0", weights))}}
    torch_save(tmp_path / "checkpoint.pth", saved)
    name = "token_embd.weight"
    write_gguf(tmp_path / "model.gguf", {}, lambda file: file.add_tensor(name, packed, None, kind))
    tensors = paramgen.load(tmp_path / "m.yaml")
    assert tensors["fc.weight"].tobytes() == weights.tobytes()
    assert tensors[name].tobytes() == gguf.dequantize(packed, kind).astype("<f2").tobytes()
