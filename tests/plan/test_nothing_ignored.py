"""Every key on every kind of entry changes the result or is refused."""

import json
import random
from fnmatch import fnmatchcase

import numpy as np
import pytest

import paramgen
from paramgen.core.errors import Location
from paramgen.manifest.model import Pattern
from paramgen.plan.patterns import Matcher
from paramgen.plan.vocabulary import MANIFEST
from paramgen.transforms.steps import STEPS
from tests.kernel_constants.models import Model
from tests.support.tools import run

# Each kind of entry, and the name of one of its tensors.
ENTRIES = {
    "values": ({"name": "t", "values": [[0.3, 0.7], [-0.55, 0.9]], "dtype": "q7"}, "t"),
    "table": ({"file": "t.csv", "dtype": "q7"}, "t"),
    "array": ({"file": "t.npy", "dtype": "q7"}, "t"),
    "raw": ({"file": "t.bin", "stored_as": "float32", "dtype": "q7"}, "t"),
    "blob": ({"file": "t.bin"}, "t"),
    "record": ({"name": "t", "fields": {"a": "q7"}, "values": {"a": 0.3}}, "t"),
    "strings": ({"file": "t.csv", "dtype": "string"}, "t"),
    "cmsis-nn": ({"file": "t.tflite", "kernels": "cmsis-nn", "select": "*.weights"}, "op0.weights"),
    "biquad": (
        {"name": "t", "values": [0.3, 0.2, 0.11, 1, -0.55, 0.3], "kernels": "cmsis-dsp-biquad",
         "dtype": "q15", "select": "t"},
        "t",
    ),
}  # fmt: skip
OPTIONS = {
    "shape": [1, 1, -1],
    "reshape": [1, 1, -1],
    "fold_batchnorm": "bn",
    "split": {"into": ["a", "b"], "axis": -1},
    "flip": [-1],
    "dtype": "float16",
    "quantize": "symmetric",
    "rounding": "truncate",
    "pad": {"after": 1},
    "layout": "ab -> ba",
    "kernel_sums": {"input_zero_point": 1},
    "palette": {"bits": 1},
    "align": 64,
    "section": ".qspi",
    "keep": True,
    "symbol": "g_other",
    "pixels": "gray8",
    "range": [-9, -8],
    "compress": "gzip",
    "unit": "kPa",
    "doc": "About it",
}
ENTRY_KEYS = {
    "format": "wav",
    "name": "other",
    "select": "none such",
    "exclude": "*",
    "rename": {"*": "other.*"},
    "offset": 4,
    "stored_as": "int16",
    "byteorder": "big",
    "columns": [1],
    "header": 1,
    "decimal": "comma",
    "radix": 16,
    "sheet": "other",
    "cells": "A1:B1",
    "defines": {"N": 1},
    "include_dirs": ["include"],
    "fields": {"kp": "float32"},
    "where": {"serial": 1},
    "files": "*.npy",
    "formula": "i",
    "with": {"a": "t"},
}
# Only some values or shapes show these options at work, so they have tests of their own.
OTHER_OPTIONS = {"overflow", "monotonic", "axes"}
OTHER_KEYS = OTHER_OPTIONS | {"file", "values", "kernels"}  # these make the kinds of entry


@pytest.fixture
def outcome(project):
    numbers = np.float32([[0.3, 0.7], [-0.55, 0.9]])
    np.savetxt(project.folder / "t.csv", numbers, delimiter=",")
    np.save(project.folder / "t.npy", numbers)
    numbers.tofile(project.folder / "t.bin")
    model = Model()
    model.dense((1, 4), 2)
    model.save(project.folder / "t.tflite")

    def build(entry, **top):
        targets = {"t": {"byteorder": "little"}}
        project.write(json.dumps({"tensors": [entry], "targets": targets, **top}))
        try:
            paramgen.build(project.manifest, project.out, emit="c")
        except paramgen.Error as error:
            return error
        return (project.out / "m_data.c").read_text() + (project.out / "m.h").read_text()

    return build


def test_these_tests_know_every_key():
    keys = MANIFEST.schema["properties"]["tensors"]["anyOf"][0]["properties"]
    assert set(keys) == OPTIONS.keys() | ENTRY_KEYS.keys() | OTHER_KEYS
    assert {step.key for step in STEPS} == OPTIONS.keys() | OTHER_OPTIONS


@pytest.mark.parametrize("kind", ENTRIES)
def test_every_key_changes_the_result_or_is_refused(outcome, kind):
    entry, name = ENTRIES[kind]
    plain = outcome(entry)
    assert isinstance(plain, str), plain
    for key, value in (OPTIONS | ENTRY_KEYS).items():
        assert outcome(entry | {key: value}) != plain, key
    for key, value in OPTIONS.items():
        if (kind, key) != ("cmsis-nn", "rounding"):  # no conversion is made for it to guide
            assert outcome(entry, overrides=[{"select": name, key: value}]) != plain, key


@pytest.mark.parametrize("kind", ["cmsis-nn", "biquad"])
@pytest.mark.parametrize("key", ["pad", "layout", "palette", "flip", "quantize"])
def test_a_kernels_constants_are_not_changed(outcome, kind, key):
    error = outcome(ENTRIES[kind][0], overrides=[{"select": "*", key: OPTIONS[key]}])
    assert f"this `{key}` would change" in error.message


@pytest.mark.parametrize("kind", ["cmsis-nn", "biquad"])
def test_a_piece_of_a_kernels_constant_is_not_converted(outcome, kind):
    entry, name = ENTRIES[kind]
    overrides = [{"select": name, "split": OPTIONS["split"]}, {"select": "*.a", "dtype": "q31"}]
    assert "this `dtype` would change" in outcome(entry, overrides=overrides).message


def test_a_blob_is_padded_on_request_and_left_alone_by_broad_overrides(project):
    (project.folder / "cert.pem").write_text("hi")
    entry = "tensors:\n- {name: w, values: [1], dtype: int8}\n- {file: cert.pem, format: raw"
    for manifest, expected in {
        ", pad: {after: 1}}": b"hi\0",
        "}\noverrides: {select: cert, pad: {after: 1}}": b"hi\0",
        "}\noverrides: {select: 'ce*', flip: 0}": b"ih",
        "}\noverrides: {select: '*', dtype: float16, pad: {after: 1}}": b"hi",
        ", pad: {after: 1}}\noverrides: {select: '?*', dtype: float16, pad: {to: 9}}": b"hi\0",
    }.items():
        assert project.write(entry + manifest).load()["cert"].tobytes() == expected, manifest
        assert "m_cert_len" in (project.build().out / "m.h").read_text()


def test_a_palette_source_is_converted_and_padded(project):
    project.write("tensors: [{name: w, values: [0.5, 0.25], dtype: f32, palette: {bits: 1}}]")
    paramgen.pack(project.manifest, project.folder / "w.pack")
    project.write("tensors: [{file: w.pack, dtype: q15, pad: {after: 1}}]")
    assert project.load()["w"].array().tolist() == [16384, 8192, 0]
    assert "palette -> q15" in run("paramgen report m.yaml", project.folder)


def test_many_globs_match_as_each_does_alone():
    rng = random.Random(4)

    def text(pieces):
        return "".join(rng.choices(pieces, k=rng.randint(1, 6)))

    globs = {text(["a", "b", ".", "ab.", "*", "?", "[ab]", "[!a]"]) for _ in range(300)}
    matcher = Matcher(Pattern(glob, Location("m")) for glob in globs)
    for name in (text(["a", "b", ".", "ab"]) for _ in range(300)):
        assert set(matcher.matches(name, ())) == {g for g in globs if fnmatchcase(name, g)}
