import json

import pytest

from paramgen.cli import main


@pytest.fixture
def cli(project, capsys, monkeypatch):
    """Runs a command in the project's folder. Gives its output, or its errors if it must fail."""
    monkeypatch.chdir(project.folder)

    def command(*words, status=0):
        found = main(list(map(str, words)))
        out, err = capsys.readouterr()
        assert found == status, out + err
        assert not (out if status else err)
        return err if status else out

    return command


@pytest.fixture
def report(cli):
    """The JSON of one target."""

    def target(*words):
        [only] = json.loads(cli("report", "m.yaml", "--json", *words))["targets"].values()
        return only

    return target
