"""paramgen, installed outside the checkout, builds a copy of the example."""

import shutil

import pytest

from tests.support.example import copy_example, numpy_predictions, printed_predictions
from tests.support.platforms import PLATFORMS
from tests.support.tools import ROOT, need, run
from tests.support.wheel import Installation, copy_sources


def installed_files(installation):
    files = [*installation.package.rglob("*"), *installation.folder.glob("share/**/*")]
    wanted = (path for path in files if path.is_file() and path.suffix != ".pyc")
    return {path.relative_to(installation.folder) for path in wanted}


def test_from_a_wheel_scons_gives_numpys_predictions_on_every_target(installed, tmp_path):
    for platform in ("m4", "rv32"):
        PLATFORMS[platform].require()
    copy_example(tmp_path / "example_project")
    shutil.copy(ROOT / "SConstruct", tmp_path)
    output = run("scons -Qj2 run", tmp_path, env=installed.env)
    assert printed_predictions(output) == [numpy_predictions(t) for t in ("host", "rv32", "m4")]
    assert output.count("verified") == 3
    where = run([installed.python, "-c", "import paramgen; print(paramgen.__file__)"], tmp_path)
    assert where.startswith(str(installed.package))


@pytest.mark.parametrize(("target", "generator"), [("host", "Unix Makefiles"), ("m4", "Ninja")])
def test_from_a_wheel_cmake_gives_numpys_predictions(target, generator, installed, tmp_path):
    need("cmake", "ninja", "make")
    options = ["-G", generator, f"-Dparamgen_DIR={installed.path('cmake')}"]
    if target == "m4":
        PLATFORMS["m4"].require()
        options.append("--toolchain=board/cortex-m4.cmake")
    folder = copy_example(tmp_path / "my example")
    run(["cmake", "-Bbuild", *options], folder)
    output = run("cmake --build build -j2 --target all run", folder)
    assert printed_predictions(output) == [numpy_predictions(target)]
    assert "verified" in output


def test_from_a_git_url_the_same_files_build_the_example(installed, tmp_path):
    need("git")
    PLATFORMS["m4"].require()
    repository = copy_sources(tmp_path / "repository")
    for command in ("init -q", "add .", "-c user.name=A -c user.email=a@example.com commit -qm A"):
        run(f"git {command}", repository)
    installation = Installation(tmp_path / "venv", f"git+{repository.as_uri()}")
    shutil.rmtree(repository)
    assert installed_files(installation) == installed_files(installed)

    output = run("scons -Qj2 run-m4", copy_example(tmp_path / "my example"), env=installation.env)
    assert printed_predictions(output) == [numpy_predictions("m4")]
