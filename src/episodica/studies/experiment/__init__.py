"""`episodica experiment`."""

from pathlib import Path

from episodica.studies import Input, Study

STUDY = Study(
    "experiment",
    "Simulate an experiment of your own design.",
    settings=f"{__name__}.settings:ExperimentSettings",
    work=f"{__name__}.work:work",
    example="examples/retrieval_induced_forgetting.toml --runs 4",
    input=Input("design", "A TOML file with the stages, or a name from `episodica designs`.", is_config=True),
    options=("runs", "circuit", "size", "measure"),
    extendable=("runs", "measure", "contrasts"),
    synthetic=True,
    designs=Path(__file__).parents[2] / "designs",
    measures=("effect", "dprime"),
)
