"""What `fit` found, in words: the printed summary, the report's opening and its methods."""

from typing import Any

import pandas as pd

from episodica.associates.losses import item_losses, sample_line, trial_losses
from episodica.report.associates import FILTERS, of_experiment, points
from episodica.report.page import Tables, format_p
from episodica.studies.fit.model_text import model_methods, winner
from episodica.studies.fit.settings import FitSettings


def _test_term(tables: Tables, experiment: str, analysis: str) -> Any:
    models = of_experiment(tables, "mixed_models", experiment)
    rows = models[(models["analysis"] == analysis) & (models["term"] == "test") & models["p"].notna()]
    return None if rows.empty else rows.iloc[0]


def _stated(row: Any) -> str:
    test = f"χ²(1) = {row['chisq']:.2f}"
    if pd.notna(row["df"]):
        statistic = f"t({round(row['df'], 1):g}) = {row['t']:.2f}".replace("-", "−")
        test = f"95% interval {points(row['ci_low'])} to {points(row['ci_high'])}, {statistic}"
    return f"{points(row['estimate'])} points ({test}, {format_p(row['p'])})"


def _effect(tables: Tables, experiment: str, settings: FitSettings) -> str:
    plain, by_item, main = (_test_term(tables, experiment, name) for name in ("test_only", "test_only_items", "main"))
    contrast = "Test minus study could not be estimated."
    if plain is not None:
        adjusted = ""
        if by_item is not None:
            adjusted = f", and {_stated(by_item)} allowing for which items were in which condition"
        sound = plain if by_item is None else by_item
        verdict = "Final accuracy did not differ reliably between testing and study"
        if sound["p"] < 0.05:
            verdict = f"Testing led to {'higher' if sound['estimate'] > 0 else 'lower'} final accuracy than study"
        if by_item is None and "test_only_items" in set(of_experiment(tables, "mixed_models", experiment)["analysis"]):
            verdict = "The effect of testing could not be told from that of the items"
        contrast = f"{verdict}: test minus study is {_stated(plain)}{adjusted}."
    paper = ""
    if main is not None:
        paper = f"Chen et al.'s coefficient, for correct and fully confident tests only, is {_stated(main)}."
    return " ".join(filter(None, [paper, contrast] if settings.preset else [contrast, paper]))


def _losses(people: pd.DataFrame, items: pd.DataFrame, settings: FitSettings) -> str:
    return f"{trial_losses(people, settings.missed)} {item_losses(items, settings.item_filter)}".rstrip()


def _findings(tables: Tables, settings: FitSettings) -> list[list[str]]:
    """Return, for each experiment, its sample, its testing effect and its best model."""
    found = []
    for experiment, people in tables["participants"].groupby("experiment"):
        label = str(experiment)
        parts = [_effect(tables, label, settings), winner(tables, label, settings)] if people["included"].any() else []
        lost = _losses(people, of_experiment(tables, "items", label), settings)
        found.append([f"Experiment {label}: {sample_line(people)}.", lost, *filter(None, parts)])
    return found


def opening(tables: Tables, settings: FitSettings) -> list[str]:
    """Return the report's first paragraphs: what was left out, then each experiment's effect and best model."""
    people = tables["participants"]
    paragraphs = [f"{sample_line(people)}. {_losses(people, tables['items'], settings)}"]
    for experiment, n in tables["participants"].groupby("experiment")["included"].sum().items():
        effect = _effect(tables, str(experiment), settings) if n else "Everyone was excluded."
        who = f"{n} {'person' if n == 1 else 'people'}"
        paragraphs += [f"Experiment {experiment} ({who}). {effect}", winner(tables, str(experiment), settings)]
    return paragraphs


def caveats(tables: Tables) -> list[str]:
    """Return the notes on the data, and one on any mixed model that could not be fitted."""
    notes = list(tables["notes"]["note"])
    failed = tables["mixed_models"].dropna(subset="problem")["model_id"]
    if len(failed):
        notes.append(f"These mixed models could not be fitted (mixed_models.csv says why): {', '.join(failed)}.")
    untested = tables["mixed_models"].query("term.notna() and p.isna()")["model_id"].unique()
    if len(untested):
        notes.append(f"A term that rests on one person has no test, in these mixed models: {', '.join(untested)}.")
    return notes


def summary(tables: Tables, settings: FitSettings) -> str:
    """Return the lines that the command prints."""
    return "\n".join(["\n  ".join(lines) for lines in _findings(tables, settings)] + caveats(tables))


def methods(tables: Tables, settings: FitSettings) -> str:
    """Return a methods section for these settings."""
    cuts = " or ".join(f"{cut:.3g}" for cut in tables["participants"]["min_accuracy"].dropna().round(3).unique()[:4])
    missed = "left out of scores" if settings.missed == "omit" else "scored as wrong"
    least, most = settings.rating_range or (1, 5)
    tests = (
        "Tests were Wald's, on 1 df."
        if settings.preset
        else "Tests and intervals used t with cluster-robust (CR2) standard errors and Bell and McCaffrey's degrees of "
        "freedom or, in models with an intercept per cue, the model's standard errors and Satterthwaite's."
    )
    text = (
        f"People were excluded if their final-test accuracy over all items was below {cuts}, if more than "
        f"{settings.max_missing:.0%} of their trials lacked an answer, or for the other reasons listed above. Missed "
        f"trials were {missed}. Ratings from {least:g} to {most:g} were rescaled to run from 0 to 1. An item's score "
        f"was its mean correctness in the final tests. Statistics and figures used {FILTERS[settings.item_filter]}. "
        "Scores were analysed with linear mixed models (REML, correlated random effects by participant), with test, "
        f"correctness and feedback coded ±0.5 and study items coded as correct and fully confident. {tests}"
    )
    if tables["fits"].empty:
        return text
    return f"{text}\n\n{model_methods(tables, settings)}"
