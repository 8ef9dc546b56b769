"""From a table of trials to what a decoder needs: the target, the folds, the controls and the permuted labels."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from episodica.arrays import Float32Array, FloatArray, IndexArray
from episodica.decoding.settings import AnalysisSettings
from episodica.decoding.trials import assign_folds, centred
from episodica.errors import InputError
from episodica.tables import find_column
from episodica.tables.cells import plain_name

RECALLED, PREVIOUS, STRETCHES = "recalled", "previous", "stretches of time"
_USUAL_GROUPS = ("list", "block", "run")
_POSITIONS = ("position", "serialpos", "serial_position")
_N_STRETCHES = 10
_MIN_TRIALS, _MAX_CLASSES = 8, 200
_MOST_INDICATORS = 30
_FEWEST_TO_SWAP = 6  # groups; fewer have too few orders
_MIN_WITHIN_SHARE = 0.25  # of the target's variance, for trials to be compared within their groups
_SLOW = 0.5  # the correlation of neighbours' targets beyond which rotating them would break their likeness to drift


@dataclass(frozen=True)
class Design:
    """One target over a set of trials."""

    values: FloatArray
    """Each trial's class or number, shape (labelling, trial). The first labelling is the true one."""
    classes: tuple[str, ...]
    """Empty for a number."""
    groups: IndexArray
    grouping: str
    within: bool
    """Whether the target varies within groups. Then only trials of one group are compared, else those of one fold."""
    folds: IndexArray
    controls: tuple[str, ...]
    confounds: FloatArray
    """Shape (trial, confound), with a constant first."""

    @classmethod
    def of(
        cls, table: pd.DataFrame, target: str, groups: str | None, settings: AnalysisSettings, rng: np.random.Generator
    ) -> Self:
        """Take a table with no gaps in the columns that `needed_columns` names."""
        if len(table) < _MIN_TRIALS:
            raise InputError(f'only {len(table)} trials have a value of "{target}", and at least {_MIN_TRIALS} must.')
        values, classes = _target(table[target], settings)
        grouping, group = _groups(table, target, groups)
        if group.max() < 1:
            raise InputError(f'all trials have the same "{grouping}", so none can be held out. Give other --groups.')
        coded = _code(values, len(classes))
        within = bool(centred(coded, group).var(axis=0).sum() >= _MIN_WITHIN_SHARE * coded.var(axis=0).sum())
        controls = _controls(table, target, group, coded, settings)
        confounds = np.column_stack([np.ones(len(table)), *controls.values()])
        if confounds.shape[1] > len(table) / 2:
            raise InputError(f"{len(table)} trials are too few to control for {' and '.join(controls)}.")
        fold_rng, label_rng = rng.spawn(2)
        if within:
            folds = assign_folds(group, settings.folds, fold_rng)
            if controls and group.max() + 1 >= _FEWEST_TO_SWAP:
                expected = confounds @ np.linalg.lstsq(confounds, coded)[0]
                null = _swapped_alike(values, expected, group, settings.permutations, label_rng)
            else:
                null = _changed_within(values, len(classes), group, settings.permutations, label_rng)
        else:
            folds = _balanced_folds(values, bool(classes), group, settings.folds, fold_rng)
            if folds.max() < 1:
                raise InputError(
                    f'"{target}" hardly varies within a "{grouping}", and there are too few of those to hold out one '
                    "of each kind. Each value needs at least two groups."
                )
            null = _swapped_groups(values, group, folds, settings.permutations, label_rng)
        return cls(np.vstack([values, *null]), classes, group, grouping, within, folds, tuple(controls), confounds)

    @property
    def n_outputs(self) -> int:
        """A number, or one of two classes, needs one output. More classes need one each."""
        return len(self.classes) if len(self.classes) > 2 else 1

    @property
    def unpermuted(self) -> Self:
        return replace(self, values=self.values[:1])

    def coded(self) -> Float32Array:
        """Return what is regressed, shape (trial, labelling × output)."""
        coded = _code(self.values.T, len(self.classes)).reshape(len(self.groups), -1)
        # Without the differences between groups, slow drift has nothing to teach the decoder.
        return (centred(coded, self.groups) if self.within else coded).astype(np.float32)

    def rivals(self, rows: IndexArray) -> NDArray[np.bool_]:
        """Return which of these trials are compared with each other."""
        together = (self.groups if self.within else self.folds)[rows]
        return together[:, None] == together


def needed_columns(table: pd.DataFrame, target: str, groups: str | None, settings: AnalysisSettings) -> list[str]:
    """Return the columns in which a trial must have a value."""
    named = [target, _group_column(table, target, groups), *_control_names(table, target, settings)]
    return list(dict.fromkeys(name for name in named if name and name in table))


def smooth_terms(column: pd.Series) -> FloatArray:
    """Return predictors that fit any effect of a column: one for each value, or a broken line through many numbers."""
    numbers = pd.to_numeric(column, errors="coerce").astype(float)
    if numbers.isna().any() or numbers.nunique() <= _MOST_INDICATORS:
        return pd.get_dummies(column.astype(str)).to_numpy(float)
    distinct = np.unique(numbers)
    knots = np.unique([*distinct[:3], *np.quantile(numbers, np.linspace(0, 1, 7)), distinct[-2]])  # primacy is steep
    return np.column_stack([np.interp(numbers, knots, knot) for knot in np.eye(len(knots))])


def _first_column(table: pd.DataFrame, names: tuple[str, ...]) -> str | None:
    for name in names:
        with suppress(InputError):
            return find_column(table, name)
    return None


def _code(values: FloatArray, n_classes: int) -> FloatArray:
    return (values[..., None] == np.arange(n_classes)).astype(float) if n_classes > 2 else values[..., None]


def _target(column: pd.Series, settings: AnalysisSettings) -> tuple[FloatArray, tuple[str, ...]]:
    numbers = pd.to_numeric(column.astype(object), errors="coerce").astype(float)
    is_number = np.isfinite(numbers)
    if settings.kind == "number" and not is_number.all():
        raise InputError(f'"{column.name}" should hold numbers, but has "{column[~is_number].iloc[0]}".')
    if is_number.all():
        codes, distinct = pd.factorize(numbers, sort=True)
        classes = tuple(f"{value:g}" for value in distinct)
    else:  # "Face " is "face"
        text = column.astype(str).str.strip()
        codes = pd.factorize(text.str.casefold(), sort=True)[0]
        classes = tuple(text.groupby(codes).first())
    if len(classes) < 2:
        raise InputError(f'"{column.name}" is {classes[0]} in every trial, so there is nothing to decode.')
    if settings.kind == "number" or (settings.kind == "auto" and is_number.all() and len(classes) > 2):
        return (numbers - numbers.mean()).to_numpy(), ()
    if len(classes) > min(_MAX_CLASSES, len(column) / 2):
        raise InputError(
            f'"{column.name}" has {len(classes)} classes in {len(column)} trials, such as "{classes[-1]}". A decoder '
            f"needs several trials of each, and takes up to {_MAX_CLASSES} classes."
        )
    return codes.astype(float), classes


def _group_column(table: pd.DataFrame, target: str, groups: str | None) -> str | None:
    if groups:
        return find_column(table, groups)
    usual = (_first_column(table, (name,)) for name in _USUAL_GROUPS)
    return next((name for name in usual if name and name != target and table[name].nunique() > 1), None)


def _groups(table: pd.DataFrame, target: str, groups: str | None) -> tuple[str, IndexArray]:
    name = _group_column(table, target, groups)
    if name is None:
        return STRETCHES, np.arange(len(table)) * min(_N_STRETCHES, len(table) // 4) // len(table)
    session = _first_column(table, ("session",))
    keys = [session, name] if session and plain_name(name) in _USUAL_GROUPS else [name]  # each numbers its own
    return name, table.groupby(keys, sort=False, dropna=False).ngroup().to_numpy(np.intp)


def _balanced_folds(
    values: FloatArray, are_classes: bool, groups: IndexArray, most: int, rng: np.random.Generator
) -> IndexArray:
    """Deal whole groups in the order of their targets, so that each fold has something to compare."""
    typical = pd.Series(values).groupby(groups).quantile(0.5, interpolation="lower")
    runner_up = typical.value_counts().iloc[1:].to_numpy().max(initial=1) if are_classes else len(typical) // 2
    order = np.lexsort([rng.permutation(len(typical)), typical])
    return (np.argsort(order) % min(most, runner_up))[groups]


def _changed_within(
    values: FloatArray, n_classes: int, groups: IndexArray, count: int, rng: np.random.Generator
) -> FloatArray:
    """Return labellings that keep each group's runs and trends, since drift follows those: shape (labelling, trial).

    A group's classes swap names, or its numbers change sign. Targets that change quickly are rotated as well.
    """
    members = [np.flatnonzero(groups == group) for group in range(groups.max() + 1)]
    residual = centred(_code(values, n_classes), groups)
    slow = sum((residual[own[1:]] * residual[own[:-1]]).sum() for own in members) > _SLOW * (residual**2).sum()
    changed = np.empty((count, len(values)))
    for own in members:
        shifts = rng.integers(1 if slow else len(own), size=(count, 1))
        turned = (np.arange(len(own)) + shifts) % len(own)
        if n_classes:
            present, which = np.unique(values[own], return_inverse=True)
            renamed = rng.permuted(np.tile(present, (count, 1)), axis=1)
            changed[:, own] = np.take_along_axis(renamed, which[turned], axis=1)
        else:
            changed[:, own] = values[own][turned] * rng.choice([-1, 1], size=(count, 1))
    return changed


def _swapped_alike(
    values: FloatArray, expected: FloatArray, groups: IndexArray, count: int, rng: np.random.Generator
) -> FloatArray:
    """Return labellings in which groups swap their targets, and the controls predict them as well as before.

    A trial takes the target of the trial in the other group for which the controls expect most nearly the same. For
    study position, that is the one at its own position. Shape (labelling, trial).
    """
    from scipy.spatial import KDTree

    turn = pd.Series(groups).groupby(groups).cumcount().to_numpy()
    places = np.column_stack([expected / values.std(), 1e-9 * turn])  # ties go to the nearest in order
    members = [np.flatnonzero(groups == group) for group in range(groups.max() + 1)]
    offered = np.array([values[own][KDTree(places[own]).query(places)[1]] for own in members])
    donors = rng.permuted(np.tile(np.arange(len(members)), (count, 1)), axis=1)
    return offered[donors[:, groups], np.arange(len(groups))]


def _swapped_groups(
    values: FloatArray, groups: IndexArray, folds: IndexArray, count: int, rng: np.random.Generator
) -> FloatArray:
    """Return labellings in which the groups of a fold swap their targets, shape (labelling, trial)."""
    order, sizes = np.argsort(groups, kind="stable"), np.bincount(groups)
    starts, turn = np.cumsum(sizes) - sizes, pd.Series(groups).groupby(groups).cumcount().to_numpy()
    donors = np.empty((count, len(sizes)), np.intp)
    for fold in np.unique(folds):
        own = np.unique(groups[folds == fold])
        donors[:, own] = rng.permuted(np.tile(own, (count, 1)), axis=1)
    donor = donors[:, groups]
    return values[order[starts[donor] + turn % sizes[donor]]]


def _control_names(table: pd.DataFrame, target: str, settings: AnalysisSettings) -> list[str]:
    if settings.controls is None:
        return [_first_column(table, _POSITIONS) or "position"] if plain_name(target) == RECALLED else []
    return [name if name == PREVIOUS else find_column(table, name) for name in settings.controls]


def _controls(
    table: pd.DataFrame, target: str, groups: IndexArray, coded: FloatArray, settings: AnalysisSettings
) -> dict[str, FloatArray]:
    controls = {}
    for name in _control_names(table, target, settings):
        if name == target:
            raise InputError(f'"{target}" is the target, so it cannot be among analyses.controls.')
        if name in table:
            controls[name] = smooth_terms(table[name])
        elif name == PREVIOUS:
            controls["the previous trial"] = pd.DataFrame(coded - coded.mean(0)).groupby(groups).shift(fill_value=0)
        else:  # a table with no positions
            controls["order in the group"] = smooth_terms(pd.Series(groups).groupby(groups).cumcount())
    return controls
