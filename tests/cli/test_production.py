"""`schema` and `build --check`."""

import json
import re

import pytest

from paramgen.cli import main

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
    header = here.out / "m.h"
    header.write_bytes(header.read_bytes().replace(b"\n", b"\r\n"))
    assert main([*build, "--check"]) == 0

    (here.folder / "cal.json").write_text('{"a": [1], "b": [3]}')
    before = {path: path.read_bytes() for path in here.out.iterdir()}
    assert main([*build, "--check"]) == 1
    assert re.findall(r"(\S+) differs", capsys.readouterr().err) == ["out/m.c", "out/m_data.c"]
    assert before == {path: path.read_bytes() for path in here.out.iterdir()}
