"""`episodica decode`."""

from episodica.studies import RECALL_READING, Input, Study

STUDY = Study(
    "decode",
    "Decode any label, or category and study position, from intracranial or scalp EEG.",
    settings=f"{__name__}.settings:DecodeSettings",
    work=f"{__name__}.work:work",
    example="cohort --embeddings Xenova/all-MiniLM-L6-v2 --out results/decode",
    heading="Analyse",
    input=Input("path", "A BIDS folder with intracranial or scalp EEG, or epochs files."),
    options=("target", "groups", "features", "embeddings", "epileptic", "cache", "regions", "trial_types"),
    reading=[name for name in RECALL_READING if name not in ("layout", "key", "list_length")],
    check=f"{__name__}.check",
    extendable=("subjects",),
    measures=("auc",),
)
