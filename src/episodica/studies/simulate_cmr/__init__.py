"""`episodica simulate cmr`."""

from episodica.studies import RECALL_READING, Input, Study

STUDY = Study(
    "simulate cmr",
    "Let CMR recall your own lists, from a fit or from given parameters, into a table (recall.csv) for `recall`.",
    settings=f"{__name__}.settings:SimulateCMRSettings",
    work=f"{__name__}.work:work",
    example="recall.csv --fits results --passes 10 --out simulated",
    input=Input("path", "Free recall, as for `recall`, whose study lists are used. It need not have any recalls."),
    options=("fits", "models", "passes", "embeddings", "follows", "signals"),
    reading=RECALL_READING,
    extendable=(),
    measures=("recall_rate",),
    synthetic=True,
)
