"""A network's answers as the tables that people give, which `recall` and `fit` read."""

from collections.abc import Mapping, Sequence

import pandas as pd

from episodica.circuits.plan import OWN_ROLES
from episodica.circuits.protocol import Protocol
from episodica.circuits.stages import Recall

_PHASES = {"pretest", "practice", "final"}


def as_peoples(
    tables: Mapping[str, pd.DataFrame], protocol: Protocol, forks: Sequence[str], own: Sequence[str]
) -> dict[str, pd.DataFrame]:
    """Return `answers`, from the tests that have a cue, and the events of free `recall`, where there are such."""
    found, scores = {}, tables["scores"]
    rows = scores[scores.reindex(columns=["response"])["response"].notna()]
    rows = rows[rows.reindex(columns=["epoch"])["epoch"].isna()]
    questions = _questions(protocol)
    keys = rows[["test", *forks, "item"]].fillna("").itertuples(index=False, name=None)
    asked = pd.DataFrame([questions.get(key, ("", "")) for key in keys], rows.index, ["cue", "target"])
    if len(rows := rows[asked["cue"] != ""]):
        # `fit` takes each cue once in a phase, so tests that are no phase of its own are experiments apart.
        phased = set(rows["test"]) <= _PHASES
        answers = {"subject": _people(rows), "experiment": _joined(rows, [*forks, *["test"] * (not phased)])}
        answers |= {"list": _joined(rows, [*forks, "test"]), "phase": rows["test"] if phased else "final"}
        answers |= dict(asked.loc[rows.index].items()) | {"response": rows["response"], "correct": rows["correct"]}
        found["answers"] = pd.DataFrame(answers | {name: rows[name] for name in own if name not in answers})
    if (events := tables.get("recall")) is not None:
        named = {"subject": _people(events), "session": _joined(events, [*forks, "stage"])}
        found["recall"] = pd.DataFrame(
            named | {name: events[name] for name in events if name not in ("run", "stage", *named)}
        )
    return found


def _questions(protocol: Protocol) -> dict[tuple[str, ...], tuple[str, str]]:
    """Return the cue and the right answer, by test, level of each factor and item."""
    plan, questions = protocol.plan, {}
    tests = {
        (block.name, *((levels | block.labels).get(factor, "") for factor in protocol.factors)): block
        for way in protocol.conditions
        for block, levels in way.steps()
        if isinstance(block, Recall)
    }
    for key, test in tests.items():
        pairs = plan.chosen(test)
        for pair, asked in zip(pairs, plan.asked(test, pairs), strict=True):
            cues = [pair.get(part) for part in plan.circuit.parts if part not in (asked, *OWN_ROLES)]
            questions[*key, pair["item"]] = " ".join(filter(None, cues)), pair[asked]
    return questions


def _people(rows: pd.DataFrame) -> pd.Series:
    return rows["run"].map("sim{:02}".format)


def _joined(rows: pd.DataFrame, columns: Sequence[str]) -> list[str]:
    cells = rows[list(columns)].fillna("").to_numpy().tolist()
    return [", ".join(filter(None, row)) or "simulated" for row in cells]
