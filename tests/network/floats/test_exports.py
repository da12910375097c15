"""Whole exports: PyTorch's by both of its exporters, public files, and the pages about them."""

import re
import shutil
import sys
import warnings

import numpy as np
import pytest

from paramgen.network.onnx.nodes import NODES
from paramgen.network.operators import FLOAT_OPERATORS, OPERATORS
from tests.network.floats.running import check, kinds, library
from tests.network.floats.test_qdq import float_layers, quantized
from tests.support.docs import blocks, check_transcript
from tests.support.example import EXAMPLE
from tests.support.platforms import PLATFORMS
from tests.support.tools import ROOT, run

HOW_TO, REFERENCE = "docs/pytorch.md", "docs/onnx.md"


def test_the_how_to_takes_a_module_to_a_cortex_m4(tmp_path):
    library("onnxscript")
    PLATFORMS["m4"].require()
    shutil.copytree(EXAMPLE / "board", tmp_path / "board")
    shutil.copy(EXAMPLE / "samples.npz", tmp_path)
    (net, export, scoring, sconstruct), (main,) = blocks(HOW_TO, "python"), blocks(HOW_TO, "c")
    files = {"net.py": net, "export.py": export, "SConstruct": sconstruct, "main.c": main}
    for name, text in {**files, "digits.yaml": blocks(HOW_TO, "yaml")[0]}.items():
        (tmp_path / name).write_text(text)
    assert len(re.findall(r".+", export + scoring)) <= 15 and len(main.splitlines()) <= 10
    run([sys.executable, "export.py"], tmp_path, env={"OMP_NUM_THREADS": "1"})
    check_transcript(blocks(HOW_TO, "console")[0], tmp_path)
    assert float(run([sys.executable, "-c", scoring], tmp_path).partition("%")[0]) > 95
    printed = run(["sh", "-ec", blocks(HOW_TO, "sh")[0]], tmp_path)
    scores = [float(score) for score in re.findall(r"^\d: (\S+)$", printed, re.M)]
    assert len(scores) == 10 and np.argmax(scores) == 1


def test_the_reference_has_every_node_and_float_operator():
    page, own = (ROOT / REFERENCE).read_text(), set(FLOAT_OPERATORS) - set(OPERATORS)
    in_tflite = own & set(vars(library("tflite").BuiltinOperator))
    assert not [word for word in (*NODES, *in_tflite) if f"`{word}`" not in page]


def module():
    """One of each family of layers, each with an output of its own."""
    torch = library("torch")
    nn, functional = torch.nn, torch.nn.functional

    class Layers(nn.Module):
        def __init__(self):
            super().__init__()
            self.stem = nn.Sequential(
                nn.Conv2d(3, 8, 3, 2, 1, padding_mode="reflect"), nn.BatchNorm2d(8), nn.Hardswish()
            )
            self.up = nn.Sequential(nn.ConvTranspose2d(8, 4, 3, 2, 1, 1), nn.GroupNorm(2, 4))
            self.head = nn.Sequential(nn.AvgPool2d(3, 2, 1), nn.Flatten(), nn.Linear(32, 5))
            self.signal = nn.Conv1d(8, 8, 3, dilation=2, groups=2, padding=2)
            self.lstm = nn.LSTM(8, 6, 2, batch_first=True)
            self.gru = nn.GRU(8, 5, batch_first=True, bidirectional=True)
            self.attention = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)

        def forward(self, x):
            x = self.stem(x)
            wide = functional.interpolate(x, scale_factor=2, mode="bilinear")
            steps = functional.gelu(self.signal(x.view(x.size(0), 8, -1))).transpose(1, 2)
            return (
                torch.cat([self.up(x), wide], 1),
                self.head(x).softmax(1),
                self.lstm(steps)[0][:, -1],
                self.gru(steps)[0].mean(1),
                self.attention(steps),
            )

    torch.manual_seed(0)
    return Layers().eval(), (torch.randn(1, 3, 8, 8),)


@pytest.mark.parametrize(
    "options",
    [{"dynamo": True}, {"dynamo": False, "opset_version": 14, "dynamic_axes": {"x": {0: "N"}}}],
    ids=["torch.export", "TorchScript"],
)
def test_an_export_from_pytorch(options, tmp_path):
    library("onnxscript")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        library("torch").onnx.export(*module(), tmp_path / "m.onnx", input_names=["x"], **options)
    assert {"LSTM_SEQUENCE", "GRU_SEQUENCE"} <= set(kinds(check(tmp_path / "m.onnx", tmp_path)))


def public(name):
    path = ROOT.parent / "shared" / "corpus" / "onnx" / f"{name}.onnx"
    if not path.exists():
        pytest.skip("no public models beside this checkout")
    return path


@pytest.mark.parametrize("name", ["mnist8", "rten_mnist", "micro_kws_m_static_qdq"])
def test_a_public_model_moves_no_activation(name, tmp_path):
    program = check(public(name), tmp_path, "m4", runs=4)
    assert "TRANSPOSE" not in kinds(program) and bool(float_layers(program)) != ("qdq" in name)


def test_a_public_model_once_it_is_quantised(tmp_path):
    path = quantized(tmp_path / shutil.copy(public("rten_mnist"), tmp_path), per_channel=True)
    assert not float_layers(check(path, tmp_path, runs=12))
