"""The tuned kernels give the reference's bits with every compiler, and refuse the wrong core."""

import numpy as np
import pytest

from paramgen.network.program import InstructionSet
from tests.network import networks, writer
from tests.network.cases import model_of
from tests.network.firmware import CLANG, TARGETS, check_exact, compiled, generate, run_model
from tests.support.platforms import STRICT
from tests.support.tools import need, run

CASES = [
    *[networks.large_filter] * 3,
    networks.large_dense,
    networks.large_add,
    networks.large_pool,
]


@pytest.mark.parametrize(
    ("target", "cc"),
    [
        *((target, "") for target in ("gcc", "m0", "m4", "m55", "rv32", "powerpc")),
        *((target, f"{cc} -O2") for target, cc in CLANG.items()),
        *((target, f"{TARGETS[target].cc} -O0") for target in ("m0", "m4", "m55")),
        ("m0", f"{TARGETS['m0'].cc} -O2"),
        ("m0", f"{TARGETS['m0'].cc} -O2 -ffixed-r9"),
        ("m4", f"{TARGETS['m4'].cc} -Os -mno-unaligned-access -fno-omit-frame-pointer"),
    ],
)
def test_large_layers_are_exact(target, cc, tmp_path):
    need(*cc.split()[:1])
    path = model_of(CASES, 7, tmp_path / "m.tflite", seed=len(target + cc))
    check_exact(path, tmp_path, target, runs=2, cc=cc)


def extremes(w):
    """The largest sums that there are, and a dead channel whose factor rounds to zero."""
    for kind, shape, result, axis in (
        ("FULLY_CONNECTED", (16, 600), (1, 16), 0),
        ("CONV_2D", (6, 1, 1, 600), (1, 1, 5, 6), 0),
        ("DEPTHWISE_CONV_2D", (1, 3, 3, 8), (1, 1, 5, 8), 3),
    ):
        count = shape[axis]
        source = w.as_input(w.tensor("int8", (*result[:-1], shape[-1]), 0.05, 127))
        along_filters = [count if at == axis else 1 for at in range(len(shape))]
        values = np.broadcast_to(np.resize([-128, -128, 127, -128, 127, 127], along_filters), shape)
        scales = np.append(1e-14, w.scale(0.003 * count / values.size, count - 1))
        weights = w.tensor("int8", shape, scales, 0, axis, values)
        bias = w.tensor("int32", (count,), 0.05 * scales, values=[-(2**30), *range(count - 1)])
        table = kind.title().replace("_", "")
        options = {"strideH": 1, "strideW": 1} if len(shape) == 4 else {}
        options |= {"depthMultiplier": 1} if axis else {}
        w.layer(kind, [source, weights, bias], w.tensor("int8", result, 0.06), table, **options)


@pytest.mark.parametrize("target", ["gcc", "m0", "m4", "m55", "rv32"])
def test_extreme_weights_and_inputs_are_exact(target, tmp_path):
    path = model_of([extremes], 1, tmp_path / "m.tflite")
    [shapes] = writer.samples(path, 1)
    inputs = [[np.full_like(like, value) for like in shapes] for value in (-128, 127, 0)]
    found, expected = run_model(path, tmp_path, inputs, target), writer.reference(path, inputs)
    assert [[a.tolist() for a in run] for run in found] == [
        [a.tolist() for a in run] for run in expected
    ]
    assert all(len(np.unique(output)) > 3 for output in found[0])


@pytest.mark.parametrize("target", ["gcc", "m4", "m55"])
def test_no_constants_can_make_them_misbehave(target, tmp_path):
    random, path = np.random.RandomState(0), model_of(CASES, 6, tmp_path / "m.tflite")

    def alter(elements):
        return np.frombuffer(random.bytes(elements.nbytes), elements.dtype)

    inputs = writer.samples(path, 1)
    [found] = run_model(path, tmp_path, inputs, target, emit="c", alter=alter)
    assert np.mean(list(map(np.array_equal, found, writer.reference(path, inputs)[0]))) < 0.2


@pytest.mark.parametrize(("target", "core"), [("m4", "m0"), ("m55", "m4"), ("m4", "host")])
def test_code_for_another_core_stops_the_compiler(target, core, tmp_path):
    generate(networks.classifier(tmp_path / "m.tflite"), tmp_path, target)
    said = run(f"{TARGETS[core].cc} -c m.c", tmp_path, status=None)
    assert "this model was generated for a little-endian Arm core with" in said


@pytest.mark.parametrize("target", ["m4", "m55"])
def test_portable_code_is_exact_on_a_core_that_has_more(target, tmp_path):
    path = model_of(CASES, 4, tmp_path / "m.tflite")
    check_exact(path, tmp_path, target, runs=1, instruction_set=InstructionSet.PORTABLE)


def test_each_layout_is_another_schema_and_big_endian_is_portable(tmp_path):
    path = networks.classifier(tmp_path / "m.tflite")
    little, big = (
        {compiled(path, order, each).fingerprint for each in InstructionSet}
        for order in ("little", "big")
    )
    assert len(little) == 3 and big == {compiled(path).fingerprint}


@pytest.mark.parametrize("target", ["m0", "m4", "m55"])
def test_they_are_valid_cpp(target, tmp_path):
    generate(networks.classifier(tmp_path / "m.tflite"), tmp_path, target)
    for cc in TARGETS[target].cc, CLANG[target]:
        need(cc.split()[0])
        run(f"{cc} {STRICT.replace('c99', 'c++11')} -O1 -ffreestanding -x c++ -c m.c", tmp_path)
        assert " T m_run\n" in run("arm-none-eabi-nm m.o", tmp_path)
