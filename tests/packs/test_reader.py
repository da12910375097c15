"""Packs as `paramgen inspect` and a manifest read them."""

import json
from contextlib import suppress

import numpy as np
import pytest

import paramgen
from paramgen.cli import main
from tests.packs.packs import (
    FIXTURE,
    INDEX,
    SMALL,
    bit_flips,
    index_of,
    mended,
    pack_of,
    put,
    with_fields,
    with_words,
    write_rich,
)

BLOCKED = index_of(SMALL)[4] >> 10


@pytest.fixture
def inspect(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def inspect(pack, *arguments, name="x.pack"):
        (tmp_path / name).write_bytes(pack)
        status = main(["inspect", name, *arguments])
        out, error = capsys.readouterr()
        assert not (out if status else error) and error.count("\n") == status
        return out + error

    return inspect


@pytest.mark.parametrize(("order", "schema"), [("little", 0xFC65B2CB), ("big", 0xDCF4C572)])
def test_inspect_gives_the_label_the_schema_and_the_tensors(inspect, order, schema):
    pack = (FIXTURE / f"v1-{order}.pack").read_bytes()
    assert inspect(pack).startswith(f'pack "version 1": schema 0x{schema:08X}, version 1, {order}-')
    records = json.loads(inspect(pack, "--json"))
    assert [(r["name"], r["dtype"], r["shape"]) for r in records] == [
        ("fc.weight", "float32", [2, 3]),
        ("count", "int32", []),
        ("nibbles", "int4", [3]),
        ("nothing", "complex64", [0]),
        ("blocked", "int8", [2, 2, 2]),
        ("levels", "palette", [5]),
    ]
    assert records[4]["quantization"]["scale"] == [1, 2, 4, 0.5]
    assert records[0]["pack"] == {
        "label": "version 1",
        "schema": schema,
        "version": 1,
        "byteorder": order,
        "alignment": 16,
        "bytes": len(pack),
    }


@pytest.mark.parametrize("name", ["partition.bin", "partition"])
def test_a_dump_of_the_partition_is_read_as_its_pack(inspect, name):
    assert inspect(SMALL + b"\xff" * 999, name=name) == inspect(SMALL)


def test_a_label_cannot_command_the_terminal(inspect):
    assert inspect(mended(put(SMALL, 56, b"\x1b[2J\n\0"))).startswith('pack "\\x1b[2J\\n": ')


@pytest.mark.parametrize(
    ("pack", "message"),
    [
        (b"\xff" * 999, "it is not a paramgen pack"),
        (SMALL[:50], "it is truncated"),
        (SMALL[:-1], "it is truncated"),
        (SMALL[:9] + b"\xff" * 999, "its end was never written"),
        (SMALL[:300] + b"\xff" * 999, "its end was never written"),
        (with_fields(SMALL, version=2), "its format is version 2; upgrade paramgen"),
        (put(SMALL, 60, b"?"), "its header's checksum is wrong"),
        (put(SMALL, INDEX + 9, b"?"), "its index's checksum is wrong"),
        (put(SMALL, len(SMALL) - 9, b"?"), "its data's checksum is wrong"),
        (mended(with_words(SMALL, {BLOCKED: 9})), "row 4's size does not fit"),
        (mended(with_words(SMALL, {BLOCKED - 2: 1})), "tensor 4's scales or palette do not fit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_pack_gets_one_error(inspect, pack, message):
    error = inspect(pack)
    assert error.startswith("paramgen: error: x.pack: ") and message in error


def test_no_flipped_bit_under_right_checksums_gives_a_traceback(project, inspect):
    project.write("tensors: [{file: x.pack}]\ntargets: {board: {byteorder: little}}")
    read = 0
    for pack in list(bit_flips(SMALL))[::7]:
        inspect(mended(pack), "--json")
        with suppress(paramgen.Error):
            read += len([tensor.values() for tensor in project.load().values()])
    assert read > 100


@pytest.mark.parametrize("platform", ["gcc", "powerpc"])
def test_a_manifest_gets_back_from_a_pack_what_went_in(project, platform):
    write_rich(project)
    before, pack = project.load(), pack_of(project, platform)
    (project.folder / "m.pack").rename(project.folder / "in.pack")
    project.write("tensors: [{file: in.pack}]\npacks: only")
    after = project.load()
    assert list(after) == list(before)
    for name, tensor in after.items():
        with np.errstate(invalid="ignore"):
            assert tensor.values().tobytes() == before[name].values().tobytes(), name
    assert pack_of(project, platform)[INDEX:-4] == pack[INDEX:-4]


def test_tensors_without_names_are_numbered(project, inspect):
    project.write(
        "lookup: id\ntensors:" + "\n  - {name: %s, values: 1, dtype: int8}" * 2 % ("a", "b")
    )
    records = json.loads(inspect(pack_of(project), "--json"))
    assert [record["name"] for record in records] == ["tensor_0", "tensor_1"]
