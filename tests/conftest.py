import pytest

pytest.register_assert_rewrite("tests.support")

from tests.support.project import Project  # noqa: E402
from tests.support.tools import ROOT  # noqa: E402


@pytest.fixture(scope="session")
def corpus():
    """A folder of real weights files that lies beside the checkout."""
    folder = ROOT.parent / "shared" / "corpus"
    if not folder.is_dir():
        pytest.skip("no corpus of real files beside this checkout")
    return folder


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
