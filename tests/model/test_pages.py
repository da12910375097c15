"""The pages on models, as a reader copies them, and the example's convolutional network."""

import re
import shutil
import sys

import numpy as np
import pytest

from paramgen.manifest.model_file import MODEL
from paramgen.network import limits
from paramgen.network.operators import OPERATORS
from tests.model.models import classifier
from tests.network import writer
from tests.support.docs import blocks, check_transcript
from tests.support.example import EXAMPLE, copy_example
from tests.support.platforms import PLATFORMS, STRICT
from tests.support.systems import open_system
from tests.support.tools import ROOT, need, run

HOW_TO, REFERENCE = "docs/run-a-model.md", "docs/model.md"


def test_the_how_to_takes_a_model_to_a_cortex_m4(tmp_path):
    PLATFORMS["m4"].require()
    shutil.copytree(EXAMPLE / "board", tmp_path / "board")
    for name in "cnn.tflite", "samples.npz":
        shutil.copy(EXAMPLE / name, tmp_path)
    scoring, sconstruct = blocks(HOW_TO, "python")
    (tmp_path / "SConstruct").write_text(sconstruct)
    (tmp_path / "cnn.yaml").write_text(blocks(HOW_TO, "yaml")[0])
    (tmp_path / "main.c").write_text(blocks(HOW_TO, "c")[0])
    assert float(run([sys.executable, "-c", scoring], tmp_path).partition("%")[0]) > 95
    check_transcript(blocks(HOW_TO, "console")[0], tmp_path)
    assert "It is a 1." in run(["sh", "-ec", blocks(HOW_TO, "sh")[0]], tmp_path)


def test_the_references_manifest_and_pack_code_compile(tmp_path):
    classifier(tmp_path / "kws.tflite")
    (tmp_path / "kws.yaml").write_text(blocks(REFERENCE, "yaml")[0])
    (tmp_path / "start.c").write_text(blocks(REFERENCE, "c")[0])
    run("paramgen build kws.yaml -o out", tmp_path)
    run(f"gcc {STRICT} -Iout -c start.c", tmp_path)
    header = (tmp_path / "out" / "kws.h").read_text()
    section = (ROOT / REFERENCE).read_text().partition("## The C")[2].partition("\n## ")[0]
    names = set(re.findall(r"\b(?:kws|KWS)_\w+", section)) - {"kws_input1", "kws_output1"}
    assert len(names) > 10 and not [name for name in names if name not in header]


def test_the_reference_has_every_key_operator_and_limit():
    page = (ROOT / REFERENCE).read_text()
    assert not [
        word for word in (*MODEL.schema["properties"], *OPERATORS) if f"`{word}`" not in page
    ]
    for name, value in vars(limits).items():
        if name.isupper():
            assert f" {value:,} |" in page or f" {value >> 20} MiB |" in page, name


@pytest.mark.parametrize("system", ["scons", "cmake", "bazel"])
def test_the_example_predicts_as_the_interpreter_does(system, installed, tmp_path):
    m4, folder = PLATFORMS["m4"].require(), copy_example(tmp_path / "example")
    if system == "scons":
        PLATFORMS["rv32"].require()
        output = run("scons -Qj2 run-m4 run-rv32", folder, env=installed.env)
    elif system == "cmake":
        need("cmake", "ninja")
        where = f"-Dparamgen_DIR={installed.path('cmake')}"
        run(["cmake", "-GNinja", "-Bbuild", "--toolchain=board/cortex-m4.cmake", where], folder)
        run("cmake --build build --target cnn.elf", folder)
        output = m4.execute(folder / "build" / "cnn.elf")
    else:
        open_system(system, folder, installed).build(arguments=["--config=m4", "//:run_cnn"])
        output = m4.execute(folder / "bazel-bin" / "run_cnn")
    images = np.load(EXAMPLE / "samples.npz")["images"].astype("i1").reshape(-1, 1, 1, 8, 8, 1)
    scores = writer.reference(EXAMPLE / "cnn.tflite", images)
    expected = "".join(str(np.argmax(each)) for each in scores)
    found = re.findall(r"^cnn predictions: (\d+)", output, re.M)
    assert found == [expected] * (2 if system == "scons" else 1)
