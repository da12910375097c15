"""Public models, which lie beside the checkout, give the reference's bits."""

import pytest

from paramgen.network import arena
from tests.network.firmware import check_exact, compiled
from tests.network.writer import with_every_layer_as_output
from tests.support.tools import ROOT

MODELS = """dtln lenet mcunet_detection mcunet_vww resnet8 streaming_wakeword vww
    wake_word_v1 wake_word_v2"""
CORPUS = """ad01_int8 hello_world_int8 keyword_scrambled kws_ref_model micro_speech_quantized
    person_detect seanet_conv0_int16 trained_lstm_int8"""


def find(name):
    folder = "models" if name in MODELS.split() else "corpus/tflite"
    path = ROOT.parent / "shared" / folder / f"{name}.tflite"
    if not path.exists():
        pytest.skip("no public models beside this checkout")
    return path


@pytest.mark.parametrize("name", [*MODELS.split(), *CORPUS.split()])
def test_every_layer_is_exact(name, tmp_path):
    path = with_every_layer_as_output(find(name), tmp_path / "m.tflite")
    check_exact(path, tmp_path, runs=2 if path.stat().st_size > 200_000 and name != "dtln" else 12)


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("mcunet_detection", "clang"),
        ("kws_ref_model", "m0"),
        ("wake_word_v2", "m4"),
        ("resnet8", "m55"),
        ("keyword_scrambled", "rv32"),
        ("lenet", "powerpc"),
    ],
)
def test_a_whole_model_is_exact_in_its_smallest_arena(name, target, tmp_path):
    check_exact(find(name), tmp_path, target)


@pytest.mark.parametrize("name", [*MODELS.split(), *CORPUS.split()])
def test_the_arena_is_the_peak_of_what_is_alive(name):
    program = compiled(find(name))
    live = [arena.Request(-(-b.nbytes // 4) * 4, b.first, b.last) for b in program.buffers]
    # An input that the first layer's output grows over is counted along with that output.
    overlaps_input = [call.kernel for call in program.layers[0].calls[:1]] == ["relocate"]
    assert program.arena_bytes <= arena.peak(live)
    assert program.arena_bytes == arena.peak(live) or overlaps_input
