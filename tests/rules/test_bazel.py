"""The Bazel rules, from the wheel, in the sandbox. test_rebuilds.py has the rebuild scenarios."""

import os
import re
import shlex
import shutil
import sysconfig
import venv

import numpy as np
import pytest
from intelhex import IntelHex

from tests.support.bazel import LOADS, Bazel
from tests.support.docs import blocks
from tests.support.example import copy_example, numpy_predictions, printed_predictions
from tests.support.offline_bazel import executed
from tests.support.platforms import PLATFORMS
from tests.support.tools import need, run
from tests.support.wheel import Installation

PAGE = "docs/bazel.md"
SHOW = r"""
#include <stdio.h>
#include "net.h"

int main(void)
{
    paramgen_tensor t;
    for (uint32_t id = 0; paramgen_get(&net_tensors, id, &t) == PARAMGEN_OK; id++) {
        if (paramgen_check(&t) != PARAMGEN_OK) return 1;
        printf("%s=%g ", t.name, (double)*(const float *)t.data);
    }
    return 0;
}
"""
NET = "tensors:\n  - file: w.npy\n"
LIBRARY = "paramgen_library(name = 'net', manifest = 'net.yaml', srcs = ['w.npy'])\n"


def write(folder, files):
    """Text as it is, and a number as an array of three."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            path.write_text(LOADS * (name == "BUILD") + content, "utf-8")
        else:
            np.save(path, np.full(3, content, np.float32))


def shell(system, script):
    """Runs lines of the manual, where `bazel` is this system's."""
    bazel = f'bazel() {{ {shlex.join(system.server.command)} "$@"; }}\n'
    path = f"{system.installation.bin}{os.pathsep}{os.environ['PATH']}"
    return run(["sh", "-ec", bazel + script], system.folder, env={"PATH": path})


def printed(system, program, *options):
    system.build(arguments=[*options, f"//{':'.join(program.split('/'))}"])
    return run([system.folder / "bazel-bin" / program], system.folder).split()


@pytest.fixture(scope="module")
def workspace(installed, tmp_path_factory):
    """The manual's project, with one server. Each test adds packages of its own."""
    folder = tmp_path_factory.mktemp("bazel") / "my project"
    module, build, more, _ = blocks(PAGE, "starlark")
    hann = 'bazel_dep(name = "hann")\nlocal_path_override(module_name = "hann", path = "../hann")\n'
    files = {
        "MODULE.bazel": module + hann,
        ".bazelrc": blocks(PAGE, "bazelrc")[0],
        "BUILD.bazel": build + more,
        "kws.yaml": blocks(PAGE, "yaml")[0],
        "main.c": blocks(PAGE, "c")[0],
        "../hann/MODULE.bazel": "module(name = 'hann')\nbazel_dep(name = 'rules_paramgen')\n",
    }
    write(folder, files)
    np.savez(folder / "kws.npz", **{"fc.bias": np.float32([1.5, 2])})
    system = Bazel(folder, installed)
    yield system
    system.server.stop()


def test_the_example_predicts_as_numpy_does_on_the_host_and_on_a_cortex_m4(wheel, tmp_path):
    m4 = PLATFORMS["m4"].require()
    folder = copy_example(tmp_path / "example")
    system = Bazel(folder, Installation(folder / ".venv", wheel))  # where many keep it
    output = shell(system, blocks(PAGE, "sh")[2])
    assert printed_predictions(output) == [numpy_predictions("host"), numpy_predictions("m4")]
    assert re.search(r"firmware: verified 4 of 4 tensors .* for m4", output)

    made = folder / "bazel-bin"
    flashed = m4.execute(
        made / "firmware", f"-device loader,addr=0x21800000,file={made}/digits.pack"
    )
    assert 'weights: pack "example"' in flashed
    assert printed_predictions(flashed) == [numpy_predictions("m4")]

    for emit in ("asm", "c"):
        build = folder / "BUILD.bazel"
        build.write_text(
            re.sub(r'("digits.yaml",).*', rf"\1 emit = '{emit}',", build.read_text(), count=1)
        )
        built = system.build(arguments=["--config=m4", "//..."])
        assert ("digits_data.S" if emit == "asm" else "digits_data.c") in built.compiled
        assert printed_predictions(m4.execute(made / "firmware")) == [numpy_predictions("m4")]

    script = folder / "board" / "mps2.ld"
    script.write_text(script.read_text().replace("> QSPI", "> FLASH"))
    for _ in range(2):  # the failure must not pass for done
        output = system.build(1, ["--config=m4", "//:verify"]).output
        assert re.search(r"error: .*hidden.weight.*0x21000000", output), output


def test_the_manuals_program_runs_and_is_verified_and_packed(workspace):
    first, second, _ = blocks(PAGE, "sh")
    output = shell(workspace, first + second)
    assert "fc.bias starts with 1.5\n" in output
    assert "verified 1 of 1 tensor" in output
    assert "#define KWS_TENSORS_SCHEMA" in output

    folder = workspace.folder
    run("paramgen pack kws.yaml -o ../direct.pack --label 'run 42'", folder)
    run("paramgen pack kws.yaml -o ../plain.pack", folder)
    assert (folder / "bazel-bin/kws.pack").read_bytes() == (folder / "../direct.pack").read_bytes()
    hexed = IntelHex(str(folder / "bazel-bin/kws_hex.hex"))
    assert hexed.minaddr() == 0x21800000
    assert hexed.tobinstr() == (folder / "../plain.pack").read_bytes()


def test_inputs_come_from_other_packages_rules_and_modules(workspace):
    folder = workspace.folder
    program = "cc_binary(name = {0!r}, srcs = ['main.c'], deps = [{1!r}])\n"
    public = "package(default_visibility = ['//visibility:public'])\n"
    write(folder / "app", {"net.yaml": blocks(PAGE, "yaml")[1]})
    write(folder / "app", {"BUILD.bazel": blocks(PAGE, "starlark")[3]})
    train = "genrule(name = 'train', srcs = ['in.npz'], outs = ['kws.npz'], cmd = 'cp $< $@')"
    write(folder / "training", {"BUILD": public + train})
    np.savez(folder / "training" / "in.npz", fc=np.float32([2]))
    download = "filegroup(name = 'file', srcs = ['downloaded.npy'])"
    write(folder / "../hann/file", {"BUILD.bazel": public + download, "downloaded.npy": 3})
    load = 'load("@rules_paramgen//:defs.bzl", "paramgen_library")\n'
    write(folder / "../hann", {"BUILD.bazel": load + public + LIBRARY, "net.yaml": NET, "w.npy": 4})
    programs = program.format("app", "//app:net") + program.format("module", "@hann//:net")
    write(folder / "user", {"BUILD": programs, "main.c": SHOW})
    assert printed(workspace, "user/app") == ["fc=2", "window=3"]
    assert printed(workspace, "user/module") == ["w=4"]


def test_a_generated_folder_and_odd_names_are_inputs(workspace):
    export = """
def _export(ctx):
    folder = ctx.actions.declare_directory(ctx.label.name)
    ctx.actions.run_shell(
        command = 'cp "$1" "$2/v.npy"',
        arguments = [ctx.files.srcs[0].path, folder.path],
        inputs = ctx.files.srcs,
        outputs = [folder],
        use_default_shell_env = True,
    )
    return [DefaultInfo(files = depset([folder]))]

export = rule(_export, attrs = {"srcs": attr.label_list(allow_files = True)})
"""
    build = """
load(":export.bzl", "export")
export(name = "exported", srcs = ["w.npy"])
paramgen_library(name = "net", manifest = "net.yaml", srcs = [":exported", "-größe 'a'.npy"])
cc_binary(name = "program", srcs = ["main.c"], deps = [":net"])
"""
    manifest = "tensors:\n  - file: exported/v.npy\n  - {name: odd, file: \"-größe 'a'.npy\"}\n"
    files = {"BUILD": build, "export.bzl": export, "net.yaml": manifest, "main.c": SHOW}
    write(workspace.folder / "odd", {**files, "w.npy": 5, "-größe 'a'.npy": 6})
    assert printed(workspace, "odd/program") == ["v=5", "odd=6"]


def test_each_mistake_says_what_to_do(workspace):
    build = """
paramgen_library(name = "undeclared", manifest = "net.yaml")
paramgen_library(name = "misplaced", manifest = "net.yaml", srcs = ["models/w.npy"])
paramgen_library(name = "untargeted", manifest = "two.yaml")
paramgen_library(name = "clash", manifest = "paramgen.yaml")
paramgen_pack(name = "hex", library = ":net", out = "net.hex")
"""
    two = "tensors: [{name: w, values: [1], dtype: int8}]\ntargets: {m4: {}, m7: {}}\n"
    files = {"BUILD": LIBRARY + build, "net.yaml": NET, "two.yaml": two, "paramgen.yaml": NET}
    write(workspace.folder / "bad", {**files, "w.npy": 1, "models/w.npy": 1})
    # With no sandbox, an undeclared file is there to be read.
    for strategy in ("sandboxed", "local"):
        arguments = ["--keep_going", f"--spawn_strategy={strategy}", "//bad:all"]
        output = workspace.build(1, arguments).output
        reads = r'bad/net.yaml:2:\d+: error: .*reads "w.npy"; add it to the srcs of //bad:'
        assert re.search(reads + "undeclared$", output, re.M), output
        assert re.search(reads + 'misplaced, or write "models/w.npy"', output), output
        assert re.search(r"bad/two.yaml:\d+:\d+: error: .*m4.*m7", output), output
        assert "rename the manifest paramgen.yaml" in output
        assert "net.hex needs its address; add hex_address" in output


def test_each_emitter_serves_programs_tests_and_shared_objects_under_clang(workspace):
    need("clang")
    emitters = ["object", "c", "asm", "llvm"]
    build = f"""
[(
    paramgen_library(name = e + "_net", manifest = "net.yaml", srcs = ["w.npy"], emit = e),
    cc_binary(name = e, srcs = ["main.c"], deps = [e + "_net"]),
    cc_binary(name = e + ".so", srcs = ["main.c"], deps = [e + "_net"], linkshared = True),
    cc_binary(name = e + "_dynamic", srcs = ["main.cc"], deps = [e + "_net"], linkstatic = False),
) for e in {emitters}]
"""
    files = {"BUILD": build, "net.yaml": NET, "main.c": SHOW, "main.cc": SHOW, "w.npy": 0.25}
    write(workspace.folder / "emit", files)
    strict = ["--copt=-Werror", "--linkopt=-Wl,--fatal-warnings"]
    built = workspace.build(arguments=["--repo_env=CC=clang", "-c", "opt", *strict, "//emit:all"])
    assert {"net_data.c", "net_data.S", "net_data.ll"} <= built.compiled
    for program in (name for emit in emitters for name in (emit, f"{emit}_dynamic")):
        assert run([f"bazel-bin/emit/{program}"], workspace.folder) == "w=0.25 "


def test_two_shared_libraries_may_each_hold_the_runtime(workspace):
    build = """
[(
    paramgen_library(name = n, manifest = n + ".yaml", srcs = ["w.npy"]),
    cc_shared_library(name = n + "_shared", deps = [n]),
) for n in ("net", "more")]
cc_binary(
    name = "program",
    srcs = ["main.c"],
    deps = ["net", "more"],
    dynamic_deps = ["net_shared", "more_shared"],
)
"""
    files = {"BUILD": build, "net.yaml": NET, "more.yaml": NET, "main.c": SHOW, "w.npy": 0.25}
    write(workspace.folder / "shared", files)
    workspace.build(arguments=["//shared:program"])
    assert run(["bazel-bin/shared/program"], workspace.folder) == "w=0.25 "


def test_an_executor_needs_only_the_declared_inputs_and_the_same_libraries(workspace, tmp_path):
    write(workspace.folder / "remote", {"BUILD": LIBRARY, "net.yaml": NET, "w.npy": 7})
    workspace.build(arguments=["--materialize_param_files", "//remote:net"])
    (action,) = (a for a in executed(workspace.log) if a["mnemonic"] == "ParamgenBuild")
    root, remote = (workspace.folder / "bazel-out").resolve().parent, tmp_path / "executor"
    for path in (file["path"] for file in action["inputs"]):
        (remote / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(root / path, remote / path)

    venv.create(tmp_path / "python", symlinks=True)
    site = next(tmp_path.glob("python/lib/*/site-packages"))
    env = {"PATH": f"{tmp_path}/python/bin:/usr/bin:/bin"}
    assert re.search("lacks '.*'; install it there", run(action["commandArgs"], remote, 1, env))

    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    run(
        ["python3", "-c", "import importlib.util as u; assert not u.find_spec('paramgen')"],
        remote,
        0,
        env,
    )
    run(action["commandArgs"], remote, 0, env)
    assert len(action["listedOutputs"]) == 5
    for path in action["listedOutputs"]:
        assert (remote / path).read_bytes() == (root / path).read_bytes(), path

    write(site, {"numpy-1.0.dist-info/METADATA": "Name: numpy\nVersion: 1.0\n"})
    output = run(action["commandArgs"], remote, 1, env)
    assert "has numpy 1.0" in output and f"numpy=={np.__version__}" in output


def test_the_rules_follow_the_installation(workspace, wheel, tmp_path):
    program = "cc_binary(name = 'program', srcs = ['main.c'], deps = ['net'])"
    write(workspace.folder / "moved", {"BUILD": LIBRARY + program, "net.yaml": NET, "w.npy": 8})
    write(workspace.folder / "moved", {"main.c": SHOW})
    header = workspace.folder / "bazel-bin/moved/net.paramgen/net.h"
    other = Installation(tmp_path / "venv", wheel)
    override = f"--override_module=rules_paramgen={other.path('bazel')}"

    def generated(*options):
        return workspace.build(arguments=[*options, "//moved:program"]).generated

    assert generated() and not generated(override)
    write(other.site, {"numpy-1.0.dist-info/METADATA": "Name: numpy\nVersion: 1.0\n"})
    assert generated(override)
    other.upgrade()
    assert generated(override) and "UPGRADED" in header.read_text()
    assert generated() and "UPGRADED" not in header.read_text()
    assert generated(f"--repo_env=PARAMGEN_PYTHON={other.python}")
    assert "UPGRADED" in header.read_text()

    arguments = [f"--repo_env=PARAMGEN_PYTHON={tmp_path}/gone", "//moved:program"]
    assert "found no Python with" in workspace.build(1, arguments).output
