"""What all tests share."""

import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from episodica import cli as command_line

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=50, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# Saving a source file while the tests run must not make their stored tasks stale.
os.environ.setdefault("EPISODICA_CODE_VERSION", "tests")


@pytest.fixture(scope="session")
def shared():
    """Return a function that gives a path under ../shared, or skips the test if that is absent."""

    def find(name):
        path = Path(__file__).resolve().parents[2] / "shared" / name
        if not path.exists():
            pytest.skip(f"../shared/{name} is not beside the checkout")
        return path

    return find


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Return a function that runs a command line in this process and in tmp_path, giving its status, out and err."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = command_line.run([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        return SimpleNamespace(status=status, out=printed.out, err=printed.err)

    return run
