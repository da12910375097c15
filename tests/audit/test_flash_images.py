"""`verify` and `inspect` on what is flashed or read back, where there are no symbols."""

import json
import random
from pathlib import Path

import bincopy
import numpy as np
import pytest

from paramgen.audit.search import search
from paramgen.image.flash_image import open_image
from tests.network import writer
from tests.packs.test_flash_files import as_uf2
from tests.support.platforms import PLATFORMS
from tests.support.samples import add_converted, awkward
from tests.support.tools import need, run

BY_TABLE = """#include "m.h"
const paramgen_table *volatile table = &m_tensors;
int main(void) { return !table; }
"""
BY_SYMBOL = '#include "m.h"\nvolatile int i;\nint main(void) { return m_a[i] + m_b[i]; }\n'
GC = "-Wl,--gc-sections"
THREE = "tensors: [{file: a.npy}, {file: b.npy}, {file: c.npy}]\n"
CHIP = "targets: {chip: {byteorder: little}}\n"
ARRAYS = {name: np.random.default_rng(ord(name)).integers(-999, 999, 300, "i2") for name in "abc"}
BLANK = b"\xff" * 70_000


def flashed(project, kind="binary", name="image.bin", options=""):
    need("llvm-objcopy", "arm-none-eabi-objcopy")
    tool = "llvm-objcopy" if kind == "binary" else "arm-none-eabi-objcopy"
    run(f"{tool} -O {kind} {options} image.exe {name}", project.folder)
    return (project.folder / name).read_bytes()


def spoil(content, array, byte=77, bits=1):
    changed = bytearray(content)
    changed[content.index(array.tobytes()) + byte] ^= bits
    Path("image.bin").write_bytes(changed)


@pytest.fixture
def verify(cli):
    return lambda name="image.bin", status=0: cli("verify", "m.yaml", name, status=status)


@pytest.fixture
def pack(cli):
    def written(label=""):
        cli("pack", "m.yaml", "-o", "m.pack", "--label", label)
        return Path("m.pack").read_bytes()

    return written


@pytest.mark.parametrize("platform", ["m4", "rv32", "powerpc", "avr", "gcc"])
def test_the_table_is_found_with_no_compiler_to_ask(project, verify, platform):
    awkward(project, doubles=platform != "avr")
    add_converted(project)
    count = len(project.load())
    project.link(BY_TABLE, platform)
    flashed(project, options="-R .eeprom -R .fuse")
    printed = verify()
    assert "and the lookup table" in printed
    if platform == "avr":  # its table has a function in place of addresses
        assert "addresses in the lookup table were not checked" in printed
    else:
        assert f"verified {count} of {count} tensors" in printed
    np.save("w.npy", np.load("w.npy")[::-1])
    assert "stale" in verify(status=1)


def test_every_format_and_a_dump_of_the_chip_pass(project, verify):
    project.write(THREE, **ARRAYS).link(BY_TABLE, "m4")
    content = flashed(project)
    flashed(project, "ihex", "image.hex")
    flashed(project, "srec", "image.srec")
    Path("image.uf2").write_bytes(as_uf2([(0, content)]))
    Path("chip.dump").write_bytes(BLANK + content + BLANK)
    for name in "image.bin", "image.hex", "image.srec", "image.uf2", "chip.dump":
        assert "verified 3 of 3 tensors (1,800 bytes) and the lookup table" in verify(name)


def test_faults_behind_a_table(project, verify):
    project.write(THREE, **ARRAYS).link(BY_TABLE, "m4")
    content = flashed(project)
    spoil(content, ARRAYS["b"])
    assert "'b' has one flipped bit, in byte 77 (offset 0x" in verify(status=1)
    Path("image.bin").write_bytes(content.replace(ARRAYS["b"].tobytes(), bytes(600)))
    assert "'b' differs from its source" in verify(status=1)
    Path("image.bin").write_bytes(content)
    project.write(THREE.replace("a.npy", "a.npy, name: renamed"))
    assert "the lookup table is stale" in verify(status=1)
    project.write(THREE, c=ARRAYS["c"][:-9] + 1)
    assert "the lookup table is stale" in verify(status=1)


def test_external_flash_is_checked_where_the_image_has_it(project, verify):
    far = THREE.replace("c.npy", "c.npy, section: .qspi")
    project.write(far, **ARRAYS).link(BY_TABLE, "m4")
    flashed(project, "ihex", "image.hex")
    assert "verified 3 of 3" in verify("image.hex")
    flashed(project, options="-R .qspi")
    assert "not found, so either not in this image or changed: 'c'" in verify()
    flashed(project, name="qspi.bin", options="-j .qspi")
    assert "verified 1 of 3" in verify("qspi.bin")
    project.write(far + "budget: {.qspi: {size: 1 MiB, origin: 0x90000000}}")
    assert "'c' is at 0x21000000, outside the range" in verify(status=1)
    project.write(far, c=-ARRAYS["c"])
    assert "'c' has another checksum in the lookup table" in verify(status=1)


def test_without_a_table_tensors_are_found_by_their_bytes(project, verify):
    small = THREE.replace("]", ", {name: one, values: [1], dtype: int8}]")
    project.write(small, **ARRAYS).link(BY_SYMBOL, "m4", link=GC)
    content = flashed(project)
    printed = verify()
    assert "not found, so either not in this image or changed: 'c'\n" in printed
    assert "too short or too plain to be recognised: 'one'\n" in printed
    assert "no lookup table was found" in printed and "verified 2 of 4" in printed
    for byte in 0, 77, 599:
        spoil(content, ARRAYS["a"], byte, 0x30)
        assert f"'a' differs from its source (a.npy), first in byte {byte} " in verify(status=1)
    Path("image.bin").write_bytes(ARRAYS["a"].tobytes() + ARRAYS["b"].tobytes()[:200])
    assert "'b' is cut short at byte 200" in verify(status=1)
    Path("image.bin").write_bytes(content)
    project.write(small + "overrides: [{select: c, keep: true}]")
    assert "'c' has `keep: true`, but is not in the image" in verify(status=1)


@pytest.mark.parametrize("emit", ["object", "c"])
def test_a_retrained_tensor_is_told_from_a_dropped_one_by_its_room(project, verify, emit):
    project.write(THREE + "lookup: none", **ARRAYS)
    for link, status in (GC, 0), ("", 1):
        np.save("b.npy", ARRAYS["b"])
        project.link(BY_SYMBOL.replace("m_b", "m_c"), "m4", emit, link=link)
        flashed(project)
        np.save("b.npy", -ARRAYS["b"])
        assert ("'b' has its room between its neighbours" in verify(status=status)) == status


def test_a_tensor_is_not_found_inside_another(project, verify):
    project.write(THREE, a=ARRAYS["a"], b=ARRAYS["a"][50:150], c=np.roll(ARRAYS["a"], 1))
    Path("image.bin").write_bytes(BLANK + ARRAYS["a"].tobytes() + BLANK)
    assert "changed: 'b', 'c'\n" in verify()


@pytest.mark.parametrize("content", [b"", BLANK, bytes(9999), random.Random(1).randbytes(9999)],
                         ids=["empty", "erased", "zeros", "noise"])  # fmt: skip
@pytest.mark.parametrize("top", ["", "packs: only"])
def test_an_image_with_nothing_in_it_never_passes(project, verify, content, top):
    plain = {"a": np.zeros(64, "i1"), "b": np.full(64, -1, "i1"), "c": np.ones(1, "i1")}
    project.write(THREE + top, **plain)
    Path("image.bin").write_bytes(content)
    assert "nothing could be checked" in verify(status=1)


@pytest.mark.parametrize("order", ["little", "big"])
def test_a_pack_passes_in_every_format(project, cli, verify, pack, order):
    awkward(project)
    add_converted(project)
    manifest = project.manifest.read_text("utf-8")
    project.write(f"{manifest}packs: only\n{CHIP.replace('little', order)}")
    count = len(project.load())
    Path("chip.bin").write_bytes(BLANK + pack("run 42") + BLANK)
    assert "in the pack 'run 42' at offset 0x11170 for chip" in verify("chip.bin")
    for name, more in ("m.hex", []), ("m.srec", []), ("m.uf2", ["--family", "samd21"]):
        cli("pack", "m.yaml", "-o", name, "--address", "0x90000000", *more)
        assert "in the pack at address 0x90000000" in verify(name)
        assert cli("inspect", name).splitlines()[1:] == cli("inspect", "m.pack").splitlines()[1:]
    project.write(manifest)  # the pack shows its own byte order
    assert f"verified {count} of {count}" in verify("m.pack")


def test_faults_in_a_pack(project, verify, pack):
    project.write(THREE + CHIP, **ARRAYS)
    good = pack()
    for place in random.Random(2).sample(range(len(good)), 40):
        Path("image.bin").write_bytes(good[:place] + bytes([good[place] ^ 4]) + good[place + 1 :])
        if place >= 8:
            assert "cannot be opened" in verify(status=1)
    Path("image.bin").write_bytes(good[:-200] + BLANK)
    assert "its end was never written" in verify(status=1)
    moved = bincopy.BinFile()
    moved.add_binary(good, 0x1004)
    Path("m.hex").write_text(moved.as_ihex())
    assert "is misaligned" in verify("m.hex", 1)
    np.save("b.npy", -ARRAYS["b"])
    assert "'b' in the pack at offset 0x0 differs from its source" in verify("m.pack", 1)
    np.save("b.npy", ARRAYS["b"][1:])
    Path("image.bin").write_bytes(BLANK + good)  # whose other tensors must not count as linked
    assert "has schema 0x" in verify(status=1)


def test_a_chip_with_firmware_and_slots_for_packs(project, cli, verify, pack):
    project.write(THREE + "packs: fallback", **ARRAYS).link(BY_TABLE, "m4")
    firmware, old = flashed(project), pack("old")
    assert "and the lookup table" in verify()  # the runtime's own constants are no pack
    np.save("a.npy", -ARRAYS["a"])
    new = pack("new")
    Path("image.bin").write_bytes(firmware + new)
    assert "note: the linked copy is not the sources'" in verify()
    Path("image.bin").write_bytes(old + new)
    assert "the device may use that one: tensor 'a' in the pack 'old'" in verify()
    labels = [
        record["pack"]["label"] for record in json.loads(cli("inspect", "image.bin", "--json"))
    ]
    assert labels == ["old"] * 3 + ["new"] * 3
    assert "choose one with --address" in cli("inspect", "image.bin", "--values", "a", status=1)
    printed = cli("inspect", "image.bin", "--values", "a", "--address", len(old))
    assert list(map(int, printed.split())) == (-ARRAYS["a"]).tolist()
    np.save("a.npy", ARRAYS["a"])
    Path("image.bin").write_bytes(firmware + new)  # the device would take the pack
    assert "in the pack 'new'" in verify(status=1)
    flashed(project, "ihex", "image.hex")
    assert "it holds no pack" in cli("inspect", "image.hex", status=1)


def test_another_targets_pack_is_named(project, cli):
    targets = "targets: {a: {byteorder: little}, b: {byteorder: big}}"
    project.write(THREE + targets, **ARRAYS)
    cli("pack", "m.yaml", "-t", "b", "-o", "m.pack")
    assert "as target 'b' has it" in cli("verify", "m.yaml", "m.pack", "-t", "a", status=1)


def train(seed):
    w = writer.Writer(3, seed)
    source, weights = w.input("int8", (1, 64)), w.weights((12, 64), per_channel=False)
    inputs = [source, weights, w.bias("int32", source, weights, 12)]
    w.layer("FULLY_CONNECTED", inputs, w.activation("int8", (1, 12)), "FullyConnected")
    w.save(Path("m.tflite"))


@pytest.mark.parametrize("platform", ["m0", "m4"])
def test_a_models_weights_pass_in_the_layout_of_any_processor(project, cli, verify, platform):
    compiler = "--cc", *PLATFORMS[platform].words
    train(0)
    main = """#include "m.h"
    m_state state; m_arena arena;
    int main(void) { return m_init(&state, &arena) || m_run(&state); }"""
    project.write("model: {file: m.tflite}").link(main, platform, link=GC)
    flashed(project)
    cli("pack", "m.yaml", "-o", "m.pack", *compiler)
    names = "image.exe", "image.bin", "m.pack"
    for name in names:
        assert "no compiler could confirm" in verify(name)
        assert "no compiler could confirm" not in cli("verify", "m.yaml", name, *compiler)
    train(1)
    for name in names:
        assert "stale" in verify(name, 1)


@pytest.mark.parametrize("count", [3, 200])
def test_the_search_finds_what_a_plain_one_does(tmp_path, count):
    rng = random.Random(count)
    content = rng.randbytes(70_000) * 2
    starts = [0, 65_530, 69_960, *(rng.randrange(69_000) for _ in range(count - 3))]
    needles = [content[at : at + rng.randrange(8, 41)] for at in starts]
    (tmp_path / "image").write_bytes(content)
    with open_image(str(tmp_path / "image")) as image:
        hits = search(image, [*needles, b"not in the image"])
    assert [hits[needle] for needle in needles] == [[at, at + 70_000] for at in starts]
    assert hits[b"not in the image"] == []
