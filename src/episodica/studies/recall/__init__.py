"""`episodica recall`."""

from episodica.studies import RECALL_READING, Input, Study

STUDY = Study(
    "recall",
    "Score free or cued recall: curves, clustering, response times, and tests between your conditions.",
    settings="episodica.recall.settings:RecallSettings",
    work=f"{__name__}.work:work",
    example="recall.csv --out results/recall",
    heading="Analyse",
    input=Input("path", "A table, a recalls matrix, a folder of PsychoPy or jsPsych files, or a BIDS folder."),
    options=("by", "formula", "typed", "review", "embeddings", "permutations"),
    reading=RECALL_READING,
    check=f"{__name__}.check",
    measures=("recall_rate",),
)
