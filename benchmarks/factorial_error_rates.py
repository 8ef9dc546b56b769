"""How often the factorial tests and logistic mixed models reject a true null, in per cent, on synthetic studies.

Usage: python benchmarks/factorial_error_rates.py [FACTORIAL_STUDIES [LOGISTIC_STUDIES]]
"""

import sys
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import expit

from episodica.stats.factorial import Factorial
from episodica.stats.regression import factorial_model

DESIGNS = {
    "4 and 4 people": ((4, 4), 1.0, 0.0),
    "4 and 16, the few with twice the SD": ((4, 16), 2.0, 0.0),
    "6 and 10, a quarter of cells missing": ((6, 10), 1.0, 0.25),
    "20 and 20": ((20, 20), 1.0, 0.0),
}


def factorial(rng, sizes, spread, missing):
    """Three conditions with unequal variances within people, and two groups."""
    rows = pd.DataFrame(product(range(sum(sizes)), range(3)), columns=["who", "condition"])
    rows["group"] = rows["who"] >= sizes[0]
    noise = rng.normal(size=len(rows)) * np.array([0.5, 1, 1.5])[rows["condition"]]
    rows["y"] = (rng.normal(size=sum(sizes))[rows["who"]] + noise) * np.where(rows["group"], 1, spread)
    design = Factorial(rows[rng.random(len(rows)) >= missing], "y", "who", ["condition", "group"])
    found = {" × ".join(term): design.test(term).p for term in (["condition"], ["group"], ["condition", "group"])}
    return found | {"one contrast × group": design.test(["group"], {"condition": (1, 0)}).p}


def logistic(rng, people):
    """Forty items, counterbalanced over two conditions and confounded with a third factor, and two groups."""
    rows = pd.DataFrame(product(range(people), range(40)), columns=["who", "item"])
    rows = rows.assign(x=(rows["who"] // 2 + rows["item"]) % 2, group=rows["who"] % 2, kind=rows["item"] // 20)
    ability, effect = rng.normal(0, [[0.7], [0.5]], (2, people))[:, rows["who"]]
    odds = ability + effect * (rows["x"] - 0.5) + rng.normal(0, 0.5, 40)[rows["item"]]
    rows["y"] = rng.binomial(1, expit(odds))
    crossed, by_item = (
        factorial_model(rows, "y", by, "who", "item").set_index("term") for by in (["x", "group"], ["kind"])
    )
    terms = pd.concat([crossed, by_item]).drop("(Intercept)", errors="ignore").dropna(subset="p")
    return terms["p"].to_dict() | terms["p_chisq"].add_suffix(", Wald").to_dict()


def rates(studies):
    p = pd.DataFrame(studies)
    return 100 * (p < 0.05).sum() / p.count()


if __name__ == "__main__":
    many, few = (*map(int, sys.argv[1:]), *(2000, 400)[len(sys.argv) - 1 :])
    rng = np.random.default_rng(0)
    table = {name: rates([factorial(rng, *design) for _ in range(many)]) for name, design in DESIGNS.items()}
    print(pd.DataFrame(table).T.round(1).to_string())
    print(pd.DataFrame({n: rates([logistic(rng, n) for _ in range(few)]) for n in (6, 12)}).round(1).to_string())
