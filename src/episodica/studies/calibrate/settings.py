"""What `calibrate` fits, to what, and for how long."""

from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from episodica.associates.settings import DataSettings, ItemFilter, Label
from episodica.circuits.builtin.associates import AssociatesNetwork
from episodica.errors import InputError, unknown_name
from episodica.ranges import Range, Ranges, values_at
from episodica.settings import Seed, SettingsError

Target = Literal["study", "test_correct", "test_incorrect", "pretest", "practice", "final"]
USUAL_RANGES = {
    "hippocampal_rate": Range(low=0.3, high=1.5),
    "cortical_rate": Range(low=0, high=0.2),
    "feedback_attention": Range(low=0, high=1),
    "exposure_strength": Range(low=0.2, high=2),
    "choice_noise": Range(low=0, high=0.3),
    "hebbian_scale": Range(low=0.005, high=0.1),
}


class CalibrateSettings(DataSettings):
    """The settings of `episodica calibrate`. Those that it shares with `fit` say how to read the data."""

    parameters: Annotated[tuple[str, ...], Field(min_length=1, max_length=10)] = (
        "hippocampal_rate",
        "cortical_rate",
        "feedback_attention",
    )
    """What to fit: settings of `network`, or any parameter of a layer or projection, such as `CA3.inhibition.gi`."""
    ranges: Ranges = Field(default_factory=dict)
    """Where to search, by parameter. One of a layer or projection needs a range; the others have usual ones."""
    network: AssociatesNetwork = AssociatesNetwork()
    """The network's settings that stay fixed."""
    targets: Annotated[tuple[Target, ...], Field(min_length=1)] = ("study", "test_correct", "test_incorrect", "pretest")
    """The means to match. One that the data lack is left out."""
    item_filter: ItemFilter = "pretest_wrong"
    """The items in the means: those wrong in the pre-test, those rated 0.5 or less there, or all."""
    experiments: tuple[Label, ...] = ()
    """The experiments to fit. Any others are predicted. By default all are fitted together."""
    holdout: float = Field(0, ge=0, le=0.9)
    """The share of each fitted experiment's people who are kept out of the fit, to compare with afterwards."""
    split_seed: Seed = 0
    """Decides who is held out."""
    evaluations: int = Field(80, ge=40, le=5000)
    """The most settings that PyBADS tries. About 33 go to a first survey of the ranges."""
    runs: int = Field(4, ge=1, le=1000)
    """Simulated people for each evaluation, in each fitted experiment."""
    refine_runs: int = Field(160, ge=0, le=5000)
    """Simulated people for each of the two rounds that refine the result. With 0, PyBADS's result stands."""
    check_runs: int = Field(100, ge=2, le=5000)
    """Simulated people, with fresh seeds, who take each experiment with the final settings."""
    seed: Seed = 0
    """The seed of the search and of every simulated person."""

    @model_validator(mode="after")
    def _check_parameters(self) -> Self:
        for field in ("parameters", "targets"):
            if len(set(getattr(self, field))) < len(getattr(self, field)):
                raise SettingsError("has a name twice.", [field])
        for name in self.parameters:
            if "." not in name and name not in USUAL_RANGES:
                raise SettingsError(str(unknown_name("network setting", name, USUAL_RANGES)), ["parameters"])
            if name not in USUAL_RANGES | self.ranges:
                example = f"--set ranges.{name}.low=1 --set ranges.{name}.high=4"
                raise SettingsError(f"{name} needs a range, as in {example}.", ["parameters"])
        for name in self.ranges.keys() - set(self.parameters):
            raise SettingsError(f"{name} has a range, but is not fitted. Add it to parameters.", ["ranges"])
        for end in (0, 1):
            try:
                self.network_at([end] * len(self.parameters))
            except InputError as error:
                raise SettingsError(f"at the end of a range, {error}", ["ranges"]) from None
        return self

    @property
    def searched(self) -> dict[str, Range]:
        return {name: (USUAL_RANGES | self.ranges)[name] for name in self.parameters}

    def values_at(self, point: Iterable[float]) -> dict[str, float]:
        return values_at(self.searched, point)

    def network_at(self, point: Iterable[float]) -> AssociatesNetwork:
        values = self.values_at(point)
        changes = {name: values.pop(name) for name in self.parameters if "." in name}
        return self.network.replace(**values, changes=self.network.changes | changes)
