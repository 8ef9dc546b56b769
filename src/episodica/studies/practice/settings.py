"""The settings of `episodica practice`."""

from typing import Any

from episodica.circuits.changes import Blueprint
from episodica.circuits.hippocampus import TRISYNAPTIC, Size, blueprint, mossy, testing, training
from episodica.settings import Runs, Seed, Settings
from episodica.studies.abac.settings import Pairs

HOLDS_MOSSY_BACK = {"theremin": True, "no-edl": False}


class PracticeSettings(Settings):
    """The settings of `episodica practice`."""

    size: Size = "small"
    """3,818, 7,621 or 12,803 units."""
    pairs: Pairs = 100
    """Pairs in the list."""
    runs: Runs = 30
    """Simulated subjects. Each is in all four cells."""
    seed: Seed = 0
    """The seed of everything random."""
    changes: dict[str, Any] = {}
    """Changes to any parameter of the network, as in `{"CA3.inhibition.gi" = 3.0}`."""

    def circuit(self) -> Blueprint:
        network, kinds = blueprint(self.size)
        # As in the authors' program, each change waits for the next trial, and tests move the slow averages.
        again = training().replace(targets_from={}, update_weights="at-next-start")
        for variant, held_back in HOLDS_MOSSY_BACK.items():
            weak, strong = (mossy(0 if held_back else scale, scale) for scale in (1, 4))
            kinds[f"{variant} practice"] = again.replace(relative_scale=weak, learning=TRISYNAPTIC)
            kinds[f"{variant} restudy"] = again.replace(relative_scale=strong)
            kinds[f"{variant} test"] = testing().replace(relative_scale=weak, update_averages=True)
        return Blueprint(network, kinds).changed(self.changes)
