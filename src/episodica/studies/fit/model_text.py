"""What the learning models found, and how they were fitted, in words."""

import pandas as pd

from episodica.associates.models import Model
from episodica.report.associates import FILTERS, points, ranking
from episodica.report.page import Tables
from episodica.studies.fit.individual import SIMULATIONS
from episodica.studies.fit.settings import FitSettings


def winner(tables: Tables, experiment: str, settings: FitSettings) -> str:
    """Return what the comparison of one experiment's models says, or nothing if none was fitted."""
    table = ranking(tables, experiment)
    if table.empty:
        return ""
    best, lowest = table.loc[table["mean_waic"].idxmax()], table.loc[table["summed_aic"].idxmin()]
    description = next(model.description for model in settings.chosen_models() if model.name == best["model"])
    named = f"Model {best['model']}" + (f" ({description})" if description else "")
    text = f"{named} was fitted."
    if len(table) > 1:
        text = (
            f"{named} fits best among Models {best['model_set']}: mean wAIC {best['mean_waic']:.2f}, "
            f"protected exceedance probability {best['protected_exceedance']:.2f}."
        )
    if lowest["model"] != best["model"]:
        text += f" By summed AIC, Model {lowest['model']} is best."
    if "cv_loglik" in table and len(table) > 1:
        near = table[table["cv_delta"] >= -2 * table["cv_delta_se"].fillna(0)]
        leader, *close = near.nlargest(9, "cv_delta")["model"]
        text += f" Model {leader} predicts held-out items best"
        text += f", with {' and '.join(close)} within two standard errors." if close else "."
    if pd.notna(best["predicted"]):
        sizes = f"{points(best['predicted'])} points, against {points(best['observed'])} observed"
        if best["reversed"]:
            return f"{text} But Model {best['model']} predicts a reversed testing effect: {sizes}."
        unlike = ", a reliable difference" if best["p"] < 0.05 else ""
        text += f" Model {best['model']} predicts a testing effect of {sizes}{unlike}."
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
    own = [model.name for model in settings.chosen_models() if not isinstance(model, Model)]
    others = f" {', '.join(own)}: a likelihood of your own, with predictions from {SIMULATIONS} simulations a person."
    return (
        f"Learning models ({tables['fits']['model_set'].iloc[0]}; Chen et al., 2025) were fitted to each "
        f"person's final choices on {used} by maximum likelihood, with a scan of the bounded parameter space followed "
        f"by Newton climbs from several starts (seed {settings.seed}). Choice probabilities were {readout} of the "
        f"weights, and study trials were given {study}. AIC counted {count}. Models were compared by Akaike weights "
        "(wAIC), summed AIC, and random-effects Bayesian model selection with −AIC/2 as the log evidence and a uniform "
        f"prior (Stephan et al., 2009; Rigoux et al., 2014).{others if own else ''}"
    )
