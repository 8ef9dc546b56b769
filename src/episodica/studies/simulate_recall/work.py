"""The network as a participant in categorised free recall, and as a brain to decode and to lesion."""

from collections.abc import Mapping
from functools import partial
from itertools import combinations
from pathlib import Path

import pandas as pd

from episodica.circuits.procedures import Lesion
from episodica.decoding.group import decoding_group_tests
from episodica.decoding.targets import KEYS
from episodica.recall.events import read_recall
from episodica.recall.exclusions import Exclusion, exclusion_table
from episodica.recall.results import recall_tables
from episodica.recall.scoring import score
from episodica.runs import Results, Run
from episodica.studies.simulate_recall.layers import layer_tests
from episodica.studies.simulate_recall.measures import BEHAVIOUR, INTACT, PEOPLE
from episodica.studies.simulate_recall.page import simulate_recall_page
from episodica.studies.simulate_recall.settings import SimulateRecallSettings
from episodica.studies.simulate_recall.subject import Tables, simulate_subject, simulated_name
from episodica.studies.simulate_recall.text import simulate_recall_summary
from episodica.studies.subjects import memory_for, stack, t_tests
from episodica.tables import as_text


def work(run: Run, settings: SimulateRecallSettings, people: Path | str | pd.DataFrame | None) -> Results:
    scoring, conditions = settings.scoring, settings.conditions
    data = None if people is None else read_recall(people, scoring, cued=False)
    inputs = data.inputs if data else ()
    run.reads(inputs)
    tasks = {simulated_name(number): (settings, number) for number in range(settings.runs)}
    done = list(
        run.map(simulate_subject, tasks, memory=memory_for(settings.circuit.circuit_spec().network, 3)).values()
    )
    groups = {name: {key: stack(own[name][key] for own in done) for key in done[0][name]} for name in conditions}
    events = {name: own.pop("recall") for name, own in groups.items()}
    for name, own in groups.items():
        own |= recall_tables(score(events[name], scoring), scoring, run) | _decoding_tables(own, settings)
        own |= layer_tests(own, settings)
    if data:
        groups[PEOPLE] = recall_tables(score(data.events, scoring), scoring, run)
        groups[PEOPLE]["exclusions"] = exclusion_table(data.exclusions)

    tables = {"recall": events.pop(INTACT)} | _by_condition(groups)
    tables |= settings.drawn_table("subject", list(tasks))
    subjects = tables["subjects"]
    for kind in ("temporal", "category"):  # unlike z, this does not grow with the number of recalls
        subjects[f"{kind}_excess"] = subjects[f"{kind}_factor"] - subjects[f"{kind}_null_mean"]
    if settings.lesions:
        tables["lesions"] = lesion_effects(tables, conditions)
    return run.finish(
        tables,
        summary=simulate_recall_summary(tables),
        page=partial(simulate_recall_page, tables, settings.model_dump()),
        files={f"lesions/{name}/recall.csv": table for name, table in events.items()},
    )


def _decoding_tables(tables: Tables, settings: SimulateRecallSettings) -> Tables:
    """Return one condition's AUC by phase, its tests, and the subjects who recalled too little to be decoded."""
    if not settings.layers:
        return {"exclusions": exclusion_table([])}
    keys, exclusions, phases = ["subject", *KEYS], [], {"study": tables["encoding"]}
    for phase, name, what in [("recall", "reinstatement", "correct recalls"), ("switch", "switches", "switches")]:
        phases[phase] = tables[name].groupby(keys, sort=False)[["auc", "baseline", "n_trials"]].mean().reset_index()
        reason = f"fewer than {settings.models.min_recalls} {what}"
        missing = set(tables["encoding"]["subject"]) - set(tables[name]["subject"])
        exclusions += [Exclusion(subject, "1", name, 1, reason) for subject in missing]
    decoding = stack(table.assign(phase=phase) for phase, table in phases.items() if len(table))
    return {
        "decoding": decoding[[*keys, "phase", "auc", "baseline", "n_trials"]].astype({"n_trials": int}),
        "decoding_group": decoding_group_tests(tables, settings.group, settings.seed),
        "exclusions": exclusion_table(exclusions),
    }


def _by_condition(groups: Mapping[str, Tables]) -> Tables:
    tables = {}
    for key in ["subjects", *groups[INTACT]]:
        parts = {name: own[key] for name, own in groups.items() if key in own and len(own[key])}
        table = pd.concat(parts or {INTACT: groups[INTACT][key]}, names=["condition", None])
        tables[key] = table.reset_index("condition").reset_index(drop=True)
    for name in ("controls", "control_courses"):
        if name in tables and tables[name].empty:
            del tables[name]
    return tables


def lesion_effects(tables: Mapping[str, pd.DataFrame], conditions: Mapping[str, Lesion]) -> pd.DataFrame:
    """Return paired t tests of each lesion against the intact network, and against the other pathway's equal lesion.

    The second kind is what shows a dissociation. Each test is over the subjects who have both values.
    """
    cell = ["measure", *KEYS, "phase"]
    values = tables["subjects"].melt(["condition", "subject"], list(BEHAVIOUR), "measure")
    if "decoding" in tables:
        values = stack([values, tables["decoding"].rename(columns={"auc": "value"}).assign(measure="auc")])
    values = values.reindex(columns=["condition", "subject", *cell, "value"])
    values[cell] = as_text(values[cell]).fillna("")
    lesions = [name for name in conditions if name != INTACT]
    contrasts = [(name, INTACT) for name in lesions]
    contrasts += [(a, b) for a, b in combinations(lesions, 2) if conditions[a].damage == conditions[b].damage]
    references = values.rename(columns={"condition": "versus", "value": "reference"})
    pairs = pd.DataFrame(contrasts, columns=["condition", "versus"]).merge(values).merge(references).dropna()
    pairs = pairs.set_index(by := ["condition", "versus", *cell])
    means = pairs.groupby(by, sort=False).agg(
        n=("subject", "size"), value=("value", "mean"), reference=("reference", "mean")
    )
    return means.reset_index().merge(t_tests(pairs["value"] - pairs["reference"], by), on=by)
