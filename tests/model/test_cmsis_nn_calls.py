"""`kernels: cmsis-nn` under `model`, against the stand-in for the library."""

import json
import shlex

import numpy as np
import pytest

import paramgen
from tests.model.cmsis import wrong_outputs
from tests.model.models import classifier, program, transposition
from tests.network import cases
from tests.network.firmware import TARGETS
from tests.network.writer import VALID, Writer
from tests.support.tools import ROOT, need, run

STAND_IN = ROOT / "tests" / "kernel_constants" / "firmware"
INCLUDE, LOOPS = shlex.quote(f"-I{STAND_IN}"), shlex.quote(f"{STAND_IN}/loops.c")
MANIFEST = "model: {file: m.tflite, kernels: cmsis-nn}\n"


def kernels(project, target):
    command = ["paramgen", "report", "m.yaml", "--json", "--cc", *TARGETS[target].require().words]
    layers = json.loads(run(command, project.folder))["targets"]["host"]["model"]["layers"]
    return [layer["kernels"] for layer in layers]


@pytest.mark.parametrize("target", ["gcc", "m55"])
def test_random_layers_equal_the_interpreters(project, target):
    kinds = cases.convolution, cases.depthwise, cases.dense, cases.pool, cases.arithmetic
    model = cases.model_of([*kinds, cases.stream], 12, project.folder / "m.tflite")
    assert wrong_outputs(model, project.folder, target, STAND_IN, LOOPS) == []
    used = kernels(project, target)
    assert used.count("cmsis-nn") > 36 and "builtin" in used


def test_softmax_gets_the_right_constants(project):
    w = Writer()
    w.layer(
        "SOFTMAX",
        [w.input("int8", (2, 9))],
        w.tensor("int8", (2, 9), 1 / 256, -128),
        "Softmax",
        beta=1.0,
    )
    main, expected = program(w.save(project.folder / "m.tflite"))
    found = project.write(MANIFEST).run(main, flags=INCLUDE, link=f"{LOOPS} -lm")
    errors = np.array(found.split(), int) - np.array(expected.split(), int)
    assert abs(errors).max() <= 1  # The stand-in's softmax is in floating point.
    assert kernels(project, "host") == ["cmsis-nn"]


def test_a_strided_row_is_kept_from_the_library_on_helium_alone(project):
    w = Writer()
    inputs = [w.input("int8", (1, 1, 9, 4)), w.weights((2, 1, 3, 4))]
    result = w.activation("int8", (1, 1, 4, 2))
    w.layer("CONV_2D", inputs, result, "Conv2D", padding=VALID, strideH=1, strideW=2)
    w.layer("ADD", [result, result], w.activation("int8", (1, 1, 4, 2)), "Add")
    w.save(project.folder / "m.tflite")
    project.write(MANIFEST).build("m4")
    assert kernels(project, "m4") == ["cmsis-nn", "cmsis-nn"]
    assert kernels(project, "m55") == ["builtin", "cmsis-nn"]
    compiled = run(f"{TARGETS['m55'].cc} {INCLUDE} -c m.c", project.out, None)
    assert "was not generated for Helium" in compiled


def test_a_library_that_wants_more_scratch_fails_the_run(project):
    main, _ = program(classifier(project.folder / "m.tflite"))
    greedy = f"{LOOPS} -lm -DSCRATCH_BYTES=100000"
    assert (
        run([project.write(MANIFEST).link(main, flags=INCLUDE, link=greedy)], project.folder, 1)
        == ""
    )


def test_it_is_valid_cpp_and_needs_version_7(project):
    need("g++")
    classifier(project.folder / "m.tflite")
    project.write(MANIFEST).build()
    run(f"g++ -x c++ -Wall -Wextra -Wpedantic -Werror {INCLUDE} -c m.c", project.out)
    header = (STAND_IN / "arm_nnfunctions.h").read_text()
    older = header.replace("arm_fully_connected_per_channel_s8", "not_there_yet")
    (project.out / "arm_nnfunctions.h").write_text(older)
    assert "paramgen_needs_cmsis_nn_7" in run("gcc -c m.c", project.out, None)


def test_run_needs_no_library_and_the_schema_is_another(project):
    classifier(project.folder / "m.tflite")
    rows, found, headers = np.arange(72, dtype="i1")[None], [], set()
    for manifest in MANIFEST, MANIFEST.replace("cmsis-nn", "builtin"):
        project.write(f"{manifest}packs: only").build()
        headers.add((project.out / "m.h").read_text().partition("_SCHEMA")[2][:12])
        found.append(paramgen.run(project.manifest, rows)["output0"].tolist())
    assert found[0] == found[1] and len(headers) == 2


def test_it_is_refused_where_it_would_do_nothing_or_be_wrong(project):
    transposition(project.folder / "m.tflite")
    assert "can compute none of its layers" in project.write(MANIFEST).error()
    classifier(project.folder / "m.tflite")
    assert "little-endian" in project.error("powerpc")


def test_a_dense_layers_scales_are_multiplied_in_double_precision(project):
    """In float32, a few of these half a million outputs would be off by one."""
    w = Writer()
    source, weights = w.input("int8", (500, 64)), w.weights((1000, 64), per_channel=False)
    inputs = [source, weights, w.bias("int32", source, weights, 1000)]
    w.layer("FULLY_CONNECTED", inputs, w.activation("int8", (500, 1000)), "FullyConnected")
    model = w.save(project.folder / "m.tflite")
    assert wrong_outputs(model, project.folder, "host", STAND_IN, f"-O2 {LOOPS}") == []
