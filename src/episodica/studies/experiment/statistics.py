"""From an experiment's scores to means, a repeated-measures ANOVA and contrasts."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations, product
from math import prod

import numpy as np
import pandas as pd

from episodica.circuits.block import plain_label
from episodica.errors import InputError, unknown_name
from episodica.stats.factorial import MAX_CELLS, Factorial, eta_squared
from episodica.stats.paired import one_sample_t
from episodica.stats.small_sample import holm
from episodica.studies.experiment.questions import Contrast, Questions
from episodica.studies.subjects import stack, t_tests

STATISTICS = ("effect", "ci_low", "ci_high", "t", "df", "p", "d")
_ANOVA = ["term", "F", "df", "df_error", "p", "p_holm", "partial_eta_squared", "eta_low", "eta_high", "difference"]
_ANOVA += ["effect", "ci_low", "ci_high", "n", "note"]
_HIGHEST_ORDER = 4
Forks = Mapping[str, Sequence[str]]


def analyse(
    scores: pd.DataFrame, groups: list[str], forks: Forks, asked: Questions, renamed: Mapping[str, str]
) -> dict[str, pd.DataFrame]:
    """Return the tables about `asked.measure` in the cells of `groups`. `renamed` has their names by the user's."""
    numbers = (
        scores.drop(columns="run")
        .infer_objects()
        .select_dtypes(["number", "bool", "boolean"])
        .dropna(axis=1, how="all")
    )
    if (measure := asked.measure) not in numbers:
        raise InputError(f"no subject went far enough to have a score of {measure}.")
    rows = scores[["run", *groups]].fillna("").assign(**{measure: numbers[measure].astype(float)}).dropna()
    repeated = numbers["epoch"].dropna().astype(int) if "epoch" in numbers else pd.Series(name="epoch", dtype=int)
    each = rows.drop(repeated.index, errors="ignore").groupby(["run", *groups], sort=False)[measure].mean()
    tables = {"subject_means": each.reset_index(), "means": _means(each, groups)}
    cells = _Cells(each, groups, forks)
    if asked.contrasts:
        tables["planned"] = _planned(cells, asked.contrasts, renamed)
    tables |= {"contrasts": _contrasts(each.reset_index(), measure, groups, forks), "anova": _anova(cells)}
    if len(rows := rows.join(repeated, how="inner")):
        by = [*groups, "epoch"]
        each = rows.groupby(["run", *by], sort=False)[measure].mean()
        tables["learning"] = _means(each, by).assign(n=each.groupby(by, sort=False).size().to_numpy())
    return tables


def _means(each: pd.Series, groups: list[str]) -> pd.DataFrame:
    columns = [*groups, str(each.name), "ci_low", "ci_high"]
    return t_tests(each, groups, mean=str(each.name))[columns] if len(each) else pd.DataFrame(columns=columns)


class _Cells:
    """Each subject's mean in each cell. A cell that has no level of a fork stands for each of its branches."""

    def __init__(self, each: pd.Series, groups: list[str], forks: Forks) -> None:
        self.groups, self.forks, long = groups, forks, each.index.to_frame(index=False)
        self.own = long[groups].drop_duplicates(ignore_index=True)
        runs = pd.factorize(long["run"])[0]
        self._values = np.full((long["run"].nunique(), len(self.own)), np.nan)
        self._values[runs, long.groupby(groups, sort=False).ngroup()] = each
        self.all = self.own
        for fork, branches in forks.items():
            levels = [[level] if level else [*branches] for level in self.all[fork]]
            self.all = self.all.assign(**{fork: pd.Series(levels, self.all.index, object)}).explode(fork)

    def margins(self, cells: pd.DataFrame, factors: list[str]) -> tuple[dict[tuple[str, ...], np.ndarray], str]:
        """Return the subjects' means at each combination of `factors`, and a note if the crossing is incomplete.

        They are averaged over the combinations of the other factors that all of them have, lest those be confounded.
        """
        others = [name for name in self.groups if name not in factors]
        places: dict[tuple[str, ...], dict[tuple[str, ...], int]] = {}
        for place, own, other in zip(cells.index, cells[factors].to_numpy(), cells[others].to_numpy(), strict=True):
            places.setdefault(tuple(own), {})[tuple(other)] = place
        shared, note = set.intersection(*map(set, places.values())), ""
        if any(len(found) > len(shared) for found in places.values()):
            note = (
                "over the conditions that all its levels have" if shared else "its levels differ in other factors too"
            )
        return {
            key: self._values[:, [found[other] for other in found if other in shared or not shared]].mean(axis=1)
            for key, found in places.items()
        }, note


def _anova(cells: _Cells) -> pd.DataFrame:
    """Return a row for each main effect and interaction. One that involves a fork uses only the tests after it."""
    factors, rows = [name for name in cells.groups if cells.own[name].nunique() > 1], list[dict[str, object]]()
    for term in (list(term) for size in range(_HIGHEST_ORDER) for term in combinations(factors, size + 1)):
        used = cells.all[cells.all.index.isin(cells.own.index[(cells.own[term] != "").all(axis=1)])]
        present = [list(used[name].unique()) for name in term]
        levels = [[x for x in cells.forks.get(name, own) if x in own] for name, own in zip(term, present, strict=True)]
        if min(map(len, levels)) < 2:
            continue
        if prod(map(len, levels)) > MAX_CELLS:
            rows.append({"term": " × ".join(term), "note": f"not tested: it has over {MAX_CELLS} cells"})
            continue
        means, note = cells.margins(used, term)
        # Factors go by their number, so that no name of the user's meets one of ours, and levels by the design's order.
        names, values = [str(number) for number in range(len(term))], np.array(list(means.values()))
        codes = np.repeat([list(map(list.index, levels, key)) for key in means], values.shape[1], axis=0)
        long = pd.DataFrame(codes, columns=names).assign(
            value=values.ravel(), run=np.arange(values.size) % values.shape[1]
        )
        found = Factorial(long, "value", "run", names).test(names)
        row: dict[str, object] = {
            "term": " × ".join(term),
            "n": found.n_people,
            "note": found.note.replace("people", "subjects") or note,
        }
        row |= {"F": found.F, "df": found.df, "df_error": found.df_error, "p": found.p} | eta_squared(found)
        if all(len(own) == 2 for own in levels):
            steps = [f"{later} − {first}" for first, later in levels]
            row["difference"] = steps[0] if len(steps) == 1 else " × ".join(f"({step})" for step in steps)
            row |= {"effect": found.estimate, "ci_low": found.ci_low, "ci_high": found.ci_high}
        rows.append(row)
    table = pd.DataFrame(rows, columns=_ANOVA).astype({"n": "Int64"}).round({"df": 9, "df_error": 9})
    return table.assign(
        p_holm=holm(table["p"].to_numpy(float)), note=table["note"].replace("it rests on one person", "")
    )


def _planned(cells: _Cells, contrasts: Mapping[str, Contrast], renamed: Mapping[str, str]) -> pd.DataFrame:
    """Return a t test of each contrast, in which a cell's weight is the product of its levels' weights."""
    rows = []
    for name, contrast in contrasts.items():
        try:
            weights, used = {}, cells.all
            for given, levels in contrast.items():
                factor = _spelt("factor", renamed.get(given, given), cells.groups)
                weights[factor] = {_spelt(f"level of {given}", k, cells.all[factor]): v for k, v in levels.items()}
                used = used[used[factor].isin(weights[factor])]
            means, note = cells.margins(used, list(weights)) if len(used) else ({}, "")
            for absent in (key for key in product(*weights.values()) if key not in means):
                raise InputError(f"no test has the combination {', '.join(absent)}.")
        except InputError as error:
            raise InputError(f'in the contrast "{name}": {error}') from None
        values = np.sum([prod(map(dict.__getitem__, weights.values(), key)) * means[key] for key in means], axis=0)
        rows.append((name, *one_sample_t(values), np.isfinite(values).sum(), note))
    table = pd.DataFrame(rows, columns=["contrast", *STATISTICS, "n", "note"]).astype({"df": "Int64"})
    table.insert(len(STATISTICS), "p_holm", holm(table["p"].to_numpy()))
    return table


def _spelt(what: str, given: str, known: Iterable[str]) -> str:
    spellings = {plain_label(name): name for name in known if name}
    if plain_label(given) not in spellings:
        raise unknown_name(what, given, spellings.values())
    return spellings[plain_label(given)]


def _by_forks_passed(rows: pd.DataFrame, forks: list[str]) -> list[pd.DataFrame]:
    """Split rows by the forks that they have a level of, and drop the other forks' columns."""
    parts = rows.groupby([rows[fork] == "" for fork in forks], sort=False) if forks else [((), rows)]
    return [part.drop(columns=[fork for fork in forks if part[fork].iloc[0] == ""]) for _, part in parts]


def _contrasts(each: pd.DataFrame, measure: str, groups: list[str], forks: Forks) -> pd.DataFrame:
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
                both = ours.merge(theirs.rename(columns={measure: "effect"}))
                both = both.reindex(columns=["run", *groups, measure, "effect"], fill_value="")
                both[factor] = f"{level} − {first}"
                if len(both):
                    both = both.set_index(groups)
                    tables.append(t_tests(both[measure] - both["effect"], groups))
    return stack(tables) if tables else pd.DataFrame(columns=[*groups, *STATISTICS])
