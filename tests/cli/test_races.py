"""Inputs that change during a build, builds that meet, and files that must not be lost."""

import io
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from intelhex import IntelHex

import paramgen
from paramgen import outputs
from paramgen.core.stamps import Stamp
from paramgen.image.intel_hex import write_hex
from paramgen.outputs import packing
from paramgen.outputs.depfile import checks
from paramgen.plan.job import Job
from tests.support.kws import train
from tests.support.tools import ROOT, need, run

BUILD = "paramgen build m.yaml -o out"
ONE = "tensors: [{file: w.npy}]"


def checkpoint(path, value, save=np.savez):
    save(path, a=np.full(1 << 19, value, "i4"), b=np.full(1 << 19, -value, "i4"))


@pytest.mark.parametrize("command", ["build", "pack"])
@pytest.mark.parametrize("how", ["rename", "in place", "link"])
@pytest.mark.parametrize("name", ["w.npz", "w.npy"])
def test_a_file_that_changes_during_a_build_is_an_error(project, command, how, name):
    folder = project.write(f"tensors: [{{file: {name}}}]").folder
    for stem, value in ("old", 1), ("new", 2):
        checkpoint(folder / f"{stem}.npz", value)
        np.save(folder / f"{stem}.npy", np.full(1 << 20, value, "i4"))
    old, new, used = (folder / f"{stem}{name[1:]}" for stem in ("old", "new", "w"))
    used.symlink_to(old)

    def retrain(*_):
        if how == "in place":
            with open(old, "r+b") as file:
                file.write(new.read_bytes())
        elif how == "rename" and new.exists():
            new.replace(old)
        elif how == "link":
            used.unlink()
            used.symlink_to(new)

    with pytest.raises(paramgen.Error, match=f"{name} changed while it was being read"):
        job = Job(str(project.manifest))
        {"build": outputs.build, "pack": packing.pack}[command](
            job, str(project.out / "result"), progress=retrain
        )
    assert not [path for path in project.out.rglob("*") if path.is_file()]


def test_loaded_tensors_do_not_mix_two_versions_of_a_file(project):
    checkpoint(project.folder / "w.npz", 1)
    tensors = project.write("tensors: [{file: w.npz}]").load()
    assert tensors["a"].array()[0] == 1
    checkpoint(project.folder / "w.npz", 2)
    with pytest.raises(paramgen.Error, match="changed while"):
        tensors["b"].array()


def test_builds_into_one_folder_take_turns(project):
    for value in range(4):
        (project.folder / str(value)).mkdir()
        np.save(project.folder / f"{value}/w.npy", np.full((1 << 19) + value, value, "i4"))
        (project.folder / f"{value}/m.yaml").write_text(ONE)

    def build(value):
        run(f"paramgen build {value}/m.yaml -o out", project.folder)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(build, [0, 1, 2, 3] * 2))
    found = {path.name: path.read_bytes() for path in project.out.iterdir()}
    value = next(v for v in range(4) if f"COUNT {(1 << 19) + v}\n".encode() in found["m.h"])
    build(value)
    assert found == {path.name: path.read_bytes() for path in project.out.iterdir()}


@pytest.mark.parametrize("command", ["build -o out", "pack -o m.pack", "report"])
def test_an_input_option_that_matches_no_file_is_an_error(project, command):
    project.write(ONE, w=np.arange(3), unit7=np.arange(3) + 7)
    said = run(f"paramgen {command} m.yaml --input ww.npy unit7.npy", project.folder, 1)
    assert "--input names 'ww.npy'" in said and "did you mean 'w.npy'?" in said
    assert not project.out.exists() and not (project.folder / "m.pack").exists()
    options = "--input ./w.npy unit7.npy --optional-input ww.npy unit7.npy"
    run(f"paramgen {command} m.yaml {options}", project.folder)
    assert "two places" in run(
        f"paramgen {command} m.yaml {options} --input w.npy x", project.folder, 1
    )


@pytest.mark.parametrize(
    ("options", "precious"),
    [
        ("build -o out --depfile m.yaml", "m.yaml"),
        ("build -o out --depfile w.npy", "w.npy"),
        ("pack -o m.pack --depfile m.yaml", "m.yaml"),
        ("pack -o m.pack --depfile main.c", "main.c"),
        ("build -o .", "paramgen.c"),
        ("build -o .", "paramgen.h"),
        ("build -o . --emit asm", "m_data.S"),
    ],
)
def test_a_users_file_is_never_overwritten(project, options, precious):
    path = project.write(ONE, w=np.arange(3)).folder / precious
    if not path.exists():
        path.write_text("/* Written by a person. */")
    before = path.read_bytes()
    assert "would be overwritten" in run(f"paramgen {options} m.yaml", project.folder, 1)
    assert path.read_bytes() == before


@pytest.mark.parametrize("name", ["m.h", "m_data.o"])
def test_a_depfile_cannot_be_another_output(project, name):
    run(BUILD, project.write(ONE, w=np.arange(3)).folder)
    assert "another name" in run(f"{BUILD} --depfile out/{name}", project.folder, 1)


def test_a_failed_last_rename_says_what_was_written(project, monkeypatch):
    replace = os.replace

    def failing(source, path):
        if path.endswith("_data.o"):
            raise PermissionError(13, "Permission denied", source, None, path)
        replace(source, path)

    monkeypatch.setattr(os, "replace", failing)
    with pytest.raises(paramgen.Error, match=r"m_data.o: Permission denied; only .*m\.c could be"):
        project.write(ONE, w=np.arange(3)).build()


@pytest.mark.parametrize("fault", [MemoryError, ImportError, OSError(5, "I/O error"), None])
def test_only_bad_contents_are_called_damage(project, monkeypatch, fault):
    def failing(*_):
        raise fault

    train(project.folder / "w.safetensors", 1)
    # None stands for a bug of ours: calling it is a TypeError in our own code.
    monkeypatch.setattr("paramgen.sources.models.safetensors._header", fault and failing)
    with pytest.raises((MemoryError, ImportError, OSError, TypeError)):
        project.write("tensors: [{file: w.safetensors}]").load()


def test_the_check_for_windows_hosts_sees_an_older_file(tmp_path):
    need("cmake")
    weights, changed = tmp_path / 'w $1;"x".npy', tmp_path / "inputs.d.changed"
    weights.write_text("new")
    stamps = {str(weights): Stamp.of(weights)}
    for path, script in checks(str(tmp_path / "inputs.d"), stamps, "win32").items():
        (tmp_path / path).write_bytes(script)

    def verdicts():
        changed.touch()
        os.utime(changed, (0, 0))
        script = ROOT / "rules" / "cmake" / "check.cmake"
        run(["cmake", f"-DDEPFILE={tmp_path}/inputs.d", "-P", script], tmp_path)
        shell = subprocess.run(["sh", "inputs.d.check"], cwd=tmp_path)
        return changed.stat().st_mtime > 0, shell.returncode > 0

    assert verdicts() == (False, False)
    os.utime(weights, (1000, 1000))
    assert verdicts() == (True, True)


@pytest.mark.parametrize("address", [0, 0xFFF4, 0x0800_0004, 0x2180_0000, 2**32 - 200_004])
@pytest.mark.parametrize("size", [4, 16, 200_004])
def test_intel_hex_is_as_the_intelhex_library_writes_it(address, size):
    data, ours, theirs = np.random.default_rng(size).bytes(size), io.BytesIO(), io.StringIO()
    write_hex(io.BytesIO(data), address, ours)
    library = IntelHex()
    library.frombytes(data, address)
    library.write_hex_file(theirs)
    assert ours.getvalue().decode() == theirs.getvalue()


def test_a_new_hard_link_to_an_input_is_no_change(project):
    checkpoint(project.folder / "w.npz", 1)
    tensors = project.write("tensors: [{file: w.npz}]").load()
    os.link(project.folder / "w.npz", project.folder / "variant.npz")
    assert tensors["a"].array()[0] == 1
