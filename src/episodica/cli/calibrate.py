"""`episodica calibrate`."""

from pathlib import Path
from typing import Literal

from episodica.cli.options import COMMON, Common
from episodica.cli.reading import TrialReading


def command(
    *paths: Path,
    parameters: str | None = None,
    targets: str | None = None,
    experiments: str | None = None,
    holdout: float | None = None,
    evaluations: int | None = None,
    runs: int | None = None,
    preset: Literal["chen2025"] | None = None,
    reading: TrialReading = TrialReading(),
    common: Common = COMMON,
) -> int:
    """Fit a few of the network's settings to people's condition means, and write them for `simulate associates`.

    Example: `episodica calibrate trials.csv --holdout 0.5 --out fitted`, then
    `episodica simulate associates --config fitted/settings.toml`

    Parameters
    ----------
    paths
        Trial tables, or folders of jsPsych files, as `fit` reads them.
    parameters
        What to fit, with commas between. The default is hippocampal_rate,cortical_rate,feedback_attention.
    targets
        The means to match. The default is study,test_correct,test_incorrect,pretest; there are also practice and final.
    experiments
        The experiments to fit. Any others are predicted. By default all are fitted.
    holdout
        The share of people to keep out of the fit and compare with afterwards. The default is 0.
    evaluations
        The most settings that the search tries. The default is 80.
    runs
        Simulated people for each evaluation. The default is 4.
    preset
        Apply the exclusions that Chen et al. (2025) declared.
    """
    fitted = {"parameters": parameters, "targets": targets, "experiments": experiments, "holdout": holdout}
    return common.run(
        "calibrate", paths, evaluations=evaluations, runs=runs, preset=preset, **fitted, **reading.settings()
    )
