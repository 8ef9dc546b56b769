"""What `fit` found, in words: the printed summary, the report's opening and its methods."""

from typing import Any

import pandas as pd

from episodica.associates.losses import item_losses, sample_line, trial_losses
from episodica.associates.schema import option_columns, typed
from episodica.report.associates import FILTERS, of_experiment
from episodica.report.page import Tables, format_p, with_interval
from episodica.studies.fit.answers import TOGETHER
from episodica.studies.fit.condition_text import interactions, overall, own_model, stated
from episodica.studies.fit.model_text import model_methods, winner
from episodica.studies.fit.panels import items_used
from episodica.studies.fit.settings import FitSettings

TAKEN_FOR = "Read as word pairs."

_ANALYSES = {
    "test_only": "test minus study",
    "main": "Chen et al.'s main model",
    "correct_vs_study": "correct tests against study",
    "incorrect_vs_study": "incorrect tests against study",
    "feedback_x_test": "feedback by test, with correctness and confidence",
    "feedback_x_test_only": "feedback by test",
    "correct_x_feedback": "correctness by feedback",
    "correct_by_test": "correctness by test",
    "feedback_in_correct": "feedback after correct tests",
    "feedback_in_incorrect": "feedback after incorrect tests",
}
_ENDINGS = {
    "_items": "with item effects",
    "_test_slope": "with a random slope for test only",
    "_intercepts": "with random intercepts only",
    "_binary": "on the binary score",
    "_lrt": "by likelihood ratio",
    "_ml": "by maximum likelihood",
    "_no_accuracy_exclusion": "without the accuracy cut",
} | {f"_filter_{name}": f"on {items}" for name, items in FILTERS.items()}


def _analysis(name: str) -> str:
    for ending, words in _ENDINGS.items():
        if name.endswith(ending):
            return f"{_analysis(name.removesuffix(ending))}, {words}"
    return _ANALYSES.get(name, name.replace("_", " "))


def models_in_words(models: pd.DataFrame) -> dict[str, str]:
    """Return a description of each mixed model, by its id."""
    words = {}
    for code, where, name in models[["model_id", "experiment", "analysis"]].to_numpy():
        together = where == TOGETHER or name == "correct_by_test"
        words[code] = f"{'Experiments together' if together else f'Experiment {where}'}: {_analysis(name)}"
    return words


def _test_term(tables: Tables, experiment: str, analysis: str) -> Any:
    models = of_experiment(tables, "mixed_models", experiment)
    rows = models[(models["analysis"] == analysis) & (models["term"] == "test") & models["p"].notna()]
    return None if rows.empty else rows.iloc[0]


def _stated(row: Any) -> str:
    if pd.notna(row["df"]):
        return stated(row)
    size = with_interval(100 * row["estimate"], 100 * row["ci_low"], 100 * row["ci_high"], "+.1f", " points")
    return f"{size}, χ²(1) = {row['chisq']:.2f}, {format_p(row['p'])}"


def _effect(tables: Tables, experiment: str, settings: FitSettings) -> str:
    plain, by_item, main = (_test_term(tables, experiment, name) for name in ("test_only", "test_only_items", "main"))
    contrast = overall(tables, experiment).get("test-study", "Test minus study could not be estimated.")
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


def _comparisons(tables: Tables, experiment: str, settings: FitSettings) -> list[str]:
    """Return the user's interactions or, without any, the testing effect and the gains over no practice."""
    plain = overall(tables, experiment)
    if found := interactions(tables, experiment):
        return [*found, *plain.values(), *([_effect(tables, experiment, settings)] if settings.preset else [])]
    gains = " ".join(text for contrast, text in plain.items() if contrast != "test-study")
    if gains and "test-study" not in plain:
        return [gains]
    return list(filter(None, [_effect(tables, experiment, settings), gains]))


def _together(tables: Tables) -> list[str]:
    """Return what was found across experiments, when a factor or the formula tells them apart."""
    if TOGETHER in set(tables["participants"]["experiment"]):
        return []
    return interactions(tables, TOGETHER) + own_model(tables, TOGETHER)


def _findings(tables: Tables, settings: FitSettings) -> list[list[str]]:
    """Return, for each experiment, its sample, its comparisons and its best model."""
    found = [["The experiments together:", *lines]] if (lines := _together(tables)) else []
    for experiment, people in tables["participants"].groupby("experiment"):
        label, parts = str(experiment), []
        if people["included"].any():
            parts = [*_comparisons(tables, label, settings), *own_model(tables, label), winner(tables, label, settings)]
        lost = _losses(people, of_experiment(tables, "items", label), settings)
        sample, leading = f"Experiment {label}: {sample_line(people)}.", len(interactions(tables, label))
        if len(people) == len(tables["participants"]):
            found += [[line] for line in parts[:leading]] + [[sample, lost, *filter(None, parts[leading:])]]
        else:
            found.append([sample, *filter(None, [*parts[:leading], lost, *parts[leading:]])])
    return found


def opening(tables: Tables, settings: FitSettings, most_experiments: int) -> list[str]:
    """Return the report's first paragraphs: each experiment's results, and what was left out."""
    people = tables["participants"]
    counts = people.groupby("experiment")["included"].sum().head(most_experiments)
    paragraphs = [] if TOGETHER in counts else interactions(tables, TOGETHER)
    for experiment, n in counts.items():
        first, *others = _comparisons(tables, str(experiment), settings) if n else ["Everyone was excluded."]
        who = f"Experiment {experiment} ({n} {'person' if n == 1 else 'people'}). " * (
            len(counts) > 1 or not settings.by
        )
        paragraphs += [who + first, " ".join(others), winner(tables, str(experiment), settings)]
    sample = f"{sample_line(people)}. {_losses(people, tables['items'], settings)}"
    return [*paragraphs, sample] if settings.by else [sample, *paragraphs]


def caveats(tables: Tables) -> list[str]:
    """Return the notes on the data, and one on any mixed model that could not be fitted."""
    notes, words = list(tables["notes"]["note"]), models_in_words(tables["mixed_models"])
    failed = tables["mixed_models"].dropna(subset="problem")["model_id"].map(words)
    if len(failed):
        notes.append(f"These mixed models could not be fitted (mixed_models.csv says why): {'; '.join(failed)}.")
    untested = tables["mixed_models"].query("term.notna() and p.isna()")["model_id"].map(words).unique()
    if len(untested):
        notes.append(f"A term that rests on one person has no test, in these mixed models: {'; '.join(untested)}.")
    return notes


def summary(tables: Tables, settings: FitSettings) -> str:
    """Return the lines that the command prints."""
    return "\n".join(["\n  ".join(lines) for lines in _findings(tables, settings)] + caveats(tables) + [TAKEN_FOR])


def _exclusion_methods(tables: Tables, settings: FitSettings) -> str:
    cuts = " or ".join(f"{cut:.3g}" for cut in tables["participants"]["min_accuracy"].dropna().round(3).unique()[:4])
    lacking = f"more than {settings.max_missing:.0%} of their trials"
    rule = f"or if their final-test accuracy over all items was below {cuts}" if cuts else "but not for low accuracy"
    who = sample_line(tables["participants"]).replace(" included", "", 1)
    return f"We analysed {who}. People were excluded if {lacking} lacked an answer, {rule}."


def _scoring_methods(tables: Tables, settings: FitSettings) -> list[str]:
    trials, sentences = tables["trials"], []
    if "review" in tables:
        misspelt = "as was one" if settings.misspellings == "credit" else "but not one"
        sentences.append(
            f"A typed answer was right if it matched the target, {misspelt} a single edit away that was not another "
            f"studied word{', unless it was rescored in review' if settings.review else ''}. An empty answer was wrong."
        )
    elif typed(trials).any():
        sentences.append("Answers were scored as in the data file.")
    if option_columns(trials) or tables["participants"]["n_missed"].any():
        sentences.append(
            f"Missed trials were {'left out of scores' if settings.missed == 'omit' else 'scored as wrong'}."
        )
    if trials["rating"].notna().any():
        least, most = settings.rating_range or (1, 5)
        sentences.append(f"Ratings from {least:g} to {most:g} were rescaled to run from 0 to 1.")
    return [*sentences, "An item's score was its mean correctness in the final tests."]


def _test_methods(models: pd.DataFrame, settings: FitSettings) -> list[str]:
    robust = "cluster-robust (CR2) standard errors and Bell and McCaffrey's degrees of freedom"
    sentences = []
    if settings.by or (models["role"] == "conditions").any():
        sentences.append(f"Conditions were compared on each person's mean scores, by t tests with {robust}.")
    if settings.by:
        sentences.append("Effects with several degrees of freedom had Box's (Greenhouse and Geisser's) correction.")
    models = models[models["problem"].isna()]
    own = models["role"].isin(["conditions", "formula"])
    for formula, method in models.loc[own, ["formula", "method"]].drop_duplicates().to_numpy():
        kind, test = "linear mixed model (REML)", "Satterthwaite's degrees of freedom"
        if method == "Laplace":
            kind, test = "logistic mixed model (Laplace approximation)", "errors that are cluster-robust by person"
        sentences.append(f"The {kind} {formula} was fitted to the final answers, and tested by t with {test}.")
    if not own.all():
        coding = "test, correctness and feedback coded ±0.5 and study items coded as correct and fully confident"
        if not models.loc[~own, "formula"].str.contains("confidence").any():
            coding = "two-level predictors coded ±0.5"
        crossed = " or, in models with an intercept per cue, the model's standard errors and Satterthwaite's"
        crossed *= bool(models["analysis"].str.endswith("_items").any())
        sentences += [
            "Scores of practised items were analysed with linear mixed models (REML, correlated random effects by "
            f"participant), with {coding}.",
            "Their tests were Wald's, on 1 df."
            if settings.preset
            else f"Their tests and intervals used t with {robust}{crossed}.",
        ]
    return sentences


def methods(tables: Tables, settings: FitSettings) -> str:
    """Return a methods section for these data and settings."""
    sentences = [_exclusion_methods(tables, settings), *_scoring_methods(tables, settings)]
    sentences.append(f"Statistics and figures used {items_used(tables, settings)}.")
    text = " ".join(sentences + _test_methods(tables["mixed_models"], settings))
    return text if tables["fits"].empty else f"{text}\n\n{model_methods(tables, settings)}"
