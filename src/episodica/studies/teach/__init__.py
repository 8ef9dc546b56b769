"""`episodica teach`."""

from episodica.studies import Study

STUDY = Study(
    "teach",
    "Simulate retrieval practice and sleep in the TEACH model (Liu, Ranganath & O'Reilly 2024).",
    settings=f"{__name__}.settings:TeachSettings",
    work=f"{__name__}.work:work",
    example="--size small --runs 4 --set context_overlap=0.3",
    options=("runs", "size", "models", "preset", "full"),
    measures=("effect",),
)
