"""The `model` key, through real manifests, compilers and linkers."""

import re
import sys

import pytest

import paramgen
from tests.model.models import classifier, program, transposition
from tests.network import cases
from tests.network.writer import RELU6
from tests.support.platforms import PLATFORMS
from tests.support.tools import run

MODEL = "model: {file: m.tflite}\n"
M4 = PLATFORMS["m4"]
OPEN_PACK = """
    static union { long double align; char bytes[1 << 14]; } stored;
    static paramgen_table pack;
    const size_t size = fread(&stored, 1, sizeof stored, fopen("m.pack", "rb"));
    const paramgen_status opened = paramgen_open(&pack, &stored, size, M_TENSORS_SCHEMA);
    if (opened) return puts(opened == PARAMGEN_WRONG_SCHEMA ? "wrong schema" : "refused"), 0;
"""


@pytest.fixture
def model(project):
    return classifier(project.folder / "m.tflite")


def schema(project, platform="gcc"):
    return re.search(r"_SCHEMA (\w+)", (project.build(platform).out / "m.h").read_text())[1]


@pytest.mark.parametrize(
    ("emit", "lookup", "platform"),
    [
        ("object", "name", "m4"),
        ("c", "id", "gcc"),
        ("asm", "none", "gcc"),
        ("llvm", "name", "clang"),
    ],
)
def test_each_emitter_and_lookup_runs_it_beside_tensors(project, model, emit, lookup, platform):
    project.write(f"{MODEL}lookup: {lookup}\ntensors: [{{name: g, values: [7], dtype: int8}}]")
    main, expected = program(model, before="if (m_g[0] != 7) return 1;")
    assert project.run(main, platform, emit=emit).endswith(expected)


def test_its_weights_go_to_its_section_and_verify_checks_them(project, model):
    project.write("model: {file: m.tflite, section: .qspi}\nbudget: {.qspi: 4 KiB, ram: 4 KiB}")
    main, expected = program(model)
    image = project.link(main, "m4")
    assert M4.execute(image).endswith(expected)
    assert re.search(
        r"^21\w+ . m_model_int8$", run(["arm-none-eabi-nm", image], project.folder), re.M
    )
    verify = ["paramgen", "verify", "m.yaml", image, "--cc", *M4.words]
    assert "verified" in run(verify, project.folder)
    classifier(model, training=1)
    assert "model.int8" in run(verify, project.folder, 1)


@pytest.mark.parametrize("platform", ["gcc", "m4"])
@pytest.mark.parametrize("packs", ["none", "fallback"])
@pytest.mark.parametrize("case", [cases.convolution, cases.stream])
def test_the_ram_budget_counts_exactly_the_two_types(project, platform, packs, case):
    cases.model_of([case], 1, project.folder / "m.tflite")
    main = """#include <stdio.h>
        #include "m.h"
        int main(void) { return printf("%d", (int)(sizeof(m_state) + sizeof(m_arena))) < 0; }"""
    manifest = f"{MODEL}packs: {packs}\nbudget: {{ram: %d}}"
    needed = int(project.write(manifest % 2**20).run(main, platform).split()[-1])
    project.write(manifest % needed).build(platform)
    project.out = project.folder / "refused"
    message = project.write(manifest % (needed - 1)).error(platform)
    assert message.startswith(f"m.yaml:3:15: error: the model needs {needed:,} bytes of RAM")


@pytest.mark.parametrize("packs", ["fallback", "only"])
def test_old_firmware_runs_a_retrained_pack_and_refuses_another_graph(project, model, packs):
    project.write(f"{MODEL}packs: {packs}\ntensors: [{{name: g, values: [7], dtype: int8}}]")
    main, linked = program(model, "m_init_from(&state, &arena, &pack)", OPEN_PACK)
    image, header = project.link(main), (project.out / "m.h").read_text()
    assert ("m_init(" in header) == (packs == "fallback")
    if packs == "fallback":
        image = image.rename(project.folder / "old.exe")
        assert project.run(program(model)[0]) == linked

    expected = program(classifier(model, training=1))[1]
    assert expected != linked and (project.build().out / "m.h").read_text() == header
    paramgen.pack(project.manifest, project.folder / "m.pack")
    assert run([image], project.folder) == expected
    classifier(model, filters=5)
    paramgen.pack(project.manifest, project.folder / "m.pack")
    assert run([image], project.folder) == "wrong schema\n"


def test_the_schema_follows_the_graph_and_the_layout_but_not_the_values(project, model):
    first = schema(project.write(f"{MODEL}packs: only"))
    classifier(model, training=2, activation=RELU6)
    assert schema(project) == first
    classifier(model, filters=5)
    assert schema(project) != first

    # Two processors may share a schema only if they also share every byte of the pack.
    packs = {}
    for platform in "m0", "m4", "rv32", "powerpc":
        paramgen.pack(project.manifest, project.folder / "m.pack", cc=PLATFORMS[platform].words)
        content = (project.folder / "m.pack").read_bytes()
        assert packs.setdefault(schema(project, platform), content) == content
    assert len(packs) > 2  # The M4 has a layout of its own, and PowerPC a byte order.


def test_a_pack_is_refused_without_the_targets_facts(project, model):
    project.write(f"{MODEL}packs: only\ntargets: {{b: {{toolchain: absent, byteorder: little}}}}")
    for cc, message in (
        ([], "cannot be asked which"),
        (["gcc"], "cannot be asked for its processor"),
    ):
        with pytest.raises(paramgen.Error, match=message):
            paramgen.pack(project.manifest, project.folder / "m.pack", cc=cc)
    assert not (project.folder / "m.pack").exists()


@pytest.mark.parametrize("emit", ["object", "c", "asm"])
@pytest.mark.parametrize("packs", ["none", "fallback"])
def test_a_model_with_no_constants_builds_runs_and_reports(project, emit, packs):
    transposition(project.folder / "m.tflite")
    main = """#include "m.h"
        static m_state state;
        static m_arena arena;
        int main(void)
        {
            if (m_init(&state, &arena)) return 1;
            for (int i = 0; i < M_INPUT0_SIZE; i++) m_input0(&state)[i] = (float)i;
            return m_run(&state) || m_output0(&state)[1] != 3;
        }"""
    project.write(f"{MODEL}packs: {packs}").run(main, emit=emit)
    if emit == "object":
        assert "TRANSPOSE" in run("paramgen report m.yaml", project.folder)
        run("paramgen report m.yaml --html m.html", project.folder)
        run("paramgen pack m.yaml -o m.pack", project.folder)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("tensors: [{name: run, values: [1], dtype: int8}]", "both need the C name m_run"),
        ("tensors: [{name: input0, values: [1], dtype: int8}]", "both need the C name"),
        ("tensors: [{name: model.int8, values: [1], dtype: int8}]", "two tensors are named"),
        ("tensors: [{name: a, values: [1], dtype: int8, symbol: pg_dense}]", "would be pg_dense"),
        ("overrides: [{select: '*', dtype: float16}]", "which `model` worked out together"),
        ("overrides: [{select: model.int8, reshape: [1, -1]}]", "which `model` worked out"),
        ("budget: {ram: {size: 1 KiB, origin: 0}}", "has no `origin`"),
    ],
)
def test_what_would_break_the_model_is_refused(project, model, more, message):
    assert message in project.write(MODEL + more).error()


def test_an_override_may_place_and_name_its_constants(project, model):
    override = "{select: model.int8, section: .qspi, align: 1, symbol: kept_weights}"
    main, expected = program(model)
    assert project.write(f"{MODEL}overrides: [{override}]").run(main, "m4").endswith(expected)
    assert "kept_weights" in (project.out / "m.h").read_text()


def test_avr_is_refused(project, model):
    assert "`model` is not available on AVR" in project.write(MODEL).error("avr")


def test_a_manifest_with_no_model_imports_none_of_it(project):
    project.write("tensors: [{name: g, values: [7], dtype: int8}]")
    script = """if 1:
        import sys
        from paramgen.cli import main
        for command in "build -o out", "pack -o p", "report", "init --format raw":
            assert main([*command.split(), "m.yaml"]) == 0
        words = "network", "emit.model", "running", "cmsis", "t_model", "audit.layers"
        print([name for name in sys.modules if any(word in name for word in words)])"""
    assert run([sys.executable, "-c", script], project.folder).endswith("\n[]\n")
