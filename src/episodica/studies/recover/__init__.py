"""`episodica recover`."""

from episodica.studies import TRIAL_READING, Input, Study

STUDY = Study(
    "recover",
    "Check that a design can recover parameters and tell models apart, and estimate its power.",
    settings=f"{__name__}.settings:RecoverSettings",
    work=f"{__name__}.work:work",
    example="--items 40 --options 3 --models 5,8 --out plan",
    heading="Analyse",
    input=Input(
        "paths",
        "Real data, as for `fit`, whose pre-test and practice trials take the place of a design.",
        many=True,
        required=False,
    ),
    options=("models", "runs", "design.items", "design.options", "sample_sizes"),
    reading=TRIAL_READING,
    extendable=("runs", "sample_sizes", "smallest_effect", "studies"),
    measures=("effect",),
)
