import pytest

pytest.register_assert_rewrite("tests.support")

from tests.support.project import Project  # noqa: E402
from tests.support.tools import ROOT  # noqa: E402
from tests.support.wheel import Installation, build_wheel  # noqa: E402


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


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    return build_wheel(tmp_path_factory)


@pytest.fixture(scope="session")
def installed(wheel, tmp_path_factory):
    """paramgen from its wheel. A test that changes it makes an `Installation` of its own."""
    return Installation(tmp_path_factory.mktemp("venv"), wheel)
