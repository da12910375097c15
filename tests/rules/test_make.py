"""`--depfile`, through the Makefile of the manual."""

import os

import pytest

from tests.rules.recipes import follow, recipe
from tests.support.kws import on_m4, says, train, write_kws
from tests.support.tools import need, run

TITLE = "Make"


@pytest.fixture
def folder(tmp_path):
    need("make", "ninja")
    return write_kws(tmp_path / "my $proj #1")


def test_the_makefile_rebuilds_what_it_must_and_no_more(folder, installed):
    def make():
        return run("make -j2", folder, env=installed.env)

    (folder / "Makefile").write_text(recipe(TITLE, "make"))
    assert follow(TITLE, folder, installed.env).endswith(says(1))
    assert "paramgen" not in make()

    train(folder / "kws.safetensors", 2)
    assert "main.c" not in make()
    assert on_m4(folder / "firmware.elf") == says(2)

    train(folder / "older.safetensors", 7)
    os.utime(folder / "older.safetensors", (10**9, 10**9))
    (folder / "older.safetensors").replace(folder / "kws.safetensors")
    make()
    assert on_m4(folder / "firmware.elf") == says(7)
    assert "paramgen" not in make()

    (folder / "kws.safetensors").unlink()
    train(folder / "new.safetensors", 3, "v")
    manifest = folder / "kws.yaml"
    manifest.write_text(manifest.read_text().replace("kws.", "new."))
    assert "main.c" in make()
    assert on_m4(folder / "firmware.elf") == says(3, "v")
    assert "paramgen" not in make()

    for name in ("kws.h", "kws.inputs"):
        (folder / "build" / name).unlink()
        assert "paramgen build" in make()
        assert "paramgen build" not in make()


@pytest.mark.parametrize("tool", ["make", "ninja"])
def test_a_depfile_can_name_any_file(tool, folder, installed):
    names = [f"a{character}b" for character in " !\"#$%&'()*+,:;<=>?@[]^`{|}~é"]
    names += ["~", "a(b)", "a "]
    entries = ""
    for number, name in enumerate(names):
        (folder / name).write_bytes(b"1")
        quoted = name.replace("'", "''")
        entries += f"- {{name: t{number}, format: raw, file: '{quoted}'}}\n"
    (folder / "kws.yaml").write_text(f"tensors:\n{entries}", "utf-8")
    command = "paramgen pack kws.yaml -o kws.pack --depfile kws.d"
    (folder / "Makefile").write_text(f"kws.pack:\n\t{command}\n-include kws.d\n")
    (folder / "build.ninja").write_text(
        f"rule pack\n command = {command}\n depfile = kws.d\nbuild kws.pack: pack\n"
    )
    run(tool, folder, env=installed.env)
    run("sh kws.d.check", folder)
    assert b":\n" not in (folder / "kws.d").read_bytes()  # CMake 3.21 cannot read such a line
    for name in names:
        assert "paramgen" not in run([tool, "-n"], folder)
        (folder / name).rename(folder / "away")
        assert "paramgen" in run([tool, "-n"], folder), name
        (folder / "away").rename(folder / name)
