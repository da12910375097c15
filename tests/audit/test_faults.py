"""Each fault is planted in a real Cortex-M4 image, and gets its own message."""

import random
import shutil

import numpy as np
import pytest

from paramgen.cli import main
from tests.support.platforms import BOARD, PLATFORMS
from tests.support.project import Project
from tests.support.tools import run

M4 = PLATFORMS["m4"]
FLAGS = " ".join(M4.words[1:])
MANIFEST = f"""
tensors:
  - {{file: a.npy, dtype: int8, quantize: {{scheme: symmetric, axis: 0}}}}
  - {{file: far.npy, section: .qspi}}
targets:
  m4:
    toolchain: arm-none-eabi
    flags: {FLAGS}
    budget: {{.qspi: {{size: 8 MiB, origin: 0x21000000}}}}
  half:
    toolchain: arm-none-eabi
    flags: {FLAGS}
    overrides: [{{select: far, dtype: float16}}]
  host: {{}}
"""
MAIN = """#include "m.h"
const paramgen_table *volatile table = &m_tensors;
int main(void) { return !table; }
"""
RNG = np.random.default_rng(8)
A, FAR = RNG.standard_normal((4, 33), "f4"), RNG.standard_normal(1024, "f4")
QSPI = "    .qspi      : { *(.qspi) } > QSPI\n"
RODATA = "    .rodata    : { *(.rodata .rodata.*) } > FLASH\n"


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("m4")).write(MANIFEST, a=A, far=FAR)
    project.link(MAIN, "m4", target="m4")
    run([*M4.words, "-Iout", "-c", "main.c", BOARD / "startup.c"], project.folder)
    return project.folder


@pytest.fixture
def image(compiled, project):
    shutil.copytree(compiled, project.folder, dirs_exist_ok=True)
    return project.folder / "image.exe"


@pytest.fixture
def verify(cli, image):
    return lambda name="image.exe", target="m4", status=1: cli(
        "verify", "m.yaml", name, "-t", target, status=status
    )


def relink(image, *edits):
    """Links again, after replacing parts of the linker script."""
    script = (BOARD / "mps2.ld").read_text()
    for old, new in edits:
        assert old in script
        script = script.replace(old, new)
    (image.parent / "edited.ld").write_text(script)
    run(
        f"{M4.cc} --specs=rdimon.specs -nostartfiles -T edited.ld startup.o main.o out/m.o "
        f"out/m_data.o -o {image.name}",
        image.parent,
    )


def without_origin(project):
    project.write(MANIFEST.replace(", origin: 0x21000000", ""))


def test_the_image_passes_before_any_fault(verify):
    assert verify(status=0) == (
        "image.exe: verified 2 of 2 tensors (4,264 bytes) and the lookup table for m4\n"
    )


def test_a_flipped_bit(image, verify):
    content = bytearray(image.read_bytes())
    content[content.index(FAR.tobytes()) + 1001] ^= 0x20
    image.write_bytes(content)
    assert verify() == (
        "image.exe: error: tensor 'far' has one flipped bit, in byte 1,001 (address 0x210003e9); "
        "the image is damaged, so build it again\n"
    )


@pytest.mark.parametrize("bits", [1, 0xFF])
def test_stale_weights_even_if_they_differ_by_one_bit(verify, bits):
    retrained = FAR.copy()
    retrained.view("u1")[40] ^= bits
    np.save("far.npy", retrained)
    assert "'far' differs from its source (far.npy), first in byte 40 " in verify()
    assert "stale weights" in verify()


def test_stale_scales_under_equal_elements(verify):
    np.save("a.npy", 2 * A)
    assert verify().startswith("image.exe: error: the scale of tensor 'a' differs from its source")


def test_another_size(verify):
    np.save("far.npy", FAR[:1000])
    assert "'far' has 4,096 bytes, but the sources give 4,000" in verify()


@pytest.mark.parametrize(
    "edit", [("section: .qspi}", "section: .qspi, reshape: [32, 32]}"),
             ("targets:", "  - {name: new, values: [1], dtype: int8}\ntargets:")]
)  # fmt: skip
def test_a_stale_table(project, verify, edit):
    project.write(MANIFEST.replace(*edit))
    assert "the lookup table is stale" in verify()


def test_tensors_copied_to_ram(image, verify):
    relink(image, (RODATA, ""), ("*(.data .data.*)", "*(.data .data.* .rodata .rodata.*)"))
    message = verify()
    assert "tensor 'a' is copied to RAM: it is stored at 0x" in message
    assert "likewise the scale of tensor 'a'" in message


@pytest.mark.parametrize(
    "edits",
    [
        [(QSPI, QSPI.replace("> QSPI", "> RAM"))],  # fills exactly the page before the variables
        [
            (QSPI, ""),
            ("end = .; } > RAM\n", "end = .; } > RAM\n.qspi : { *(.qspi) } > RAM AT > RAM\n"),
        ],
        [(QSPI, ""), ("end = .; } > RAM\n", "end = .; } > RAM\n.qspi 0x20020000 : { *(.qspi) }\n")],
        [
            (QSPI, ""),
            ("end = .; } > RAM\n", "end = .; } > RAM\n.qspi : { *(.qspi) } > RAM AT > RAM\n"),
            (".data :", "datas :"),
            ("(.data)", "(datas)"),
            (".bss  :", "bss :"),
        ],
    ],
    ids=["before the variables", "after them", "further on", "under Zephyr's names"],
)
def test_tensors_loaded_straight_into_ram(project, image, verify, edits):
    without_origin(project)
    relink(image, *edits)
    assert "tensor 'far' is in RAM" in verify()


def test_a_script_that_lacks_the_section(project, image, verify):
    relink(image, (QSPI, ""))
    message = verify()
    assert "outside the range 0x21000000 to 0x217fffff of the budget on line 9" in message
    assert "the linker script lacks .qspi" in message
    without_origin(project)
    assert "right beside the program in internal flash" in verify()
    with_origin(project, "0")
    assert "verified 2 of 2" in verify(status=0)


def test_a_section_in_a_region_of_its_own_needs_no_origin(project, image, verify):
    without_origin(project)
    assert "note: to have the address of .qspi checked, give its `origin`" in verify(status=0)


def test_an_origin_says_that_ram_is_meant(project, image, verify):
    relink(image, (QSPI, ""), ("*(.data .data.*)", "*(.data .data.*) *(.qspi)"))
    without_origin(project)
    assert "if that address is meant, give .qspi an `origin`" in verify()
    with_origin(project, "0x20000000")
    assert "verified 2 of 2" in verify(status=0)


def with_origin(project, origin):
    project.write(MANIFEST.replace("8 MiB, origin: 0x21000000", f"1 MiB, origin: {origin}"))


def test_a_script_that_mixes_the_section_with_the_rest(project, image, verify):
    without_origin(project)
    relink(image, (QSPI, ""), (".rodata.*", ".rodata.* .qspi"))
    assert "'far' asks for section .qspi, but is at 0x" in verify()


def test_a_script_may_rename_the_section(image, verify):
    relink(image, (QSPI, ".external : { *(.qspi) } > QSPI\n"))
    assert "verified 2 of 2" in verify(status=0)


def test_a_section_that_is_not_loaded(image, verify):
    relink(image, (QSPI, ".qspi (NOLOAD) : { *(.qspi) } > QSPI\n"))
    assert "'far' is at 0x21000000, but the image holds no bytes for it" in verify()


def test_a_misaligned_section(image, verify):
    relink(image, (QSPI, ".qspi 0x21000002 : SUBALIGN(1) { *(.qspi) } > QSPI\n"))
    assert "'far' is misaligned: 0x21000002 in .qspi is not a multiple of 16" in verify()


def test_another_targets_image(verify):
    assert "another target's image: it is for ARM (32-bit, little-endian), but" in verify(
        target="host"
    )
    assert "another target's image: tensor 'far' is as target 'm4' has it" in verify(target="half")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("arm-none-eabi-strip image.exe -o other", "this image is stripped"),
        ("ar rc other out/m_data.o", "this is an archive, not an ELF file"),
        ("cp out/m_data.o other", "this ELF file is not linked yet"),
        ("dd if=image.exe of=other count=9", "this ELF file is truncated or damaged"),
    ],
)
def test_a_file_that_cannot_be_checked(image, verify, command, message):
    run(command, image.parent)
    assert verify("other").startswith(f"other: error: {message}")


def test_damaged_headers_never_give_a_traceback(project, image, capsys):
    project.write(MANIFEST.partition("targets")[0])
    good, rng, refused = image.read_bytes(), random.Random(8), 0
    sections = int.from_bytes(good[32:36], "little")
    places = [*range(4, 180), *range(sections, len(good))]
    for _ in range(120):
        content = bytearray(good)
        for place in rng.sample(places, 6):
            content[place] = rng.choice([0, 1, 0x7F, 0xFF])
        image.write_bytes(content)
        status = main(["verify", str(project.manifest), str(image)])
        assert capsys.readouterr().err.startswith(f"{image}: error: ") == bool(status)
        refused += status
    assert refused > 20
