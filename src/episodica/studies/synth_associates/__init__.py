"""`episodica synth associates`."""

from episodica.studies import Study

STUDY = Study(
    "synth associates",
    "Write counterbalanced paired-associate trials from a known learning model, for `fit`.",
    settings=f"{__name__}.settings:SynthAssociatesSettings",
    work=f"{__name__}.work:work",
    example="--subjects 40 --items 60 --out data",
    heading="Data and tools",
    options=("subjects", "design.items", "design.options", "model", "format"),
    extendable=(),
    measures=("correct",),
    synthetic=True,
)
