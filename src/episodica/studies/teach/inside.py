"""What the article's discussion says happens inside TEACH, measured in the copy that practises."""

import numpy as np
import pandas as pd

from episodica.arrays import Float32Array
from episodica.circuits.protocol import Outputs
from episodica.circuits.scoring import detection
from episodica.circuits.subject import Subject
from episodica.stats.patterns import correlations, mean_of_defined

CONDITION = ["distance", "relatedness"]
_OCCASIONS = {"study": "study", "study 2": "study", "wake": "wake test", "first replay": "sleep", "sleep": "sleep test"}


def look_inside(subject: Subject, outputs: Outputs) -> dict[str, pd.DataFrame]:
    """Return one subject's `practice_recall`, `pairmate_similarity` and `weight_change`."""
    trials, activity = _practised(outputs.tables["activity"]), outputs.arrays["activity"]
    nontargets = {pair["cue"]: pair for pair in subject.plan.pairs if pair["role"] == "nontarget"}
    recall = []
    for labels, rows in trials[trials["stage"] == "practice"].groupby([*CONDITION, "epoch"]):
        pairmates = [nontargets[cue] for cue in rows["cue"]]
        layers = subject.with_word(pairmates, ()), activity["ECout"][rows.index, 0]
        rates = detection(*(subject.lexicon.in_word_pools(pairmates, layer) for layer in layers))
        recall.append([*labels[:2], int(labels[2]), rates["hit_rate"].mean(), rates["false_alarm_rate"].mean()])

    similarity = []
    for labels, rows in trials.assign(stage=trials["stage"].map(_OCCASIONS)).groupby([*CONDITION, "stage"], sort=False):
        last = rows.drop_duplicates("item", keep="last").sort_values(["role", "cue"])
        similarity.append([*labels, *_pairmates_and_others(activity["CA3"][last.index, 0])])

    weights = _practised(outputs.tables["weight_change"])
    return {
        "practice_recall": pd.DataFrame(recall, columns=[*CONDITION, "epoch", "hit_rate", "false_alarm_rate"]),
        "pairmate_similarity": pd.DataFrame(similarity, columns=[*CONDITION, "stage", "pairmates", "other_scenes"]),
        "weight_change": weights[[*CONDITION, "stage", "pathway", "change", "absolute_change"]],
    }


def _practised(table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of TEACH's practising copy. Forks that come after a stage are empty in its rows."""
    return table[table["model"].fillna("").isin(["", "teach"]) & table["branch"].fillna("").isin(["", "practised"])]


def _pairmates_and_others(patterns: Float32Array) -> list[float]:
    """Return a nontarget's mean r with its own scene's target, and with the others. The nontargets come first."""
    count = len(patterns) // 2
    across, own = correlations(patterns)[:count, count:], np.eye(count, dtype=bool)
    return [float(mean_of_defined(across[chosen])[0]) for chosen in (own, ~own)]
