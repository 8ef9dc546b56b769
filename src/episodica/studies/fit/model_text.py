"""What the learning models found, and how they were fitted, in words."""

from typing import Any

import pandas as pd

from episodica.associates.forward import SLIP
from episodica.associates.models import BASELINES
from episodica.report.associates import FILTERS, evidence, of_experiment, points, ranking, set_in_words
from episodica.report.page import Tables, format_p
from episodica.studies.fit.individual import SIMULATIONS
from episodica.studies.fit.settings import FitSettings


def winner(tables: Tables, experiment: str, settings: FitSettings) -> str:
    """Return what the comparison of one experiment's models says, or nothing if none was fitted."""
    table = ranking(tables, experiment)
    if table.empty:
        return ""
    models = of_experiment(tables, "models", experiment).set_index("model")
    pooled = " Pooled group means are in group_means.csv." * ("group_means" in tables)
    if len(gains := of_experiment(tables, "baselines", experiment)):
        table = table.set_index("model", drop=False)
        best = table.loc[table["cv_loglik"].drop(list(BASELINES)).idxmax()]
        return _against_baselines(best["model"], models, gains) + _predicted(best) + pooled
    best, lowest = table.loc[table["mean_waic"].idxmax()], table.loc[table["summed_aic"].idxmin()]
    return _among_rules(table, best, lowest, models) + _predicted(best) + pooled


def _named(name: str, models: pd.DataFrame) -> str:
    description = models.loc[name, "description"]
    return f"Model {name}" + (f" ({description})" if pd.notna(description) and description else "")


def _against_baselines(best: str, models: pd.DataFrame, gains: pd.DataFrame) -> str:
    ours = models.index[models["kind"] == "extension"]
    which = (
        "The learning models here" if len(ours) == len(models) - len(BASELINES) else f"Some models ({', '.join(ours)})"
    )
    text = f"{which} are our own extensions, not published ones. {_named(best, models)} "
    several = len(models) > len(BASELINES) + 1
    text += "predicts held-out items best among the learning models." if several else "was cross-validated."
    for row in gains[gains["model"] == best].itertuples():
        verdict = "does not differ reliably from" if pd.notna(row.p) else "could not be tested against"
        if row.p < 0.05:
            verdict = "beats" if row.cv_gain > 0 else "does worse than"
        size = f"{row.cv_gain:+,.0f} in log-likelihood".replace("-", "−", row.cv_gain < 0)
        test = f", {format_p(row.p)}" if pd.notna(row.p) else ""
        text += f" It {verdict} a baseline that knows only {BASELINES[row.baseline]} ({size}{test})."
    return text


def _predicted(best: Any) -> str:
    if pd.isna(best["predicted"]):
        return ""
    sizes = f"{points(best['predicted'])} points, against {points(best['observed'])} observed"
    if best["reversed"]:
        return f" But Model {best['model']} predicts a reversed testing effect: {sizes}."
    unlike = ", a reliable difference" if best["p"] < 0.05 else ""
    return f" Model {best['model']} predicts a testing effect of {sizes}{unlike}."


def _among_rules(table: pd.DataFrame, best: Any, lowest: Any, models: pd.DataFrame) -> str:
    named = _named(best["model"], models)
    text = f"{named} was fitted."
    if len(table) > 1:
        text = f"{named} fits best: {evidence(best, len(table))}."
    if lowest["model"] != best["model"]:
        text += f" By summed AIC, Model {lowest['model']} is best."
    if "cv_loglik" in table and len(table) > 1:
        near = table[table["cv_delta"] >= -2 * table["cv_delta_se"].fillna(0)]
        leader, *close = near.nlargest(9, "cv_delta")["model"]
        text += f" Model {leader} predicts held-out items best"
        text += f", with {' and '.join(close)} within two standard errors." if close else "."
    return text


def model_methods(tables: Tables, settings: FitSettings) -> str:
    """Return the methods of the fits."""
    study = {
        "mean_test": "the person's mean confidence over practice tests",
        "rated": "their rated confidence",
        "zero": "no confidence",
    }[settings.study_confidence]
    used = FILTERS[settings.item_filter if settings.fit_items == "filtered" else "none"]
    readout = "a normalised sigmoid" if settings.readout == "sigmoid" else "a softmax"
    count = "the paper's parameter counts, which are one too high" if settings.preset else "the free parameters"
    models = tables["models"]
    own = list(models.loc[models["kind"] == "own", "model"].unique())
    others = f" {', '.join(own)}: a likelihood of your own, with predictions from {SIMULATIONS} simulations a person."
    fitted = "; ".join(map(set_in_words, tables["fits"]["model_set"].unique()))
    sentences = [
        f"Learning models ({fitted}; Chen et al., 2025) were fitted to each "
        f"person's final answers on {used} by maximum likelihood, with a scan of the bounded parameter space followed "
        f"by Newton climbs from several starts (seed {settings.seed})."
    ]
    if (models["answers"] == "options").any():
        sentences.append(f"Choice probabilities were {readout} of the weights, and study trials were given {study}.")
    sentences += _extensions(models, settings)
    sentences += [f"{name} differed by {column}." for name, column in settings.vary.items()]
    sentences += [f"{name} was fixed at {value:g}." for name, value in settings.fixed.items()]
    sentences.append(
        f"AIC counted {count}. Models were compared by Akaike weights (wAIC), summed AIC, and random-effects Bayesian "
        "model selection with −AIC/2 as the log evidence and a uniform prior (Stephan et al., 2009; Rigoux et al., "
        f"2014).{others if own else ''}"
    )
    return " ".join(sentences)


def _extensions(models: pd.DataFrame, settings: FitSettings) -> list[str]:
    if not (models["kind"] == "extension").any():
        return []
    sentences = ["The following are extensions made in Episodica, and are not Chen et al.'s."]
    if (models["answers"] != "options").any():
        sentences.append(
            f"The chance of recall was a sigmoid of the target's weight, from a guess ({SLIP:g} if typed) to "
            f"{1 - SLIP:g}. An item's first weight followed its first practice test, if that came before any restudy."
        )
    if models["model"].str.contains("-retrieved").any():
        sentences.append(
            "In models marked retrieved, the answer given on a test without feedback served as the target."
        )
    if models["free"].str.contains("forgetting").any() or "forgetting" in settings.fixed:
        sentences.append("With forgetting, all weights decayed exponentially over the delay.")
    return [
        *sentences,
        f"The models were set against two baselines by {settings.folds}-fold cross-validation over each person's "
        "items, with paired t tests over people.",
    ]
