"""The HTML page, as Chromium sees it."""

import html
import json
import re

import numpy as np

from tests.support.tools import need, run

MARKUP = ['</script><img src=x onerror="document.title=1">', "\"'><b id=bold>&amp;", "<!--"]
# Appended to the page: uses it as a reader would, and leaves what it saw in the document.
READER = """<script>
const shown = () => [...document.querySelectorAll("section")].map(section =>
  [...section.querySelectorAll(".item")].filter(item => item.checkVisibility())
    .map(item => item.querySelector(".name").textContent));
const type = text => { filter.value = text; filter.dispatchEvent(new Event("input")); };
const seen = {first: shown(), overflows: document.documentElement.scrollWidth > innerWidth};
type("LAYER.199"); seen.filtered = shown();
type("<"); seen.markup = shown();
type(""); document.querySelectorAll("label input")[0].click(); seen.all = shown();
seen.injected = document.querySelectorAll("img, #bold").length;
seen.title = document.title;
seen.loaded = performance.getEntriesByType("resource").length;
document.body.textContent = JSON.stringify(seen);
</script>"""


def test_two_thousand_tensors_are_ranked_and_filtered_and_names_stay_text(project, cli):
    need("chromium")
    rng = np.random.default_rng(5)
    arrays = {f"layer.{n}": rng.standard_normal(8 + n % 50, "f4") for n in range(2000)}
    arrays["layer.77"] = rng.standard_normal(5000, "f4")
    arrays["layer.88"] *= 1e-7
    np.savez("w.npz", **arrays)
    entries = [{"file": "w.npz", "dtype": "float16"}]
    entries += [
        {"name": name, "values": [n + 0.1] * 400, "dtype": "bfloat16"}
        for n, name in enumerate(MARKUP)
    ]
    manifest = {"tensors": entries, "targets": {MARKUP[1]: {"budget": "4K"}}}
    project.write(json.dumps(manifest))
    cli("report", "m.yaml", "--html", "m.html")
    page = (project.folder / "m.html").read_text("utf-8")
    assert len(page) < 4 << 20 and "over budget" in page
    (project.folder / "read.html").write_text(page + READER, "utf-8")
    dom = run(
        "chromium --headless --no-sandbox --disable-gpu --disable-background-networking "
        "--disable-component-update --user-data-dir=profile --window-size=1280,900 "
        f"--dump-dom {(project.folder / 'read.html').as_uri()}",
        project.folder,
    )
    seen = json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.S)[1]))
    by_size, by_error = seen["first"]
    assert (len(by_size), by_size[:4]) == (12, ["layer.77", *MARKUP])
    assert (len(by_error), by_error[0]) == (8, "layer.88")
    assert set(seen["filtered"][0]) == {name for name in arrays if name.startswith("layer.199")}
    assert [sorted(names) for names in seen["markup"]] == [sorted(MARKUP)] * 2
    assert [len(names) for names in seen["all"]] == [2003, 8]
    assert seen["title"] == "m: flash report"
    assert not (seen["injected"] or seen["loaded"] or seen["overflows"])


def test_an_installed_paramgen_writes_the_same_page_elsewhere(project, cli, installed):
    project.write("tensors: [{name: a, values: [0.1, 0.7], dtype: q7}]")
    cli("report", "m.yaml", "--html", "a.html")
    run([installed.paramgen, "report", project.manifest, "--html", "b.html"], installed.folder)
    page = (project.folder / "a.html").read_text()
    assert page == (installed.folder / "b.html").read_text()
    assert not re.search(r"http:|https:|src=|url\(|@import", page)


def test_the_page_shows_changes_and_never_replaces_an_input(project, cli):
    project.write("tensors: [{name: '<i>', values: [1], dtype: int8}]")
    (project.folder / "old.json").write_text(cli("report", "m.yaml", "--json"))
    project.write("tensors: [{name: b, values: [1], dtype: int8}]")
    command = "report", "m.yaml", "--against", "old.json", "--html"
    cli(*command, "m.html")
    assert re.search(r"&lt;i&gt;<td>host.*removed", (project.folder / "m.html").read_text())
    for source in "m.yaml", "old.json":
        assert "would be overwritten" in cli(*command, source, status=1)
