"""`variables` and `include`."""

import pytest

import paramgen
from paramgen.cli import main
from tests.support.docs import blocks

ONE = 'tensors: [{name: w, values: ["${n}"], dtype: int32}]\n'
HOST = "{byteorder: little%s}"


def write(project, manifest, **files):
    for name, text in files.items():
        path = project.folder / f"{name.replace('__', '/')}.yaml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return project.write(manifest)


def values(project, target=None, **variables):
    tensors = paramgen.load(project.manifest, target, variables=variables)
    return {name: tensor.array().tolist() for name, tensor in tensors.items()}


def test_the_build_wins_over_the_target_and_that_over_the_default(project):
    targets = f"targets: {{a: {HOST % ''}, b: {HOST % ', variables: {n: 2}'}}}\n"
    project.write("variables: {n: 1}\n" + targets + ONE)
    found = values(project, "a"), values(project, "b"), values(project, "b", n=3)
    assert found == ({"w": [1]}, {"w": [2]}, {"w": [3]})


@pytest.mark.parametrize("text", ["a, b]", "x: y", "${n}", "*a", "'", "#", "\\1", "é"])
def test_a_value_is_text_and_never_yaml(project, text):
    project.write('variables: {n: x}\ntensors: [{name: "t${n}", values: [1], dtype: int8}]')
    assert list(values(project, n=text)) == [f"t{text}"]


def test_a_manifest_without_variables_keeps_its_dollars(project):
    project.write('tensors: [{name: "${n}$${n}", values: [1], dtype: int8}]')
    assert list(values(project)) == ["${n}$${n}"]
    project.write('variables: {n: "${m}1", m: a}\n' + project.manifest.read_text())
    assert list(values(project)) == ["a1${n}"]


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        ("variables: {m: 1}\n" + ONE, "m.yaml:2:30: error: `variables` has no 'n'"),
        ('variables: {n: "${m}", m: "${n}"}\n' + ONE, "without end: n -> m -> n"),
        ("variables: {n: [1]}\n" + ONE, "m.yaml:1:16: error: `variables` takes one piece"),
        ("variables: {n: 1}\n" + ONE.replace("n}", "n", 1), "has no `}`"),
        ("variables: {n: 1}\n" + ONE.replace('"', ""), "quote text that holds `${`"),
        (
            "variables: {n: 1, taps: 2}\ntargets: {host: {variables: {tap: 3}}}\n" + ONE,
            "nothing uses the variable 'tap'; did you mean 'taps'",
        ),
        ("include: m.yaml\n" + ONE, "m.yaml:1:10: error: includes form a cycle"),
        ("include: gone.yaml\n" + ONE, "m.yaml:1:10: error: gone.yaml does not exist"),
        (
            "variables:\n  v0: ab\n"
            + "".join(f"  v{n + 1}: ${{v{n}}}${{v{n}}}\n" for n in range(60))
            + "  n: ${v60}\n"
            + ONE,
            "over the limit of 16 MiB",
        ),
    ],
)
def test_a_fault_has_its_place(project, manifest, message):
    assert message in project.write(manifest).error()


def test_the_build_cannot_set_an_unknown_variable(project, capsys):
    project.write("variables: {region: eu, n: 1}\n" + ONE)
    start = ["build", str(project.manifest), "-o", str(project.out)]
    assert main([*start, "--set", "regoin=us"]) == 1
    assert "did you mean 'region'" in capsys.readouterr().err
    with pytest.raises(SystemExit, match="2"):
        main([*start, "--cc", "gcc", "--set", "n=2"])
    assert "put --set before it" in capsys.readouterr().err
    assert not project.out.exists()


def test_included_contents_come_first_and_their_paths_are_their_own(project):
    write(
        project,
        "include: [lib/a.yaml, lib/b.yaml]\nvariables: {n: 2}\n"
        "overrides: {select: c, dtype: int8}\n" + ONE,
        lib__a="include: deep/c.yaml\nvariables: {n: 1, file: c}\n"
        "overrides: {select: c, dtype: int16}",
        lib__b='include: deep/c.yaml\ntensors: {files: "deep/*.csv", rename: {c: b}, dtype: int8}',
        lib__deep__c='tensors: {file: "${file}.csv", dtype: int32}',
    )
    (project.folder / "lib" / "deep" / "c.csv").write_text("5\n6\n")
    assert list(values(project).items()) == [("c", [5, 6]), ("b", [5, 6]), ("w", [2])]
    assert project.load()["c"].dtype == "int8"


def test_a_target_is_merged_key_by_key(project):
    write(
        project,
        "include: t.yaml\ntargets: {m4: {variables: {n: 4}}}\n" + ONE,
        t="targets: {m4: {byteorder: big, variables: {n: 1}}}",
    )
    assert project.load("m4")["w"].tobytes() == bytes([0, 0, 0, 4])


def test_a_variable_can_choose_an_include(project):
    manifest = 'variables: {board: a}\ninclude: "${board}.yaml"\n' + ONE
    write(project, manifest, a="variables: {n: 1}", b="variables: {n: 2}")
    assert (values(project), values(project, board="b")) == ({"w": [1]}, {"w": [2]})


def test_an_error_in_an_included_file_gives_its_own_line(project):
    write(project, "include: lib/a.yaml", lib__a="\n\ntensors: {name: w, values: 300, dtype: int8}")
    assert project.error().startswith("lib/a.yaml:3:")


def test_the_manuals_variants_build(project):
    common, product = blocks("docs/variants.md", "yaml")[:2]
    write(project, product, common__targets=common)
    (project.folder / "cal").mkdir()
    for region, number in ("eu", 50), ("us", 60):
        (project.folder / "cal" / f"{region}.csv").write_text(f"{number}\n1\n")
    assert len(values(project, "host")["window"]) == 64
    assert values(project, "host", region="us")["mains"] == [60, 1]
