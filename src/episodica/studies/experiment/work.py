"""An experiment of the user's own design."""

from itertools import product
from pathlib import Path

import pandas as pd

from episodica.circuits.pairs import COLUMNS
from episodica.circuits.protocol import result_names
from episodica.circuits.stages import Recall
from episodica.errors import InputError, unknown_name
from episodica.runs import Results, Run
from episodica.studies.experiment.page import experiment_page, experiment_summary
from episodica.studies.experiment.settings import ExperimentSettings
from episodica.studies.subjects import memory_for, stack, subject_seed, t_tests

_FEW_LEVELS = 6
_STATISTICS = ("effect", "ci_low", "ci_high", "t", "df", "p", "d")


def simulate_subject(settings: ExperimentSettings, pairs: list[dict[str, str]], run: int) -> pd.DataFrame:
    protocol = settings.protocol(pairs)
    scores = protocol.run(protocol.subject(subject_seed(settings.seed, run)))
    return scores.assign(run=run)[["run", *scores.columns]]


def _compared_columns(settings: ExperimentSettings, pairs: list[dict[str, str]]) -> list[str]:
    if settings.by is not None:
        for name in set(settings.by) - set(pairs[0]):
            raise unknown_name("column", name, pairs[0])
        return list(dict.fromkeys(settings.by))
    own = [name for name in pairs[0] if name not in [column.name for column in COLUMNS]]
    return [name for name in own if 2 <= len({pair[name] for pair in pairs}) <= _FEW_LEVELS]


def _by_forks_passed(rows: pd.DataFrame, forks: list[str]) -> list[pd.DataFrame]:
    """Split rows by the forks that they have a level of, and drop the other forks' columns."""
    parts = rows.groupby([rows[fork] == "" for fork in forks], sort=False) if forks else [((), rows)]
    return [part.drop(columns=[fork for fork in forks if part[fork].iloc[0] == ""]) for _, part in parts]


def _contrasts(each: pd.DataFrame, groups: list[str], forks: dict[str, list[str]]) -> pd.DataFrame:
    """Return paired t tests of each level of each factor against its first, within the levels of the others.

    A score that has no level of a fork, such as one from before it, is set against each of that fork's branches.
    """
    tables = []
    for factor in groups:
        other_forks = [fork for fork in forks if fork != factor]
        found = {level: rows.drop(columns=factor) for level, rows in each.groupby(factor, sort=False) if level}
        # Branches run in an order that depends on what they share, so their first is taken from the design.
        levels = [(level, found[level]) for level in forks.get(factor, found) if level in found]
        for level, rows in levels[1:]:
            first, baseline = levels[0]
            for ours, theirs in product(_by_forks_passed(rows, other_forks), _by_forks_passed(baseline, other_forks)):
                both = ours.merge(theirs.rename(columns={"dprime": "effect"}))
                both = both.reindex(columns=["run", *groups, "dprime", "effect"], fill_value="")
                both[factor] = f"{level} − {first}"
                if len(both):
                    both = both.set_index(groups)
                    tables.append(t_tests(both["dprime"] - both["effect"], groups))
    return stack(tables) if tables else pd.DataFrame(columns=[*groups, *_STATISTICS])


def work(run: Run, settings: ExperimentSettings) -> Results:
    pairs = settings.table()
    protocol = settings.protocol(pairs)
    tests = {block.trial for way in protocol.conditions for block in way.blocks if isinstance(block, Recall)}
    for kind in (kind for kind in tests if protocol.plan.circuit.kinds[kind].leaves_trace):
        raise InputError(f'the kind of trial "{kind}" would change the network. Make a test of it with `as_test`.')
    if not tests:
        raise InputError('the experiment has no test, so there would be no results. Add a stage with do = "test".')
    compared = _compared_columns(settings, pairs)
    names = result_names(protocol.columns.values(), _STATISTICS)
    # Only the columns that are compared stand beside statistics.
    renamed = {protocol.columns[name]: names[protocol.columns[name]] for name in (*compared, *protocol.factors)}
    forks = {renamed[protocol.columns[factor]]: levels for factor, levels in protocol.factors.items()}
    groups = [*(name for name in renamed.values() if name not in forks), "test", *forks]
    run.reads([settings.pairs if isinstance(settings.pairs, Path) else pd.DataFrame(list(settings.pairs))])
    tasks = {f"subject {number}": (settings, pairs, number) for number in range(settings.runs)}
    scores = stack(run.map(simulate_subject, tasks, memory=memory_for(protocol.network, copies=4)).values())
    scores = scores.rename(columns=renamed)
    each = scores.fillna(dict.fromkeys(groups, "")).groupby(["run", *groups], sort=False)["dprime"].mean()
    means = t_tests(each, groups, mean="dprime")[[*groups, "dprime", "ci_low", "ci_high"]]
    tables = {"scores": scores, "subject_means": each.reset_index(), "means": means}
    tables["contrasts"] = _contrasts(each.reset_index(), groups, forks)
    return run.finish(
        tables,
        summary=experiment_summary(tables, groups),
        page=lambda: experiment_page(tables, groups, settings.model_dump(), protocol.plan),
    )
