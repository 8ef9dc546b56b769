"""How recall unfolds: what is said at each output position, when it stops, its errors and its pace."""

import numpy as np
import pandas as pd

from episodica.arrays import IndexArray
from episodica.recall.curves import with_probability
from episodica.recall.scoring import Scored
from episodica.typed import fold_label

_MOST_BACKWARD = 0.2  # the share of steps in which a clock may run backwards before it is taken for something else


def output_positions(scored: Scored) -> pd.Series:
    """Return each response's place among those of its list, from 1. Repeats and intrusions take a place."""
    return scored.recalls.groupby("list_id").cumcount().rename("output_position") + 1


def recall_by_output(scored: Scored) -> pd.DataFrame:
    """Return the probability that the response at each `output_position` is correct, and the errors made there."""
    recalls = scored.recalls
    kinds = {"n_repeats": recalls["outcome"] == "repeat", "n_intrusions": recalls["word_row"] < 0}
    rows = pd.DataFrame(kinds | {"actual": recalls["outcome"] == "correct", "possible": 1})
    return with_probability(rows.groupby([recalls["subject"], output_positions(scored)]).sum())


def nth_recall(scored: Scored) -> pd.DataFrame:
    """Return the probability that the `nth` correct recall came from each `position`, if that word was still left."""
    words, recalls = scored.words, scored.recalls
    correct = recalls[recalls["outcome"] == "correct"]
    turn = np.zeros(len(words), np.intp)
    turn[correct["word_row"]] = correct.groupby("list_id").cumcount() + 1
    n_recalled = np.bincount(correct["list_id"], minlength=words["list_id"].max() + 1)[words["list_id"]]
    last_chance = np.where(turn > 0, turn, n_recalled * words["counted"].to_numpy())
    rows = words[["subject", "position"]].assign(nth=last_chance, actual=turn > 0)
    table = _while_left(rows[last_chance > 0], ["subject", "position"], "nth", first=1)
    return with_probability(table.reorder_levels(["subject", "nth", "position"]).sort_index())


def stopping(scored: Scored) -> pd.DataFrame:
    """Return the probability that recall ended at each `output_position` that it reached. 0 is before any response."""
    words = scored.words
    lists = words.loc[words["counted"], ["subject", "list_id"]].drop_duplicates("list_id")
    said = scored.recalls["list_id"].value_counts().reindex(lists["list_id"], fill_value=0).to_numpy()
    rows = lists.assign(output_position=said, actual=True)
    return with_probability(_while_left(rows, ["subject"], "output_position", first=0))


def repetitions(scored: Scored) -> pd.DataFrame:
    """Return the share of repeats by `output_lag`: how many responses earlier the word was last said."""
    recalls = scored.recalls
    known = recalls["word_row"] >= 0
    lag = output_positions(scored)[known].groupby(recalls["word_row"][known]).diff().dropna().astype(int)
    actual = lag.groupby([recalls["subject"][lag.index], lag.rename("output_lag")]).size().rename("actual")
    table = actual.reindex(_up_to(actual.reset_index(), ["subject"], "output_lag", first=1), fill_value=0).to_frame()
    return with_probability(table.assign(possible=table.groupby("subject")["actual"].transform("sum")))


def intrusion_recency(scored: Scored, everyone: Scored | None = None) -> pd.DataFrame:
    """Return the probability that a prior-list intrusion was last studied `list_lag` lists ago, out of those made late
    enough in the session for that lag. Give `everyone` if the subjects of `scored` are parts of people."""
    words = (everyone or scored).words
    intrusions = scored.recalls[scored.recalls["outcome"] == "prior_list_intrusion"]
    list_id, made_in = words["list_id"].to_numpy(), intrusions["list_id"].to_numpy()
    spelling, spellings = pd.factorize(np.concatenate([words["item"], intrusions["item"]]))
    item = pd.factorize(np.array([*map(fold_label, spellings)], object))[0][spelling] * (list_id.max() + 1)
    shown, said = np.sort(item[: len(words)] + list_id), item[len(words) :] + made_in
    lag = said - shown[np.searchsorted(shown, said) - 1]
    lists = words.drop_duplicates("list_id")
    n_earlier = lists.groupby(["subject", "session"]).cumcount().to_numpy()[np.searchsorted(lists["list_id"], made_in)]
    rows = intrusions[["subject"]].assign(list_lag=n_earlier, actual=False)
    table = _while_left(rows, ["subject"], "list_lag", first=1)
    actual = rows.assign(list_lag=lag).groupby(["subject", "list_lag"]).size()
    return with_probability(table.assign(actual=actual.reindex(table.index, fill_value=0)))


def _while_left(rows: pd.DataFrame, keys: list[str], step: str, first: int) -> pd.DataFrame:
    """Count by `keys` and `step`, where each row was possible from the `first` step to its own, and may be `actual`."""
    table = rows.groupby([*keys, step])["actual"].agg(actual="sum", possible="size")
    table = table.reindex(_up_to(table.reset_index(), keys, step, first), fill_value=0)
    return table.assign(possible=table["possible"][::-1].groupby(keys).cumsum()[::-1].to_numpy())


def _up_to(rows: pd.DataFrame, keys: list[str], step: str, first: int) -> pd.MultiIndex:
    """Return every step from the `first` to the last that each of the `keys` has."""
    last = rows.groupby(keys)[step].max().reset_index()
    steps = last.loc[last.index.repeat(last[step] - first + 1), keys]
    return pd.MultiIndex.from_frame(steps.assign(**{step: steps.groupby(level=0).cumcount().to_numpy() + first}))


def time_problem(scored: Scored) -> str:
    """Return why the response times cannot be used, or "" if they can or there are none."""
    recalls = scored.recalls
    if "response_time" not in recalls or "cue" in recalls:  # each probe has a clock of its own
        return ""
    steps = recalls.groupby("list_id")["response_time"].diff().dropna()
    if (steps < 0).sum() <= _MOST_BACKWARD * len(steps):
        return ""
    return (
        f"Response times are not analysed: {(steps < 0).sum():,} of {len(steps):,} are earlier than the one before, "
        "but they must be seconds since the start of recall."
    )


def pauses(scored: Scored) -> pd.DataFrame:
    """Return the `irt`, in seconds, between each two correct recalls in a row, with its `lag` and `output_position`.

    It belongs to the `subject` of the first word. A pair without two times in order is left out.
    """
    words, recalls = scored.words, scored.recalls
    correct, seconds = (recalls["outcome"] == "correct").to_numpy(), recalls["response_time"].to_numpy(float)
    irt = np.diff(seconds)
    before: IndexArray = np.flatnonzero(correct[:-1] & correct[1:] & (np.diff(recalls["list_id"]) == 0) & (irt >= 0))
    word, position = recalls["word_row"].to_numpy(), words["position"].to_numpy()
    return pd.DataFrame(
        {
            "subject": words["subject"].array[word[before]],
            "output_position": output_positions(scored).to_numpy()[before + 1],
            "lag": position[word[before + 1]] - position[word[before]],
            "irt": irt[before],
        }
    )


def mean_pauses(pauses: pd.DataFrame, by: str) -> pd.DataFrame:
    """Return the number and mean of each subject's `pauses` by `lag` or `output_position`."""
    return pauses.groupby(["subject", by])["irt"].agg(n="size", mean_irt="mean").reset_index()


def first_response_times(scored: Scored) -> pd.Series:
    """Return each subject's mean time to the first response of a list, where that is correct."""
    first = scored.recalls.drop_duplicates("list_id")
    return first[first["outcome"] == "correct"].groupby("subject")["response_time"].mean()
