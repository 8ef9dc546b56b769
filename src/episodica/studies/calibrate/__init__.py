"""`episodica calibrate`."""

from episodica.studies import TRIAL_READING, Input, Study

STUDY = Study(
    "calibrate",
    """Fit a few of the network's settings to people's condition means.

    The result is in settings.toml, for `episodica simulate associates --config fitted/settings.toml`.
    """,
    settings=f"{__name__}.settings:CalibrateSettings",
    work=f"{__name__}.work:work",
    example="trials.csv --holdout 0.5 --out fitted",
    input=Input("paths", "Trial tables, or folders of jsPsych files, as `fit` reads them.", many=True),
    options=("parameters", "targets", "experiments", "holdout", "evaluations", "runs", "preset"),
    reading=TRIAL_READING,
    extendable=("check_runs",),
    measures=("value",),
)
