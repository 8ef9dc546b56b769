"""`episodica practice`."""

from episodica.studies import Study

STUDY = Study(
    "practice",
    "Simulate retrieval practice against restudy, in a hippocampus with and without error-driven learning.",
    settings=f"{__name__}.settings:PracticeSettings",
    work=f"{__name__}.work:work",
    example="--runs 10",
    options=("size", "pairs", "runs"),
    measures=("effect",),
)
