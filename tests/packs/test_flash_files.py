"""Packs as Intel HEX, S-records and UF2, and the readers of those, against independent tools."""

import random
import struct

import bincopy
import numpy as np
import pytest

import paramgen
from paramgen.cli import main
from paramgen.image import flash_image
from paramgen.image.flash_image import open_image
from paramgen.outputs import packing
from paramgen.plan.job import Job
from tests.support.tools import need, run

RP2040 = 0xE48BFF56


@pytest.fixture
def write(project):
    """Writes the same pack under any name, and gives the file's bytes."""
    values = np.random.default_rng(0).integers(0, 256, 70_001, "u1")
    project.write("tensors: [{file: w.npy}]\ntargets: {chip: {byteorder: little}}", w=values)

    def write(name, **options):
        packing.pack(Job(str(project.manifest)), str(project.folder / name), **options)
        return (project.folder / name).read_bytes()

    return write


def uf2_block(address, data, number, count, flags=0x2000, family=RP2040):
    """As the UF2 specification lays one out."""
    words = 0x0A324655, 0x9E5D5157, flags, address, len(data), number, count, family
    return struct.pack("<8I476sI", *words, data, 0x0AB16F30)


def as_uf2(pieces):
    pages = [(at + o, d[o : o + 256]) for at, d in pieces for o in range(0, len(d), 256)]
    return b"".join(uf2_block(*page, n, len(pages)) for n, page in enumerate(pages))


def contents(path):
    """Each run of bytes, as our reader finds it."""
    with open_image(str(path)) as image:
        runs, offset = [], 0
        while offset < image.nbytes:
            address = image.address_of(offset)
            runs.append((address, image.read(address, image.nbytes)))
            offset += len(runs[-1][1])
        return runs


@pytest.mark.parametrize("address", [0, 0xFFF0, 0x0800_0010, 0xFFFE_0000])
@pytest.mark.parametrize("name", ["a.hex", "a.IHEX", "a.srec", "a.s19", "a.s37", "a.mot"])
def test_objcopy_and_bincopy_find_the_pack_at_its_address(project, write, name, address):
    need("objcopy")
    pack, text = write("a.pack"), write(name, address=address).decode()
    kind = "ihex" if "hex" in name.lower() else "srec"
    run(f"objcopy -I {kind} -O binary {name} back.bin", project.folder)
    assert (project.folder / "back.bin").read_bytes() == pack
    theirs = bincopy.BinFile()
    getattr(theirs, f"add_{kind}")(text)
    assert [(s.address, s.data) for s in theirs.segments] == [(address, pack)]
    assert contents(project.folder / name) == [(address, pack)]


@pytest.mark.parametrize(
    ("name", "address", "kinds"),
    [("a.s19", 0, "019"), ("a.s28", 0, "028"), ("a.s37", 0, "037"), ("a.srec", 1 << 24, "037")],
)
def test_s_records_have_the_shortest_addresses_allowed(project, write, name, address, kinds):
    project.write("tensors: [{name: w, values: [1], dtype: int8}]")
    assert {line[1] for line in write(name, address=address).decode().split()} == set(kinds)


@pytest.mark.parametrize("family", ["RP2040", "rp2040", "0xe48bff56", RP2040])
def test_uf2_is_as_its_specification_says(write, family):
    pack = write("a.bin")
    padded = pack + b"\xff" * (-len(pack) % 256)
    assert write("a.uf2", address=0x1010_0000, family=family) == as_uf2([(0x1010_0000, padded)])


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.elf", {}, "cannot be a .elf file"),
        ("a.DFU", {"address": 0}, "cannot be a .dfu file"),
        ("a.s19", {}, "needs its address"),
        ("a.uf2", {"family": "rp2040"}, "needs its address"),
        ("a.uf2", {"address": 0}, "needs its chip's family"),
        ("a.uf2", {"address": 0, "family": "rp2004"}, "did you mean 'rp2040'"),
        ("a.uf2", {"address": 0, "family": 2**32}, "not a UF2 family's id"),
        ("a.uf2", {"address": 16, "family": "rp2040"}, "give a multiple of 256"),
        ("a.uf2", {"hex_address": 0, "family": "rp2040"}, "--hex writes Intel HEX"),
        ("a.hex", {"address": 0, "family": "rp2040"}, "only a .uf2 file has a family"),
        ("a.hex", {"address": 0, "hex_address": 0}, "keep one"),
        ("a.bin", {"address": 0}, "bare pack, which has no address"),
        ("a.srec", {"address": 2**32 - 16}, "ends below 4 GiB"),
    ],
)
def test_what_would_mislead_or_be_ignored_is_refused(project, write, name, options, message):
    with pytest.raises(paramgen.Error, match=message):
        write(name, **options)
    assert not (project.folder / name).exists()


def test_the_command_line_passes_the_address_and_the_family_on(project, write, monkeypatch):
    monkeypatch.chdir(project.folder)
    options = "--address 0x10000000 --family rp2350-arm-s -q"
    assert main(f"pack m.yaml -o cli.uf2 {options}".split()) == 0
    expected = write("a.uf2", address=0x1000_0000, family=0xE48BFF59)
    assert (project.folder / "cli.uf2").read_bytes() == expected


@pytest.mark.parametrize("seed", range(8))
def test_what_other_tools_write_is_read(tmp_path, monkeypatch, seed):
    monkeypatch.setattr("paramgen.image.hex_lines.CHUNK", 1000)
    rng = random.Random(seed)
    step = rng.choice([1 << 12, 1 << 24])
    starts = sorted(rng.sample(range(1, 200), 5))
    pieces = [(n * step - rng.randrange(99), rng.randbytes(rng.randrange(1, 3000))) for n in starts]
    theirs = bincopy.BinFile()
    for address, data in pieces:
        theirs.add_binary(data, address)
    width = rng.randrange(1, 250)
    records = theirs.as_srec(width, 32).split()
    blocks = [as_uf2(pieces)[at : at + 512] for at in range(0, len(as_uf2(pieces)), 512)]
    text = theirs.as_ihex(width, 24 if step == 1 << 12 else 32)
    comment = uf2_block(0, b"source code", 0, 0, flags=1)
    for content in (
        text.encode(),
        ("; saved: today\n\n" + text.lower()).replace("\n", "\r\n").encode("utf-8-sig") + b"\x1a",
        text.replace("\n", "\r").encode("utf-16"),
        "\n".join(records).encode(),
        "\n".join([*rng.sample(records[:-1] * 2, 2 * len(records) - 2), records[-1]]).encode(),
        b"".join([*rng.sample(blocks, len(blocks)), comment, bytes(512), blocks[0]]),
    ):
        (tmp_path / "image").write_bytes(content)
        assert contents(tmp_path / "image") == pieces


def test_picotools_lone_first_block_is_no_sign_of_truncation(tmp_path):
    lone = uf2_block(0x10FF_FF00, b"\xef" * 256, 0, 2, family=0xE48BFF57)
    (tmp_path / "a.uf2").write_bytes(lone + as_uf2([(0x1000_0000, b"code")]))
    assert contents(tmp_path / "a.uf2")[0] == (0x1000_0000, b"code")


DATA, END = b":0400100001020304E2\n", b":00000001FF\n"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.hex", DATA, "a.hex: error: it has no end record"),
        ("a.hex", DATA + DATA.replace(b"E2", b"E3") + END, "a.hex:2: error: this record's check"),
        ("a.hex", DATA + b"\n" + DATA[:-5] + b"\n" + END, "a.hex:3: error: this record's length"),
        ("a.hex", DATA + b"hello\n" + END, "a.hex:2: error: this line is not a whole record"),
        ("a.hex", (DATA + END) * 2, "a.hex:3: error: this follows the end record"),
        ("a.hex", DATA + b":0400100001020305E1\n" + END, "two different contents .* 0x10 on"),
        ("a.hex", DATA + b":0400000A9900C0DEBB\n" + END, "not plain Intel HEX"),
        ("a.hex", DATA + b"0" * (3 << 20), "over 1 MiB long"),
        ("a.hex", b"PGGP", "its suffix says Intel HEX"),
        ("a.uf2", b"", "its suffix says UF2"),
        ("a.srec", b"S107001001020304DE\n", "it has no end record"),
        ("a.srec", b"S107001001020304DF\nS9030000FC", "a.srec:1: error: this record's checksum"),
        ("a.uf2", as_uf2([(0, bytes(600))])[:-1], "it has 2 of its 3 blocks"),
        ("a.uf2", uf2_block(0, bytes(477), 0, 1), "more data than it can hold"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_file_is_refused_with_its_line(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(paramgen.Error, match=message):
        contents(tmp_path / name)


def test_an_image_past_a_limit_is_refused(tmp_path, monkeypatch):
    path = tmp_path / "image"
    for start, size, message in (DATA, 1 << 30, "1 GiB"), (b"", 1 << 32, "4 GiB"):
        with open(path, "wb") as file:
            file.write(start)
            file.truncate(size + 1)
        with pytest.raises(paramgen.Error, match=f"the limit for .* is {message}"):
            contents(path)
    monkeypatch.setattr(flash_image, "MOST_RUNS", 9)
    path.write_bytes(DATA * 10 + END)
    with pytest.raises(paramgen.Error, match="jump more than 9 times"):
        contents(path)
