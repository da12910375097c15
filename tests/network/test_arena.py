"""The planner's buffers never collide, and take no more room than what is alive."""

from itertools import combinations

import numpy as np
import pytest

from paramgen.network.arena import Request, peak, plan
from tests.network.firmware import compiled
from tests.network.writer import Writer


def network(seed, layers, skips):
    """A chain with scratch, in which each output is kept for a few more layers with some chance."""
    random, requests = np.random.RandomState(seed), []
    for step in range(layers):
        extra = random.randint(1, 5) if random.rand() < skips else 0
        requests.append(Request(4 * random.randint(1, 4000), step, step + 1 + extra))
        requests.append(Request(4 * random.randint(0, 60), step, step))
    return requests


def checked_size(requests):
    placed = list(zip(plan(requests, 4), requests, strict=True))
    for (start, one), (other_start, other) in combinations(placed, 2):
        if one.first <= other.last and other.first <= one.last and one.nbytes and other.nbytes:
            assert start + one.nbytes <= other_start or other_start + other.nbytes <= start
    assert all(start >= 0 and start % 4 == 0 for start, _ in placed)
    return max(start + request.nbytes for start, request in placed)


@pytest.mark.parametrize("skips", [0, 0.25])
def test_chains_and_residual_networks_take_only_their_peak(skips):
    for seed in range(40):
        requests = network(seed, 60, skips)
        assert checked_size(requests) == peak(requests), seed


def test_tangled_lifetimes_are_safe_and_near_their_peak():
    for seed in range(8):
        random = np.random.RandomState(seed)
        requests = [
            Request(4 * random.randint(1, 999), n, n + random.randint(30)) for n in range(80)
        ]
        assert checked_size(requests) <= 1.25 * peak(requests)


def test_reshapes_cost_no_call_and_no_memory(tmp_path):
    w = Writer()
    source = w.input("int8", (1, 40, 1, 10))
    flat = w.layer("RESHAPE", [source, w.integers([1, 400])], w.like(source, (1, 400)))
    turned = w.layer("TRANSPOSE", [flat, w.integers([1, 0])], w.like(source, (400, 1)))
    w.layer("SQUEEZE", [turned], w.like(source, (400,)), "Squeeze")
    program = compiled(w.save(tmp_path / "m.tflite"))
    assert (program.calls, program.arena_bytes, len(program.layers)) == ((), 400, 3)


def test_an_arena_in_many_small_pieces_is_safe():
    requests = [Request(4 + 4 * (n % 7), n, n + (400 if n % 2 else 150)) for n in range(600)]
    assert checked_size(requests) <= 1.5 * peak(requests)
