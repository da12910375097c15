"""Every kind of node, on random shapes and options, gives ONNX Runtime's values."""

import math
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from bench import floats
from paramgen.network import kernels
from paramgen.network.program import InstructionSet
from tests.network.firmware import TARGETS
from tests.network.floats import cases
from tests.network.floats.cases import EVERY_CASE, FAMILIES, Writer, model_of
from tests.network.floats.running import (
    check,
    compiled,
    kinds,
    misses,
    reference,
    run_model,
    samples,
)
from tests.support.tools import need, run


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_under_the_sanitizers(family, tmp_path):
    check(model_of(FAMILIES[family], 25, tmp_path / "m.onnx", opset=21), tmp_path, "gcc")


@pytest.mark.parametrize(
    ("target", "opset"),
    [("clang", 8), ("m0", 9), ("m4", 10), ("m55", 11), ("rv32", 13), ("powerpc", 18)],
)
def test_every_case_on_each_target_and_in_old_opsets(target, opset, tmp_path):
    check(model_of(EVERY_CASE, 3, tmp_path / "m.onnx", seed=opset, opset=opset), tmp_path, target)


@pytest.mark.parametrize("target", ["gcc", "m4", "powerpc"])
def test_float16_weights_give_what_their_values_would(target, tmp_path):
    w = Writer(3)
    for case in (cases.gemm, cases.recurrent, cases.matrix_product, cases.unflattened) * 4:
        case(w)
    for filters in range(1, 17):  # Nothing after these scales their weights.
        for groups, depth, each in (1, 3, filters), (filters, 1, 1), (3, 3, filters):
            source = w.input([1, groups * depth, 4, 5])
            w.node("Conv", source, w.weights(groups * each, depth, 3, 3), group=groups)
    w.node("MatMul", w.input([1, 9]), w.constant(w.values.uniform(-5e-5, 5e-5, (9, 9)), "f4"))
    for tensor in w.graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT:
            rounded = numpy_helper.to_array(tensor).astype("f2").astype("f4")
            tensor.CopyFrom(numpy_helper.from_array(rounded, tensor.name))
    path = w.save(tmp_path / "m.onnx")
    inputs = samples(compiled(path))
    expected, found = (
        reference(path, inputs),
        run_model(path, tmp_path, inputs, target, "dtype: float16"),
    )
    assert not misses(expected, found, tolerance=2e-3)
    assert not misses(*([run[-49:] for run in side] for side in (expected, found)))
    assert "PG_HALF_WEIGHTS);" in (tmp_path / "m.c").read_text()


def network(w, channels=3):
    """A residual block, a join and a classifier, as PyTorch would export them."""
    x = w.input(["batch", channels, 8, 8])
    x = w.node("Relu", cases.batch_norm(w, w.node("Conv", x, w.weights(8, channels, 3, 3)), 8))
    y = w.node("Conv", x, w.weights(8, 1, 3, 3), w.weights(8), group=8, pads=[1] * 4)
    y = w.node("Relu", w.node("Add", x, y))
    x = w.node("MaxPool", w.node("Concat", x, y, axis=1), kernel_shape=[2, 2], strides=[2, 2])
    x = w.node("Sigmoid", w.node("Flatten", x))
    return w.node("Gemm", x, w.weights(5, 144), w.weights(5), transB=1)


@pytest.mark.parametrize(("channels", "first"), [(1, []), (3, ["TRANSPOSE"])])
def test_only_an_input_pays_for_a_transpose(channels, first, tmp_path):
    network(w := Writer(), channels)
    rest = "CONV_2D DEPTHWISE_CONV_2D ADD CONCATENATION MAX_POOL_2D LOGISTIC FULLY_CONNECTED"
    assert kinds(check(w.save(tmp_path / "m.onnx"), tmp_path)) == first + rest.split()


def test_a_dense_layer_gives_an_image_with_its_channels_last(tmp_path):
    program = compiled(model_of([cases.unflattened], 1, tmp_path / "m.onnx"))
    assert kinds(program) == ["FULLY_CONNECTED", "TANH", "CONV_2D"]


def test_weights_that_many_nodes_use_are_stored_once(tmp_path):
    w = Writer()
    state, weights = w.input([1, 64]), w.weights(64, 64)
    for _ in range(10):
        state = w.node("Tanh", w.node("MatMul", state, weights))
    assert sum(tensor.count for tensor in compiled(w.save(tmp_path / "m.onnx")).constants) < 5000


def test_retraining_keeps_the_program(tmp_path):
    first, second = (
        compiled(model_of(EVERY_CASE, 2, tmp_path / "m.onnx", training=n)) for n in (0, 1)
    )
    assert first.fingerprint == second.fingerprint


def test_the_kernels_are_strict_c_plus_plus_and_need_no_library(tmp_path):
    need("clang++", "arm-none-eabi-nm")
    check(model_of(EVERY_CASE, 2, tmp_path / "m.onnx", seed=5), tmp_path, "m4")
    needed = set(run("arm-none-eabi-nm -u m.o", tmp_path).split()[1::2])
    assert {name for name in needed if not name.startswith("m_")} <= {"memcpy", "memset"}
    for flags in "", "--target=thumbv7em-none-eabihf -mcpu=cortex-m4 -ffreestanding":
        run(f"clang++ -x c++ {flags} -O1 -Wall -Wextra -Wpedantic -Werror -c m.c", tmp_path)


@pytest.mark.parametrize(
    "cc",
    [
        "arm-none-eabi-gcc -O0",
        "arm-none-eabi-gcc -Og -ffixed-r9 -fno-omit-frame-pointer",
        "clang --target=thumbv7em-none-eabihf -ffreestanding -fshort-enums -O2",
    ],
)
def test_the_assembly_gives_the_bits_of_the_plain_c(cc, tmp_path):
    need(cc.split()[0])
    path, m4 = model_of(cases.WEIGHTED, 3, tmp_path / "m.onnx"), TARGETS["m4"]
    run_model(path, tmp_path, samples(compiled(path)), "m4", "dtype: float16")
    core, printed = "-mthumb -mcpu=cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16", []
    for flags in "", "-DPG_NO_ASSEMBLY":
        run(f"{cc} {core} {flags} -ffp-contract=off -c m.c", tmp_path)
        run(f"{m4.cc} main.c m.o m_data.o {m4.link} -o image.exe", tmp_path)
        run(["sh", "-c", f"{m4.runner} image.exe > printed.txt"], tmp_path)
        printed.append((tmp_path / "printed.txt").read_text())
    assert printed[0] == printed[1] and len(printed[0]) > 1000


@pytest.mark.parametrize("core", InstructionSet)
def test_all_the_kernels_can_share_one_file(core, tmp_path):
    """A model may mix integer and float layers, so no two kernels may use one name."""
    need("arm-none-eabi-gcc")
    names = [path.stem for path in Path(kernels.FOLDER).glob("*.c")]
    (tmp_path / "all.c").write_text(
        f"{kernels.source(names)}\n{kernels.microkernels(names, core)}\n"
    )
    flags = "-mcpu=cortex-m55" if core.name == "HELIUM" else "-mcpu=cortex-m4 -mfpu=fpv4-sp-d16"
    flags += " -mfloat-abi=hard -O2 -Werror -fsyntax-only"
    assert not run(f"arm-none-eabi-gcc {flags} all.c", tmp_path)


def test_functions_keep_their_special_values(tmp_path):
    w = Writer()
    source = w.input([12])
    for kind in "Exp", "Log", "Sqrt", "Tanh", "Erf", "Floor", "Round", "Softplus", "Reciprocal":
        w.listed("Split", w.node(kind, source), split=[1] * 12, outputs=12)
    values = [0, 1e-42, 1e-35, -1, 2.5, 88, 89, -200, 3e38, np.inf, -np.inf, np.nan]
    inputs, path = [[np.array(values, "f4")]], w.save(tmp_path / "m.onnx")
    x = np.array(values, "f4").astype("f8")
    with np.errstate(all="ignore"):
        erf = np.vectorize(math.erf)
        results = np.exp(x), np.log(x), np.sqrt(x), np.tanh(x), erf(x), np.floor(x), np.rint(x)
        expected = np.concatenate([*results, np.logaddexp(x, 0), 1 / x]).astype("f4")
    found = np.concatenate(run_model(path, tmp_path, inputs, "gcc")[0])
    np.testing.assert_allclose(found, expected, rtol=2e-6, atol=1e-44)


def test_branches_on_shapes_and_local_functions_are_read_in_place(tmp_path):
    text = """
        <ir_version: 10, opset_import: ["": 18, "mine": 1]>
        model (float[N, 4] x) => (float[N, 4] y) {
            size = Size(x)
            four = Constant <value_int = 4> ()
            fits = Equal(size, four)
            y = If(fits) <
                then_branch = yes () => (float[N, 4] a) { a = mine.Twice <slope = 0.25> (x) },
                else_branch = no () => (float[N, 4] b) { b = Sin(x) }>
        }
        <domain: "mine", opset_import: ["": 18]>
        Twice <slope> (x) => (y) {
            t = LeakyRelu <alpha: float = @slope> (x)
            y = Add(t, t)
        }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "m.onnx")
    assert kinds(check(tmp_path / "m.onnx", tmp_path)) == ["LEAKY_RELU", "ADD"]


def test_nodes_that_the_standard_defines_by_others(tmp_path):
    w = Writer(opset=23)
    for options in {}, {"is_causal": 1, "scale": 0.3}:
        w.node("Attention", *(w.scrambled([1, 2, 5, 4]) for _ in range(3)), **options)
    w.node("RotaryEmbedding", w.input([1, 2, 5, 4]), w.weights(1, 5, 2), w.weights(1, 5, 2))
    w.node("MeanVarianceNormalization", w.scrambled([2, 3, 4, 5]))
    check(w.save(tmp_path / "m.onnx"), tmp_path)


def test_a_float_layer_takes_at_most_three_instructions_a_multiply_add(tmp_path):
    TARGETS["m4"].require()
    assert max(floats.per_multiply_add(name, tmp_path, "-Os") for name in floats.LAYERS) <= 3


def test_a_scikit_learn_classifier_gives_its_label_and_its_probabilities(tmp_path):
    w, ml = Writer(), {"domain": "ai.onnx.ml"}
    x = w.node("Scaler", w.input([None, 3]), offset=[1.0, 0, 2], scale=[2.0, 1, 0.5], **ml)
    shares = w.node("Softmax", w.node("Add", w.node("MatMul", x, w.weights(3, 4)), w.weights(1, 4)))
    classes, best = w.constant([3, 5, 7, 9], "i4"), w.node("ArgMax", shares, axis=1)
    label = w.node(
        "Reshape", w.node("ArrayFeatureExtractor", classes, best, **ml), w.integers([-1])
    )
    w.node("Cast", label, to=onnx.TensorProto.INT64)
    w.node("ZipMap", shares, classlabels_int64s=[3, 5, 7, 9], **ml)
    check(w.save(tmp_path / "m.onnx"), tmp_path, runs=12)
