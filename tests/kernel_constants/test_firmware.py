"""Firmware that is given only paramgen's output computes what TensorFlow Lite Micro does."""

import json
import shlex
from pathlib import Path

import numpy as np
import pytest

from tests.kernel_constants import cases, network
from tests.kernel_constants.models import RELU, Model
from tests.support.docs import blocks
from tests.support.platforms import PLATFORMS
from tests.support.tools import need, run

FIRMWARE = shlex.quote(str(Path(__file__).with_name("firmware")))
STRICT = f"-I{FIRMWARE} -Wall -Wextra -Wpedantic -Wcast-qual -Werror"
LOOPS = f"{FIRMWARE}/loops.c -lm"
TFLM = json.loads(cases.RECORD.read_text())


def printed(project, main, platform="m4"):
    return network.numbers(project.run(main, platform, flags=f"-std=c99 {STRICT}", link=LOOPS))


def main_for(project, model, samples):
    """Builds a model with an array for each input, and gives a program that runs its layers."""
    np.savez(project.folder / "x.npz", **{f"x{index}": each for index, each in enumerate(samples)})
    project.write(f"name: net\ntensors: [{{file: '{model}', kernels: cmsis-nn}}, {{file: x.npz}}]")
    return network.main_for((project.build().out / "m.h").read_text())


def test_mlperf_tiny_runs_bit_for_bit_on_a_cortex_m4(project, corpus):
    words, sounds = cases.words(corpus), cases.sounds()
    project.write(
        f"""
name: tiny
lookup: none
tensors:
  - {{file: '{corpus}/tflite/kws_ref_model.tflite', kernels: cmsis-nn, rename: {{'*': kws.*}}}}
  - {{file: '{corpus}/tflite/ad01_int8.tflite', kernels: cmsis-nn, rename: {{'*': ad.*}}}}
  - file: words.npy
  - file: sounds.npy
""",
        words=words,
        sounds=sounds,
    )
    lines = printed(project, '#include "mlperf.c"\n')
    spotted, reconstructed = lines[: 2 * len(words)], lines[2 * len(words) :]
    assert spotted[::2] == TFLM["kws logits"]
    assert np.abs(np.subtract(spotted[1::2], TFLM["kws softmax"])).max() <= 1
    assert list(map(cases.checksum, reconstructed)) == TFLM["ad01"]


def test_a_real_16x8_convolution_gives_its_published_output(project, corpus):
    given, golden = (
        np.loadtxt(corpus / f"text/seanet_conv0_{name}_int16.csv", np.int16, delimiter=",")
        for name in ("input0", "golden")
    )
    main = main_for(project, corpus / "tflite/seanet_conv0_int16.tflite", [given])
    assert printed(project, main) == [golden.tolist()]


@pytest.mark.parametrize("platform", ["m4", "powerpc"])
def test_every_kind_of_layer_gives_tflms_output(project, platform):
    model, names = cases.every_layer()
    main = main_for(project, model.save(project.folder / "m.tflite"), model.samples())
    outputs = dict(zip(names, printed(project, main, platform), strict=True))
    for name in [name for name in names if "softmax" in name]:  # loops.c does it in floating point
        assert np.abs(np.subtract(outputs.pop(name), TFLM[name])).max() <= 1, name
    assert {name: cases.checksum(values) for name, values in outputs.items()} == {
        name: TFLM[name] for name in outputs
    }


@pytest.mark.parametrize("compiler", ["g++ -x c++ -std=c++11", "clang -x c++", "clang -std=c99"])
def test_the_initialisers_are_clean_for_other_compilers(project, compiler):
    need(compiler.split()[0])
    model, _ = cases.every_layer()
    main = main_for(project, model.save(project.folder / "m.tflite"), model.samples())
    (project.folder / "main.c").write_text(main)
    assert run(f"{compiler} {STRICT} -Wconversion -Iout -fsyntax-only main.c", project.folder) == ""


def test_retraining_leaves_the_header_as_it_was(project):
    project.write("tensors: [{file: m.tflite, kernels: cmsis-nn}]")
    builds = []
    for seed in range(2):
        model = Model(seed)
        model.conv((1, 5, 5, 2), (3, 3, 3, 2), function=RELU)
        model.dense((1, 6), 4, per_channel=False, zero=seed)
        model.add((4,), function=RELU)
        model.pool("AVERAGE", (1, 4, 4, 2), (2, 2), function=RELU)
        model.softmax((1, 4), about=0.01 * 10**seed)
        model.save(project.folder / "m.tflite")
        project.build()
        builds.append([(project.out / name).read_bytes() for name in ("m.h", "m_data.o")])
    assert builds[0][0] == builds[1][0]
    assert builds[0][1] != builds[1][1]


def test_the_build_and_the_header_name_a_layer_that_is_not_served(project):
    model = Model()
    model.operator("TANH", [model.dense((1, 4), 2)], model.activation("int8", (1, 2)))
    model.save(project.folder / "m.tflite")
    project.write("tensors: [{file: m.tflite, kernels: cmsis-nn}]")
    assert "op1 (TANH) is not served" in run("paramgen build m.yaml -o out", project.folder)
    assert "op1 (TANH) is not served" in (project.out / "m.h").read_text()


def test_the_docs_take_a_model_to_a_call(tmp_path):
    m4, model = PLATFORMS["m4"].require(), cases.documented()
    model.save(tmp_path / "kws.tflite")
    (tmp_path / "kws.yaml").write_text(blocks("docs/cmsis-nn.md", "yaml")[0])
    (tmp_path / "documented.h").write_text("\n".join(blocks("docs/cmsis-nn.md", "c")))
    first, *_, last = (", ".join(map(str, each.ravel())) for each in model.samples())
    inputs = f"static const int8_t features[] = {{{first}}}, pooled[] = {{{last}}};\n"
    (tmp_path / "inputs.h").write_text(inputs)
    run(blocks("docs/cmsis-nn.md", "sh")[0], tmp_path)
    run(
        f"arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -std=c99 {STRICT} -I. -Ibuild {m4.link} "
        f"{FIRMWARE}/recipe.c build/kws_data.o {LOOPS} -o image.elf",
        tmp_path,
    )
    lines = network.numbers(m4.execute(tmp_path / "image.elf"))
    assert list(map(cases.checksum, lines)) == TFLM["documented"]
