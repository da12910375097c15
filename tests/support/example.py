"""The example project, and what it must print by an independent reference."""

import re
import shutil

import numpy as np

from tests.support.tools import ROOT

EXAMPLE = ROOT / "example_project"
_GREATEST = {"host": None, "m4": 127, "rv32": 7}  # of the integers that each target's weights use


def copy_example(folder):
    """A clean copy at `folder`, which must not exist yet."""
    made = ("build", "bazel-*", ".sconsign.dblite", "user.bazelrc", "*.lock", "__pycache__")
    return shutil.copytree(EXAMPLE, folder, ignore=shutil.ignore_patterns(*made))


def numpy_predictions(target, weights=EXAMPLE / "digits.npz"):
    """A digit for each sample, as one string, with the weights quantised as for that target."""
    tensors, greatest = dict(np.load(weights)), _GREATEST[target]

    def dense(layer, inputs):
        weight = tensors[f"{layer}.weight"].astype(np.float64)
        if greatest:
            scale = np.abs(weight).max(axis=1, keepdims=True) / greatest
            weight = np.round(weight / scale) * scale
        return inputs @ weight.T + tensors[f"{layer}.bias"]

    pixels = np.load(EXAMPLE / "samples.npz")["images"] / 16
    scores = dense("output", np.maximum(dense("hidden", pixels), 0))
    return "".join(map(str, scores.argmax(axis=1)))


def printed_predictions(output):
    """The predictions of each run of the firmware in this output."""
    return re.findall(r"^predictions: (\d+)", output, re.M)
