"""find_package with a version."""

import pytest

import paramgen
from tests.support.tools import need, run

OURS = paramgen.__version__


@pytest.mark.parametrize(
    ("asked", "is_found"),
    [
        (f"{OURS} EXACT", True),
        ("0.1", True),
        ("0.1...9", True),
        ("9", False),
        (f"0.1...<{OURS}", False),
    ],
)
def test_this_release_serves_for_itself_and_earlier_ones(tmp_path, installed, asked, is_found):
    need("cmake", "make")
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.21)\nproject(p NONE)\n"
        f"find_package(paramgen {asked} CONFIG REQUIRED)\n"
    )
    run("cmake -B build", tmp_path, int(not is_found), installed.env)
