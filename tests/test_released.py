"""What release 0.1.0 made still works, and its firmware takes today's packs.

That release is taken from this repository's history.
"""

import subprocess
import sys

import pytest

import paramgen
from tests.packs.packs import FIXTURE, write_rich
from tests.support.tools import ROOT, need, run

RELEASE = "2571300"
OPENS_A_PACK = """
#include <stdio.h>
#include "m.h"

static _Alignas(4096) unsigned char flash[1 << 20];

int main(int argc, char **argv)
{
    paramgen_table table;
    paramgen_tensor tensor;
    const size_t size = fread(flash, 1, sizeof flash, fopen(argv[argc - 1], "rb"));
    if (paramgen_open(&table, flash, size, M_TENSORS_SCHEMA)) return 1;
    if (paramgen_check_pack(&table)) return 2;
    for (uint32_t id = 0; paramgen_get(&table, id, &tensor) == PARAMGEN_OK; id++) {
        if (paramgen_check(&tensor)) return 3;
        printf("%u\\n", (unsigned)tensor.nbytes);
    }
    return 0;
}
"""


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """Runs that release's command line."""
    need("git", "tar")
    folder = tmp_path_factory.mktemp("released")
    files = subprocess.run(["git", "archive", RELEASE, "paramgen"], cwd=ROOT, capture_output=True)
    if files.returncode:
        pytest.skip("this checkout lacks the history back to release 0.1.0")
    subprocess.run(["tar", "-x"], input=files.stdout, cwd=folder, check=True)

    def command(*words):
        return run([sys.executable, "-m", "paramgen", *words], folder)

    assert command("--version").split() == ["paramgen", "0.1.0"]
    return command


@pytest.mark.parametrize("order", ["little", "big"])
def test_an_old_manifest_gives_its_old_pack_to_the_byte(tmp_path, order):
    paramgen.pack(FIXTURE / "v1.yaml", tmp_path / "new.pack", order, label="version 1")
    assert (tmp_path / "new.pack").read_bytes() == (FIXTURE / f"v1-{order}.pack").read_bytes()


def test_each_releases_firmware_opens_the_others_pack(project, released):
    write_rich(project)
    folder, manifest = project.folder, project.manifest
    (folder / "main.c").write_text(OPENS_A_PACK)
    released("build", manifest, "-o", folder / "old")
    released("pack", manifest, "-o", folder / "old.pack")
    paramgen.build(manifest, folder / "new")
    paramgen.pack(manifest, folder / "new.pack")
    sizes = [str(tensor.nbytes) for tensor in project.load().values()]
    for firmware, pack in ("old", "new"), ("new", "old"):
        sources = " ".join(f"{firmware}/{name}" for name in ("m.c", "m_data.o", "paramgen.c"))
        run(f"gcc -I{firmware} main.c {sources} -o firmware", folder)
        assert run(f"./firmware {pack}.pack", folder).split() == sizes


def test_an_old_report_can_be_compared_against(project, released):
    write_rich(project)
    (project.folder / "old.json").write_text(released("report", project.manifest, "--json"))
    today = [sys.executable, "-m", "paramgen", "report", "m.yaml", "--against", "old.json"]
    assert "Nothing changed" in run(today, project.folder)
