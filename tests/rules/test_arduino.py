"""The manual's sketch, built by Arduino's own builder and run on a simulated Uno."""

from pathlib import Path

import pytest

from tests.rules.recipes import follow, recipe
from tests.support.platforms import PLATFORMS
from tests.support.tools import need, run

HARDWARE = Path("/usr/share/arduino/hardware")
BUILDER = (
    f"arduino-builder -compile -hardware {HARDWARE} -hardware /usr/share/arduino-builder "
    "-tools /usr/bin -build-path {build} -fqbn arduino:avr:{board} "
    # Debian's core needs this macro, which its avr-gcc does not give to C++.
    "-prefs compiler.cpp.extra_flags=-DDECIMAL_DIG=__DECIMAL_DIG__ Wave/Wave.ino"
)
# The simulator ends when the processor sleeps with its interrupts off.
STOP = 'void loop() { Serial.flush(); cli(); SMCR = 1; asm("sleep"); }'


@pytest.fixture
def build(tmp_path):
    need("arduino-builder", "avr-gcc", "simavr")
    if not (HARDWARE / "arduino" / "avr").is_dir():
        need("arduino-core-avr")
    for name in "Wave", "build":
        (tmp_path / name).mkdir()
    (tmp_path / "Wave" / "tables.yaml").write_text(recipe("Arduino", "yaml"))
    follow("Arduino", tmp_path)

    def build(sketch, board="uno", status=0):
        (tmp_path / "Wave" / "Wave.ino").write_text(sketch)
        return run(BUILDER.format(build=tmp_path / "build", board=board), tmp_path, status)

    return build


def test_the_sketch_reads_its_table_from_flash(build, tmp_path):
    build(recipe("Arduino", "cpp").replace("void loop() {}", STOP))
    uno = PLATFORMS["avr"]._replace(runner="simavr -m atmega328p -f 16000000")
    printed = uno.execute(tmp_path / "build" / "Wave.ino.elf").replace(".", "")
    assert list(map(int, printed.split())) == [0, 707, 1000, 707, 0, -707, -1000, -707]
    verdict = run("paramgen verify Wave/tables.yaml build/Wave.ino.hex", tmp_path)
    assert "verified 1 of 1 tensor" in verdict


def test_a_read_that_could_be_wrong_does_not_compile(build):
    sketch = recipe("Arduino", "cpp")
    in_ram = sketch.replace("pgm_read_word(&tables_wave[i])", "tables_wave[i]")
    assert "paramgen_use_" in build(in_ram, status=None)
    assert "paramgen_use_" in build(sketch, "mega:cpu=atmega2560", status=None)
