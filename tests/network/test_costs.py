"""Instructions and bytes are the same on every machine, so the figures reached are tests."""

from statistics import geometric_mean

import pytest

from bench.device import PEERS, SHARED, compiled, measure, ratios
from tests.network.firmware import CLANG, TARGETS
from tests.network.networks import classifier
from tests.support.tools import need

# The instructions, RAM and flash of `classifier` with GCC 12.2. Other releases get some leeway.
REACHED = {
    ("m4", "-O2"): (1_897_440, 13_472, 47_964),
    ("m4", "-Os"): (2_020_400, 13_424, 47_200),
    ("m0", "-O2"): (6_020_760, 13_480, 48_708),
    ("m55", "-O2"): (760_031, 13_560, 46_092),
    ("rv32", "-O2"): (3_719_261, 13_460, 49_896),
}
LEEWAY = 1.05


@pytest.mark.parametrize(("core", "level"), REACHED)
def test_a_small_classifier_costs_no_more_than_it_did(core, level, tmp_path):
    TARGETS[core].require()
    cost = measure(compiled(classifier(tmp_path / "m.tflite"), core), core, tmp_path, level)
    for found, reached in zip(cost, REACHED[core, level], strict=True):
        assert reached / 2 < found <= reached * LEEWAY, cost


@pytest.mark.parametrize("core", CLANG)
def test_clang_takes_at_most_a_fifth_more_instructions_than_gcc(core, tmp_path):
    TARGETS[core].require()
    need("clang")
    program = compiled(classifier(tmp_path / "m.tflite"), core)
    cost = measure(program, core, tmp_path, cc=CLANG[core])
    assert cost.instructions <= 1.2 * REACHED[core, "-O2"][0]


def test_the_mlperf_tiny_models_stay_ahead_of_the_interpreter(tmp_path):
    if not all((SHARED / peer.file).exists() for peer in PEERS.values()):
        pytest.skip("no public models beside this checkout")
    for core in CLANG:
        TARGETS[core].require()
    reached = 1.85, 2.5, 8, 1.8, 4, 2, 1.55
    for (what, _, each), least in zip(ratios(tmp_path), reached, strict=True):
        assert geometric_mean(each.values()) >= least and min(each.values()) > 1, (what, each)
