from pathlib import Path

import pytest
from click.testing import CliRunner

from cvxmargin.cli import main


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run a command in an empty folder. An exception that escapes fails the test."""
    monkeypatch.chdir(tmp_path)
    return lambda *words, stdin=None: CliRunner().invoke(main, map(str, words), stdin, catch_exceptions=False)


@pytest.fixture
def iris():
    return Path(__file__).parents[2] / "examples" / "iris.csv"
