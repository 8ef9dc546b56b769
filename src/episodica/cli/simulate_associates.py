"""`episodica simulate associates`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from episodica.cli.options import COMMON, Common
from episodica.cli.reading import TrialReading


@dataclass(frozen=True, kw_only=True)
class _Orders(TrialReading):
    feedback: bool | None = None
    """Whether the right answer follows each practice test. By default it does, or as the given trials say."""


def command(
    *paths: Path,
    runs: int | None = None,
    items: int | None = None,
    options: int | None = None,
    participants: str | None = None,
    learning: Literal["error-driven", "hebbian"] | None = None,
    control: bool | None = None,
    fit: bool | None = None,
    models: str | None = None,
    reading: _Orders = _Orders(),
    common: Common = COMMON,
) -> int:
    """Let a hippocampus and cortex take a testing-effect experiment, and find which learning model describes them.

    Example: `episodica simulate associates --runs 20 --out network`, then `episodica fit network/trials.csv`

    Parameters
    ----------
    paths
        Trials to take, as `fit` reads them. Any answers are ignored. The default is the design of Chen et al. (2025).
    runs
        Simulated people. The default is 20.
    items
        Word pairs per person. The default is 90.
    options
        Options per choice. The default is 4.
    participants
        Whose trial orders to take, with commas between. The default is every included person's, in turn.
    learning
        The learning behind trials.csv. The default is error-driven.
    control
        Whether the same people also take the task with the other kind of learning. By default they do.
    fit
        Whether the learning models are fitted to the answers. By default they are.
    models
        Which models, with commas between. The default is 1 to 10 and 10p.
    """
    nested = {"design.items": items, "design.options": options, "network.learning": learning}
    chosen = {"participants": participants, "control": control, "fit": fit, "models": models}
    return common.run("simulate_associates", paths or None, runs=runs, **chosen, **nested, **reading.settings())
