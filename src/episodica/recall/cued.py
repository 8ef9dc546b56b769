"""Cued recall as events: a study row for each probed pair, and a recall row for each probe's first response."""

import numpy as np
import pandas as pd

from episodica.recall.exclusions import Exclusion, without
from episodica.recall.labels import is_sound
from episodica.recall.own_columns import own_columns
from episodica.recall.scoring import LIST_KEY
from episodica.typed import fold_words


def partners(probes: pd.DataFrame, pairs: pd.DataFrame, key: list[str]) -> pd.DataFrame:
    """Return `probes` with the `target` and `position` that they lack, and own columns, from the studied `pairs`.

    Either word of a pair (`cue` and `target`) may be the probe. A word with several partners settles nothing.
    """
    both = pd.concat([pairs, pairs.assign(cue=pairs["target"], target=pairs["cue"])], ignore_index=True)
    both = both.assign(shown=fold_words(both["cue"]), meant=fold_words(both["target"]))
    both["backward"] = both.index >= len(pairs)
    both = both[both["backward"] == both.groupby([*key, "shown"])["backward"].transform("min")]
    both = both.drop_duplicates([*key, "shown", "meant"])
    asked = probes[key].assign(shown=fold_words(probes["cue"]))
    only = both.drop_duplicates([*key, "shown"], keep=False).set_index([*key, "shown"])["target"]
    target = probes["target"].mask(probes["target"].isna(), asked.join(only, on=[*key, "shown"])["target"])
    carried = ["position", *pairs.columns.intersection(["category", "onset", "sample"]), *own_columns(pairs)]
    on = [*key, "shown", "meant"]
    found = asked.assign(meant=fold_words(target)).join(both.set_index(on).drop(columns="cue"), on=on)
    filled = {
        name: probes[name].mask(probes[name].isna(), found[name]) if name in probes else found[name] for name in carried
    }
    return probes.assign(**filled | {"target": target})


def probe_events(probes: pd.DataFrame, said: pd.DataFrame, exclusions: list[Exclusion]) -> pd.DataFrame:
    """Return the events of `probes` (`cue`, `target`, `position`), which are in the order of the test.

    `said` has each `response` in the order spoken, with `probe`: the index of its row in `probes`.
    """
    said = said[said["response"].notna()]
    said = said[~is_sound(said["response"], probes["target"].dropna())]
    said = without(said, said.duplicated("probe"), "responses", "not the first to their probe", exclusions)
    probes = probes.assign(turn=probes.groupby(LIST_KEY).cumcount() + 1)
    # A position must name one pair. Where the study positions cannot, the order of the test stands in for the list.
    unusable = probes["position"].isna() | probes.duplicated([*LIST_KEY, "position"])
    unusable = unusable.groupby([probes[name] for name in LIST_KEY]).transform("any")
    position = np.where(unusable, probes["turn"], probes["position"].astype(float)).astype(np.int64)
    words = probes.drop(columns=["response", "response_time", "target", "turn"], errors="ignore").assign(
        trial_type="study", item=probes["target"], position=position, pair_position=position
    )
    said = said[said["probe"].isin(words.index)].set_index("probe")
    recalls = words.loc[said.index].assign(trial_type="recall", item=said["response"], position=probes["turn"])
    for clock in said.columns.intersection(["response_time", "onset", "sample"]):
        recalls[clock] = said[clock]
    return pd.concat([words, recalls], ignore_index=True)
