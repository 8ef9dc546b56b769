"""jsPsych's files, which have a row per screen and name the participant only in the file name."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd

from episodica.associates.settings import DataSettings
from episodica.associates.trials import option_columns

_SESSION = r"(?:part|day|session)[ _-]?(\d+)"


def identify(path: Path) -> tuple[str, int | None]:
    """Return the participant and the session, if any, in a name such as Data_part2_participant_s_17.csv.gz."""
    stem = Path(path.name.removesuffix(".gz")).stem
    before, marker, after = re.split(r"((?:participant|subject)[_-]|\Z)", stem, maxsplit=1, flags=re.IGNORECASE)
    token = re.compile(rf"(?:^|[_-]){_SESSION}(?=$|[_-])", re.IGNORECASE)
    if marker and (session := token.search(before)):
        return after, int(session[1])
    name = after if marker else re.sub(r"^data[_-]", "", stem, flags=re.IGNORECASE)
    session = token.search(name) or re.search(rf"(?<![a-z]){_SESSION}$", path.parent.name, re.IGNORECASE)
    return token.sub("", name, count=1).strip("_-") or stem, int(session[1]) if session else None


def to_trials(rows: pd.DataFrame, settings: DataSettings) -> pd.DataFrame:
    """Return one row per choice, with the rating and the feedback screen that follow it."""
    if rows["trial_index"].is_unique:  # it starts again in a file that joins two sessions
        rows = rows.sort_values("trial_index")
    is_choice = (rows["cue"].notna() & rows["option1"].notna()).to_numpy()
    trials = rows[is_choice]
    owner = np.cumsum(is_choice) - 1
    if trials.empty:
        return trials

    def first(values: pd.Series, where: np.ndarray) -> np.ndarray:
        found = np.full(len(trials), np.nan)
        places = np.flatnonzero(where & (owner >= 0))[::-1]
        found[owner[places]] = values.to_numpy(float)[places]
        return found

    def as_its_choice(name: str) -> np.ndarray:
        return rows[name].to_numpy(object) == trials[name].to_numpy(object)[owner]

    rt = rows["rt"].round() if "rt" in rows else pd.Series(np.nan, rows.index)
    rated = rows["rating"].notna().to_numpy() & (as_its_choice("phase") | rows["phase"].isna().to_numpy())
    screen = ~is_choice & ~rated & as_its_choice("trial_type") & as_its_choice("phase")
    added = {
        "trial": trials.groupby("phase", dropna=False).cumcount() + 1,
        "rating": first(rows["rating"], rated),
        "rt": rt[is_choice],
        "rating_rt": first(rt, rated & ~is_choice),
        "feedback_rt": first(rt, screen),
    }
    if "condition" not in trials:
        eligible = trials.get("amt_choices", pd.Series(np.nan, trials.index))
        labels = np.where(eligible == 1, settings.study_labels[0], settings.test_labels[0])
        added["condition"] = pd.Series(labels, trials.index, dtype="str").where(eligible.notna())
    if "feedback" not in trials and settings.feedback is None:
        # Feedback is a screen that follows practice trials alone. A fixation cross would follow the others too.
        practice = (added["condition"] if "condition" in added else trials["condition"]).notna().to_numpy()
        screens = np.bincount(owner[screen & (owner >= 0)], minlength=len(trials))
        elsewhere = np.median(screens[~practice]) if not practice.all() else 0
        added["feedback"] = np.where(
            practice, float(practice.any() and np.median(screens[practice]) > elsewhere), np.nan
        )
    return trials.assign(**added)


def to_screens(trials: pd.DataFrame) -> pd.DataFrame:
    """Return one person's trials as the rows of a jsPsych file with the columns of Chen et al. (2025)."""
    options = trials[option_columns(trials)]
    eligible = trials["condition"].map({"test": options.shape[1], "study": 1}).astype("Int64")
    choices = trials[["phase"]].assign(
        trial_type="html-keyboard-response",
        en_word=trials["cue"],
        options=[json.dumps(words) for words in options.to_numpy().tolist()],
        swa_word=trials["target"],
        input_word=trials["choice"],
        accuracy=np.where(trials["choice"] == trials["target"], "true", "false"),
        amt_choices=eligible,
    )
    ratings = trials[["phase"]].assign(trial_type="html-slider-response", certainty=trials["rating"])
    feedback = choices.loc[trials["feedback"].fillna(0) == 1, ["phase", "trial_type"]]
    screens = pd.concat([choices, ratings, feedback]).sort_index(kind="stable", ignore_index=True)
    return screens.assign(trial_index=screens.index)
