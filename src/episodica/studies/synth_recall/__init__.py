"""`episodica synth recall`."""

from episodica.studies import Study

STUDY = Study(
    "synth recall",
    "Write free recall (recall.csv) for `recall`, with what was planted beside it (truth.csv).",
    settings=f"{__name__}.settings:SynthRecallSettings",
    work=f"{__name__}.work:work",
    example="--subjects 30 --out lists",
    heading="Data and tools",
    options=("subjects", "sessions", "lists"),
    extendable=("subjects",),
    synthetic=True,
)
