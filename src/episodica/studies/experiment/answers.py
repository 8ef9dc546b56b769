"""A network's answers as the tables that people give, which `recall` and `fit` read."""

from collections.abc import Mapping, Sequence

import pandas as pd

_PHASES = {"pretest", "practice", "final"}


def as_peoples(tables: Mapping[str, pd.DataFrame], forks: Sequence[str], own: Sequence[str]) -> dict[str, pd.DataFrame]:
    """Return `answers`, from the tests of word pairs, and the events of free `recall`, where there are such."""
    found, scores = {}, tables["scores"]
    if {"cue", "word", "response"} <= {*scores}:
        rows = scores[scores["response"].notna() & scores.reindex(columns=["epoch"])["epoch"].isna()]
        # `fit` takes each cue once in a phase, so tests that are no phase of its own are experiments apart.
        phased = set(rows["test"]) <= _PHASES
        answers = {"subject": _people(rows), "experiment": _joined(rows, [*forks, *["test"] * (not phased)])}
        answers |= {"list": _joined(rows, [*forks, "test"]), "phase": rows["test"] if phased else "final"}
        answers |= {
            "cue": rows["cue"],
            "target": rows["word"],
            "response": rows["response"],
            "correct": rows["correct"],
        }
        if len(rows):
            found["answers"] = pd.DataFrame(answers | {name: rows[name] for name in own if name not in answers})
    if (events := tables.get("recall")) is not None:
        named = {"subject": _people(events), "session": _joined(events, [*forks, "stage"])}
        found["recall"] = pd.DataFrame(
            named | {name: events[name] for name in events if name not in ("run", "stage", *named)}
        )
    return found


def _people(rows: pd.DataFrame) -> pd.Series:
    return rows["run"].map("sim{:02}".format)


def _joined(rows: pd.DataFrame, columns: Sequence[str]) -> list[str]:
    cells = rows[list(columns)].fillna("").to_numpy().tolist()
    return [", ".join(filter(None, row)) or "simulated" for row in cells]
