"""cppcheck's MISRA add-on finds what docs/misra.md lists, and no more."""

import re
from pathlib import Path

import pytest

import paramgen
from paramgen.core import installed
from tests.model.models import classifier, transposition
from tests.support.docs import blocks
from tests.support.platforms import PLATFORMS
from tests.support.tools import ROOT, need, run

PAGE = "docs/misra.md"
COMMAND = blocks(PAGE, "sh")[0].strip().removesuffix(" main.c")
NUMBERS = """
  - {name: w, values: [1, 2], dtype: int16}
  - {name: q, values: [[0.5, -1.0]], dtype: int8, quantize: {scheme: symmetric, axis: 0}}
  - {name: p, values: [1.0, 2.0, 1.0, 3.0], dtype: float32, palette: {bits: 2}}
  - {name: dc, values: [1, -1, 0, 1, -0.995, 0], kernels: cmsis-dsp-biquad, dtype: q15}
"""
OTHERS = """
  - {name: blob, file: net.tflite, format: raw}
  - {name: net, file: net.tflite, kernels: tflite-micro}
  - {name: labels, values: [a, b], dtype: string}
  - {name: grid, values: [[1, 2], [3, 4]], dtype: int16, axes: true}
  - {name: motor, fields: {kp: float32, poles: uint8}, values: {kp: 0.75, poles: 7}}
"""
CLEAN = {
    "numbers": f"tensors:{NUMBERS}",
    "packs": f"packs: fallback\ntensors:{NUMBERS}",
    "layers": "tensors: [{file: net.tflite, kernels: cmsis-nn}]",
    "model": "model: {file: net.tflite}\npacks: fallback",
    "moves": "model: {file: moves.tflite}",
}
MARKED = {"others": f"tensors:{OTHERS}", "others_packs": f"packs: only\ntensors:{OTHERS}"}


def listed(heading):
    section = (ROOT / PAGE).read_text().split(f"## {heading}\n")[1].split("\n## ")[0]
    return set(re.findall(r"^\| (\d+\.\d+) \|", section, re.MULTILINE))


def findings(command, folder):
    """The id of each finding, with MISRA's shortened to the rule's number."""
    need("cppcheck")
    output = run(f"{command} --quiet --template={{id}}", folder)
    return {line.removeprefix("misra-c2012-") for line in output.splitlines()}


def including(folder, manifests, result="0"):
    """Writes main.c, which includes the header of each manifest."""
    classifier(folder / "net.tflite")
    transposition(folder / "moves.tflite")
    for name, text in manifests.items():
        (folder / f"{name}.yaml").write_text(text)
        paramgen.build(folder / f"{name}.yaml", folder / "out", cc=PLATFORMS["m4"].require().words)
    includes = "".join(f'#include "{name}.h"\n' for name in manifests)
    (folder / "main.c").write_text(f"{includes}int main(void)\n{{\n    return {result};\n}}\n")


@pytest.mark.parametrize(
    ("names", "result"), [(["numbers"], "numbers_w[1]"), (["moves"], "0"), (CLEAN, "0")]
)
def test_most_headers_are_clean_with_no_suppression(tmp_path, names, result):
    including(tmp_path, {name: CLEAN[name] for name in names}, result)
    assert findings(f"{COMMAND.replace('--inline-suppr', '')} main.c", tmp_path) == set()


def test_the_other_headers_mark_the_deviations_that_are_listed(tmp_path):
    including(tmp_path, MARKED)
    assert findings(f"{COMMAND} main.c", tmp_path) == set()
    found = findings(f"{COMMAND.replace('--inline-suppr', '')} main.c", tmp_path)
    # Each version of cppcheck reports only one of these two.
    assert found | {"11.5", "15.5"} == listed("Headers")


def test_the_runtime_has_the_deviations_that_are_listed(tmp_path):
    source = tmp_path / "paramgen.c"
    for name in ("paramgen.c", "paramgen.h"):
        (tmp_path / name).write_bytes(Path(installed.RUNTIME, name).read_bytes())
    found = findings(f"{COMMAND} {source.name}", tmp_path)
    assert {each for each in found if re.match(r"\d|misra", each)} == listed("The runtime")
