"""How often `fit`'s default tests reject, with no effect and with a planted one. docs/fit.md has the results.

Run as `python benchmarks/fit_error_rates.py STUDIES [PEOPLE ...]`.
"""

import sys

import numpy as np
import pandas as pd
from scipy.special import expit

from episodica.associates import MODELS
from episodica.studies.fit import comparison, effects
from episodica.studies.fit.settings import FitSettings

ITEMS, STUDIED = 40, 10


def simulate(rng, people, *, experiment="1", feedback=1, effect=0.0, counterbalanced=True):
    """Return an item table. People differ in ability and in their testing effect, and items in difficulty."""
    person, cue = np.repeat(np.arange(people), ITEMS), np.tile(np.arange(ITEMS), people)
    study = (np.concatenate([rng.permutation(ITEMS) for _ in range(people)]) if counterbalanced else cue) < STUDIED
    slope = rng.normal(effect, 0.5, people)[person]
    odds = rng.normal(0, 0.7, people)[person] + rng.normal(0, 0.5, ITEMS)[cue] + slope * (0.5 - study)
    hits = rng.binomial(2, expit(odds))
    cell = np.where(study, "study", rng.choice(["test_correct", "test_incorrect"], len(cue), p=[0.35, 0.65]))
    return pd.DataFrame({"experiment": experiment, "participant": person, "cue": cue, "cell": cell}).assign(
        condition=np.where(study, "study", "test"),
        feedback=feedback,
        included=True,
        pretest_correct=rng.random(len(cue)) < 0.25,
        pretest_confidence=0.0,
        practice_confidence=rng.integers(5, size=len(cue)) / 4,
        score=hits / 2,
        all_correct=hits // 2,
    )


def mixed(items, terms, **settings):
    """Yield the label, p and Wald p of one term of each named model."""
    for analysis, rows in effects.plan(items, FitSettings(**settings)):
        if analysis.name in terms:
            table = effects.fit_analysis(analysis, rows).set_index("term")
            for term in terms[analysis.name]:
                yield f"{analysis.name}: {term}", table["p"].get(term), table["p_chisq"].get(term)


def rates(rng, people, slope):
    fits = pd.DataFrame({"experiment": "1", "participant": range(people), "model": "5", "beta": rng.beta(2, 4, people)})
    effect = fits.set_index(["experiment", "participant"])["beta"] * slope + rng.normal(0, 0.1, people)
    tests = (comparison.rate_regressions({"held_out": (fits, effect)}, [MODELS["5"]], wald=w) for w in (False, True))
    return "learning rate", *(test["p"].item() for test in tests)


def weights(rng, people):
    """Two families of three near-identical models, none better than another."""
    aic = np.repeat(rng.normal(0, 3, (people, 2)), 3, axis=1) + rng.normal(0, 1, (people, 6))
    fits = pd.DataFrame(aic).rename_axis(index="participant", columns="model").rename(columns=str).stack()
    fits = fits.rename("aic").reset_index().assign(experiment="1")
    return "ANOVA on wAIC", *(comparison.weight_anova(fits, corrected=c)["p"].item() for c in (True, False))


def one_study(rng, people):
    plain = {"test_only": ["test"]}
    terms = plain | {"main": ["test", "correct", "confidence"], "confidence_in_errors": ["confidence"]}
    terms |= {name: ["test"] for name in ("incorrect_vs_study_test_slope", "test_only_binary")}
    groups = pd.concat([simulate(rng, people // 2, experiment=str(n), feedback=n) for n in (0, 1)], ignore_index=True)
    null = [
        *mixed(simulate(rng, people), terms, full=True, item_effects="never"),
        *mixed(simulate(rng, people, counterbalanced=False), {"test_only_items": ["test"]}),
        *mixed(groups, {"feedback_x_test_only": ["feedback:test"]}),
        rates(rng, people, 0),
        weights(rng, people),
    ]
    planted = [*mixed(simulate(rng, people, effect=0.8), plain), rates(rng, people, 0.5)]
    return [("null", *row) for row in null] + [("planted", *row) for row in planted]


if __name__ == "__main__":
    for size in map(int, sys.argv[2:] or (4, 8, 30)):
        found = [row for n in range(int(sys.argv[1])) for row in one_study(np.random.default_rng([7, size, n]), size)]
        table = pd.DataFrame(found, columns=["truth", "test", "default", "published"]).dropna()
        rejected = (table.set_index(["truth", "test"]) < 0.05).groupby(["truth", "test"], sort=False)
        print(f"{size} people", (100 * rejected.mean()).round(1).assign(fitted=rejected.size()), sep="\n", flush=True)
