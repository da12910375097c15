"""`kernels: tflite-micro` on an entry."""

import re

import pytest

import paramgen
from tests.model.models import classifier, transposition
from tests.network import cases
from tests.network.writer import Writer
from tests.support.docs import blocks
from tests.support.tools import need, run

MANIFEST = blocks("docs/model.md", "yaml")[1]
RESOLVER = """
#include <cstdio>
enum TfLiteStatus { kTfLiteOk, kTfLiteError };
#define METHOD(name) TfLiteStatus name() { return std::puts(#name), TfLiteStatus(++used > N); }
namespace tflite {
template <int N> struct MicroMutableOpResolver {
    int used = 0;
    METHOD(AddConv2D) METHOD(AddFullyConnected) METHOD(AddMaxPool2D) METHOD(AddReshape)
};
}
"""


@pytest.fixture
def model(project):
    project.write(MANIFEST)
    return classifier(project.folder / "kws.tflite")


def header(project):
    return (project.build().out / "m.h").read_text()


def test_the_manuals_code_adds_each_operator_once(project, model):
    need("g++")
    assert paramgen.load(project.manifest)["model"].tobytes() == model.read_bytes()
    library = project.folder / "tensorflow" / "lite" / "micro"
    library.mkdir(parents=True)
    (library / "micro_mutable_op_resolver.h").write_text(RESOLVER)
    (project.folder / "kws.h").write_text(header(project))
    (project.folder / "main.cc").write_text(
        blocks("docs/model.md", "cpp")[0]
        + """static_assert(KWS_MODEL_INPUT0_SIZE == 72 && KWS_MODEL_OUTPUT0_DIM1 == 3, "");
        int main() { return add_operators() || resolver.used != KWS_MODEL_OPERATOR_COUNT; }"""
    )
    run("g++ -std=c++11 -Wall -Wextra -Wpedantic -Werror -Iout main.cc -o main", project.folder)
    added = run("./main", project.folder).split()
    assert added == ["AddConv2D", "AddFullyConnected", "AddMaxPool2D", "AddReshape"]


def test_the_operators_of_every_subgraph_count(project, model):
    cases.model_of([cases.stream, cases.lstm], 4, model)
    expected = "AddAssignVariable AddCallOnce AddConcatenation AddReadVariable AddRelu AddSlice"
    expected += " AddUnidirectionalSequenceLSTM AddVarHandle"
    assert re.findall(r"\.(Add\w+)\(", header(project)) == expected.split()


def test_a_truncated_file_is_refused(project, model):
    whole = model.read_bytes()
    # The last few bytes may be padding.
    for length in {*range(8, len(whole) - 4, 37), *range(len(whole) - 40, len(whole) - 4)}:
        model.write_bytes(whole[:length])
        with pytest.raises(paramgen.Error, match=r"truncated|damaged"):
            paramgen.load(project.manifest)


def test_the_operators_are_in_the_schema_and_the_files_length_is_not(project, model):
    project.write(f"{MANIFEST}packs: only")
    first = header(project)
    classifier(model, training=1, filters=7)
    assert header(project) == first
    schemas = set()
    for kind in "RELU", "RELU6":
        w = Writer()
        w.layer(kind, [source := w.input("int8", (4,))], w.like(source))
        w.save(model)
        schemas.add(re.search(r"_SCHEMA (\w+)", header(project))[1])
    assert len(schemas) == 2


def test_what_the_interpreter_cannot_take_is_refused(project, model):
    w = Writer()
    w.layer("CUSTOM", [source := w.input("int8", (4,))], w.like(source), custom="Mine")
    w.layer("TILE", [source, w.integers([1])], w.like(source))
    w.save(model)
    assert "no kernel for CUSTOM 'Mine', TILE" in project.error()
    transposition(model)
    for key, message in ("align: 4", "aligned to 16"), ("dtype: int8", "remove `dtype`"):
        assert message in project.write(MANIFEST.replace("}", f", {key}}}")).error()
