"""`paramgen build`: what it prints, its exit status, and what a failure leaves behind."""

import os
import pty
import resource
import subprocess

import numpy as np
import pytest

from tests.support.tools import BIN, run

ONE = "tensors:\n  - {name: w, values: [1, 2], dtype: int16}\n"
BUILD = "paramgen build m.yaml -o out"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("emit", "data"),
    [("object", ".o"), ("c", ".c"), ("asm", ".S .bin"), ("llvm", ".ll")],
)
def test_the_files_follow_from_the_manifests_name_and_the_emitter(project, emit, data):
    run(f"{BUILD} --emit {emit}", project.write(f"name: other\n{ONE}").folder)
    names = {"m.h", "m.c", "paramgen.h", "paramgen.c", *(f"m_data{end}" for end in data.split())}
    assert contents(project.out).keys() == names


def test_it_prints_one_line_or_none_or_all(project):
    folder = project.write(ONE).folder
    assert run(BUILD, folder) == "m: 1 tensor, 4 bytes for host -> out\n"
    assert run(f"{BUILD} -q", folder) == ""
    probe, tensor, _ = run(f"{BUILD} -v", folder, env={"CC": "gcc -O1"}).splitlines()
    assert probe.startswith("probe: gcc -O1 ")
    assert tensor == "  'w': int16 2, 4 bytes, as m_w"


@pytest.mark.parametrize("words", ["", "build", "build m.yaml", "bild m.yaml", f"{BUILD[9:]} -x"])
def test_wrong_usage_exits_with_2(project, words):
    assert "usage: paramgen" in run(f"paramgen {words}", project.folder, 2)


@pytest.mark.parametrize(
    ("targets", "words"),
    [
        ("{m4: {toolchain: arm-nowhere}}", "cannot run the compiler 'arm-nowhere-gcc'"),
        ("{m4: {}}", "only a target called `host`"),
        ("{host: {flags: -mno-such-flag}}", "-mno-such-flag -fno-lto"),
        ("{host: {byteorder: big}}", "the compiler is little-endian"),
    ],
)
def test_a_toolchain_that_does_not_serve_is_an_error_at_its_place(project, targets, words):
    output = run(BUILD, project.write(f"{ONE}targets: {targets}").folder, 1)
    assert output.startswith("m.yaml:3:") and words in output
    assert not project.out.exists()


def test_a_source_file_of_the_same_name_is_not_overwritten(project):
    (project.folder / "m.c").write_text("int main(void) { return 0; }")
    assert "is not paramgen's" in run("paramgen build m.yaml -o .", project.write(ONE).folder, 1)
    assert (project.folder / "m.c").read_text().startswith("int main")


def test_a_bad_value_late_in_a_tensor_leaves_the_earlier_outputs(project):
    weights = np.zeros(1 << 20, "f4")
    run(BUILD, project.write("tensors: [{file: w.npy, dtype: float16}]", w=weights).folder)
    before, weights[-1] = contents(project.out), 1e6
    project.write("tensors: [{file: w.npy, dtype: float16, name: v}]", w=weights)
    assert "1048575" in run(BUILD, project.folder, 1)
    assert contents(project.out) == before


@pytest.mark.parametrize("room", [1 << 10, 1 << 20, 36 << 20])
def test_a_full_disk_leaves_nothing_and_the_next_build_is_right(project, room):
    weights = np.arange(10 << 20, dtype="u4")
    project.write("tensors: [{file: w.npy}]\ntargets: {host: {flags: -pipe}}", w=weights)
    done = subprocess.run(
        [BIN / "paramgen", *BUILD.split()[1:]],
        cwd=project.folder,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room + 4096, room + 4096)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1 and done.stderr.endswith("; nothing was written\n")
    assert not contents(project.out)
    run(BUILD, project.folder)
    assert weights.tobytes() in (project.out / "m_data.o").read_bytes()


def test_an_unchanged_tensor_is_copied_without_numpy(project):
    project.write("tensors: [{file: w.npy}]", w=np.arange(9))
    imported = run(BUILD, project.folder, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert " yaml\n" in imported and "numpy" not in imported


def test_progress_shows_on_a_terminal_and_is_wiped(project):
    project.write("tensors: [{file: w.npy}]", w=np.zeros(3 << 20, "u1"))
    script = (
        "import itertools, time; time.monotonic = itertools.count().__next__; "
        "from paramgen.cli import run; run()"
    )
    command = [BIN / "python", "-c", script, *BUILD.split()[1:]]
    assert "%" not in run(command, project.folder)
    screen, terminal = pty.openpty()
    env = {**os.environ, "TERM": "xterm"}
    subprocess.run(command, cwd=project.folder, stderr=terminal, env=env, check=True)
    shown = os.read(screen, 4096).decode()
    assert "\rparamgen: 100% of 3 MiB" in shown and shown.endswith("  \r")


def test_a_console_that_lacks_a_character_gets_an_escape(project):
    output = run(f"{BUILD}/权", project.write(ONE).folder, env={"PYTHONIOENCODING": "cp1252"})
    assert output.endswith("-> out/\\u6743\n")
