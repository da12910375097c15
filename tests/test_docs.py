"""The commands and snippets of the README and of the general pages, as a reader copies them."""

import re
import shutil
import sys
from importlib import import_module

import numpy as np
import pytest

import paramgen
from paramgen.plan.vocabulary import MANIFEST
from paramgen.transforms.steps import STEPS
from tests.support.docs import blocks, check_transcript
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


# How each row of the limits page starts, by the constant that enforces it.
LIMITS = {
    "core.limits": {
        "TENSORS": "Tensors in a file",
        "RANK": "Axes of a tensor",
        "NAME_BYTES": "A tensor's name",
        "TENSOR_BYTES": "A tensor |",
        "ALIGN": "`align`",
        "HEADER_BYTES": "The header of a weights file",
        "TEXT_BYTES": "A text, JSON",
        "STRINGS": "Strings in one tensor",
        "C_BYTES": "A C source with",
        "C_TOKENS": "Its tokens",
        "DECOMPRESSED_BYTES": "A compressed tensor",
        "YAML_BYTES": "Its text",
        "YAML_NODES": "Its values",
        "NESTING": "Nesting",
        "INDEX_BYTES": "The lookup table",
    },
    "sources.formulas.limits": {
        "CHARACTERS": "A formula's text",
        "ELEMENTS": "A formula's elements",
        "WORK": "A formula's operations",
        "INTEGER_BITS": "A formula's integers",
        "SLOW_WORK": "A formula's uses",
    },
    "plan.globs": {"MOST_NAMES": "Names that one glob"},
    "kernel_constants.biquad": {"SECTIONS": "Sections of a biquad"},
    "sources.containers.archive": {"_MOST_MEMBERS": "Members of a zip"},
    "sources.containers.pickles": {"MOST_STEPS": "Opcodes", "_MOST_OBJECTS": "Objects and dicts"},
    "sources.models.gguf": {"_MOST_VALUES": "Values in GGUF"},
    "sources.models.keras": {"_MOST_LINKS": "TFLite tensors"},
    "sources.models.tflite": {"_MOST_SLOTS": "TFLite tensors"},
    "sources.models.onnx_tensors": {"_MOST_FIELDS": "Fields in an ONNX"},
}


@pytest.mark.parametrize("module", LIMITS)
def test_the_stated_limits_are_the_enforced_ones(module):
    page, constants = (
        (ROOT / "docs" / "limits.md").read_text(),
        vars(import_module(f"paramgen.{module}")),
    )
    if module.endswith("limits"):
        assert {name for name in constants if name.isupper()} == LIMITS[module].keys()
    for name, start in LIMITS[module].items():
        (row,) = (line for line in page.splitlines() if line.startswith(f"| {start}"))
        under, number, unit = re.match(r" (Under )?([\d,]+)( [MG]iB)?", row.split("|")[2]).groups()
        stated = int(number.replace(",", "")) << {None: 0, " MiB": 20, " GiB": 30}[unit]
        assert stated - bool(under) == constants[name], name


def test_the_manual_lists_and_draws_the_steps_in_their_order():
    page = (ROOT / "docs" / "manifest.md").read_text().split("## Tensor options")[1].split("##")[0]
    listed = re.findall(r"`(\w+)`", "".join(re.findall(r"^\| [^|]*", page, re.M)))
    drawn = re.findall(r">([a-z_]+)</text>", (ROOT / "docs" / "steps.svg").read_text())
    assert listed == drawn == [step.key for step in STEPS]


def test_the_readme_leads_to_every_page():
    index = (ROOT / "README.md").read_text()
    assert not [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name}" not in index]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.S)
    for link in re.findall(r"\]\((?!http)([^)]+)\)", prose):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles], link


def test_the_readme_takes_a_table_and_a_model_to_running_programs(tmp_path):
    need("cc", "ar")
    shutil.copy(ROOT / "example_project" / "cnn.tflite", tmp_path)
    files = {
        "yaml": ["cal.yaml", "cnn.yaml"],
        "c": ["table.c", "model.c"],
        "python": ["SConstruct"],
    }
    for language, names in files.items():
        for name, text in zip(names, blocks("README.md", language), strict=True):
            (tmp_path / name).write_text(text)
    check_transcript(blocks("README.md", "console")[0], tmp_path)
