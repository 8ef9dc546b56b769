"""Parameter recovery, model recovery and power for a testing-effect design."""

import pandas as pd

from episodica.associates.items import analysable, contrast_weights, item_table
from episodica.associates.person import encode
from episodica.associates.reading import Dataset, Inputs, read_trials
from episodica.associates.synthetic import early_trials
from episodica.associates.trials import PERSON, by_person
from episodica.errors import InputError
from episodica.runs import Results, Run
from episodica.studies.recover import recovery
from episodica.studies.recover.page import finding, recover_page
from episodica.studies.recover.settings import RecoverSettings


def work(run: Run, settings: RecoverSettings, paths: Inputs | None) -> Results:
    models = settings.chosen_models()
    data = None if paths is None or (isinstance(paths, list | tuple) and not paths) else read_trials(paths, settings)
    trials = _real_trials(data, settings) if data else early_trials(settings.design, settings.runs, settings.seed)
    items = item_table(trials)
    contrast = contrast_weights(items, analysable(items, settings.item_filter)).to_numpy()
    places = items.groupby(PERSON).indices
    people = [(encode(rows, settings.study_confidence), contrast[places[key]]) for key, rows in by_person(trials)]
    tasks = {n: (settings, models, n, *people[(n - 1) % len(people)], bool(data)) for n in range(1, settings.runs + 1)}

    run.reads(data.sources if data else ())
    done = run.map(recovery.recover_one, tasks, seconds=0.001 * settings.effort * len(models) * (len(models) + 2))
    parameters, simulations = (
        pd.DataFrame([row for result in done.values() for row in result[name]])
        for name in ("parameters", "simulations")
    )
    tables = {
        "parameter_recovery": recovery.parameter_recovery(parameters),
        "model_recovery": recovery.model_recovery(simulations),
        "power": recovery.power(simulations, settings),
        "parameters": parameters,
        "simulations": simulations,
    }
    n_real = min(len(people), settings.runs) if data else 0
    summary = "\n".join([*([_losses(data, len(people), settings)] if data else []), finding(tables, settings)])
    return run.finish(tables, summary=summary, page=lambda: recover_page(tables, settings, summary, n_real))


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
