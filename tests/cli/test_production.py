"""`schema`, `build --check`, and a pack for each unit."""

import json
import math
import re

import openpyxl
import pytest

import paramgen
from paramgen.cli import main
from tests.support.docs import blocks, check_transcript
from tests.support.example import copy_example
from tests.support.tools import need, run

MANIFEST = "packs: fallback\ntensors: {file: cal.json, dtype: int8}\n"


@pytest.fixture
def here(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    (project.folder / "cal.json").write_text('{"a": [1], "b": [2]}')
    return project.write(MANIFEST)


def test_a_pinned_schema_stops_what_shipped_firmware_would_refuse(here, capsys):
    shipped = re.search(r"SCHEMA (0x\w{8})", (here.build().out / "m.h").read_text())[1]
    here.write(f"schema: {shipped}\n{MANIFEST}")
    assert main(["report", "m.yaml", "--json"]) == 0
    (here.folder / "release.json").write_text(capsys.readouterr().out)

    (here.folder / "cal.json").write_text('{"a": [3], "b": [4]}')
    assert main(["pack", "m.yaml", "-o", "good.pack"]) == 0
    (here.folder / "cal.json").write_text(json.dumps({"b": [4], "a": [3]}))
    for command in ["pack", "m.yaml", "-o", "bad"], ["build", "m.yaml", "-o", "bad"]:
        assert main(command) == 1
        error = capsys.readouterr().err
        assert error.startswith("m.yaml:1:9: error:") and f"has {shipped}" in error
        assert "--against release.json" in error and not (here.folder / "bad").exists()
    assert main(["report", "m.yaml", "--against", "release.json"]) == 0
    assert re.search(r"\ba\b.*\bid\b.*0.*1", capsys.readouterr().out)


def test_check_writes_nothing_and_names_each_stale_file(here, capsys):
    build = ["build", "m.yaml", "-o", "out", "--emit", "c"]
    assert main([*build, "--check"]) == 1
    assert "out/m.h is missing" in capsys.readouterr().err and not here.out.exists()
    assert main(build) == main([*build, "--check"]) == 0
    (here.out / "m.rs").touch()
    assert main([*build, "--check"]) == 1 and "m.rs is left" in capsys.readouterr().err
    (here.out / "m.rs").unlink()
    header = here.out / "m.h"
    header.write_bytes(header.read_bytes().replace(b"\n", b"\r\n"))
    assert main([*build, "--check"]) == 0

    (here.folder / "cal.json").write_text('{"a": [1], "b": [3]}')
    before = {path: path.read_bytes() for path in here.out.iterdir()}
    assert main([*build, "--check"]) == 1
    assert re.findall(r"(\S+) differs", capsys.readouterr().err) == ["out/m.c", "out/m_data.c"]
    assert before == {path: path.read_bytes() for path in here.out.iterdir()}


@pytest.fixture
def line(project, monkeypatch):
    """The manual's production line."""
    monkeypatch.chdir(project.folder)
    for name, language in {"units.csv": "csv", "cal.yaml": "yaml"}.items():
        (project.folder / name).write_text(blocks("docs/calibration.md", language)[0])
    return project.folder


def test_each_unit_gets_its_own_values_and_label(line):
    check_transcript(blocks("docs/calibration.md", "console")[0], line)
    paths = paramgen.pack("cal.yaml", "p/${serial}.bin", each="serial", label="${serial}")
    assert paths == ["p/A101.bin", "p/A102.bin"]
    assert (line / "p/A102.bin").read_bytes() == (line / "A102.pack").read_bytes()
    paramgen.build("cal.yaml", line)
    (line / "main.c").write_text(blocks("docs/calibration.md", "c")[0] + PRINTS_ITS_UNIT)
    run("cc main.c cal.c paramgen.c -o firmware", line)
    assert [run(["./firmware", path], line) for path in paths] == ["1.012 -4", "0.987 11"]


PRINTS_ITS_UNIT = """
#include <stdio.h>
int main(int argc, char **argv)
{
    static _Alignas(16) char flash[4096];
    const size_t size = fread(flash, 1, sizeof flash, fopen(argv[argc - 1], "rb"));
    const cal_unit_t *unit = calibration(flash, size);
    return printf("%.3f %d", unit->gain, unit->offset) < 0;
}
"""


@pytest.mark.parametrize(
    ("row", "output", "message"),
    [
        ("A103,x,1.5,0", "p/${serial}", "units.csv:4"),
        ("A101,x,1,0", "p/${serial}", "2 records have serial 'A101'"),
        ("../A,x,1,0", "p/${serial}", "cannot be part of a file's name"),
        ("A103,x,1,0", "p/one", "put ${serial} in it"),
    ],
)
def test_one_bad_unit_leaves_no_packs(line, capsys, row, output, message):
    with open("units.csv", "a") as table:
        table.write(row)
    assert main(["pack", "cal.yaml", "--each", "serial", "-o", output]) == 1
    assert message in capsys.readouterr().err and not list(line.glob("p/*"))


def test_python_has_the_command_lines_options(here):
    (here.folder / "other.json").write_text('{"a": [7]}')
    inputs = {"cal.json": here.folder / "other.json"}
    paramgen.build("m.yaml", "out", inputs=inputs, depfile="out/m.d")
    assert "other.json" in (here.out / "m.d").read_text()
    assert paramgen.build("m.yaml", "out", inputs=inputs, check=True) == []
    with pytest.raises(paramgen.Error, match=r"m\.h differs"):
        paramgen.build("m.yaml", "out", check=True)
    paramgen.pack("m.yaml", "python.uf2", address=0x10100000, family="rp2040")
    assert (
        main(["pack", "m.yaml", "-o", "shell.uf2", "--address", "0x10100000", "--family", "rp2040"])
        == 0
    )
    assert (here.folder / "python.uf2").read_bytes() == (here.folder / "shell.uf2").read_bytes()


def test_the_examples_calibration_has_two_variants(tmp_path):
    need("cc")
    folder = copy_example(tmp_path / "example")
    run("scons -Qj2 build/petrol build/ethanol", folder)
    book = openpyxl.load_workbook(folder / "calibration" / "engine.xlsx")
    celsius = 1 / (1 / 298.15 + math.log(8.5 / 23.5) / 3435) - 273.15
    for fuel in "petrol", "ethanol":
        assert run(f"build/{fuel}/calibration.elf", folder).splitlines() == [
            f"spark at 100 kPa and 2500 rpm: {book[fuel]['D6'].value:.2f} degrees",
            f"coolant at step 8: {celsius:.1f} C",
            "injector trim: 1.012",
        ]
