"""What a lab's labels for phases and conditions mean, and so how each item was practised."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from episodica.associates.schema import ITEM, PERSON, refuse, typed
from episodica.associates.settings import DataSettings
from episodica.settings import Settings
from episodica.tables import as_text
from episodica.typed import fold_words

_STAGES = ("study", "pretest", "practice", "final")
CONDITIONS = ("test", "study", "none")


def plain_label(text: str) -> str:
    """Return the form in which labels are compared, so that "Phase 2", "2.0" and "2" are one."""
    return re.sub(r"^phase(?=\d)|\.0+$", "", re.sub(r"[\s_-]+", "", text.lower()))


def _look_up(values: pd.Series, meanings: Sequence[tuple[str, Any]]) -> pd.Series:
    known = {plain_label(label): meaning for label, meaning in reversed(meanings)}
    return values.map({value: known.get(plain_label(value)) for value in values.dropna().unique()})


def _labels(settings: Settings, meanings: Mapping[str, str]) -> list[tuple[str, str]]:
    """Return each label with its meaning, the user's own first: with practice = [2], 2 is no longer the pre-test."""
    fields = type(settings).model_fields
    own_first = sorted(meanings, key=lambda name: getattr(settings, name) == fields[name].default)
    return [(label, meanings[name]) for name in own_first for label in getattr(settings, name)]


def _phase_labels(settings: DataSettings) -> list[tuple[str, str]]:
    return _labels(settings.phases, {stage: stage for stage in (*_STAGES, "ignored")})


def stages_of(phases: pd.Series, settings: DataSettings) -> pd.Series:
    """Return each phase's stage, "ignored", or a gap if it is not known."""
    return as_text(_look_up(phases, _phase_labels(settings)))


def conditions_of(labels: pd.Series, settings: DataSettings) -> pd.Series:
    """Return "test", "study" or "none" for each label, or a gap if it is not known."""
    return as_text(_look_up(labels, _labels(settings, {f"{name}_labels": name for name in CONDITIONS})))


def with_stages(table: pd.DataFrame, settings: DataSettings) -> pd.DataFrame:
    """Return the rows of the phases that count, with their `stage` and their `order` in the session."""
    listed = _phase_labels(settings)
    stage = stages_of(table["phase"], settings)
    if not (stage == "final").any():  # beside a final phase, "test" might be practice or a second final test
        listed.append(("test", "final"))
        stage = as_text(_look_up(table["phase"], listed))
    refuse(
        table,
        stage.isna(),
        lambda row: (
            f'phase "{row["phase"]}" is not known. The phases here are {", ".join(table["phase"].unique()[:12])}.'
        ),
        "Say what each is with the settings phases.study, phases.pretest, phases.practice, phases.final and "
        "phases.ignored, as in --set phases.final=day2,day7.",
    )
    rank = _look_up(table["phase"], [(label, place) for place, (label, _) in enumerate(listed)]).astype(float)
    order = stage.map({name: place * len(listed) for place, name in enumerate(_STAGES)}).astype(float) + rank
    return table.assign(stage=stage, order=order)[stage != "ignored"]


def with_one_spelling(table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows with each pair spelt as it first is, since programs show a cue in capitals in some phases."""
    pair = [*(table[name] for name in PERSON), fold_words(table["cue"]), fold_words(table["target"])]
    return table.assign(**table[["cue", "target"]].groupby(pair).transform("first"))


def with_conditions(table: pd.DataFrame, settings: DataSettings) -> pd.DataFrame:
    """Return the rows with each practice trial's condition, less the empty rows that stand for no practice.

    Where answers are typed, or some item has a condition without practice rows, the other rows get their item's.
    """
    practice, item = table["stage"] == "practice", table.groupby(ITEM, sort=False).ngroup()
    label = conditions_of(table["condition"], settings)
    # "study" on every row of the study phase, or "test" on every final row, names the kind of trial and not the item's.
    in_stage = label.fillna("").groupby([table["experiment"], table["stage"]])
    says_nothing = (in_stage.transform("nunique") == 1) & practice.groupby(table["experiment"]).transform("any")
    of_item = label.where(~practice & ~says_nothing).groupby(item).transform("first")
    unlabelled = practice & table["condition"].isna()
    label = label.mask(unlabelled, conditions_of(table["phase"], settings).fillna(of_item))
    placeholder = practice & (label == "none") & table["choice"].isna()
    refuse(
        table,
        practice & ~label.isin(["test", "study"]) & ~placeholder,
        lambda row: f"a practice trial is test or study, but this one's condition is {_quoted(row['condition'])}.",
        "If you use other words, set test_labels and study_labels. If it is in another column, name that: "
        "--columns condition=NAME.",
    )
    of_item = of_item.mask(placeholder.groupby(item).transform("any"), "none")
    table, practice = table[~placeholder], practice[~placeholder]
    item, kind = item[~placeholder], label[~placeholder].where(practice)
    tested, studied = ((kind == name).groupby(item).transform("any") for name in ("test", "study"))
    unpractised = _without_practice(table, kind, ~tested & ~studied, of_item[~placeholder])
    of_item = unpractised.groupby(item).transform("first").mask(studied, "study").mask(tested, "test")
    needed = (unpractised.notna() | typed(table.assign(condition=kind))).groupby(table["experiment"]).transform("any")
    return table.assign(condition=kind.where(practice, of_item.where(needed)))


def _without_practice(table: pd.DataFrame, kind: pd.Series, unpractised: pd.Series, label: pd.Series) -> pd.Series:
    """Return the condition of the rows of items that have no practice trial, and a gap where practice was lost."""
    experiment, final = table["experiment"], table["stage"] == "final"
    unknown = unpractised & final & label.isna()
    refuse(
        table,
        unknown & table["condition"].notna() & ~table["condition"].isin(table.loc[~unpractised, "condition"]),
        lambda row: (
            f'the cue "{row["cue"]}" has no practice trial, and its condition "{row["condition"]}" is not known.'
        ),
        "Say what it is with the setting test_labels, study_labels or none_labels.",
    )
    # Some programs save no rows for restudy, or for any practice. Where they do, a label alone is not believed.
    for name in ("test", "study"):
        label = label.mask((label == name) & (kind == name).groupby(experiment).transform("any"))
    people = pd.DataFrame({"baseline": unknown, "practice": final & ~unpractised}).groupby(
        [table[name] for name in PERSON]
    )
    has = people.any()
    # In a design with a baseline most people have one. In any other, these are the few whose practice was cut short.
    by_design = has.loc[has["practice"], "baseline"].groupby("experiment").mean() > 0.5
    baseline = unknown & people["practice"].transform("any") & experiment.isin(by_design.index[by_design])
    return label.where(unpractised).mask(baseline, "none")


def _quoted(text: Any) -> str:
    return "empty" if pd.isna(text) else f'"{text}"'
