"""The package's folders import in one direction, as docs/architecture.md lists them."""

import ast
import re
import subprocess
import sys

import pytest

from tests.support.tools import ROOT

PAGE = (ROOT / "docs" / "architecture.md").read_text()
LAYERS = re.findall(r"^\| `(\w+)/` \|", PAGE, re.M)
MODULES = sorted((ROOT / "paramgen").glob("*/**/*.py"))


def imported(tree):
    """Every module of ours that is named: by an import anywhere, or in text for a late one."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "Imports are absolute."
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield from re.findall(r"^paramgen\.\w+", node.value)


def test_the_page_lists_every_folder():
    folders = {path.relative_to(ROOT).parts[1] for path in MODULES}
    assert sorted(folders | {"runtime"}) == sorted(LAYERS)


@pytest.mark.parametrize("layer", [layer for layer in LAYERS if layer != "runtime"])
def test_a_layer_imports_only_earlier_ones_and_never_inside_a_function(layer):
    later = LAYERS[LAYERS.index(layer) + 1 :]
    for path in (ROOT / "paramgen" / layer).rglob("*.py"):
        tree = ast.parse(path.read_text())
        for name in imported(tree):
            package, folder, *_ = (*name.split("."), "")
            assert package != "SCons" and not (package == "paramgen" and folder in later), (
                path,
                name,
            )
        for function in (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)):
            inside = [n for n in ast.walk(function) if isinstance(n, ast.Import | ast.ImportFrom)]
            assert not inside, (path, function.name)


def test_a_plain_build_imports_nothing_of_the_other_features(project):
    project.write("tensors: {file: w.npy}", w=[1.5, 2.5])
    script = "import sys, paramgen.cli; paramgen.cli.main(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", script, "build", "-q", project.manifest, "-o", project.out]
    loaded = subprocess.check_output(command, text=True).split()
    unwanted = (
        r"numpy|onnx|tflite|PIL|elftools|paramgen\.(network|audit|sources\.(formulas|models))"
    )
    assert (project.out / "m.h").exists()
    assert not [name for name in loaded if re.match(unwanted, name)]
