"""Who is analysed: one row per person, with the first reason that excludes them."""

import numpy as np
import pandas as pd

from episodica.associates.settings import DataSettings
from episodica.associates.trials import PERSON, is_test, option_columns, typed

ACCURACY_MARGIN = 0.09
"""Above chance. With four options this gives the paper's cut of 0.34."""
CHEN_2025_ACCURACY = 0.34

CHEN_2025_DECISIONS = {
    "e2s011": "",
    "e2s019": "",
    "e2s032": "knew_swahili",
    "e2s045": "late_day2",
    "e2s049": "previous_participant",
    "e2s075": "knew_swahili",
    "e2s069": "previous_participant",
}
"""What the trials do not show, by the codes that `fetch` gives. The authors kept those without a reason."""


def decide(
    trials: pd.DataFrame, people: pd.DataFrame, overrides: pd.DataFrame, settings: DataSettings
) -> tuple[pd.DataFrame, list[str]]:
    """Return the participants table and any notes on it.

    `people` lists everyone with a file or a row: experiment, participant, file_problem, file_detail and any
    screening answers.
    `overrides` has experiment (may be missing), participant, included and reason.
    """
    table = people.set_index(PERSON).join(_counts(trials, settings)).sort_index()
    counts = [name for name in table if name.startswith("n_")]
    table[counts] = table[counts].fillna(0).astype(int)
    declared, notes = _declared(table.index, overrides, settings)
    kept = declared == ""
    experiment = table.index.get_level_values("experiment")

    lacks_practice = (table["n_practice"] == 0) & (table["n_unlabelled"] > 0)
    usual = table["n_expected"].where(~lacks_practice & (table["n_final"] > 0)).groupby(experiment)
    missing = 1 - table["n_answered"] / usual.transform(lambda n: n.quantile(0.5, "higher"))
    named_pilot = pd.Series(table.index.get_level_values("participant").str.contains("pilot", case=False), table.index)
    # In a pilot study everyone may be named so.
    pilot = named_pilot & (named_pilot.groupby(experiment).transform("mean") <= 0.5)
    if not settings.preset and (names := table.index[pilot & declared.isna()].get_level_values("participant")).size:
        notes.append(f'Nobody is excluded for "pilot" in an id ({", ".join(names[:8])}). Use --overrides for that.')
    cut = table["min_accuracy"]

    rules: list[tuple[pd.Series, pd.Series | str, pd.Series | str]] = [
        (table["file_problem"].notna(), table["file_problem"], table["file_detail"]),
        (table["n_final"] == 0, "no_day2", "no answers in a final test"),
        (lacks_practice, "no_day1", "no practice trials"),
        (declared.notna() & ~kept, declared, "declared"),
        (pilot & ~kept & bool(settings.preset), "pilot", 'the id contains "pilot"'),
    ]
    for screen in settings.screens:
        if screen.column in table:
            fails = table[screen.column] > screen.above
            rules.append((fails & ~kept, screen.reason, f"{screen.column} is above {screen.above:g}"))
    rules += [
        (
            (missing > settings.max_missing + 1e-12) & ~kept,
            "incomplete",
            missing.map("{:.0%} of trials lack an answer".format),
        ),
        ((table["final_accuracy"] < cut) & ~kept, "low_accuracy", cut.map("final accuracy is below {:.3g}".format)),
    ]
    applies, reasons, details = zip(*rules, strict=True)
    excluded = np.any(applies, axis=0)
    table.insert(0, "included", (~excluded).astype(int))
    for place, (name, texts) in enumerate({"exclusion_reason": reasons, "exclusion_detail": details}.items(), 1):
        chosen = np.select(applies, [np.asarray(text, dtype=object) for text in texts], "")
        table.insert(place, name, pd.Series(chosen, table.index, dtype="str").where(excluded))
    table.insert(3, "override", declared.notna().astype(int))
    return table.drop(
        columns=["file_problem", "file_detail", "n_unlabelled", "n_expected", "n_answered"]
    ).reset_index(), notes


def _counts(trials: pd.DataFrame, settings: DataSettings) -> pd.DataFrame:
    final, test, recall = trials["stage"] == "final", is_test(trials), typed(trials)
    # A typed answer has a score even if it is empty, so only a gap among a lab's own scores is missed.
    scored = trials["correct"].notna().groupby([trials["experiment"], trials["phase"]]).transform("any")
    missed = test & trials["choice"].isna().where(~recall, trials["correct"].isna() & (scored | final))
    # In recall studies the amount of practice often differs, by group or by how fast a person learns.
    by_final = recall.groupby(trials["experiment"]).transform("any") & (not settings.preset)
    expected = final.where(by_final, trials["stage"] != "study")
    rated = trials["rating"].notna().groupby(trials["experiment"]).transform("any")
    columns = trials[PERSON].assign(
        n_trials=1,
        n_practice=trials["stage"] == "practice",
        n_final=final & ~missed,
        n_missed=missed,
        n_unrated=test & ~missed & rated & trials["rating"].isna() & ~final,
        n_unlabelled=final & trials["condition"].isna(),
        n_expected=expected,
        n_answered=expected & ~missed,
        final_accuracy=trials["correct"].where(final),
        chance=(1 / trials[option_columns(trials)].notna().sum(axis=1)).where(final & ~recall),
        recalled=final & recall,
    )
    counts = columns.groupby(PERSON).agg(
        {name: "sum" if name.startswith("n_") else "mean" for name in columns.columns[2:]}
    )
    cut = (counts.pop("chance") + ACCURACY_MARGIN).round(10)
    cut = cut.mask(counts.pop("recalled") > 0, CHEN_2025_ACCURACY if settings.preset else np.nan)
    return counts.assign(min_accuracy=cut if settings.min_accuracy is None else settings.min_accuracy)


def _declared(people: pd.Index, overrides: pd.DataFrame, settings: DataSettings) -> tuple[pd.Series, list[str]]:
    """Return each person's declared reason for exclusion: "" to keep them, and missing without a declaration."""
    preset = CHEN_2025_DECISIONS if settings.preset == "chen2025" else {}
    experiments, ids = people.get_level_values("experiment"), people.get_level_values("participant")
    declared = np.array([preset.get(name) for name in ids], dtype=object)
    unknown = []
    for row in overrides.itertuples():
        in_experiment = np.full(len(ids), True) if pd.isna(row.experiment) else experiments == row.experiment
        meant = in_experiment & (ids == row.participant)
        declared[meant] = "" if row.included else "declared" if pd.isna(row.reason) else row.reason
        if in_experiment.any() and not meant.any():
            unknown.append(str(row.participant))
    notes = (
        [f"The overrides name {len(unknown)} who are not in the data: {', '.join(unknown[:10])}."] if unknown else []
    )
    return pd.Series(declared, people), notes
