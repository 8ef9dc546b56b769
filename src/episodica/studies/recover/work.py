"""Parameter recovery, model recovery and power for a testing-effect design."""

from typing import Any

import numpy as np
import pandas as pd

from episodica.associates.items import analysable, contrast_weights, item_table
from episodica.associates.lineup import Lineup, line_up, unsuited
from episodica.associates.person import ENCODERS
from episodica.associates.reading import Dataset, Inputs, read_trials
from episodica.associates.settings import check_ranges
from episodica.associates.synthetic import early_trials
from episodica.associates.trials import PERSON, by_person
from episodica.errors import InputError
from episodica.fitting import recovery
from episodica.fitting.prepared import Prepared
from episodica.runs import Results, Run
from episodica.stats.paired import t_test_power
from episodica.studies.recover.page import finding, recover_page
from episodica.studies.recover.settings import RecoverSettings


def work(run: Run, settings: RecoverSettings, paths: Inputs | None) -> Results:
    data = None if paths is None or (isinstance(paths, list | tuple) and not paths) else read_trials(paths, settings)
    trials = _real_trials(data, settings) if data else early_trials(settings.design, settings.runs, settings.seed)
    lineup, trials, notes = line_up(settings, trials, planning=not data)
    models = lineup.learners
    check_ranges(settings.parameters, models)
    n_models = len(models)
    items = item_table(trials)
    contrast = contrast_weights(items, analysable(items, settings.item_filter)).to_numpy()
    places = items.groupby(PERSON).indices
    people = [(rows, contrast[places[key]]) for key, rows in by_person(trials)]
    tasks = {n: (settings, lineup, n, *people[(n - 1) % len(people)], bool(data)) for n in range(1, settings.runs + 1)}

    run.reads(data.sources if data else ())
    done = run.map(_simulate, tasks, seconds=0.001 * settings.effort * n_models * (n_models + 2))
    parameters, simulations = (
        pd.DataFrame([row for result in done.values() for row in result[name]])
        for name in ("parameters", "simulations")
    )
    tables = {
        "parameter_recovery": recovery.parameter_recovery(parameters),
        "model_recovery": recovery.model_recovery(simulations),
        "power": _power(simulations, settings),
        "parameters": parameters,
        "simulations": simulations,
    }
    tables["trade_offs"] = recovery.trade_offs(parameters)
    if settings.pool:
        tables |= recovery.pooling_tables(
            run,
            models,
            [rows for rows, _ in people],
            settings.studies,
            settings.group_size,
            settings,
            settings.parameters,
        )
    n_real = min(len(people), settings.runs) if data else 0
    summary = "\n".join([*([_losses(data, len(people), settings)] if data else []), finding(tables, settings), *notes])
    return run.finish(tables, summary=summary, page=lambda: recover_page(tables, settings, models, summary, n_real))


def _simulate(
    settings: RecoverSettings, lineup: Lineup, number: int, trials: pd.DataFrame, contrast: np.ndarray, real: bool
) -> Any:
    """Give one person's early trials new final choices. `contrast` is each item's weight in their testing effect."""

    def testing_effect(answers: Prepared) -> dict[str, float]:
        item, _, chosen, _ = answers.by(ENCODERS[settings.study_confidence, lineup.recall]).finals.T
        weights = contrast[item] / np.maximum(np.bincount(item, chosen >= 0), 1)[item]
        return {"testing_effect": weights @ (chosen == 0) if contrast.min() < 0 < contrast.max() else np.nan}

    models = lineup.learners
    search: dict[str, Any] = {"seed": settings.seed, "effort": settings.effort}
    return recovery.simulate_and_fit(
        models, trials, number, ranges=settings.parameters, real=real, measure=testing_effect, **search
    )


def _power(simulations: pd.DataFrame, settings: RecoverSettings) -> pd.DataFrame:
    """Return, by generating model and group size, the chances to detect its testing effect and to pick that model.

    The limits of `power` follow from the 95% interval of the effect size over the simulated people.
    """
    rows = []
    for model, own in simulations.groupby("generated_by", sort=False):
        effect = own.groupby("run")["testing_effect"].first().dropna()
        d, smallest = np.array([effect.mean(), settings.smallest_effect]) / (effect.std() or np.nan)
        margin = 1.96 * np.sqrt((1 + d**2 / 2) / max(len(effect), 1))
        for n in sorted(set(settings.sample_sizes)):
            chances = [t_test_power(size, n) for size in (d, max(abs(d) - margin, 0), abs(d) + margin, smallest)]
            identified = recovery.chance_to_identify(own, str(model), n, settings.seed)
            rows.append((model, n, effect.mean(), d, *chances, identified))
    columns = ["generated_by", "n", "testing_effect", "d", "power", "power_low", "power_high"]
    return pd.DataFrame(rows, columns=[*columns, "power_smallest_effect", "model_identified"])


def _losses(data: Dataset, n_suited: int, settings: RecoverSettings) -> str:
    unused = {reason: len(who) for reason, who in unsuited(data.trials_of(data.included()), settings).items()}
    unused["beyond the number of runs"] = n_suited - settings.runs
    others = [f"Also left out: {count} {reason}." for reason, count in unused.items() if count > 0]
    return " ".join([data.losses(settings.missed), *others])


def _real_trials(data: Dataset, settings: RecoverSettings) -> pd.DataFrame:
    if "design" in settings.model_fields_set:
        raise InputError("give either data or a design: with data, the design is that of its trials.")
    trials = data.trials_of(data.included())
    for who in unsuited(trials, settings).values():
        trials = trials[~pd.MultiIndex.from_frame(trials[PERSON]).isin(who)]
    if trials.empty:
        raise InputError(f"the learning models apply to nobody. {_losses(data, 0, settings)}")
    return trials
