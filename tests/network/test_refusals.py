"""A model that cannot run whole is one error, and a damaged one never gives unsafe C."""

import numpy as np
import pytest

from paramgen import Error
from paramgen.network import limits
from tests.network import cases, writer
from tests.network.damage import count_refusals
from tests.network.firmware import compiled, generate, link_and_run
from tests.network.writer import Writer


def refusal(w, tmp_path):
    with pytest.raises(Error) as caught:
        compiled(w.save(tmp_path / "m.tflite"))
    return caught.value.message


def test_one_error_lists_each_layer_at_fault_and_no_other(tmp_path):
    w = Writer()
    flow = w.input("int8", (1, 4))
    for kind, custom in (
        ("CUSTOM", "ethos-u"),
        ("RELU", None),
        ("COS", None),
        ("CUSTOM", "mine"),
        ("COS", None),
    ):
        flow = w.layer(kind, [flow], w.like(flow), custom=custom)
    flow = w.layer("DEQUANTIZE", [flow], w.tensor("float32", (1, 4)))
    w.layer("FULLY_CONNECTED", [flow, w.weights((2, 4))], w.tensor("float32", (1, 2)))
    title, ethos, cosine, custom, hybrid = refusal(w, tmp_path).split("\n  ")
    assert title == "the model cannot run:"
    assert ethos.startswith("layer 0 (CUSTOM 'ethos-u')") and "before Vela" in ethos
    assert cosine.startswith("layers 2, 4 (COS): there is no kernel")
    assert custom.startswith("layer 3 (CUSTOM 'mine'): a custom operator")
    assert hybrid.startswith("layer 6 (FULLY_CONNECTED): it has float32 activations with int8")


def test_an_output_shape_that_contradicts_the_inputs_is_refused(tmp_path):
    w = Writer()
    w.layer("RELU", [source := w.input("int8", (2, 4))], w.like(source, (2, 3)))
    assert "give an output of 2x4, but the file says 2x3" in refusal(w, tmp_path)


def test_a_tensor_that_is_read_before_it_is_written_is_refused(tmp_path):
    w = Writer()
    w.layer("RELU", [later := w.activation("int8", (4,))], w.like(later))
    w.layer("RELU", [w.input("int8", (4,))], later)
    assert "layer 0 (RELU): its int8 4 operand is never given a value" in refusal(w, tmp_path)


def test_a_huge_tensor_is_refused_before_it_is_made(tmp_path):
    w = Writer()
    one = w.constant("int8", ())
    w.layer("FILL", [w.integers([2**20, 2**20]), one], huge := w.like(one, (1, 1)))
    w.graph.tensors[huge].shapeSignature = [-1, -1]
    assert "over the limit of 256 MiB" in refusal(w, tmp_path)


def test_too_many_layers_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "LAYERS", 2)
    w = Writer()
    cases.reshape(w)
    assert "more than the limit of 2 layers" in refusal(w, tmp_path)


def test_damaged_bytes_give_an_error_or_a_program(tmp_path):
    refused = count_refusals(cases, compiled, tmp_path, ".tflite")
    assert refused > 3 * len(cases.EVERY_CASE)


def mutate(w, random):
    """Changes one fact of the model, and keeps the file well formed."""
    number = int(random.choice([0, 1, 2, 3, 5, -1, -2, 2**15, 2**31 - 1, -(2**31)]))
    tensor, operator = (
        each[random.randint(len(each))] for each in (w.graph.tensors, w.graph.operators)
    )
    options = operator.builtinOptions
    change = random.randint(7)
    if change == 0 and len(tensor.shape):
        tensor.shape[random.randint(len(tensor.shape))] = number
    elif change == 1:
        tensor.shape = [*tensor.shape, 1] if number > 0 else tensor.shape[1:]
    elif change == 2:
        tensor.type = random.randint(20)
    elif change == 3 and len(operator.inputs):
        operator.inputs[random.randint(len(operator.inputs))] = random.randint(
            -1, len(w.graph.tensors)
        )
    elif (
        change == 4
        and options
        and (names := [k for k, v in vars(options).items() if isinstance(v, int)])
    ):
        name = random.choice(names)
        setattr(options, name, number if "stride" in name or "ilter" in name else number % 2)
    elif change == 5 and tensor.buffer and writer.TYPES[tensor.type] == "int32":
        words = w.model.buffers[tensor.buffer].data.view("i4")
        words[random.randint(len(words))] = number
    elif tensor.quantization and number % 2:
        tensor.quantization.zeroPoint[0] = number
    elif tensor.quantization:
        tensor.quantization.scale[0] = random.choice([0, -1, 1e-40, 1e38, np.nan, np.inf])
    for each in w.graph.tensors:  # With open shapes, more of these changes are accepted.
        each.shapeSignature = [-1] * len(each.shape)


def mutants(seeds, folder):
    """Each model that is still accepted after a change."""
    for seed in seeds:
        w, path = Writer(seed), folder / f"{seed}.tflite"
        cases.EVERY_CASE[seed % len(cases.EVERY_CASE)](w)
        mutate(w, np.random.RandomState(seed))
        try:
            yield w.save(path), compiled(path)
        except Error:
            path.unlink()


def test_a_changed_model_that_is_accepted_stays_within_its_memory(tmp_path):
    accepted = [
        path for path, program in mutants(range(700), tmp_path) if program.arena_bytes < 1e6
    ]
    assert 100 < len(accepted) < 600
    names = [f"m{number}" for number in range(8)]
    for name, path in zip(names, accepted[:: len(accepted) // 8], strict=False):
        generate(path, tmp_path, "gcc", name, emit="c")
    runs = "".join(
        f"{{static {n}_state s; static {n}_arena a; {n}_init(&s, &a); if ({n}_run(&s)) return 1;}}"
        for n in names
    )
    main = "".join(f'#include "{name}.h"\n' for name in names) + f"int main(void) {{{runs}}}"
    assert link_and_run(tmp_path, main, "gcc", " ".join(f"{n}.c {n}_data.c" for n in names)) == ""
