"""Right images pass, on every ELF platform, and tensors that were dropped are named as such."""

import numpy as np
import pytest

from tests.support.platforms import PLATFORMS
from tests.support.samples import add_converted, awkward
from tests.support.tools import run

BY_TABLE = """#include "m.h"
const paramgen_table *volatile table = &m_tensors;
int main(void) { return !table; }
"""
BY_SYMBOL = '#include "m.h"\nvolatile int i;\nint main(void) { return m_a[i]; }\n'
GC = "-Wl,--gc-sections"
THREE = "tensors: [{file: a.npy}, {file: b.npy}, {file: c.npy}]\n"
ARRAYS = {name: np.arange(ord(name), ord(name) + 300, dtype="i2") for name in "abc"}

# Every platform with the default emitter; the others where they take a path of their own.
CASES = [(name, "object") for name, row in PLATFORMS.items() if row.format == "elf"]
CASES += [(name, "c") for name in ("gcc-lto", "clang-lto", "m4", "powerpc", "avr", "xtensa")]
CASES += [(name, "asm") for name in ("gcc-pic", "m0", "avr", "rv32")]
CASES += [(name, "llvm") for name in ("clang-lto", "m4", "powerpc")]


@pytest.mark.parametrize(("platform", "emit"), CASES)
def test_a_right_image_passes_and_a_stale_one_fails(project, cli, platform, emit):
    awkward(project, doubles=platform != "avr")
    add_converted(project)
    count = len(project.load())
    image = project.link(BY_TABLE, platform, emit)
    compiler = "--cc", *PLATFORMS[platform].words
    for known in compiler, ():
        printed = cli("verify", "m.yaml", image.name, *known)
        assert printed.startswith(f"image.exe: verified {count} of {count} tensors ")
        assert "and the lookup table" in printed
    np.save("w.npy", np.load("w.npy")[::-1])
    assert "'per_channel' differs from its source (w.npy)" in cli(
        "verify", "m.yaml", image, status=1
    )


MACHINES = {"m4": "ARM (32-bit, little-endian)", "avr": "AVR (32-bit, little-endian)"}


@pytest.mark.parametrize(
    ("platform", "emit", "flags"),
    [("m4", "object", ""), ("m4", "c", "-flto"), ("avr", "c", "-flto -w"), ("clang-lto", "c", "")],
)
def test_dropped_tensors_are_told_from_wrong_ones(project, cli, platform, emit, flags):
    project.write(THREE, **ARRAYS).link(BY_SYMBOL, platform, emit, flags=flags, link=GC)
    np.save("b.npy", -ARRAYS["b"])  # which the image does not hold
    assert cli("verify", "m.yaml", "image.exe").splitlines() == [
        "image.exe: note: dropped as unused, or folded into code: 'b', 'c'",
        f"image.exe: verified 1 of 3 tensors (600 bytes) for {MACHINES.get(platform, 'host')}",
    ]
    np.save("a.npy", -ARRAYS["a"])
    assert "'a' differs" in cli("verify", "m.yaml", "image.exe", status=1)


@pytest.mark.parametrize("platform", ["gcc-pic", "clang"])
def test_the_table_of_a_pie_is_read_through_its_relocations(project, cli, platform):
    project.write(THREE, **ARRAYS).link(BY_TABLE, platform, flags="-fPIE", link="-pie")
    assert "DYN" in run("readelf -h image.exe", project.folder)
    listed = {
        line.split()[2]: int(line.split()[0], 16)
        for line in run("nm --defined-only image.exe", project.folder).splitlines()
    }
    run("strip -N m_b image.exe", project.folder)
    rows = [line.split() for line in cli("verify", "m.yaml", "image.exe", "-v").splitlines()]
    assert rows[1:4] == [[name, hex(listed[f"m_{name}"]), "600"] for name in "abc"]


def test_an_image_with_nothing_to_check_never_passes(project, cli):
    project.write(THREE, **ARRAYS).link("int main(void) { return 0; }", "m4", link=GC)
    assert "nothing could be checked" in cli("verify", "m.yaml", "image.exe", status=1)
    project.write(THREE + "packs: only")
    assert "nothing to check in an image" in cli("verify", "m.yaml", "image.exe", status=1)


def test_the_linked_copy_behind_a_pack_is_checked(project, cli):
    project.write(THREE + "packs: fallback", **ARRAYS).link(BY_TABLE, "m4", link=GC)
    assert "verified 3 of 3" in cli("verify", "m.yaml", "image.exe")


def test_a_kept_tensor_may_not_be_dropped(project, cli):
    project.write(THREE, **ARRAYS).link(BY_SYMBOL, "m4", link=GC)
    project.write(THREE + "overrides: [{select: c, keep: true}]")
    assert "'c' has `keep: true`, but is not in the image" in cli(
        "verify", "m.yaml", "image.exe", status=1
    )


def test_there_is_a_stamp_only_while_the_image_passes(project, cli):
    project.write(THREE, **ARRAYS).link(BY_SYMBOL)
    command = "verify", "m.yaml", "image.exe", "-q", "--stamp", "ok", "--depfile", "ok.d"
    assert cli(*command) == ""
    assert {"m.yaml", "a.npy", "image.exe"} <= {
        word.rpartition("/")[2] for word in (project.folder / "ok.d").read_text().split()
    }
    assert (project.folder / "ok").exists()
    np.save("c.npy", -ARRAYS["c"])
    cli(*command, status=1)
    assert not (project.folder / "ok").exists()
    assert "would be overwritten" in cli(*command[:5], "image.exe", status=1)


def test_a_table_compiled_as_cpp_is_checked(project, cli):
    project.write(THREE, **ARRAYS).build()
    (project.folder / "main.c").write_text(BY_TABLE)
    run("g++ -Iout main.c out/m.c out/m_data.o", project.folder)
    assert "and the lookup table" in cli("verify", "m.yaml", "a.out")


def test_a_table_that_cannot_be_checked_gets_a_note(project, cli):
    project.write(THREE, **ARRAYS).link(BY_TABLE, link="-Wl,-x")
    assert "note: to have the lookup table checked" in cli("verify", "m.yaml", "image.exe")
