"""The commands and snippets of the README and of the general pages, as a reader copies them."""

import re
import sys

import numpy as np
import pytest

import paramgen
from paramgen.core import limits
from paramgen.plan.vocabulary import MANIFEST
from tests.support.docs import blocks, check_transcript
from tests.support.model_files import WRITERS
from tests.support.platforms import BOARD
from tests.support.tools import ROOT, need, run

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("example_project/*.md")]


def shell(script, folder):
    return run(["sh", "-ec", script], folder)


@pytest.fixture
def kws(tmp_path):
    need("arm-none-eabi-gcc")
    rng = np.random.default_rng(0)
    shapes = {"model.conv1.weight": (8, 1, 3, 3), "model.fc.weight": (3, 64), "model.fc.bias": 3}
    arrays = {name: rng.standard_normal(shape, "f4") for name, shape in shapes.items()}
    np.savez(tmp_path / "kws.npz", **arrays, **{"optimizer.step": 7})
    np.savetxt(tmp_path / "hann.csv", np.hanning(8))
    (tmp_path / "logo.bin").write_bytes(bytes(range(25)))
    (tmp_path / "kws.yaml").write_text(blocks("docs/manifest.md", "yaml")[0])
    return tmp_path


def test_the_manifests_examples_load(kws):
    dtypes = [tensor.dtype for tensor in paramgen.load(kws / "kws.yaml", "m4").values()]
    assert dtypes == ["int8", "float16", "float16", "q15", "uint8", "uint8"]
    (kws / "kws.yaml").write_text(blocks("docs/manifest.md", "yaml")[1])
    tensors = paramgen.load(kws / "kws.yaml")
    assert tensors["gains"].array().tolist() == [0x0405, 0x0607]
    assert tensors["model"].tobytes() == (kws / "kws.npz").read_bytes()
    shell(blocks("docs/manifest.md", "sh")[0], kws)
    assert "json-schema.org" in (kws / "paramgen.schema.json").read_text()


def test_the_manifests_page_has_every_key():
    keys = MANIFEST.schema["properties"]
    entry = keys["tensors"]["anyOf"][0]["properties"]
    target = keys["targets"]["additionalProperties"]["properties"]
    page = (ROOT / "docs" / "manifest.md").read_text()
    assert not [key for key in (*keys, *entry, *target) if f"`{key}`" not in page]


def test_the_command_line_prints_what_its_page_shows(kws):
    check_transcript(blocks("docs/cli.md", "console")[0], kws)


def test_the_python_example_runs(kws):
    run([sys.executable, "-c", blocks("docs/python.md", "python")[0]], kws)
    assert (kws / "generated" / "kws_data.c").exists()
    assert b"run 42" in (kws / "kws.pack").read_bytes()


def test_a_target_needs_no_compiler_for_the_c_emitter(tmp_path):
    (tmp_path / "kws.yaml").write_text(blocks("docs/targets.md", "yaml")[0])
    shell(blocks("docs/targets.md", "sh")[0], tmp_path)
    assert len(list(tmp_path.glob("generated/*.c"))) == 3
    shell("cc -c generated/*.c", tmp_path)


def test_each_flash_region_gets_a_small_bin(project):
    assert blocks("docs/targets.md", "ld")[0] in (BOARD / "mps2.ld").read_text()
    project.write("tensors: [{name: w, values: [1, 2], dtype: int8, section: .qspi}]")
    project.link("int main(void) { return 0; }", "m4").rename(project.folder / "firmware.elf")
    shell(blocks("docs/targets.md", "sh")[1], project.folder)
    assert (project.folder / "qspi.bin").read_bytes() == b"\1\2"
    assert (project.folder / "internal.bin").stat().st_size < 1 << 20


def test_the_stated_limits_are_the_enforced_ones():
    page = (ROOT / "docs" / "limits.md").read_text()
    for name, value in vars(limits).items():
        if name.isupper():
            forms = f"{value:,}", f"{value >> 20} MiB", f"{value + 1 >> 30} GiB"
            assert any(re.search(rf"(?<![\d,]){form}\b", page) for form in forms), name


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.S)
    for link in re.findall(r"\]\((?!http)([^)]+)\)", prose):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles], link


@pytest.mark.parametrize("system", ["scons", "cmake"])
def test_the_readme_takes_a_model_to_a_running_cortex_m4(tmp_path, system):
    need("arm-none-eabi-gcc", "qemu-system-arm", "cmake", "make")
    WRITERS["model.tflite"](tmp_path / "kws.tflite", {"fc.weight": np.eye(9, dtype="i1")})
    for name, language in {
        "main.c": "c",
        "SConstruct": "python",
        "CMakeLists.txt": "cmake",
    }.items():
        (tmp_path / name).write_text(blocks("README.md", language)[0])
    init, scons, cmake = blocks("README.md", "sh")
    output = shell(init + (scons if system == "scons" else cmake), tmp_path)
    assert re.search(r"^fc.weight: int8 at 0x\w+0, intact$", output, re.M)
