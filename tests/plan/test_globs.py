"""`files`."""

import glob
import random

import pytest

from paramgen.core.errors import Error
from paramgen.core.inputs import Inputs, beside
from paramgen.plan.globs import matching


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("1\n2\n")


def test_each_file_is_a_tensor_named_by_its_stem_in_order(project):
    make(project.folder, "t/b.csv", "t/a-1.csv", "t/a.csv", "t/._a.csv", "t/old.csv", "t/x.txt")
    project.write("tensors: {files: t/*.csv, dtype: int8, exclude: old, rename: {b: last}}")
    assert list(project.load()) == ["a", "a-1", "last"]


def test_files_that_share_a_stem_keep_their_suffixes(project):
    make(project.folder, "web/app.js", "web/app.css", "web/index.html")
    assert list(project.write("tensors: {files: web/*, format: raw}").load()) == [
        "app.css",
        "app.js",
        "index",
    ]


def test_globs_match_as_in_pythons_own(tmp_path):
    rng = random.Random(0)
    words = ["a", "ab", ".a", "b c"]
    names = {"/".join(rng.choices(words, k=rng.randint(1, 4))) + ".x" for _ in range(80)}
    make(tmp_path, *names)
    for _ in range(200):
        folders = rng.choices([*words, "*", "**", "a*", "?", "[ab]*"], k=rng.randint(0, 3))
        pattern = "/".join([*folders, rng.choice(["*.x", "a.x", ".*.x", "a?.x"])])
        expected = set(glob.glob(pattern, root_dir=tmp_path, recursive=True))
        try:
            found = matching(pattern, Inputs(beside(str(tmp_path / "m.yaml"))))
        except Error:
            found = set()
        assert found == expected, pattern


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("t/*.png", "m.yaml:1:18: error: no file matches 't/*.png'"),
        ("gone/*.csv", "there is nothing in gone/"),
        ("'[tu]/a.csv'", "two tensors are named 'a.csv'"),
    ],
)
def test_a_glob_that_cannot_work_is_an_error(project, pattern, message):
    make(project.folder, "t/a.csv", "u/a.csv")
    assert message in project.write(f"tensors: {{files: {pattern}, dtype: int8}}").error()


def test_a_link_back_to_a_folder_is_not_followed_for_ever(project):
    make(project.folder, "t/a.csv")
    for name in "xyz":
        (project.folder / "t" / name).symlink_to(".")
    assert list(project.write("tensors: {files: t/**/*.csv, dtype: int8}").load()) == ["a"]
