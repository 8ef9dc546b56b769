"""The content and context encoding models: from the studied words to each class's predicted pattern."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from episodica.arrays import FloatArray, IndexArray
from episodica.decoding.ridge import RidgeSearch, row_space
from episodica.decoding.settings import ModelSettings
from episodica.decoding.trials import Words, assign_folds, centred

Model = Literal["content", "context"]
Scheme = Literal["list", "word"]
MODELS: tuple[Model, ...] = ("content", "context")
SCHEMES: tuple[Scheme, ...] = ("list", "word")


@dataclass(frozen=True)
class Folds:
    """Each word's outer fold, and for each outer fold the inner folds of its training words."""

    outer: IndexArray
    inner: tuple[IndexArray, ...]

    @classmethod
    def draw(cls, words: Words, scheme: Scheme, settings: ModelSettings, rng: np.random.Generator) -> Self:
        by_word = words.item if settings.word_folds == "item" else np.arange(len(words))
        groups = words.list_id if scheme == "list" else by_word
        outer = assign_folds(groups, settings.outer_folds, rng)
        inner = (assign_folds(groups[outer != fold], settings.inner_folds, rng) for fold in range(outer.max() + 1))
        return cls(outer, tuple(inner))


def class_labels(words: Words, model: Model) -> IndexArray:
    """Return what a model decodes: each word's category or its position in the list."""
    return words.category if model == "content" else words.position


def class_patterns(
    labellings: Sequence[Words], model: Model, targets: FloatArray, folds: Folds, settings: ModelSettings
) -> Iterator[FloatArray]:
    """Fit the model without each outer fold in turn, and yield each labelling's patterns (fold, class, target).

    A pattern is the prediction for a class, with list and session at their training means.
    """
    classes, nuisance = _predictors(labellings[0], model, settings)
    penalties, n_coded = np.geomspace(*settings.penalty_range, settings.penalties), classes.shape[1]
    groups = labellings[0].session * settings.session_intercepts
    trainings = [folds.outer != fold for fold in range(len(folds.inner))]
    searches = [
        RidgeSearch(centred(targets[training], groups[training]), inner, penalties)
        for training, inner in zip(trainings, folds.inner, strict=True)
    ]
    for words in labellings:
        design = np.hstack([classes[class_labels(words, model)], nuisance])
        patterns = np.empty((len(searches), len(classes), targets.shape[1]))
        for pattern, training, search in zip(patterns, trainings, searches, strict=True):
            mean, sd = design[training].mean(axis=0), design[training].std(axis=0)
            scale = np.where(sd > 0, sd, 1) if model == "context" else np.ones_like(sd)
            weights = search.fit(centred(design[training], groups[training]) / scale).weights
            pattern[:] = (classes - mean[:n_coded]) / scale[:n_coded] @ weights[:n_coded]
            # Correlation ignores size, so what is only rounding error must not pass for a pattern.
            pattern[np.abs(pattern) < 1e-9 * np.abs(pattern).max(axis=0)] = 0
            if settings.intercept_in_patterns:
                pattern += targets[training].mean(axis=0)
        yield patterns


def _predictors(words: Words, model: Model, settings: ModelSettings) -> tuple[FloatArray, FloatArray]:
    """Return the predictors that code each class, and those of each word that are fitted but not decoded."""
    if model == "content":
        # Rotating the vectors into their own span changes no prediction, and leaves one predictor a category.
        return words.category_vectors @ row_space(words.category_vectors), np.empty((len(words), 0))
    n_positions = words.position.max() + 1
    linear = np.arange(n_positions, dtype=float)[:, None]
    coded = linear if settings.position_coding == "linear" else np.eye(n_positions)
    return coded, np.column_stack([words.list_number, words.session])
