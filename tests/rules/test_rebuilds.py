"""What every build system must do when something changes. paramgen comes from its wheel."""

import os
import re
import shutil

import numpy as np
import pytest

from tests.support.model_files import write_onnx, write_openvino, write_pnnx
from tests.support.systems import SYSTEMS, Description, open_system
from tests.support.tools import need
from tests.support.wheel import FAULTS, Installation

MAIN = r"""
#include <stdio.h>
#include "a.h"
#include "b.h"

extern const int32_t a_extra[] __attribute__((weak));

static void show(const char *prefix, const paramgen_table *table)
{
    paramgen_tensor t;
    for (uint32_t id = 0; paramgen_get(table, id, &t) == PARAMGEN_OK; id++) {
        const int32_t last = ((const int32_t *)t.data)[t.nbytes / 4 - 1];
        printf("%s.%s=%d ", prefix, t.name, paramgen_check(&t) == PARAMGEN_OK ? last : -1);
    }
}

int main(void)
{
    const void *volatile extra = a_extra;
    show("a", &a_tensors);
    show("b", &b_tensors);
    if (extra) printf("a_extra ");
#ifdef UPGRADED
    printf("upgraded ");
#endif
    return 0;
}
"""
A = "tensors:\n  - file: w.npy\n"
B = "tensors:\n  - {name: w, values: [9], dtype: int32}\n"
PLAIN = Description({"a.yaml": ("w.npy",), "b.yaml": ()})


def values(value):
    return np.full(32768, value, np.int32)  # more than a faulty generator may write


def write_files(folder):
    (folder / "main.c").write_text(MAIN)
    (folder / "a.yaml").write_text(A)
    (folder / "b.yaml").write_text(B)
    np.save(folder / "w.npy", values(1))


def assert_settled(system):
    built = system.build()
    assert not built.generated and not built.compiled, built.output


def rebuilt(system):
    """What the program prints after a build that had to run paramgen."""
    built = system.build()
    assert built.generated, built.output
    return system.run().split()


@pytest.fixture(params=SYSTEMS)
def name(request):
    return request.param


def test_each_change_reaches_the_program(name, wheel, tmp_path):
    installation = Installation(tmp_path / "my venv", wheel)
    system = open_system(name, tmp_path / "my proj", installation)
    folder, weights, manifest = system.folder, system.folder / "w.npy", system.folder / "a.yaml"
    write_files(folder)
    manifest.write_text(A + "  - {name: extra, values: [5], dtype: int32}\n")
    system.describe(PLAIN)
    assert "main.c" in system.build().compiled
    assert system.run().split() == ["a.w=1", "a.extra=5", "b.w=9", "a_extra"]
    assert_settled(system)

    np.save(weights, values(2))
    built = system.build()
    assert built.generated and built.compiled <= {"a.c"}, built.output
    assert system.run().split()[0] == "a.w=2"

    manifest.write_text(A)
    assert rebuilt(system) == ["a.w=2", "b.w=9"]

    system.describe(PLAIN._replace(flags=("-fno-asynchronous-unwind-tables", "-fcf-protection")))
    assert rebuilt(system) == ["a.w=2", "b.w=9"]

    manifest.write_text(A + "    dtpye: int8\n")
    assert re.search(r"a\.yaml:3:5: error: .*dtype", system.build(None).output)
    manifest.write_text(A + "budget: 1 KiB\n")
    for _ in range(2):  # the failure must not pass for done
        assert "over its budget of 1,024" in system.build(None).output
    manifest.write_text(A)

    for value, fault in enumerate(FAULTS, 3):
        np.save(weights, values(value))
        with installation.fault(fault):
            output = system.build(None).output
        assert ("nothing was written" in output) == (fault == "full disk"), output
        assert rebuilt(system) == [f"a.w={value}", "b.w=9"], fault

    installation.upgrade()
    assert rebuilt(system)[-1] == "upgraded"
    assert_settled(system)


def test_a_change_at_equal_size_and_time_passes_ccache_with_the_asm_emitter(
    name, installed, tmp_path
):
    need("ccache")
    system = open_system(name, tmp_path / "project", installed)
    weights = system.folder / "w.npy"
    write_files(system.folder)
    system.describe(PLAIN._replace(emit="asm", ccache=system.has_ccache))
    system.build()
    for value in (2, 1):
        before = weights.stat()
        np.save(weights, values(value))
        os.utime(weights, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert rebuilt(system) == [f"a.w={value}", "b.w=9"]
    assert (tmp_path / "ccache").exists() == system.has_ccache


def test_an_older_file_put_in_place_is_noticed(name, installed, tmp_path):
    system = open_system(name, tmp_path / "project", installed)
    folder, weights = system.folder, system.folder / "w.npy"
    write_files(folder)
    for value in range(2, 6):
        np.save(tmp_path / f"{value}.npy", values(value))
        os.utime(tmp_path / f"{value}.npy", (10**9, 10**9))
    system.describe(PLAIN)
    system.build()
    (tmp_path / "2.npy").replace(weights)
    assert rebuilt(system)[0] == "a.w=2"
    shutil.copy2(tmp_path / "3.npy", weights)
    assert rebuilt(system)[0] == "a.w=3"
    for value in (4, 5):
        weights.unlink()
        weights.symlink_to(tmp_path / f"{value}.npy")
        assert rebuilt(system)[0] == f"a.w={value}"
    assert_settled(system)


def test_side_files_and_files_with_odd_names_are_inputs(name, installed, tmp_path):
    # CMake's own Makefiles fail in any project whose path has a `#`.
    project = "pro$ject 1" if name == "makefiles" else "pro$ject #1"
    system = open_system(name, tmp_path / project, installed)
    folder, odd = system.folder, "my $HOME #1/epoch=3.npy"
    write_files(folder)
    (folder / odd).parent.mkdir()
    external = {"save_as_external_data": True, "location": "m.data"}
    writers = {
        "m.data": lambda at, array: write_onnx(at / "m.onnx", {"onnx": array}, **external),
        "m.pnnx.bin": lambda at, array: write_pnnx(at / "m.pnnx.param", {"op.pnnx": array}),
        "m.bin": lambda at, array: write_openvino(at / "m.xml", {"ir": array}),
    }
    for write in writers.values():
        write(folder, values(1))
    np.save(folder / odd, values(1))
    models = ("m.onnx", "m.pnnx.param", "m.xml")
    entries = "".join(f"  - file: {model}\n" for model in models)
    (folder / "a.yaml").write_text(f"tensors:\n{entries}  - {{name: w, file: '{odd}'}}\n")
    system.describe(Description({"a.yaml": (*models, *writers, odd), "b.yaml": ()}))
    assert rebuilt(system) == ["a.onnx=1", "a.op.pnnx=1", "a.ir=1", "a.w=1", "b.w=9"]
    assert_settled(system)

    for place, (side, write) in enumerate(writers.items()):
        write(tmp_path, values(2))
        shutil.copy(tmp_path / side, folder)
        assert rebuilt(system)[place].endswith("=2"), side
    np.save(folder / odd, values(2))
    assert rebuilt(system)[3] == "a.w=2"

    (folder / "a.yaml").write_text(A)
    for gone in (*models, *writers, odd):
        (folder / gone).unlink()
    system.describe(PLAIN)
    assert rebuilt(system) == ["a.w=1", "b.w=9"]
    assert_settled(system)


@pytest.mark.parametrize("name", [name for name in SYSTEMS if name != "bazel"])
def test_a_path_may_lead_out_of_a_linked_folder(name, installed, tmp_path):
    system = open_system(name, tmp_path / "project", installed)
    folder, models = system.folder, tmp_path / "shared" / "models"
    write_files(folder)  # its w.npy is where `models/../w.npy` only seems to lead
    models.mkdir(parents=True)
    (models / "a.yaml").write_text(A.replace("w.npy", "../w.npy"))
    (folder / "models").symlink_to(models)
    system.describe(Description({"models/a.yaml": (), "b.yaml": ()}))
    for value in (2, 3):
        np.save(models.parent / "w.npy", values(value))
        assert rebuilt(system)[0] == f"a.w={value}"
    assert_settled(system)


def test_the_same_build_may_make_the_weights_and_the_manifest(name, installed, tmp_path):
    system = open_system(name, tmp_path / "project", installed)
    folder = system.folder
    write_files(folder)
    (folder / "w.npy").rename(folder / "trained.npy")
    (folder / "b.yaml").unlink()
    np.save(folder / "v.npy", values(7))
    (folder / "b.in").write_text(A + "  - file: v.npy\n")
    manifests = {"a.yaml": ("w.npy",), "b.yaml": ("w.npy", "v.npy")}
    system.describe(Description(manifests, copies={"w.npy": "trained.npy", "b.yaml": "b.in"}))
    assert rebuilt(system) == ["a.w=1", "b.w=1", "b.v=7"]
    assert_settled(system)

    np.save(folder / "trained.npy", values(2))
    assert rebuilt(system) == ["a.w=2", "b.w=2", "b.v=7"]
    (folder / "b.in").write_text("tensors:\n  - file: v.npy\n")
    assert rebuilt(system) == ["a.w=2", "b.v=7"]
    np.save(folder / "v.npy", values(8))
    assert rebuilt(system) == ["a.w=2", "b.v=8"]


@pytest.mark.parametrize("name", [name for name in SYSTEMS if SYSTEMS[name][1] != "CMake"])
def test_a_second_checkout_hits_the_shared_cache_until_an_upgrade(name, wheel, tmp_path):
    def checkout(path, installation):
        system = open_system(name, tmp_path / path, installation)
        write_files(system.folder)
        system.describe(PLAIN._replace(cache=tmp_path / "cache"))
        return system

    assert rebuilt(checkout("first", Installation(tmp_path / "venv", wheel))) == ["a.w=1", "b.w=9"]

    other = Installation(tmp_path / "another" / "venv", wheel)
    second = checkout("another/second", other)
    assert_settled(second)
    assert second.run().split() == ["a.w=1", "b.w=9"]

    other.upgrade()
    assert rebuilt(checkout("third", other)) == ["a.w=1", "b.w=9", "upgraded"]


def test_variables_includes_and_globs_reach_the_program(name, installed, tmp_path):
    system = open_system(name, tmp_path / "my proj", installed)
    folder = system.folder
    write_files(folder)
    (folder / "common" / "maps").mkdir(parents=True)
    (folder / "a.yaml").write_text("include: common/all.yaml\n")
    (folder / "b.yaml").write_text(f"variables: {{n: 0, note: ''}}\n{B}")
    common = """
variables: {n: 1, note: ''}
tensors:
  - {name: "n${note}", values: ["${n}"], dtype: int32}
  - files: maps/*.npy
"""
    (folder / "common" / "all.yaml").write_text(common)
    np.save(folder / "common" / "maps" / "x.npy", values(3))

    def describe(*maps, copies=(), **variables):
        reads = ("common/all.yaml", *(f"common/maps/{each}.npy" for each in maps))
        manifests = {"a.yaml": reads, "b.yaml": ()}
        system.describe(Description(manifests, copies=dict(copies), variables=variables))

    describe("x")
    assert rebuilt(system) == ["a.n=1", "a.x=3", "b.w=9"]
    assert_settled(system)
    describe("x", n="2", note=";$x'&")
    assert rebuilt(system) == ["a.n;$x'&=2", "a.x=3", "b.w=9"]
    describe("x")
    (folder / "common" / "all.yaml").write_text(common.replace("n: 1", "n: 4"))
    assert rebuilt(system)[0] == "a.n=4"

    np.save(folder / "common" / "maps" / "y.npy", values(5))
    if name == "bazel":
        describe("x", "y")
    assert rebuilt(system) == ["a.n=4", "a.x=3", "a.y=5", "b.w=9"]
    (folder / "common" / "maps" / "x.npy").unlink()
    if name == "bazel":
        describe("y")
    assert rebuilt(system) == ["a.n=4", "a.y=5", "b.w=9"]
    assert_settled(system)

    (folder / "a.yaml").write_text("variables: {n: 1}\ntensors: {files: '*.npy'}\n")
    system.describe(
        Description({"a.yaml": ("w.npy", "z.npy"), "b.yaml": ()}, copies={"z.npy": "w.npy"})
    )
    assert rebuilt(system) == ["a.w=1", "a.z=1", "b.w=9"]
