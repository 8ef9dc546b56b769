"""`episodica experiment`."""

from episodica.studies import Input, Study

STUDY = Study(
    "experiment",
    "Simulate an experiment of your own design.",
    settings=f"{__name__}.settings:ExperimentSettings",
    work=f"{__name__}.work:work",
    example="examples/retrieval_induced_forgetting.toml --runs 4",
    input=Input("design", "A TOML file with the table of pairs and the stages.", is_config=True),
    options=("runs", "circuit", "size", "measure"),
    extendable=("runs", "measure", "contrasts"),
    measures=("effect", "dprime"),
)
