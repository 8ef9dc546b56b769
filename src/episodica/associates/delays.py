"""How long after practice each final test came, for the models that forget."""

import re
from collections.abc import Mapping, Sequence

import pandas as pd

from episodica.associates.person import DELAY
from episodica.associates.schema import own_columns
from episodica.fitting.conditions import labels
from episodica.settings import SettingsError

_AT_ONCE = re.compile(r"immediate(ly)?|soon|short|early|now|none|no.?delay", re.IGNORECASE)
_NAMES_A_DELAY = re.compile(r"immediate(ly)?|delay(ed)?|soon", re.IGNORECASE)
_SECONDS = {"s(ec(ond)?)?": 1, "min(ute)?": 60, "h(r|our)?": 3600, "d(ay)?": 86_400, "w(k|eek)?": 604_800}
_SECONDS |= {"month": 2_629_800}


def delay_column(trials: pd.DataFrame, given: str | None, factors: Sequence[str] = ()) -> str | None:
    """Return the column `given`, or one called delay, or the one of `factors` with a level such as "immediate"."""
    if given:
        return str(labels(trials, given, "delay").name)
    named = [name for name in own_columns(trials) if name.casefold() == "delay"]
    named += [name for name in factors if any(_NAMES_A_DELAY.fullmatch(str(one)) for one in trials[name].unique())]
    return next(iter(named), None)


def with_delays(trials: pd.DataFrame, column: str | None, lengths: Mapping[str, float] | None = None) -> pd.DataFrame:
    """Return the trials with each final test's delay as a share of the longest. `lengths` gives those of labels."""
    if column is None:
        raise SettingsError("a model that forgets needs each final test's delay. Name its column.", ["delay"])
    given = labels(trials, column, "delay")[(trials["stage"] == "final") & trials["correct"].notna()]
    if given.isna().any():
        raise SettingsError(f"{given.isna().sum()} final tests have no value of {column}. Fill the gaps.", ["delay"])
    delays = given.map(_lengths(sorted(given.unique()), lengths or {})).astype(float)
    if not delays.max() > 0:
        raise SettingsError(f"every value of {column} is 0, so there is no forgetting to fit.", ["delay"])
    return trials.assign(**{DELAY: delays / delays.max()})


def _lengths(names: list[str], given: Mapping[str, float]) -> dict[str, float]:
    at_once = {name: 0.0 for name in names if _AT_ONCE.fullmatch(name)}
    later = [name for name in names if name not in at_once]
    folded = {name.casefold(): length for name, length in given.items()}
    numbers = {name: float(name.replace(",", ".")) for name in later if re.fullmatch(r"\d+([.,]\d+)?", name)}
    timed = {
        name: float(found[1].replace(",", ".")) * seconds
        for name in later
        for unit, seconds in _SECONDS.items()
        if (found := re.fullmatch(rf"(\d+(?:[.,]\d+)?)[ _-]?{unit}s?", name, re.IGNORECASE))
    }
    # With one delay beside none, its length does not matter.
    readings = [numbers, timed, dict.fromkeys(later[:1], 1.0) if at_once else {}]
    if given:
        readings = [{name: folded[name.casefold()] for name in names if name.casefold() in folded}]
    for lengths in readings:
        if lengths.keys() >= set(later):
            return at_once | lengths
    raise SettingsError(
        f"the labels {', '.join(names[:8])} do not say how long the delays were. Give each a number, as in "
        f"--set delays.{later[0]}=30.",
        ["delays"],
    )
