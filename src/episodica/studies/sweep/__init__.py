"""`episodica sweep`."""

from episodica.studies import Input, Study

STUDY = Study(
    "sweep",
    """Run any study over a grid or a random sample of its settings, giving one tidy table and plots.

    A setting that is not the sweep's own, such as `--set size=small`, is the study's.
    """,
    settings=f"{__name__}.settings:SweepSettings",
    work=f"{__name__}.work:work",
    example="examples/sleep-sweep.toml --out results/sleep",
    heading="Data and tools",
    input=Input("file", "A TOML file with a study or a design, and a [grid] or [random] section.", is_config=True),
    options=("design", "samples", "runs"),
    extendable=("samples", "runs", "settings.runs", "table", "measure", "where", "by", "inputs"),
    growing=("grid",),
    others_in="settings",
    check=f"{__name__}.check",
)
