"""The choices in fitting the encoding models and decoding from them."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from episodica.settings import Settings, SettingsError


class ModelSettings(Settings):
    """Encoding models, decoding and their baselines. A site is a bipolar pair, or a unit of a simulated layer."""

    outer_folds: int = Field(5, ge=2, le=100)
    """Folds that hold out the trials to be decoded."""
    inner_folds: int = Field(10, ge=2, le=100)
    """Folds within the training trials that choose each feature's penalty."""
    word_folds: Literal["presentation", "item"] = "presentation"
    """What the word-wise folds keep together: one presentation, or all presentations of a word."""
    penalty_range: tuple[Annotated[float, Field(gt=0)], Annotated[float, Field(gt=0)]] = (1e-2, 1e10)
    """The least and the greatest ridge penalty."""
    penalties: int = Field(50, ge=1, le=1000)
    """Number of penalties, evenly spaced on a log scale."""
    position_coding: Literal["linear", "indicators"] = "linear"
    """A linear predictor tells only early from late (AUC 0.773 at most for 12 words); indicators tell all apart."""
    normalise_vectors: bool = False
    """Scale each word vector to length 1 before taking a category's mean."""
    session_intercepts: bool = True
    """Fit an intercept for each session. Without it, z-scoring within session ties the held-out trials to the training
    ones, and on pure noise category AUC is 0.504 under folds over lists."""
    intercept_in_patterns: bool = False
    """Add the intercept to the predicted patterns. This pushes chance a little below 0.5."""
    sites_per_draw: int = Field(5, ge=1)
    """Sites drawn from a network for each AUC."""
    draws: int = Field(1000, ge=1, le=100_000)
    """Draws of sites over which the AUC is averaged."""
    draw_with_replacement: bool = False
    """Let one draw hold a site twice."""
    smoothing_ms: float = Field(140, ge=0, le=10_000)
    """Full width at half maximum of the Gaussian that smooths AUC over time. The paper's literal 7 does nothing."""
    permutations: int = Field(20, ge=0, le=10_000)
    """Refits with whole blocks of labels moved, whose mean AUC is the baseline. They share the draws among them."""
    site_counts: tuple[Annotated[int, Field(ge=1)], ...] = (2, 5, 10, 20)
    """Sites per draw in the control for coverage. Counts that a network does not reach are skipped."""
    control_draws: int = Field(100, ge=1, le=100_000)
    """Draws of sites for each count in that control."""
    min_recalls: int = Field(10, ge=2)
    """With fewer usable recalls, only the study phase is decoded."""

    @model_validator(mode="after")
    def _ordered_penalties(self) -> Self:
        if self.penalty_range[0] > self.penalty_range[1]:
            raise SettingsError("should give the least penalty first.", ["penalty_range"])
        return self


class GroupSettings(Settings):
    """Tests across subjects."""

    encoding_test: Literal["signed-rank", "sign"] = "signed-rank"
    """The test of AUC at study."""
    tfce_step: float = Field(0.01, ge=1e-6, le=10)
    """The step between TFCE's thresholds, in units of t."""
    tfce_tail: Literal["two-sided", "greater"] = "two-sided"
    """The tail of the tests against chance before recall. Differences between networks are always two-sided."""
    tfce_permutations: int = Field(10_000, ge=1, le=1_000_000)
    """Sign flips for each time course."""
    connectivity_permutations: int = Field(2000, ge=1, le=1_000_000)
    """Sign flips for the maximum t over frequencies."""
    alpha: float = Field(0.05, gt=0, lt=1)
    """The family-wise level at which a time counts as significant."""


class AnalysisSettings(Settings):
    """How a target of your own is decoded."""

    kind: Literal["auto", "label", "number"] = "auto"
    """Whether the target names classes or is a quantity. auto takes more than two distinct numbers for a quantity."""
    controls: tuple[str, ...] | None = None
    """Columns whose effect is taken out of the signal first; "previous" is the last trial's target. The default is
    position for the target recalled, and none for any other."""
    folds: int = Field(10, ge=2, le=1000)
    """The most folds. Each holds out whole groups."""
    penalty: float | None = Field(None, ge=1e-2)
    """The ridge penalty on z-scored features. By default each fold's training trials give it, without their labels."""
    permutations: int = Field(200, ge=0, le=10_000)
    """Refits with the labels changed, which give one person's p values."""
    window_ms: tuple[float, float] | None = None
    """The times that give the overall AUC, each trial's evidence and similarity. The default is from 0 to the end."""
    voltage_bins: int = Field(10, ge=1, le=100)
    """Voltage is averaged in this many parts of that window. Power is averaged over all of it."""
    generalisation_times: int = Field(100, ge=0, le=500)
    """The most times, evenly spaced, at which a decoder is trained and then tested at every other. 0 skips that."""
    max_lag: int = Field(5, ge=1, le=100)
    """The greatest distance in the list at which similarity is given."""
    min_recalls: int = Field(10, ge=2)
    """With fewer usable recalls, only the study phase is analysed."""

    @model_validator(mode="after")
    def _ordered_window(self) -> Self:
        if self.window_ms and self.window_ms[0] > self.window_ms[1]:
            raise SettingsError("should give the earlier time first.", ["window_ms"])
        return self
