"""`episodica fit`."""

from episodica.studies import TRIAL_READING, Input, Study

STUDY = Study(
    "fit",
    "Test for a testing effect, and fit and compare learning models.",
    settings=f"{__name__}.settings:FitSettings",
    work=f"{__name__}.work:work",
    example="trials.csv --models 4,5,7 --out results",
    heading="Analyse",
    input=Input("paths", "Trial tables, or folders of jsPsych files.", many=True),
    options=("by", "formula", "models", "preset", "full"),
    reading=TRIAL_READING,
    check=f"{__name__}.check",
    extendable=(),
    measures=("effect",),
)
