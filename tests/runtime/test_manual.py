"""The snippets of the pages on the C API and on packs, compiled and run."""

import re

import pytest

import paramgen
from tests.packs.packs import FIXTURE, STATUSES
from tests.support.docs import blocks, check_transcript
from tests.support.tools import ROOT, need, run

API, PACKS, FORMAT = "docs/c-api.md", "docs/packs.md", "docs/pack-format.md"
START = """#include <string.h>
#include "console.h"
#include "m.h"
#define assert CHECK
"""


def program(snippets, before=""):
    body = "".join("{" + snippet.replace('#include "kws.h"', "") + "}" for snippet in snippets)
    main = f'int main(void) {{ console_open(); {body} puts("ok"); return console_close(); }}'
    return START + before + main


@pytest.mark.parametrize("platform", ["gcc", "m4", "avr"])
def test_the_c_snippets_hold(project, platform):
    (project.folder / "kws.tflite").write_bytes(b"model")
    project.write("name: kws\n" + blocks(API, "yaml")[0])
    snippets = blocks(API, "c")
    if platform == "avr":  # the two that take no pointer to flash
        snippets = snippets[1::2]
    assert project.run(program(snippets), platform).split()[-1] == "ok"


def test_the_cpp_snippet_holds(project):
    need("g++")
    (project.folder / "kws.tflite").write_bytes(b"model")
    objects = project.write("name: kws\n" + blocks(API, "yaml")[0]).compile()
    (project.folder / "main.cc").write_text(program(blocks(API, "cpp")))
    run(["g++", "-no-pie", "-Iout", f"-I{ROOT}/tests/support", "main.cc", *objects], project.folder)
    assert run("./a.out", project.folder) == "ok\n"


def test_a_pack_is_written_and_opened_both_ways(project):
    need("arm-none-eabi-gcc")
    manifest = blocks(PACKS, "yaml")[0]
    (project.folder / "kws.yaml").write_text(manifest)
    check_transcript(blocks(PACKS, "console")[0], project.folder)
    pack = ",".join(map(str, (project.folder / "kws.pack").read_bytes()))
    board = f"""static unsigned char flash[999] __attribute__((aligned(16))) = {{{pack}}};
#define PACK_OFFSET 0
#define PACK_SIZE sizeof flash
#define spi_flash_read(chip, at, dst, n) !memcpy(dst, (char *)chip + at, n)
"""
    body = """paramgen_table spi; paramgen_tensor t; float last;
CHECK(*PARAMGEN_FIND_AS(choose_weights(flash, sizeof flash), "fc.bias", FLOAT32, 2) == 0.125f);
CHECK(choose_weights(flash, sizeof flash) != &kws_tensors);
CHECK(choose_weights(flash, 130) == &kws_tensors);
CHECK(!open_spi(&spi, flash) && !paramgen_find(&spi, "fc.bias", &t) && !t.data);
CHECK(!paramgen_read_floats(&t, 1, &last, 1) && last == -8);"""
    functions = "".join(blocks(PACKS, "c")).replace('#include "kws.h"', "")
    project.write(f"name: kws\n{manifest}")
    assert project.run(program([body], board + functions), "m4").split()[-1] == "ok"


@pytest.mark.parametrize("order", ["little", "big"])
def test_the_specified_hash_finds_each_name(order):
    scope = {}
    exec(blocks(FORMAT, "python")[0], scope)
    pack = (FIXTURE / f"v1-{order}.pack").read_bytes()
    names = paramgen.load(FIXTURE / "v1.yaml", order)
    assert [scope["candidate_row"](pack, name) for name in names] == list(range(6))


def test_every_function_and_status_is_in_the_manual():
    header = (ROOT / "paramgen" / "runtime" / "paramgen.h").read_text()
    manual = (ROOT / API).read_text() + (ROOT / PACKS).read_text()
    functions = set(re.findall(r"\b(paramgen_\w*[a-z])\(", header))
    behind_macros = {"paramgen_data", "paramgen_find_data"}
    names = [*(functions - behind_macros), *(f"PARAMGEN_{status}" for status in STATUSES)]
    assert not [name for name in names if name not in manual]
