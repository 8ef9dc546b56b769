"""`episodica recover`."""

from episodica.studies import RECALL_READING, TRIAL_READING, Input, Study

FREE_RECALL = Study(
    "recover",
    "Given free recall or models of CMR, it has these settings.",
    settings=f"{__name__}.cmr_settings:RecoverRecallSettings",
    work=f"{__name__}.cmr_work:work",
    input=Input("paths", "Free recall, as for `recall`, whose lists are used.", many=True, required=False),
    options=("lists", "embeddings", "follows", "signals"),
    reading=RECALL_READING,
    extendable=("runs", "studies"),
    claims="episodica.studies.free_recall:claims",
)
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
    options=("models", "pool", "runs", "design.items", "design.options", "sample_sizes"),
    reading=TRIAL_READING,
    extendable=("runs", "sample_sizes", "smallest_effect", "studies"),
    measures=("effect",),
    also=[FREE_RECALL],
)
