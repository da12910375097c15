"""The runtime is compiled with the firmware's own compiler, flags and macros."""

from pathlib import Path

import pytest

from paramgen.core import installed
from tests.support.platforms import PLATFORMS, STRICT
from tests.support.tools import need, run

SOURCE = Path(installed.RUNTIME, "paramgen.c")
WARNINGS = (
    f"{STRICT} -Wdouble-promotion -Wundef -Wcast-align -Wredundant-decls -Wswitch-default -Wvla "
    "-Wmissing-declarations -DVERSION=1.2 -DSIZE=4 -DCOUNT=2 -DMAGIC=7 -DDEBUG"
)
C_WARNINGS = f"{WARNINGS} -Wstrict-prototypes -Wmissing-prototypes"


@pytest.mark.parametrize(
    ("platform", "levels"),
    [
        ("m0", "01s23"),
        ("m4", "s3"),
        ("rv32", "0s2"),
        ("xtensa", "s2"),
        ("gcc", "3"),
        ("clang", "2"),
    ],
)
def test_it_is_clean_and_needs_no_library(tmp_path, platform, levels):
    cc = PLATFORMS[platform].require().cc
    for level in levels:
        run([*f"{cc} -O{level} {C_WARNINGS} -c".split(), SOURCE], tmp_path)
        assert run("nm --undefined-only paramgen.o", tmp_path) == ""


@pytest.mark.parametrize("cc", ["clang --target=msp430 -ffreestanding", "avr-gcc -mmcu=atmega328p"])
def test_it_is_clean_where_int_has_16_bits(tmp_path, cc):
    need(cc.split()[0])
    assert run([*f"{cc} {C_WARNINGS} -c".split(), SOURCE], tmp_path) == ""


@pytest.mark.parametrize("cc", ["g++", "clang++", "arm-none-eabi-g++ -mcpu=cortex-m0 -mthumb"])
def test_it_is_clean_as_cpp(tmp_path, cc):
    need(cc.split()[0])
    flags = WARNINGS.replace("c99", "c++17")
    assert run([*f"{cc} {flags} -x c++ -fsyntax-only".split(), SOURCE], tmp_path) == ""


@pytest.mark.parametrize(
    ("cc", "suffix"), [("gcc -masm=intel", ".c"), ("avr-g++ -x c++ -std=gnu++98", ".h")]
)
def test_it_compiles_in_other_dialects(tmp_path, cc, suffix):
    need(cc.split()[0])
    assert run([*cc.split(), "-c", SOURCE.with_suffix(suffix)], tmp_path) == ""
