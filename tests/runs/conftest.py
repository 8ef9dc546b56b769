import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest


@pytest.fixture(scope="session")
def toy():
    """The toy study. It is in no importable module, so its tasks travel by value, as a notebook's do."""
    path = Path(__file__).with_name("toy.py")
    return SimpleNamespace(**runpy.run_path(str(path), run_name="notebook"), path=path)
