"""`episodica synth ieeg`."""

from episodica.studies import Study

STUDY = Study(
    "synth ieeg",
    "Write a BIDS folder of intracranial EEG for `decode`, with what was planted in truth.csv.",
    settings=f"{__name__}.settings:SynthIeegSettings",
    work=f"{__name__}.work:work",
    example="--subjects 12 --effect paper --out cohort",
    heading="Data and tools",
    options=("subjects", "effect", "sessions", "lists", "pairs", "rate"),
    extendable=("subjects",),
    synthetic=True,
)
