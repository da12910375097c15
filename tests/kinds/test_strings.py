"""Strings from lines, JSON, .npy and values."""

import json
import re

import numpy as np
import pytest

from paramgen.core import limits

TEXTS = ["yes", "", " # 1,5 ", "größe\x0c\u2028猫", '"']


def strings(project, file, content=None):
    if content is not None:
        (project.folder / file).write_bytes(content)
    return project.write(f"tensors: [{{name: s, file: {file}, dtype: string}}]")


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_each_line_is_a_string_as_it_stands(project, end, encoding):
    for file, last in ("s.txt", end), ("coco.names", ""):
        tensor = strings(project, file, (end.join(TEXTS) + last).encode(encoding)).load()["s"]
        assert (tensor.dtype, tensor.shape, tensor.values().tolist()) == ("string", (5,), TEXTS)


def test_json_npy_and_values_give_the_same_bytes(project):
    np.save(project.folder / "u.npy", np.array(TEXTS, ">U20"))
    np.save(project.folder / "b.npy", np.array([text.encode() for text in TEXTS]))
    (project.folder / "s.json").write_text(json.dumps(TEXTS))
    found = {strings(project, f).load()["s"].tobytes() for f in ("u.npy", "b.npy", "s.json")}
    project.write(f"tensors: [{{name: s, values: {json.dumps(TEXTS)}, dtype: string}}]")
    assert found == {project.load()["s"].tobytes()}
    project.write("tensors: [{name: s, values: [yes, no, null, 010, 1.50], dtype: string}]")
    assert project.load()["s"].array().tolist() == ["yes", "no", "null", "010", "1.50"]


def test_a_list_is_selected_from_a_json_object(project):
    (project.folder / "c.json").write_text('{"rate": 16000, "model": {"labels": ["a", "b"]}}')
    project.write("tensors: [{file: c.json, select: model.labels, dtype: string}]")
    assert project.load()["model.labels"].array().tolist() == ["a", "b"]


def test_a_vocabulary_costs_four_bytes_a_word_and_edits_leave_the_header(project):
    content = "".join(f"w{n}\n" for n in range(50_000)).encode()
    assert strings(project, "v.txt", content).load()["s"].nbytes == len(content) + 4 * 50_000
    for setting in "", "\npacks: fallback":
        headers = set()
        for words in b"a\nb\n", b"longer\nwords\n":
            strings(project, "v.txt", words).write(project.manifest.read_text() + setting)
            headers.add((project.build().out / "m.h").read_text())
        assert len(headers) == 1


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("s.txt", "a\ngröße".encode("cp1252"), "s.txt:2: this line is not UTF-8"),
        ("s.txt", b"a\nb\0", "s.txt:2: this line holds a NUL"),
        ("s.txt", b"", "the file is empty"),
        ("s.txt", b"\n" * (limits.STRINGS + 1), "strings are over the limit"),
        ("s.json", rb'["a", "b\u0000"]', "string 1 holds a NUL"),
        ("s.json", rb'["a", "\ud800"]', "string 1 has half of a surrogate pair"),
        ("s.json", b'["a", 1]', "neither a string nor a list"),
        ("s.npy", b"\x93NUMPY\1\0junk", "cannot be read as npy"),
        ("s.png", b"a", "strings come from lines of text"),
    ],
    ids=range(9),
)
def test_a_bad_source_is_refused(project, file, content, message):
    assert re.search(message, strings(project, file, content).error())


def test_only_an_entry_makes_strings(project):
    project.write("tensors: [{file: a.npy}]\noverrides: {select: a, dtype: string}", a=np.zeros(2))
    assert "put `dtype: string` on its entry" in project.error()
    assert "holds float64, not strings" in strings(project, "a.npy").error()
