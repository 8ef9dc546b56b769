"""jsPsych's files, which have a row per screen and name the participant only in the file name."""

import html
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd

from episodica.associates.labels import conditions_of, stages_of
from episodica.associates.plugins import with_responses
from episodica.associates.schema import OWN, option_columns
from episodica.associates.settings import DataSettings
from episodica.tables import as_text

_SESSION = r"(?:part|day|session)[ _-]?(\d+)"
_FIXATION = r"[+*·•.✚＋]+|\S*fixation\S*"
_SHOW_NOTHING = ("call-function", "preload", "fullscreen", "browser-check")
_VERDICT = re.compile(r"\W*(wrong|incorrect|false|error|not correct)\W*")
_RARE = 0.2
"""A screen after no more than this share of trials is a break, and one missing after as few was just skipped."""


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
    """Return one row per trial, with the rating and the feedback screen that follow it."""
    if rows["trial_index"].is_unique:  # it starts again in a file that joins two sessions
        rows = rows.sort_values("trial_index")
    rows = with_responses(rows, settings)
    is_choice = _choices(rows, settings)
    # What a file says once, such as the group on its first page, is true of all its trials.
    once = {name: rows[name].dropna().iloc[0] for name in rows if name.startswith(OWN) and rows[name].nunique() == 1}
    trials = rows[is_choice].assign(
        **{name: value for name, value in once.items() if rows[name][is_choice].isna().all()}
    )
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
    same_phase = as_its_choice("phase") | rows["phase"].isna().to_numpy()
    rated = rows["rating"].notna().to_numpy() & same_phase
    rating = first(rows["rating"], rated)
    # An unanswered rating scale is still a rating screen.
    scale = rows["trial_type"].isin(rows.loc[rated & ~is_choice, "trial_type"]) & ~as_its_choice("trial_type")
    shown = _shown(rows)
    screen = ~is_choice & ~rated & (owner >= 0) & same_phase & ~(scale.to_numpy() & np.isnan(rating)[owner])
    screen &= ~(shown.str.fullmatch(_FIXATION) | rows["trial_type"].isin(_SHOW_NOTHING)).to_numpy(bool)
    trials = trials.assign(
        trial=trials.groupby("phase", dropna=False).cumcount() + 1,
        rating=rating,
        rt=rt[is_choice],
        rating_rt=first(rt, rated & ~is_choice),
        feedback_rt=first(rt, screen),
    )
    if "condition" not in trials:
        eligible = trials.get("amt_choices", pd.Series(np.nan, trials.index))
        labels = np.where(eligible == 1, settings.study_labels[0], settings.test_labels[0])
        trials["condition"] = pd.Series(labels, trials.index, dtype="str").where(eligible.notna())
    if settings.feedback is None and ("feedback" not in trials or trials["feedback"].isna().all()):
        trials["feedback"] = _feedback(trials, owner[screen], shown[screen].tolist(), settings)
    return trials


def _choices(rows: pd.DataFrame, settings: DataSettings) -> np.ndarray:
    """Return which rows are trials. The screens around one may carry its cue and options too, but no answer."""
    offered = rows[option_columns(rows)[:1]].notna().any(axis=1)
    pair = rows.reindex(columns=["target", "correct"]).notna().any(axis=1) & rows["phase"].notna()
    if offered.any():
        pair &= stages_of(rows["phase"], settings).fillna("ignored") != "ignored"
    offers = rows[rows["cue"].notna() & (offered | pair)]
    keys = as_text(offers.reindex(columns=["phase", "cue", "condition", "amt_choices"]).ffill()).fillna("")
    trial = (keys != keys.shift()).any(axis=1).cumsum()
    answered = offers["answered"]
    usual = offers["trial_type"].isin(offers.loc[answered, "trial_type"].mode())
    rank = 4 * offered[offers.index] + 2 * answered + usual
    best = rank == rank.groupby(trial).transform("max")
    again = answered
    if offers["shared"].any():  # a press that ends the feedback is there too, so a second answer needs the same screen
        screen = offers["trial_type"].fillna("") + _shown(offers)
        again = answered & (screen == screen.where(best).groupby(trial).transform("first"))
    return rows.index.isin(offers.index[best & (again | (best.groupby(trial).cumsum() == 1))])


def _shown(rows: pd.DataFrame) -> pd.Series:
    """Return each screen's text, and "" where the file does not give it."""
    stimulus = as_text(rows.get("stimulus", pd.Series("", rows.index))).fillna("").replace("null", "")
    return as_text(stimulus.str.replace(r"<[^<>]*>", " ", regex=True).map(html.unescape)).str.strip().str.lower()


def _feedback(trials: pd.DataFrame, owner: np.ndarray, texts: list[str], settings: DataSettings) -> np.ndarray:
    """Return 1 where the right answer followed a trial, 0 where not, and NaN where the file does not settle it.

    `owner` is the place in `trials` of each screen that followed one, and `texts` is what those screens showed.
    """
    stage, condition = stages_of(trials["phase"], settings), conditions_of(trials["condition"], settings)
    practice = (stage == "practice").to_numpy()
    test = practice & (condition == "test").to_numpy()
    targets = trials["target"].fillna("").str.lower().to_numpy(object)
    wrong = trials["choice"].fillna("").str.lower().to_numpy(object) != targets

    def followed_by(screens: list[bool]) -> np.ndarray:
        return np.bincount(owner, screens, minlength=len(trials)) > 0

    def share(flags: np.ndarray, among: np.ndarray) -> float:
        return float(flags[among].mean()) if among.any() else 0.0

    # A screen that follows the pre-test's and final tests' trials as well is a pause.
    screens = np.bincount(owner, minlength=len(trials))
    extra = screens > (np.median(screens[~practice]) if not practice.all() else 0)
    named = followed_by([_names(text, targets[place]) for place, text in zip(owner, texts, strict=True)])
    # The instructions that follow the last trial of a phase say nothing of the design.
    inner = test & (trials["phase"] == trials["phase"].shift(-1)).to_numpy()
    usual = share(extra, inner if inner.any() else test)
    if share(named, test & wrong) > _RARE:
        given = named | ((extra | (share(named, test & wrong) > 1 - _RARE) & (screens > 0)) & ~wrong)
    else:
        given = extra if _RARE < usual < 1 - _RARE else np.full(len(trials), usual > _RARE)
        verdict = followed_by([bool(_VERDICT.fullmatch(text)) for text in texts])
        if (
            share(verdict, test & wrong) > _RARE
            or trials.loc[test, "trial_type"].str.contains("categorize", na=False).any()
        ):
            return np.full(len(trials), np.nan)
    feedback = np.where(practice, np.where(test, given, share(given, test) > 0.5), np.nan)
    for other in (stage == "pretest").to_numpy(), (stage == "final").to_numpy():
        if share(named, other & wrong) > 0.5:  # the models do not allow this, so it will be refused
            feedback[other & wrong & named] = 1
    return feedback


def _names(text: str, word: str) -> bool:
    return bool(word) and word in text and bool(re.search(rf"(?<![a-z0-9]){re.escape(word)}(?![a-z0-9])", text))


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
