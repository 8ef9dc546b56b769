"""`episodica decode`."""

from pathlib import Path

from episodica.cli.options import COMMON, Common


def command(
    bids: Path,
    /,
    *,
    embeddings: str | None = None,
    epileptic: Path | None = None,
    subjects: str | None = None,
    task: str | None = None,
    cache: Path | None = None,
    common: Common = COMMON,
) -> int:
    """Decode category and study position from intracranial EEG, at study and before recall.

    Example: `episodica decode cohort --embeddings Xenova/all-MiniLM-L6-v2 --out results/decode`

    Parameters
    ----------
    bids
        A BIDS folder of free recall with EDF or BrainVision recordings.
    embeddings
        The content model's predictors: one-hot (the default), a word2vec or CSV file, or the name of a sentence
        encoder in ONNX format on the Hugging Face hub.
    epileptic
        A table of epileptic sites, with the columns subject and contact, for the control that leaves them out.
    subjects
        The patients to analyse, with commas between them. The default is all.
    task
        The BIDS task, if the folder holds several.
    cache
        A folder that keeps each recording's power, for runs with other settings to share.
    """
    return common.run(
        "decode", bids, embeddings=embeddings, epileptic=epileptic, subjects=subjects, task=task, cache=cache
    )
