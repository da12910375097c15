import pytest

from paramgen.core import stamps


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    """These tests read thousands of files just after writing them, and change none meanwhile."""
    monkeypatch.setattr(stamps, "_TICK_NS", 0)
