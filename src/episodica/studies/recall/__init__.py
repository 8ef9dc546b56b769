"""`episodica recall`."""

from episodica.studies import RECALL_READING, Input, Study

STUDY = Study(
    "recall",
    "Score free recall: curves, clustering, response times, and tests between your conditions.",
    settings="episodica.recall.settings:RecallSettings",
    work=f"{__name__}.work:work",
    example="recall.csv --out results/recall",
    heading="Analyse",
    input=Input("path", "A BIDS folder, or a table with the columns subject, list, trial_type, position and item."),
    options=("by", "formula", "typed", "review", "embeddings", "permutations"),
    reading=RECALL_READING,
    check=f"{__name__}.check",
    measures=("recall_rate",),
)
