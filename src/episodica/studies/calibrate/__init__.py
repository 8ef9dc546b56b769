"""`episodica calibrate`."""

from episodica.studies import TRIAL_READING, Input, Study

MEANS = Study(
    "calibrate",
    "Given a study or a design, it fits any of its settings to a table of means, with these settings.",
    settings=f"{__name__}.means_settings:CalibrateMeansSettings",
    work=f"{__name__}.means_work:work",
    input=Input("paths", "A table of means.", many=True),
    options=("design", "points", "rounds"),
    extendable=("check_runs",),
    claims=f"{__name__}.means_settings:claims",
)
STUDY = Study(
    "calibrate",
    """Fit the settings of a design or a network to condition means.

    With a design or a study, and [ranges] in the file given to --config, it reads a table of means. Otherwise it fits
    the network of `simulate associates` to people's trials. The result is in settings.toml.
    """,
    settings=f"{__name__}.settings:CalibrateSettings",
    work=f"{__name__}.work:work",
    example="trials.csv --holdout 0.5 --out fitted",
    input=Input("paths", "A table of means; or trial tables or jsPsych folders, as `fit` reads them.", many=True),
    options=("parameters", "targets", "experiments", "holdout", "evaluations", "runs", "preset"),
    reading=TRIAL_READING,
    extendable=("check_runs",),
    measures=("value",),
    also=[MEANS],
)
