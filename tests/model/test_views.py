"""What `init`, `inspect` and `report` show of a model."""

import json
import re

import numpy as np

import paramgen
from paramgen.cli.inspect_model import model_record, model_text
from paramgen.sources.source import Source
from tests.model.models import classifier
from tests.network import cases
from tests.network.writer import Writer
from tests.support.tools import need, run

MODEL = "model: {file: m.tflite}\n"


def unrunnable(path):
    w = Writer()
    source = w.input("int8", (4,))
    w.layer("CUSTOM", [source, w.integers([1])], w.like(source), custom="<b>\n\u00e9")
    return w.save(path)


def test_the_c_in_a_first_manifests_comments_runs(project):
    classifier(project.folder / "m.tflite")
    np.savez(project.folder / "more.npz", run=np.ones(2, "i1"), input0=np.ones(2, "i1"))
    classifier(project.folder / "second.tflite")
    text = run("paramgen init more.npz m.tflite second.tflite", project.folder)
    assert "\nmodel:\n  file: m.tflite" in text and "a manifest has one `model`" in text
    include, *lines = re.findall(r"^#   (.*)", text.partition("\nmodel:")[0], re.M)
    body = "\n".join(lines)
    project.write(text).run(f"{include}\nint main(void) {{ {body}\nreturn !input0 || !output0; }}")


def test_a_first_manifest_says_why_a_model_cannot_run(project):
    unrunnable(project.folder / "m.tflite")
    text = run("paramgen init m.tflite", project.folder)
    assert "\nmodel:" not in text and text.isascii()
    assert re.search(r"cannot run as a `model`:\n +#   layer 0 \(CUSTOM .* custom operator", text)
    assert len(project.write(text).load()) == 1


def test_the_view_of_a_model_has_its_ports_and_layers(tmp_path):
    record = json.loads(json.dumps(model_record(Source.at(str(classifier(tmp_path / "m.tflite"))))))
    assert record["runs"] and record["inputs"][0]["shape"] == [1, 6, 6, 2]
    assert [layer["multiply_adds"] for layer in record["layers"]] == [6 * 6 * 4 * 18, 0, 0, 108]
    text = model_text(record)
    assert re.search(r"^input0 +int8 +1x6x6x2 +scale 0\.\d+, zero point -?\d+$", text, re.M)
    assert text.endswith("4 layers, 2,700 multiply-adds. It can run as a manifest's `model`.")

    record = model_record(Source.at(str(unrunnable(tmp_path / "m.tflite"))))
    assert not record["runs"] and "a custom operator cannot run" in model_text(record)


def report(project, *words):
    return run(["paramgen", "report", "m.yaml", *words], project.folder)


def test_a_report_has_the_layers_and_shows_a_model_that_is_over_its_budget(project):
    classifier(project.folder / "m.tflite")
    project.write(f"{MODEL}budget: {{ram: 100}}")
    target = json.loads(report(project, "--json"))["targets"]["host"]
    model, layers = target["model"], target["model"]["layers"]
    assert model["multiply_adds"] == 2700 and not any(layer["float"] for layer in layers)
    assert [layer["kernels"] for layer in layers] == ["builtin", "builtin", None, "builtin"]
    assert 72 + 108 < sum(layer["flash"] for layer in layers) <= target["data"]
    assert 144 <= max(layer["arena"] for layer in layers) <= model["arena"]
    text = report(project)
    assert re.search(r"^ +0 +CONV_2D +1x6x6x2 +1x6x6x4 +2,592 ", text, re.M)
    assert f"RAM: {model['ram']} bytes" in text and f"OVER by {model['ram'] - 100}" in text
    paramgen.build(project.write(MODEL).manifest, project.out)
    assert f"M_ARENA_BYTES {model['arena']}\n" in (project.out / "m.h").read_text()


def test_a_report_marks_float_layers_and_compares_with_one_that_has_no_model(project):
    cases.model_of([cases.float_tail, cases.dense], 1, project.folder / "m.tflite")
    document = json.loads(report(project.write(MODEL), "--json"))
    target = document["targets"]["host"]
    layers = target["model"]["layers"]
    assert all(layer["float"] == (layer["kind"] != "FULLY_CONNECTED") for layer in layers)
    assert re.search(r"^ +0 .* float$", report(project), re.M)
    earlier = project.folder / "earlier.json"
    earlier.write_text(json.dumps(document))
    assert "Nothing changed" in report(project, "--against", earlier)
    ram = target.pop("model")["ram"]
    earlier.write_text(json.dumps(document))
    assert f"RAM 0 -> {ram:,}" in report(project, "--against", earlier)


def test_the_page_draws_each_buffer_inside_the_arena(project):
    need("chromium")
    classifier(project.folder / "m.tflite")
    model = json.loads(report(project.write(MODEL), "--json"))["targets"]["host"]["model"]
    report(project, "--html", "m.html")
    with open(project.folder / "m.html", "a") as page:
        page.write("""<script>
        const whole = document.querySelector(".arena .map").getBoundingClientRect();
        document.body.textContent = JSON.stringify([...document.querySelectorAll(".arena .map div")]
          .map(box => box.getBoundingClientRect())
          .map(box => [(box.left - whole.left) / whole.width,
                       (whole.bottom - box.bottom) / whole.height]));
        </script>""")
    options = "--headless --no-sandbox --disable-gpu --disable-background-networking --dump-dom"
    shown = run(f"chromium {options} --user-data-dir=profile m.html", project.folder)
    expected = [[b["first"] / 4, b["offset"] / model["arena"]] for b in model["buffers"]]
    np.testing.assert_allclose(json.loads(re.search(r"\[\[.*\]\]", shown)[0]), expected, atol=0.01)


def test_inspect_adds_the_model_to_its_list_of_tensors(project):
    classifier(project.folder / "m.tflite")
    assert "It can run" in run("paramgen inspect m.tflite", project.folder)
    records = json.loads(run("paramgen inspect m.tflite --json", project.folder))
    assert all("dtype" in record for record in records) and records[0]["model"]["runs"]


def test_a_report_shows_a_tensors_unit_and_doc_as_text(project):
    project.write("tensors: [{name: p, values: [1], dtype: int8, unit: kPa, doc: <b>Peak}]")
    assert re.search(r"kPa +<b>Peak$", report(project), re.M)
    report(project, "--html", "m.html")
    assert "&lt;b&gt;Peak [kPa]" in (project.folder / "m.html").read_text()
