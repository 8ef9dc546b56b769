import pytest

from episodica.studies.synth_associates.work import SynthAssociatesSettings, synthesize


@pytest.fixture(scope="session")
def _small():
    return synthesize(SynthAssociatesSettings(subjects=4, design={"items": 10, "options": 3}, seed=3))[0]


@pytest.fixture
def table(_small):
    """Four synthetic people with ten items of three options."""
    return _small.copy()
