"""What jsPsych's plugins mean by `response`, the one column that they all write to."""

import numpy as np
import pandas as pd

from episodica.associates.packed import ANSWER_NAMES, numbers_in, singles
from episodica.associates.schema import option_columns
from episodica.associates.settings import DataSettings
from episodica.tables.cells import plain_name

_KEY = r"(?i).|\d+|enter|return|space(bar)?|tab|escape|shift|backspace|arrow\w+"
_FEW_RATED = 0.2
"""A scale that follows no more than this share of the trials is a questionnaire's."""


def with_responses(rows: pd.DataFrame, settings: DataSettings) -> pd.DataFrame:
    """Return one person's screens with each response as a `choice` or a `rating`, where those have no column.

    `answered` marks the screens that took an answer, even an empty one, and `shared` those that had it in `response`.
    """
    plugin = rows["trial_type"].fillna("").str.lower()
    scale, button = plugin.str.contains("slider|likert"), plugin.str.contains("button")
    offered = rows[option_columns(rows)].notna().any(axis=1)
    raw = rows["response"].mask(rows["response"] == "null")
    response = singles(raw, ANSWER_NAMES)
    pressed = (button | plugin.str.contains("keyboard")) & response.str.fullmatch(_KEY).eq(True)
    has_choices = rows["choice"].notna().groupby(offered).transform("any")
    shared = raw.notna() & rows["cue"].notna() & ~scale & ~has_choices & (offered | ~pressed)
    choice = _by_index(rows, rows["choice"].mask(shared, response), button & offered, shared)
    answered = shared | (choice.notna() & (choice != "null"))

    # Buttons and Likert scales count their points from 0, where people speak of 1 to 5.
    likert = plugin.str.contains("likert")
    rating, from_zero = rows["rating"], likert & rows["packed_rating"]
    if rating.isna().all():
        named = plain_name(settings.columns.rating or "") == "response"
        after_answer = answered.shift(fill_value=False) & ~answered
        rating = numbers_in(response).where(scale | (after_answer & named))
        if not named and rating.count() <= _FEW_RATED * answered.sum():
            rating = rows["rating"]
        from_zero = likert | button
    if min(settings.rating_range or (1,)) == 1:
        rating = rating + from_zero
    return rows.assign(choice=choice, rating=rating, answered=answered, shared=shared)


def _by_index(rows: pd.DataFrame, choice: pd.Series, buttons: pd.Series, shared: pd.Series) -> pd.Series:
    """Return the choices, with each button's index, counted from 0, replaced by its option."""
    pressed = buttons & choice.notna() & ~choice.isin(["null", "-1"])
    if not pressed.any():
        return choice
    options, index = rows.loc[pressed, option_columns(rows)].to_numpy(object), numbers_in(choice[pressed]).to_numpy()
    if not np.isin(index, np.arange(options.shape[1])).all():
        return choice
    # Where the options are numerals, a column of the lab's own may hold the option itself.
    if not shared.any() and (options == choice[pressed].to_numpy(object)[:, None]).any(axis=1).all():
        return choice
    words = pd.Series(options[np.arange(len(options)), index.astype(int)], choice.index[pressed], dtype="str")
    return words.reindex(choice.index).fillna(choice)
