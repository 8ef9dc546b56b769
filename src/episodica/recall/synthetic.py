"""Synthetic free recall with planted clustering. It is a generator of test data, not a model of memory."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from episodica.recall.lists import make_lists

RECALL_SECONDS = 30.0


@dataclass(frozen=True)
class Rememberer:
    """What is planted in one subject."""

    mean_recalls: float
    """Correct recalls per list, before time runs out."""
    primacy: float
    """Log odds in favour of the first word; they halve with each position."""
    contiguity: float
    """Log odds in favour of a neighbour of the last recall; they halve with each step of lag."""
    same_category: float
    """Log odds in favour of a word of the last recall's category."""
    error_rate: float
    """Chance of a repeat, an intrusion or a vocalisation before each correct recall."""

    @classmethod
    def draw(cls, rng: np.random.Generator) -> Self:
        low, high = [3.0, 0.5, 0.3, 0.7, 0.1], [6.0, 1.8, 1.8, 2.3, 0.3]
        return cls(*rng.uniform(low, high).round(3).tolist())


def simulate_session(person: Rememberer, n_lists: int, rng: np.random.Generator) -> pd.DataFrame:
    """Return a session's study, recall and vocalisation rows, with response times in seconds."""
    study = make_lists(n_lists, rng)
    rows = []
    for number, words in study.groupby("list"):
        items, categories = words["item"].to_numpy(), words["category"].to_numpy()
        earlier = study.loc[study["list"] < number, "item"].tolist()
        said: list[tuple[str, str]] = []
        for word in _recall_order(person, categories, rng):
            if rng.random() < person.error_rate:
                repeats = [item for kind, item in said if kind == "recall"]
                error = rng.choice([repeats, earlier, [], ["<>"]][rng.integers(4)] or ["LANTERN", "TICKET", "CANDLE"])
                said.append(("vocalisation" if error == "<>" else "recall", str(error)))
            said.append(("recall", items[word]))
        times = (0.9 + rng.gamma(2, 1.1, len(said))).cumsum().round(3)
        in_time = [(kind, item, time) for (kind, item), time in zip(said, times, strict=True) if time < RECALL_SECONDS]
        rows += [(number, kind, turn, item, time) for turn, (kind, item, time) in enumerate(in_time, start=1)]
    responses = pd.DataFrame(rows, columns=["list", "trial_type", "position", "item", "response_time"])
    events = pd.concat([study.assign(trial_type="study"), responses]).sort_values("list", kind="stable")
    columns = ["list", "trial_type", "position", "item", "category", "response_time"]
    return events[columns].astype({"list": int, "position": int, "response_time": float}).reset_index(drop=True)


def _recall_order(person: Rememberer, categories: np.ndarray, rng: np.random.Generator) -> list[int]:
    position = np.arange(len(categories))
    order: list[int] = []
    for _ in range(rng.binomial(len(position), person.mean_recalls / len(position))):
        log_odds = person.primacy * 0.5**position
        if order:
            lag = position - order[-1]
            log_odds += person.contiguity * 0.5 ** (np.abs(lag) - 1.0) * np.where(lag > 0, 1, 0.6)
            log_odds += person.same_category * (categories == categories[order[-1]])
        log_odds[order] = -np.inf
        order.append(int(np.argmax(log_odds + rng.gumbel(size=len(position)))))
    return order


def synthetic_name(number: int) -> str:
    """Return a subject's name."""
    return f"synth{number:02}"
