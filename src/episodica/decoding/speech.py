"""What was said before a recall, and when: the controls that keep both from passing for reinstatement.

Activity that follows a spoken word (its echo) can last into the window before the next one, which often has the same
category or a nearby study position. Activity also drifts during recall, and early positions are recalled early.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from episodica.arrays import FloatArray, IndexArray
from episodica.decoding.trials import Words

TYPICAL_GAP_SECONDS = 3.0
_GAP_KNOTS_SECONDS = (1.5, 2.2, 3.5, 8.0)


@dataclass(frozen=True)
class Speech:
    """One entry for each word spoken, repeats and intrusions included. Those of a list are in the order of speech."""

    session: IndexArray
    list_id: IndexArray
    seconds: FloatArray
    """From the start of the recall period."""
    category: IndexArray
    """-1 where it is not known."""
    position: FloatArray
    """Where the word was studied, in whichever list. NaN if it was not."""
    decoded: IndexArray
    """The entry of each recall that is decoded."""

    @classmethod
    def from_tables(cls, studied: pd.DataFrame, spoken: pd.DataFrame, decoded: ArrayLike) -> Self:
        """Take every word studied and every word spoken, and the row of `spoken` of each recall that is decoded.

        Both tables have the columns session, list and item. `studied` also has position and category, and `spoken` has
        response_time, in seconds.
        """
        studied, spoken = (
            table.assign(item=table["item"].str.casefold().str.replace(r"\s", "", regex=True)).reset_index(drop=True)
            for table in (studied, spoken)
        )
        labels = pd.DataFrame(index=spoken.index)
        for key in (["session", "list", "item"], ["session", "item"], ["item"]):  # the nearest presentation
            found = spoken[key].merge(studied.drop_duplicates(key), how="left")
            labels = labels.combine_first(found[["position", "category"]])
        by_list = spoken.groupby(["session", "list"], sort=False)
        return cls(
            session=pd.factorize(spoken["session"])[0],
            list_id=by_list.ngroup().to_numpy(np.intp),
            seconds=by_list["response_time"].ffill().fillna(0).to_numpy(float),
            category=pd.factorize(labels["category"].replace("", None))[0],
            position=labels["position"].to_numpy(float),
            decoded=np.asarray(decoded, np.intp),
        )

    @classmethod
    def of_recalls(cls, words: Words, recalled: IndexArray) -> Self:
        """Take the decoded recalls to be all that was said, in that order and at an even pace."""
        list_id = words.list_id[recalled]
        seconds = TYPICAL_GAP_SECONDS * (1 + pd.Series(list_id).groupby(list_id).cumcount().to_numpy())
        position = words.position[recalled].astype(float)
        return cls(
            words.session[recalled], list_id, seconds, words.category[recalled], position, np.arange(len(recalled))
        )

    def fresh_categories(self) -> tuple[IndexArray, NDArray[np.bool_]]:
        """Return the recalls that no echo of their category can precede, and the rivals of each (recall, rival).

        They are the first words of their category in their recall period, and follow no word of unknown category. A
        rival is another of them, which that category did not precede either. So the echo's shape and length do not
        matter. It is from the same session, because z-scoring subtracts a part of every echo from all of a session.
        """
        earlier, own = self._words_back() > 0, self.category[self.decoded]
        echoes = (own[:, None] == self.category) | (self.category < 0)
        fresh = np.flatnonzero(~(earlier & echoes).any(axis=1))
        preceded = echoes[fresh].astype(np.float32) @ earlier[fresh].T > 0
        session = self.session[self.decoded[fresh]]
        return fresh, ~preceded & (session[:, None] == session)

    def position_confounds(self, *, indicators: bool) -> FloatArray:
        """Return what predicts both the next word's position and the activity before it, shape (recall, confound).

        Regressing these out leaves no bias if they describe either the activity or the choice of the next word. So an
        echo of another shape, such as one that ends abruptly, does little harm: choices depend smoothly on the past.
        """
        back, now = self._words_back(), self.seconds[self.decoded]
        age, n_said = np.maximum(now[:, None] - self.seconds, 0), back.max(axis=1)
        position = np.nan_to_num(self.position - np.nanmean(self.position))
        last, before_last, older = back == 1, back == 2, back > 2
        by_gap = [np.interp(age, _GAP_KNOTS_SECONDS, knot) for knot in np.eye(len(_GAP_KNOTS_SECONDS))]
        recent = np.exp(-age / TYPICAL_GAP_SECONDS)
        weights = [*(last * knot for knot in by_gap), before_last, older, (back > 1) * recent]
        echo = [weight @ position for weight in weights]
        # An echo has a part that is the same for all words, and need not be linear in position.
        echo += [(last * recent).sum(axis=1), last @ position**2, ((back > 0) * recent) @ np.sign(position)]
        if indicators:
            echo += [((back > 0) * recent) @ (self.position == place) for place in np.unique(self.position)]
        session = self.session[self.decoded]
        drift = [now, np.log1p(now), n_said, n_said == 0, *(session == one for one in np.unique(session))]
        return np.column_stack([*echo, *drift]).astype(float)

    def _words_back(self) -> IndexArray:
        """Return how many words before each recall each entry was said, or 0, shape (recall, entry)."""
        turn = pd.Series(self.list_id).groupby(self.list_id).cumcount().to_numpy()
        same_list = self.list_id[self.decoded, None] == self.list_id
        return np.maximum(turn[self.decoded, None] - turn, 0) * same_list
