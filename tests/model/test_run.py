"""`paramgen run` and `paramgen.run`, against TensorFlow Lite Micro."""

import numpy as np
import pytest

import paramgen
from tests.model.models import classifier, stacked, transposition
from tests.network import cases, writer
from tests.support.tools import run

FOR_BOARDS = """
model: {file: m.tflite, section: .qspi}
tensors: [{file: absent.npy}]
targets:
  one: {toolchain: not-installed, packs: only, budget: {ram: 1}}
  two: {toolchain: avr}
"""


def test_the_command_runs_a_manifest_whose_targets_are_all_boards(project):
    model = classifier(project.folder / "m.tflite")
    samples = writer.samples(model, 5)
    project.write(FOR_BOARDS, x=stacked(samples)[0])
    printed = run("paramgen run m.yaml x.npy -o y.npz", project.folder)
    assert printed == "5 runs: output0 int8 5x1x3 -> y.npz\n"
    (expected,) = stacked(writer.reference(model, samples))
    np.testing.assert_array_equal(np.load(project.folder / "y.npz")["output0"], expected)

    batch = stacked(samples)[0][:, 0]
    assert np.array_equal(paramgen.run(project.manifest, batch)["output0"], expected[:, 0])
    assert paramgen.run(project.manifest, batch[:0])["output0"].shape == (0, 3)


def test_several_inputs_go_by_name_and_the_state_lasts_from_row_to_row(project):
    kinds = cases.stream, cases.lstm, cases.float_tail, cases.arithmetic
    model = cases.model_of(kinds, 1, project.folder / "m.tflite")
    samples, seen = writer.samples(model, 6), []
    named = {f"input{n}": array for n, array in enumerate(stacked(samples))}
    np.savez(project.folder / "x.npz", **dict(reversed(named.items())))
    project.write("model: {file: m.tflite}")
    found = paramgen.run(
        project.manifest, project.folder / "x.npz", progress=lambda *step: seen.append(step)
    )
    expected = stacked(writer.reference(model, samples))
    assert list(found) == [f"output{n}" for n in range(len(expected))] and seen[-1] == (6, 6)
    for have, want in zip(found.values(), expected, strict=True):
        np.testing.assert_array_equal(have, want, strict=True)

    with pytest.raises(paramgen.Error, match="input1 has 2 rows, and input0 has 6"):
        paramgen.run(project.manifest, named | {"input1": named["input1"][:2]})
    with pytest.raises(paramgen.Error, match=r"takes input0, input1.* but the arrays are 'input0'"):
        paramgen.run(project.manifest, named["input0"])


def test_any_byte_order_and_memory_order_gives_the_same_values(project):
    transposition(project.folder / "m.tflite")
    rows = np.asfortranarray(np.arange(24, dtype=">f4").reshape(4, 2, 3))
    found = paramgen.run(project.write("model: {file: m.tflite}").manifest, rows)
    assert np.array_equal(found["output0"], rows.transpose(0, 2, 1))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (np.zeros((2, 6, 6, 2), "f4"), "input0 is float32, but the model takes int8; quantise"),
        (np.zeros((2, 6, 6, 2), "u1"), "input0 is uint8, but the model takes int8"),
        (np.zeros((2, 2, 6, 6), "i1"), "input0 has shape 2x2x6x6, but the model takes 1x6x6x2"),
        (np.zeros((6, 6, 2), "i1"), "(N, 1, 6, 6, 2) for N runs"),
    ],
)
def test_wrong_inputs_are_one_error_and_no_output(project, rows, message):
    classifier(project.folder / "m.tflite")
    project.write("model: {file: m.tflite}", x=rows)
    printed = run("paramgen run m.yaml x.npy -o y.npz", project.folder, 1)
    assert printed.startswith("x.npy: error: ") and message in printed
    assert not (project.folder / "y.npz").exists()


def test_it_needs_a_model_and_does_not_overwrite_its_inputs(project):
    classifier(project.folder / "m.tflite")
    np.savez(project.folder / "x.npz", np.zeros((1, 72), "i1"))
    command = "paramgen run m.yaml x.npz -o x.npz"
    project.write("tensors: [{file: m.tflite}]")
    assert "there is no `model` to run" in run(command, project.folder, 1)
    project.write("model: {file: m.tflite}")
    assert "would be overwritten" in run(command, project.folder, 1)


def test_variables_and_targets_choose_the_model(project):
    rows = np.arange(72, dtype="i1").reshape(1, 1, 1, 6, 6, 2)
    expected = [
        writer.reference(classifier(project.folder / f"{n}.tflite", n), rows)[0][0].tolist()
        for n in range(2)
    ]
    project.write("""
        variables: {n: 0}
        model: {file: "${n}.tflite"}
        targets: {a: {}, b: {variables: {n: 1}}}
    """)
    for n, choice in (0, {"target": "a"}), (1, {"target": "b"}), (1, {"variables": {"n": 1}}):
        assert (
            paramgen.run(project.manifest, rows[0], **choice)["output0"][0].tolist() == expected[n]
        )
    with pytest.raises(paramgen.Error, match="several targets"):
        paramgen.run(project.manifest, rows[0])
