"""`episodica simulate associates`."""

from episodica.studies import TRIAL_READING, Input, Study

STUDY = Study(
    "simulate associates",
    """Let a hippocampus and cortex learn word pairs, and find which learning model describes them.

    It writes trials.csv, which `episodica fit` reads.
    """,
    settings=f"{__name__}.settings:SimulateAssociatesSettings",
    work=f"{__name__}.work:work",
    example="--runs 20 --out network",
    input=Input(
        "paths",
        "Trials to take, as `fit` reads them. The default is the design of Chen et al. (2025).",
        many=True,
        required=False,
    ),
    options=("runs", "design.items", "design.options", "participants", "network.learning", "control", "fit", "models"),
    reading=TRIAL_READING,
    measures=("effect",),
    synthetic=True,
)
