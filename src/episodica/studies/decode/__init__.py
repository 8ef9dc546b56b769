"""`episodica decode`."""

from episodica.studies import RECALL_READING, Input, Study

STUDY = Study(
    "decode",
    "Decode category and study position from intracranial EEG, at study and before recall.",
    settings=f"{__name__}.settings:DecodeSettings",
    work=f"{__name__}.work:work",
    example="cohort --embeddings Xenova/all-MiniLM-L6-v2 --out results/decode",
    heading="Analyse",
    input=Input("path", "A BIDS folder of free recall with EDF or BrainVision recordings."),
    options=("target", "groups", "features", "embeddings", "epileptic", "cache"),
    reading=RECALL_READING,
    check=f"{__name__}.check",
    measures=("auc",),
)
