"""Manifests as people write them, and the errors that they get."""

import json
import random

import jsonschema
import numpy as np
import pytest
import yaml

import paramgen
from paramgen.core import limits
from paramgen.plan.vocabulary import read_manifest
from tests.support.tools import ROOT, run

ONE = "tensors:\n  - {name: w, values: [1, 2], dtype: int8}\n"
FULL = """\
name: kws
base: &unused
tensors:
  - {name: w, values: [[1, 2], [3, 4]], dtype: float32, align: 32}
  - file: a.npy
    rename: {"*": "x.*"}
overrides:
  - {select: ["w"], dtype: int8, quantize: {scheme: symmetric, axis: 0}, layout: oi -> io}
  - {select: "x.*", pad: {axis: 0, multiple: 4}, flip: 0, split: {into: [p, q]}, keep: true}
targets:
  host: {budget: 1 MiB, lookup: id, flags: -O1}
""".replace("base: &unused\n", "")


def test_numbers_are_read_as_people_mean_them(project):
    project.write(
        "tensors:\n"
        "  - {name: f, values: [1e-3, 1e3, 1.0e10, -.5], dtype: float64}\n"
        "  - {name: i, values: [010, 08, 0x10, 18446744073709551615], dtype: uint64}\n"
    )
    tensors = project.load()
    assert tensors["f"].array().tolist() == [1e-3, 1e3, 1e10, -0.5]
    assert tensors["i"].array().tolist() == [10, 8, 16, 2**64 - 1]


@pytest.mark.parametrize("name", ["on", "no", "null", "0", "010", "1e3"])
def test_names_that_yaml_would_retype_are_kept(project, name):
    project.write(ONE.replace("name: w", f"name: {name}") + f"targets:\n  {name}: {{cc: gcc}}\n")
    assert list(project.load(name)) == [name]


@pytest.mark.parametrize(
    ("spelling", "dtype"),
    [
        ("Float32", "float32"),
        ("f32", "float32"),
        ("fp16", "float16"),
        ("int8_t", "int8"),
        ("bf16", "bfloat16"),
    ],
)
def test_other_spellings_of_a_dtype(project, spelling, dtype):
    assert project.write(ONE.replace("int8", spelling)).load()["w"].dtype == dtype


@pytest.mark.parametrize("size", ["256K", "256kB", "0x40000", "256 KiB", "262144", "0.25 MB"])
def test_spellings_of_a_size(project, size):
    manifest = read_manifest(str(project.write(f"{ONE}budget: {size}").manifest))
    assert manifest.targets["host"].budget[0].size == 262144


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_bom_crlf_anchors_and_merges_change_nothing(project, encoding):
    plain = (
        "tensors:\n- {name: a, values: [1], dtype: int8}\n- {name: b, values: [1], dtype: int8}\n"
    )
    before = {p.name: p.read_bytes() for p in project.write(plain).build().out.iterdir()}
    fancy = "---\r\ntensors:\r\n- &a {name: a, values: [1], dtype: int8}\r\n- {<<: *a, name: b}\r\n"
    project.manifest.write_bytes(fancy.encode(encoding))
    assert {p.name: p.read_bytes() for p in project.build().out.iterdir()} == before


def test_a_backslash_in_a_path_is_a_separator(project):
    (project.folder / "models").mkdir()
    np.save(project.folder / "models" / "w.npy", np.arange(3))
    assert project.write("tensors: [{file: 'models\\w.npy'}]").load()["w"].shape == (3,)


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ("", "1:1", "needs `tensors`"),
        ("tensors:\n  - file: a.npy\n    file: b.npy", "3:5", "on line 2 and again on line 3"),
        (
            "tensors:\n  - file: a.npy\n  - file: a.npy",
            "3:5",
            "on line 2 and one from a.npy on line 3",
        ),
        ("tensors:\n  - {file: a.npy, dtpye: int8}", "2:19", "did you mean 'dtype'"),
        ("tensors:\n  - {file: a.npy, dtype: flaot32}", "2:26", "did you mean 'float32'"),
        ("tensors:\n  - {file: a.npy, dtype:int8}", "2:19", "space after the colon"),
        ("tensors:\n  - {file: a.npy, select: aa}", "2:27", "did you mean 'a'"),
        ("tensors:\n  - {file: a.npy, exclude: a}", "2:5", "leaves none"),
        ("tensors:\n  - {file: a.npy, rename: {b: c}}", "2:28", "matches no tensor"),
        ("tensors:\n  - {file: a.npy, rename: {'?': '*'}}", "2:28", "more *"),
        ("tensors:\n  - {file: a.npy, select: '[z-a]'}", "2:27", "not a glob"),
        ("tensors:\n  - file: b.npy", "2:11", "did you mean 'a.npy'"),
        ('tensors:\n  - file: "data\\new.npy"', "2:11", "escape \\n"),
        ('tensors:\n  - file: "data\\w.npy"', "2:16", "backslash"),
        ("tensors:\n  - file: a.npy\n    select: *.weight", "3:14", "in quotes"),
        ("name:\xa0kws\ntensors: []", "2:8", "line 1 has a no-break space"),
        ("```yaml\ntensors: []\n```", "1:1", "Markdown fence"),
        ("tensors:\n\t- file: a.npy", "2:1", "spaces, not tabs"),
        ("tensors:\n  - {file: a.npy, shape: [2, 3]}", "2:26", "is [4], not [2, 3]"),
        ("tensors:\n  - {file: a.npy, align: 3}", "2:26", "power of two"),
        ("tensors:\n  - {file: a.npy, offset: 4}", "2:27", "does not apply"),
        ("tensors:\n  - {file: a.npy, symbol: 1x}", "2:27", "C identifier"),
        ("tensors:\n  - {file: a.npy, symbol: int}", "2:5", "reserves"),
        ("tensors:\n  - {file: a.npy, section: 'a\"b'}", "2:28", "section's name"),
        ("tensors:\n  - {file: a.npy, section: .data}", "2:5", "which is RAM"),
        ("tensors:\n  - {file: a.npy, quantize: symmetric}", "2:5", "needs a `dtype`"),
        ("tensors:\n  - {name: v, values: [1, 2]}", "2:5", "needs a `dtype`"),
        ("tensors:\n  - {name: v, values: [1, x], dtype: int8}", "2:27", "found 'x'"),
        (
            "tensors:\n  - {name: v, values: [[1], [2, 3]], dtype: int8}",
            "2:29",
            "the first has [1]",
        ),
        ("tensors:\n  - {name: v, values: [1, 300], dtype: int8}", "2:40", "300"),
        ("tensors:\n  - {name: v, values: [0.37], dtype: int8}", "2:38", "0.37"),
        ("tensors:\n  - {name: tensors, values: 1, dtype: int8}", "2:5", "m_tensors"),
        ("tensors: [{file: a.npy}]\noverrides: [{dtype: int8}]", "2:13", "needs `select`"),
        ("tensors: [{file: a.npy}]\noverrides: [{select: b*}]", "2:22", "matches no tensor"),
        ("tensors: [{file: a.npy}]\ntargets: {a: {}, b: {}}", "2:10", "several targets (a, b)"),
        ("tensors: [{file: a.npy}]\nlookup: none\npacks: only", "3:8", "needs a table"),
        ("tensors: !!python/object/apply:os.system [x]", "1:10", "not supported"),
        ("tensors: [{file: a.npy}]\n---\nname: b", "3:1", "second YAML document"),
    ],
)
def test_an_error_has_its_place_and_says_what_to_do(project, text, place, words):
    message = project.write(text, a=np.arange(4)).error()
    assert message.startswith(f"m.yaml:{place}: error: "), message
    assert words in message


def test_another_encoding_is_named(project):
    project.manifest.write_bytes(f"{ONE}# µC\n".encode("cp1252"))
    assert "m.yaml:3:3: error:" in project.error()
    assert "save it as UTF-8" in project.error()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("tensors: " + "[" * 100_000, "64 levels"),
        (
            "a0: &a0 [1]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}]\n" for i in range(99)),
            "64 levels",
        ),
        (
            "a0: &a0 [1]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40)),
            "aliases expanded",
        ),
        ("#" * (limits.YAML_BYTES + 1), "16 MiB"),
        (ONE.replace("name: w", "name: " + "w" * 1025), "1,024 bytes"),
        (ONE.replace("[1, 2]", "[" * 11 + "1" + "]" * 11), "limit of 10"),
        (
            ONE.replace(
                "int8", "int8, pad: {to: 4000000000}, layout: i -> I8i, reshape: [2]"
            ).replace("int8", "int32"),
            "`split` it",
        ),
    ],
    ids=range(7),
)
def test_input_past_a_limit_is_refused(project, text, words):
    assert words in project.write(text).error()


def test_mutated_manifests_build_or_get_our_error(project):
    rng = random.Random(0)
    tokens = [*"[]{}:,-*&!#'\"\n 0", "-1", "1e400", "none", "<<", "w", "9" * 30, ".nan"]
    project.write(FULL, a=np.arange(6, dtype="f4")).build()
    built = 0
    for _ in range(400):
        at = rng.randrange(len(FULL))
        project.write(FULL[:at] + rng.choice(tokens) + FULL[at + rng.choice([0, 1, 1, 4]) :])
        try:
            project.build()
            built += 1
        except paramgen.Error as error:
            assert error.at and error.at.line, error
    assert 0 < built < 400


def test_the_json_schema_takes_real_manifests_and_refuses_typos(tmp_path):
    schema = json.loads(run("paramgen schema", tmp_path))
    jsonschema.Draft7Validator.check_schema(schema)
    for text in (FULL, (ROOT / "example_project" / "digits.yaml").read_text()):
        jsonschema.validate(yaml.safe_load(text), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.safe_load(ONE.replace("dtype", "dtpye")), schema)
