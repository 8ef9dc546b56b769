"""A lab's own fitted model: all-or-none learning of word pairs, in plain NumPy.

A pair is either known or not. It is known with probability `before` if the pre-test was right, and each study or test
in practice teaches it with its own probability. A known pair is answered rightly on every final test, bar a few slips,
and any other is guessed.
"""

from typing import NamedTuple

import numpy as np

from episodica.fitting import FittedModel, Parameter

SLIP = 0.02


class Pairs(NamedTuple):
    cues: np.ndarray
    right_before: np.ndarray
    studies: np.ndarray
    tests: np.ndarray
    # The rest have a value for each final test that was answered.
    pair: np.ndarray
    options: np.ndarray
    target: np.ndarray
    choice: np.ndarray


def answered_finals(table):
    return (table["stage"] == "final") & table["choice"].notna()


def chance_known(data, before, study, test):
    return 1 - (1 - before * data.right_before) * (1 - study) ** data.studies * (1 - test) ** data.tests


class AllOrNone(FittedModel):
    name = "all-or-none"
    description = "a pair is known or guessed"

    def __init__(self):
        self.parameters = {"before": (0, 1), "study": (0, 1), "test": Parameter(0, 1, typical=(0.5, 0.9))}

    @staticmethod
    def prepare(table):
        cues, pair = np.unique(table["cue"].to_numpy(str), return_inverse=True)
        right_before = (table["stage"] == "pretest") & (table["correct"] == 1)
        counted = (right_before, table["condition"] == "study", table["condition"] == "test")
        final = table[answered_finals(table)]
        return Pairs(
            cues,
            *(np.bincount(pair, rows) for rows in counted),
            pair[answered_finals(table)],
            *(
                columns.to_numpy(str)
                for columns in (final.filter(regex=r"^option\d"), final["target"], final["choice"])
            ),
        )

    def units(self, data):
        return data.cues

    def likelihood(self, data, units):
        guess = np.full(len(data.pair), 1 / data.options.shape[1])
        knowing = (1 - SLIP) * (data.choice == data.target) + SLIP * guess
        if_known, if_not = (np.exp(np.bincount(data.pair, np.log(p), len(data.cues))) for p in (knowing, guess))

        def loglik(values):
            known = chance_known(data, *values)
            return np.log(known * if_known + (1 - known) * if_not)[units].sum()

        return loglik

    def simulate(self, data, parameters, rng):
        known = rng.random(len(data.cues)) < chance_known(data, **parameters)
        n_tests, n_options = data.options.shape
        guesses = data.options[np.arange(n_tests), rng.integers(n_options, size=n_tests)]
        return data._replace(choice=np.where(known[data.pair] & (rng.random(n_tests) > SLIP), data.target, guesses))

    def tabulate(self, data, table):
        table = table.copy()
        table.loc[answered_finals(table), "choice"] = data.choice
        return table
