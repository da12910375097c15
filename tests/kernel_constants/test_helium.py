"""What keeps CMSIS-NN right on Helium: version checks, other kernels, and kernel sums."""

import re

import numpy as np
import pytest

from tests.kernel_constants.models import Model
from tests.support.tools import ROOT, need, run

STAND_IN = (ROOT / "tests" / "kernel_constants" / "firmware" / "arm_nnfunctions.h").read_text()
M4, M55 = (f"arm-none-eabi-gcc -mcpu=cortex-{c} -mfloat-abi=hard" for c in ("m4", "m55"))
LATER_THAN = {
    5: "arm_fully_connected_per_channel_s8|cmsis_nn_bias_data",
    6: "arm_fully_connected_per_channel_s8",
    7: "nothing so far",
}


def built(project, model, version=7):
    """Builds beside a stand-in header that lacks what later versions of the library brought."""
    need("arm-none-eabi-gcc")
    model.save(project.folder / "m.tflite")
    project.write("tensors: [{file: m.tflite, kernels: cmsis-nn}]").build("m4")
    header = re.sub(rf".*\b({LATER_THAN[version]})\b.*", "", STAND_IN)
    (project.out / "arm_nnfunctions.h").write_text(header)
    return project.out


def kernel(out, compiler):
    (out / "kernel.c").write_text('#include "m.h"\nM_OP0_KERNEL')
    return run(f"{compiler} -E -P kernel.c", out).split()[-1]


@pytest.mark.parametrize("version", [5, 6, 7])
def test_kernel_sums_need_version_7_on_helium(project, version):
    model = Model()
    model.dense((1, 8), 4)
    out = built(project, model, version)
    run(f"{M4} -fsyntax-only m.h", out)
    said = run(f"{M55} -fsyntax-only m.h", out, status=0 if version == 7 else None)
    assert ("needs_cmsis_nn_7_for_kernel_sums" in said) == (version < 7)


@pytest.mark.parametrize("version", [5, 6])
@pytest.mark.parametrize(
    ("layer", "file"),
    [
        (lambda model: model.conv((1, 5, 5, 4), (2, 3, 3, 2)), "m.h"),
        (lambda model: model.pool("MAX", (2, 4, 4, 2), (2, 2)), "m.h"),
        (lambda model: model.dense((1, 6), 4, per_channel=False, zero=1), "m.c"),
    ],
)
def test_some_layers_need_version_6_on_every_core(project, layer, file, version):
    layer(model := Model())
    said = run(f"{M4} -fsyntax-only {file}", built(project, model, version), int(version < 6))
    assert ("needs_cmsis_nn_6" in said) == (version < 6)


def test_a_strided_row_avoids_the_wrapper_on_helium(project):
    model = Model()
    model.conv((1, 1, 12, 4), (2, 1, 3, 4), stride=(1, 2))
    out = built(project, model)
    assert (kernel(out, M4), kernel(out, M55)) == (
        "arm_convolve_wrapper_s8",
        "PARAMGEN_CONVOLVE_S8",
    )


@pytest.mark.parametrize(
    ("channels", "named"), [(4, "arm_depthwise_conv_s4"), (3, "no_int4_kernel")]
)
def test_int4_depthwise_avoids_the_wrapper_on_helium(project, channels, named):
    model = Model()
    model.conv((1, 5, 5, channels), (1, 3, 3, channels), depthwise=True, weights="int4")
    out = built(project, model)
    assert kernel(out, M4) == "arm_depthwise_conv_wrapper_s4" and named in kernel(out, M55)


@pytest.mark.parametrize("axis", [", axis: 1", ""])
def test_kernel_sums_of_a_float_checkpoint(project, axis):
    rng = np.random.default_rng(0)
    manifest = f"""
tensors:
  - {{file: w.npy, dtype: int8, quantize: {{scheme: symmetric{axis}}}, layout: io -> oi}}
  - file: b.npy
    dtype: int32
    quantize: {{bias_of: w, input_scale: 0.1}}
    kernel_sums: {{input_zero_point: -7}}
"""
    tensors = project.write(manifest, w=rng.normal(size=(5, 5)), b=rng.normal(size=5)).load()
    weights, bias, sums = (tensors[n].array().astype(int) for n in ("w", "b", "b.kernel_sums"))
    inputs = rng.integers(-128, 128, 5)
    assert (weights @ inputs + sums).tolist() == (weights @ (inputs + 7) + bias).tolist()
    project.write(manifest.replace("dtype: int8", "dtype: int16"))
    assert "needs plain int8 weights" in project.error()
