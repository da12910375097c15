"""The pages on reports and on verifying, in a copy of the example project."""

import json
import re
import shutil

import pytest

from tests.support.docs import blocks, check_transcript
from tests.support.tools import ROOT, need, run

REPORT, VERIFY = "docs/report.md", "docs/verify.md"


@pytest.fixture
def example(tmp_path):
    need("arm-none-eabi-gcc")
    made = shutil.ignore_patterns("build", "bazel-*", ".scons*")
    shutil.copytree(ROOT / "example_project", tmp_path, dirs_exist_ok=True, ignore=made)
    return tmp_path


def test_reports_and_budgets_print_what_the_page_shows(example):
    (example / "small.yaml").write_text(blocks(REPORT, "yaml")[0])
    for block in blocks(REPORT, "console"):
        check_transcript(block, example)
    run("paramgen build small.yaml -t m4 -o out", example)
    printed = run(["sh", "-ec", "".join(blocks(REPORT, "sh"))], example)
    assert "Nothing changed" in printed and "<svg" in (example / "digits.html").read_text()

    document = json.loads((example / "before.json").read_text())
    target = document["targets"]["m4"]
    tensor = target["tensors"][0]
    page = (ROOT / REPORT).read_text()
    keys = *document, *target, *tensor, *tensor["accuracy"]
    assert not [key for key in keys if f"`{key}`" not in page]


def test_verify_prints_what_the_page_shows(example):
    run("scons -Q build/m4/digits.elf", example)
    check_transcript(blocks(VERIFY, "console")[0], example)


def test_each_listed_error_is_one_that_a_test_provokes():
    tests = "".join(path.read_text() for path in (ROOT / "tests" / "audit").glob("test_*.py"))
    table = (ROOT / VERIFY).read_text().partition("| The error says")[2].partition("\n\n")[0]
    phrases = [
        p for row in table.splitlines()[2:] for p in re.findall("`(.*?)`", row.split("|")[1])
    ]
    assert len(phrases) > 12
    assert not [phrase for phrase in phrases if phrase not in tests]


def test_packs_are_written_verified_and_read_as_their_page_shows(tmp_path):
    need("arm-none-eabi-gcc")
    (tmp_path / "kws.yaml").write_text(blocks("docs/packs.md", "yaml")[0])
    check_transcript(blocks("docs/packs.md", "console")[1], tmp_path)
