"""The report of `episodica recover` on CMR."""

from collections.abc import Sequence

from episodica.fitting.contract import FittedModel
from episodica.report.citations import POLYN
from episodica.report.page import Page, Tables
from episodica.report.terms import CMR
from episodica.studies.recover.cmr_settings import RecoverRecallSettings
from episodica.studies.recover.page import GOOD_RECOVERY, OPENING, add_recovery, recovered


def finding(tables: Tables) -> str:
    """Return a paragraph per model on its parameters and its recognition."""
    people = int(tables["parameters"].groupby(["model", "parameter"]).size().max())
    paragraphs = [OPENING.format(people)]
    confusion = tables["model_recovery"].set_index(["generated_by", "best_fit"])["share"]
    for model in confusion.index.unique("generated_by"):
        own = tables["parameter_recovery"].query("model == @model")
        good = own["r"] > GOOD_RECOVERY
        sentences = [f"{model} fits {confusion[model, model]:.0%} of its own simulated people best."]
        sentences = sentences if len(confusion) > 1 else [f"{model}."]
        sentences += [f"Recovered well: {recovered(own[good], people)}."] * bool(good.any())
        sentences += [f"Poorly recovered: {', '.join(own['parameter'][~good])}."] * (not good.all())
        paragraphs.append(" ".join(sentences))
    return "\n\n".join(paragraphs)


def cmr_page(
    tables: Tables, models: Sequence[FittedModel], settings: RecoverRecallSettings, summary: str, real: bool
) -> Page:
    """Return the report. If the people are `real`, model recovery used their own fits."""
    typical = {name: model.bounds[name].typical or model.bounds[name][:2] for model in models for name in model.free}
    listed = ", ".join(
        f"{name} from {low:g} to {high:g}" for name, (low, high) in (typical | settings.parameters).items()
    )
    population = "each person's own fit, but for any ranges given" if real else "new draws from the same ranges"
    methods = (
        f"Each variant of CMR (Polyn et al., 2009) recalled the lists of {settings.runs} simulated people, and was "
        f"refitted (seed {settings.seed}). Parameter recovery drew values uniformly: {listed}. Model recovery used "
        f"{population}, and compared the models by AIC."
    )
    page = Page("Recovery of CMR", summary, methods, [POLYN], CMR)
    page.note("The recalls here are simulated.")
    add_recovery(page, tables, settings.studies, settings.group_size)
    return page
