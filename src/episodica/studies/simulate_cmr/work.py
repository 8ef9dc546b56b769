"""CMR as a participant who is given the user's own lists."""

from pathlib import Path
from typing import Any

import pandas as pd

from episodica.errors import InputError
from episodica.fitting.conditions import vary
from episodica.fitting.constraints import constrain
from episodica.fitting.contract import FittedModel
from episodica.recall import curves
from episodica.recall.cmr.parameters import PARAMETERS, VARIANTS, slope_name
from episodica.recall.cmr.people import Group, simulated
from episodica.recall.exclusions import counted
from episodica.recall.scoring import score, subject_counts
from episodica.report.citations import POLYN
from episodica.report.intervals import mean_and_interval, means_caption
from episodica.report.page import Page
from episodica.report.recall import draw_curves, left_out
from episodica.runs import Results, Run
from episodica.studies.free_recall import read_group
from episodica.studies.simulate_cmr.settings import SimulateCMRSettings
from episodica.tables import Column, read_table

MAX_ROWS = 20_000_000


def work(run: Run, settings: SimulateCMRSettings, path: Any) -> Results:
    file = settings.fits / "fits.csv" if settings.fits and settings.fits.is_dir() else settings.fits
    if file:
        settings = settings.replace(models=[_best(file, settings.models)])
    group: Group = read_group(path, settings, keep_columns=True)
    if (rows := settings.passes * sum(map(len, group.people.values()))) > MAX_ROWS:
        raise InputError(f"this would be about {rows:,} rows, and the limit is {MAX_ROWS:,}. Lower --passes.")
    models = vary(group.models, settings.vary, group.people.values())
    model = min(models, key=lambda one: len(settings.fixed.keys() - one.parameters.keys()))
    given = {name: value for name, value in settings.fixed.items() if name in model.parameters}
    constrain(models, settings.fixed)  # refuses unknown names, and values out of bounds
    if file:
        (model,) = constrain([model], given, [name for name in model.parameters if name not in given])
        values = _fitted(file, model, list(group.people))
    else:
        (model,), values = constrain([model], given), {person: {} for person in group.people}
        if model.free:
            raise InputError(f"{model.name} needs {', '.join(model.free)}. Give them under [fixed], or give --fits.")
    run.reads([*group.inputs, *filter(None, [file])])
    tasks = {name: (model, table, values[name], settings.passes, settings.seed) for name, table in group.people.items()}
    recall = pd.concat(run.map(simulated, tasks, seconds=0.02 + 1e-6 * rows / len(tasks)).values(), ignore_index=True)

    scored = score(recall)
    subjects = subject_counts(scored)[["subject", "n_lists", "n_correct", "recall_rate"]]
    used = pd.DataFrame(
        [[name, model.name, *model.vector(values[name])] for name in tasks],
        columns=["subject", "model", *model.parameters],
    )
    lists = f"{counted(subjects['n_lists'].sum(), 'list')} of {counted(len(subjects), 'subject')}"
    rate = mean_and_interval(subjects["recall_rate"], ".1%", f" of the words in {lists}")
    summary = f"{model.name} recalled {rate}. {left_out(group.tables['exclusions'])}"
    methods = (
        f"The Context Maintenance and Retrieval model (Polyn et al., 2009), as {model.name}, studied and recalled each "
        f"subject's own lists, {lists} in all (seed {settings.seed}), with {'fitted' if file else 'fixed'} parameters. "
        "It makes no repeats or intrusions."
    )

    def page() -> Page:
        made = Page("Recall simulated by CMR", summary, methods, [POLYN])
        drawn = {"serial_position": curves.serial_position_curve(scored), "first_recall": curves.first_recall(scored)}
        with made.figure("curves", means_caption(len(subjects)), size=(9, 3), ncols=3) as (_, axes):
            draw_curves(axes, drawn | {"lag_crp": curves.lag_crp(scored)})
        return made

    tables = {"recall": recall, "subjects": subjects.merge(used), "exclusions": group.tables["exclusions"]}
    return run.finish(tables, summary=summary, page=page)


def _best(file: Path, among: tuple[str, ...]) -> str:
    """Return the model with the lowest summed AIC."""
    fits = read_table(file, [Column("model"), Column("aic", "number", required=False)])
    summed = fits.reindex(columns=["model", "aic"]).groupby("model")["aic"].sum().filter(among or list(VARIANTS))
    if summed.empty:
        raise InputError(f"{file} has no fit of {' or '.join(among) or 'CMR'}.")
    return str(summed.idxmin())


def _fitted(file: Path, model: FittedModel, people: list[str]) -> dict[str, Any]:
    """Return each person's parameters."""
    names = dict.fromkeys([*model.parameters, *map(slope_name, PARAMETERS)])
    numbers = [Column(name, "number", required=False, allow_missing=True) for name in names]
    fits = read_table(file, [Column("participant"), Column("model"), *numbers])
    fits = fits[fits["model"] == model.name].drop_duplicates("participant").set_index("participant")
    if absent := [person for person in people if person not in fits.index]:
        raise InputError(f"{file} has no fit of {model.name} for {absent[0]}. Choose the others with --subjects.")
    fits = fits.loc[people].drop(columns="model").dropna(axis=1)
    if odd := [*fits.columns.difference(list(model.parameters)), *(name for name in model.free if name not in fits)]:
        raise InputError(f"{file} and the settings differ in {odd[0]}. Give the same follows and vary as for that fit.")
    for name in model.free:
        if not fits[name].between(*model.bounds[name][:2]).all():
            raise InputError(f"{file}: {name} must lie from {model.bounds[name].low:g} to {model.bounds[name].high:g}.")
    return dict(zip(people, fits.to_dict("records"), strict=True))
