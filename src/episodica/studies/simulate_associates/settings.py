"""The settings of `episodica simulate associates`."""

from typing import Self

from pydantic import model_validator

from episodica.associates.design import MAX_TRIALS, Design
from episodica.associates.settings import DataSettings, ItemFilter, Label, LearningModelSettings
from episodica.circuits.builtin.associates import AssociatesNetwork
from episodica.settings import Runs, SettingsError


class SimulateAssociatesSettings(DataSettings, LearningModelSettings):
    """The settings of `episodica simulate associates`. Those that it shares with `fit` say how to read a table of
    trial orders, and which models to fit."""

    runs: Runs = 20
    """Simulated people."""
    network: AssociatesNetwork = AssociatesNetwork()
    """The network, as `calibrate` writes it."""
    design: Design = Design()
    """The experiment, unless a table of trials is given."""
    participants: tuple[Label, ...] = ()
    """Whose trial orders to take from that table, in turn. By default those of all included people."""
    feedback: bool | None = None
    """Whether practice tests have feedback, whatever the design or the table says."""
    control: bool = True
    """Whether the same people also take the task with the other kind of learning: Hebbian, by default."""
    fit: bool = True
    """Whether the learning models are fitted to the answers."""
    item_filter: ItemFilter = "pretest_wrong"
    """The items in the means: those wrong in the pre-test, those rated 0.5 or less there, or all."""

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        self.design.check_for_networks()
        if self.runs * self.design.trials_per_person > MAX_TRIALS:
            raise SettingsError(f"makes more than the limit of {MAX_TRIALS:,} trials.", ["runs"])
        return self
