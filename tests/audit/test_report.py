"""The report's sizes against real images and packs, its JSON, and the changes between two."""

import json
import sys
import zlib

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile

from tests.support.platforms import PLATFORMS
from tests.support.samples import add_converted, awkward
from tests.support.tools import run

PARTS = "data", "companions", "table", "names", "padding"
FAR = "overrides: [{select: 'int*', section: .qspi}, {select: bool, align: 64}]\n"
SECTIONS = ".rodata", ".qspi", ".data", ".bss"
SCRIPT = """SECTIONS {
    .rodata 0 : { *m_data.o(.rodata* .text*) *(.rodata* .text* .progmem* .srodata*) }
    .qspi 0x10000 : { *(.qspi) }
}"""


def everything(project, settings="", doubles=True):
    awkward(project, doubles)
    add_converted(project)
    project.write(project.manifest.read_text("utf-8") + FAR + settings)


def linked_sizes(project, platform, emit):
    """The sections of an image that holds the data and the table, and nothing else."""
    objects = " ".join(project.compile(platform, emit)[:2])
    (project.folder / "alone.ld").write_text(SCRIPT)
    cc = PLATFORMS[platform].cc
    flags = "-static -nostdlib -Wl,--build-id=none,--no-gc-sections -T alone.ld"
    run(f"{cc} {flags} {objects} -lgcc -o alone.elf", project.folder)
    with open(project.folder / "alone.elf", "rb") as file:
        return {s.name: s["sh_size"] for s in ELFFile(file).iter_sections() if s.name in SECTIONS}


@pytest.mark.parametrize(
    ("platform", "emit", "lookup"),
    [
        ("m4", "object", "name"),
        ("m4", "asm", "id"),
        ("m4", "llvm", "name"),
        ("m0", "object", "none"),
    ],
)
def test_totals_are_the_linked_images_to_the_byte(project, report, platform, emit, lookup):
    everything(project, f"lookup: {lookup}")
    target = report("--cc", *PLATFORMS[platform].require().words)
    sizes = linked_sizes(project, platform, emit)
    assert {name: section["total"] for name, section in target["sections"].items()} == sizes
    assert target["total"] == sum(sizes.values()) == sum(target[part] for part in PARTS)
    assert sum(t["flash"] for t in target["tensors"]) == target["data"] + target["companions"]
    assert target["shared"] > 0 and (target["names"] > 0) == (lookup == "name")


@pytest.mark.parametrize(
    ("platform", "emit"), [("m4", "c"), ("lp64d", "object"), ("gcc", "object"), ("avr", "object")]
)
def test_totals_are_close_where_the_compiler_has_a_say(project, report, platform, emit):
    everything(project, doubles=platform != "avr")
    total = report("--cc", *PLATFORMS[platform].require().words)["total"]
    assert total == pytest.approx(sum(linked_sizes(project, platform, emit).values()), rel=0.02)


@pytest.mark.parametrize("lookup", ["name", "id"])
def test_with_only_a_pack_the_total_is_its_size(project, cli, report, lookup):
    everything(project, f"packs: only\nlookup: {lookup}")
    cli("pack", "m.yaml", "-o", "m.pack")
    target = report()
    assert target["packed"] and target["total"] == (project.folder / "m.pack").stat().st_size


def test_each_tensor_is_described(project, report):
    w = np.arange(24, dtype="f4").reshape(2, 3, 4)
    project.write(
        "tensors: [{file: w.npy, layout: abc -> cab, section: .far}, "
        "{name: a, values: [1, 2], dtype: int16}, {name: b, values: [1, 2], dtype: int16}]\n"
        "lookup: none",
        w=w,
    )
    first, _, twin = report()["tensors"]
    assert first == {
        "name": "w",
        "source": "w.npy",
        "dtype": "float32",
        "shape": [4, 2, 3],
        "layout": "cab",
        "symbol": "m_w",
        "align": 16,
        "axis": None,
        "parts": [],
        "fields": [],
        "section": ".far",
        "bytes": 96,
        "flash": 96,
        "share": 0.96,
        "same_as": None,
        "crc32": {"data": zlib.crc32(w.transpose(2, 0, 1).tobytes())},
        "accuracy": None,
        "unit": None,
        "doc": None,
    }
    assert (twin["bytes"], twin["flash"], twin["same_as"]) == (4, 0, "a")


def test_every_target_is_reported_even_without_its_compiler(project, cli):
    project.write(
        "tensors: [{name: a, values: [1], dtype: int8}]\n"
        "targets: {host: {}, dsp: {cc: no-such-compiler, byteorder: big}}"
    )
    targets = json.loads(cli("report", "m.yaml", "--json"))["targets"]
    assert list(targets) == ["host", "dsp"]
    assert not targets["host"]["notes"] and "32-bit and big-endian" in targets["dsp"]["notes"][0]
    assert "host" not in cli("report", "m.yaml", "-t", "dsp")


def test_names_cannot_upset_a_terminal(project):
    project.write('tensors: [{name: "权重\\e[2J\\n", values: [1], dtype: int8}]')
    printed = run("paramgen report m.yaml", project.folder, env={"PYTHONIOENCODING": "cp1252"})
    assert r"\u6743\u91cd\x1b[2J\n  values" in printed


def test_unconverted_tensors_never_wait_for_numpy(project):
    project.write("tensors: [{file: a.npy}]", a=np.ones(3, "f4"))
    project.link("int main(void) { return 0; }")
    code = """import sys; from paramgen.cli import main
for command in 'report m.yaml --html m.html', 'verify m.yaml image.exe':
    assert main(command.split()) == 0
print('numpy' in sys.modules)"""
    assert run([sys.executable, "-c", code], project.folder).endswith("False\n")


def test_changes_since_an_earlier_report(project, cli):
    ramp = np.linspace(-1, 1, 64, dtype="f4")
    names = "same", "retrained", "grown", "narrowed", "gone"
    arrays = {name: ramp + n for n, name in enumerate(names)}
    np.savez("w.npz", **arrays)
    project.write("tensors: [{file: w.npz}]\nlookup: none")
    (project.folder / "old.json").write_text(cli("report", "m.yaml", "--json"), "utf-16")
    assert "Nothing changed" in cli("report", "m.yaml", "--against", "old.json")

    del arrays["gone"]
    np.savez("w.npz", **arrays | {"retrained": -ramp, "grown": np.ones(256, "f4"), "new": ramp[:4]})
    project.write(project.manifest.read_text() + "\noverrides: [{select: narrowed, dtype: fp16}]")
    changes = json.loads(cli("report", "m.yaml", "--json", "--against", "old.json"))["changes"]
    assert [(c["tensor"], c["before"], c["after"], c["what"][:1]) for c in changes] == [
        (None, 1280, 1680, ["schema 0xCD8188CD -> 0x280B9AB6"]),
        ("grown", 256, 1024, ["shape 64 -> 256"]),
        ("new", 0, 16, ["added"]),
        ("retrained", 256, 256, ["values changed"]),
        ("narrowed", 256, 128, ["dtype float32 -> float16"]),
        ("gone", 256, 0, ["removed"]),
    ]
    rows = [line.split() for line in cli("report", "m.yaml", "--against", "old.json").splitlines()]
    assert "host (total) 1,280 1,680 +400 schema 0xCD8188CD -> 0x280B9AB6" in map(" ".join, rows)


def test_a_target_that_came_or_went_is_a_change(project, cli):
    text = "tensors: [{name: a, values: [1], dtype: int8}]\nlookup: none\ntargets: "
    project.write(text + "{stays: {}, goes: {}}")
    (project.folder / "old.json").write_text(cli("report", "m.yaml", "--json"))
    project.write(text + "{stays: {}, comes: {}}")
    changes = json.loads(cli("report", "m.yaml", "--json", "--against", "old.json"))["changes"]
    assert [(c["target"], c["what"]) for c in changes] == [
        ("comes", ["new target"]),
        ("goes", ["removed target"]),
    ]
    assert "Nothing changed" in cli("report", "m.yaml", "-t", "stays", "--against", "old.json")


@pytest.mark.parametrize(
    "text", ["", "[]", '{"paramgen_report": 0}', '{"paramgen_report": 1, "targets": {"host": 1}}']
)
def test_an_earlier_file_that_is_no_report_is_refused(project, cli, text):
    project.write("tensors: [{name: a, values: [1], dtype: int8}]")
    (project.folder / "old.json").write_text(text)
    assert cli("report", "m.yaml", "--against", "old.json", status=1).startswith(
        "old.json: error: this is not a report"
    )
