"""Parameter recovery, model recovery and power for a testing-effect design."""

from pathlib import Path
from typing import Any

import pandas as pd

from episodica.associates import recovery
from episodica.associates.items import analysable, contrast_weights, item_table
from episodica.associates.person import encode
from episodica.associates.reading import Dataset, Inputs, read_trials
from episodica.associates.recovery import RecoverSettings
from episodica.associates.synthetic import early_trials
from episodica.associates.trials import PERSON, by_person
from episodica.errors import InputError
from episodica.report.recover import finding, recover_page
from episodica.runs import Results, Run, Scheduler
from episodica.settings import Config, resolve

__all__ = ["RecoverSettings", "run_recover"]


def run_recover(
    paths: Inputs | None = None,
    config: Config = None,
    *,
    out: Path | str | None = None,
    workers: int | None = None,
    scheduler: Scheduler = None,
    **settings: Any,
) -> Results:
    """Simulate people from each model and fit them, for a planned `design` or on the early trials of real people.

    `settings` are those of `RecoverSettings`.
    """
    resolved = resolve(RecoverSettings, config, **settings)
    models = resolved.chosen_models()
    data = None if paths is None or (isinstance(paths, list | tuple) and not paths) else read_trials(paths, resolved)
    trials = _real_trials(data, resolved) if data else early_trials(resolved.design, resolved.runs, resolved.seed)
    items = item_table(trials)
    contrast = contrast_weights(items, analysable(items, resolved.item_filter)).to_numpy()
    places = items.groupby(PERSON).indices
    people = [(encode(rows, resolved.study_confidence), contrast[places[key]]) for key, rows in by_person(trials)]
    tasks = {n: (resolved, models, n, *people[(n - 1) % len(people)], bool(data)) for n in range(1, resolved.runs + 1)}

    options = {"out": out, "workers": workers, "scheduler": scheduler, "inputs": data.sources if data else ()}
    with Run("recover", resolved, extendable=("runs", "sample_sizes", "smallest_effect"), **options) as run:
        done = run.map(recovery.recover_one, tasks, seconds=0.001 * resolved.effort * len(models) * (len(models) + 2))
        parameters, simulations = (
            pd.DataFrame([row for result in done.values() for row in result[name]])
            for name in ("parameters", "simulations")
        )
        tables = {
            "parameter_recovery": recovery.parameter_recovery(parameters),
            "model_recovery": recovery.model_recovery(simulations),
            "power": recovery.power(simulations, resolved),
            "parameters": parameters,
            "simulations": simulations,
        }
        n_real = min(len(people), resolved.runs) if data else 0
        summary = "\n".join([*([_losses(data, len(people), resolved)] if data else []), finding(tables, resolved)])
        return run.finish(tables, summary=summary, page=lambda: recover_page(tables, resolved, summary, n_real))


def _losses(data: Dataset, n_taught: int, settings: RecoverSettings) -> str:
    unused = {
        "who had no feedback": data.included().sum() - n_taught,
        "beyond the number of runs": n_taught - settings.runs,
    }
    others = [f"Also left out: {count} {reason}." for reason, count in unused.items() if count > 0]
    return " ".join([data.losses(settings.missed), *others])


def _real_trials(data: Dataset, settings: RecoverSettings) -> pd.DataFrame:
    if "design" in settings.model_fields_set:
        raise InputError("give either data or a design: with data, the design is that of its trials.")
    trials = data.trials_of(data.included())
    taught = (trials["feedback"] == 1) & (trials["condition"] == "test")
    trials = trials[taught.groupby([trials[name] for name in PERSON]).transform("any")]
    if trials.empty:
        raise InputError("no included person had feedback after practice tests, so the learning models do not apply.")
    return trials
