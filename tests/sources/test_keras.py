import json
import zipfile

import h5py
import numpy as np
import pytest

from paramgen.core.errors import Error
from tests.support.model_files import assert_holds, content, read, write_hdf5, write_keras, zipped
from tests.support.reading import refusal

ARRAY = np.arange(3 * 1001, dtype="f4").reshape(1001, 3)


@pytest.mark.parametrize("options", [{}, {"chunks": (7, 2)}, {"compression": "gzip"}])
@pytest.mark.parametrize("kind", ["<f4", ">f4", ">i2", "?", "c8", "f2"])
def test_any_storage_gives_the_logical_values(tmp_path, monkeypatch, kind, options):
    monkeypatch.setattr("paramgen.core.stream.CHUNK", 128)  # so that there are several slabs
    write_hdf5(tmp_path / "m.h5", {"dense/kernel:0": ARRAY.astype(kind)}, **options)
    assert_holds(read(tmp_path / "m.h5")["dense/kernel:0"], ARRAY.astype(kind))


def test_a_user_block_scalars_and_unwritten_datasets_are_read(tmp_path):
    with h5py.File(tmp_path / "m.h5", "w", userblock_size=512) as file:
        file["w"], file["scalar"], file["empty"] = ARRAY, np.array(3, ">i4"), ARRAY[:0]
        file["tied"], file["group/loop"] = file["w"], file
        file.create_dataset("unwritten", (3,), "i2", fillvalue=7)
    tensors = read(tmp_path / "m.h5")
    assert_holds(tensors["w"], ARRAY)
    assert_holds(tensors["tied"], ARRAY)
    assert_holds(tensors["scalar"], np.array(3, "i4"))
    assert_holds(tensors["empty"], ARRAY[:0])
    assert_holds(tensors["unwritten"], np.int16([7, 7, 7]))


def test_keras_bfloat16_keeps_its_bits(tmp_path):
    with h5py.File(tmp_path / "m.h5", "w") as file:
        file["w"] = np.uint16([0x3F80, 0xC020]).view("V2")
        file["w"].attrs["dtype"] = "bfloat16"
    tensor = read(tmp_path / "m.h5")["w"]
    assert (tensor.dtype.name, content(tensor).hex()) == ("bfloat16", "803f20c0")


def test_other_files_text_and_bombs_are_refused_by_name(tmp_path):
    with h5py.File(tmp_path / "m.h5", "w") as file:
        file["link"], file["numbers"] = h5py.ExternalLink("other.h5", "w"), "cat"
        file.create_dataset("another file", (4,), "u1", external=[("other.bin", 0, 4)])
        file.create_dataset("limit", (1 << 40,), "u1", chunks=(1024,))
    tensors = read(tmp_path / "m.h5")
    assert len(tensors) == 4
    assert all(name in refusal(tensor) for name, tensor in tensors.items())


def test_a_damaged_compressed_dataset_is_an_error_that_names_the_file(tmp_path):
    with h5py.File(tmp_path / "m.h5", "w") as file:
        dataset = file.create_dataset("w", (4,), "f4", compression="gzip")
        dataset.id.write_direct_chunk((0,), b"not deflated")
    with pytest.raises(Error, match=r"'w' in m\.h5 cannot be read"):
        content(read(tmp_path / "m.h5")["w"])


def test_a_rezipped_keras_archive_is_read(tmp_path):
    write_keras(tmp_path / "m.keras", {"layers/dense/vars/0": ARRAY}, zipfile.ZIP_DEFLATED)
    assert_holds(read(tmp_path / "m.keras")["layers/dense/vars/0"], ARRAY)


def test_an_archive_without_weights_says_how_to_get_them(tmp_path):
    zipped(tmp_path / "m.keras", {"config.json": b"{}"})
    with pytest.raises(Error, match="save_weights"):
        read(tmp_path / "m.keras")


def test_sharded_weights_are_read_through_their_index(tmp_path):
    shards = [f"m_0000{number}.weights.h5" for number in range(2)]
    for number, shard in enumerate(shards):
        write_hdf5(tmp_path / shard, {f"layers/dense/vars/{number}": ARRAY[number]})
    index = {"metadata": {"total_size": 24.0}, "weight_map": {"/layers/dense/vars": shards}}
    (tmp_path / "m.weights.json").write_text(json.dumps(index))
    tensors = read(tmp_path / "m.weights.json")
    assert list(tensors) == ["layers/dense/vars/0", "layers/dense/vars/1"]
    assert_holds(tensors["layers/dense/vars/1"], ARRAY[1])
