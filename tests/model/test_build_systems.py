"""Each build system builds a model with no rule of its own, and follows a retraining."""

import pytest

from tests.model.models import classifier, program
from tests.support.systems import Description, open_system


@pytest.mark.parametrize("name", ["scons", "ninja", "bazel"])
def test_a_retrained_model_is_rebuilt_and_its_callers_are_not(name, installed, tmp_path):
    system = open_system(name, tmp_path / "firmware", installed)
    model = classifier(system.folder / "m.tflite")
    main, first = program(model)
    (system.folder / "main.c").write_text(main)
    (system.folder / "m.yaml").write_text("model: {file: m.tflite}\n")
    system.describe(Description({"m.yaml": ("m.tflite",)}))
    system.build()
    assert system.run() == first
    assert not system.build().generated

    second = program(classifier(model, training=1))[1]
    built = system.build()
    assert built.generated and "main.c" not in built.compiled
    assert system.run() == second != first
