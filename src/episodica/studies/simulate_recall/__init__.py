"""`episodica simulate recall`."""

from episodica.studies import RECALL_READING, Input, Study

STUDY = Study(
    "simulate recall",
    """Let a hippocampus recall categorised lists freely, decode its layers, and lesion its pathways.

    It writes recall.csv, which `episodica recall` reads.
    """,
    settings=f"{__name__}.settings:SimulateRecallSettings",
    work=f"{__name__}.work:work",
    example="--runs 8 --lesions context --damage 0.5,1 --out results/simulated",
    input=Input("people", "People's free recall to plot beside the network's, as `recall` reads it.", required=False),
    options=("runs", "lists", "lesions", "damage", "layers"),
    reading=[f"scoring.{name}" for name in RECALL_READING],
    measures=("effect", "auc", "recall_rate"),
    synthetic=True,
)
