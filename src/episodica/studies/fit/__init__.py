"""`episodica fit`."""

from episodica.studies import RECALL_READING, TRIAL_READING, Input, Study

FREE_RECALL = Study(
    "fit",
    "Given free recall, it fits and compares models of CMR, with these settings.",
    settings=f"{__name__}.cmr_settings:FitRecallSettings",
    work=f"{__name__}.cmr_work:work",
    input=Input("paths", "Free recall, as for `recall`.", many=True),
    options=("embeddings", "follows", "signals", "typed"),
    reading=RECALL_READING,
    extendable=(),
    claims="episodica.studies.free_recall:claims",
)
STUDY = Study(
    "fit",
    "Test for a testing effect, and fit and compare models of learning or of free recall (CMR).",
    settings=f"{__name__}.settings:FitSettings",
    work=f"{__name__}.work:work",
    example="trials.csv --models 4,5,7 --out results",
    heading="Analyse",
    input=Input("paths", "Trial tables or folders of jsPsych files; or free recall, as for `recall`.", many=True),
    options=("by", "formula", "models", "pool", "preset", "full"),
    reading=TRIAL_READING,
    check=f"{__name__}.check",
    extendable=(),
    measures=("effect",),
    also=[FREE_RECALL],
)
