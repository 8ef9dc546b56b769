"""The studied words as arrays, and the ways to split and shuffle them that respect their lists."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from episodica.arrays import FloatArray, IndexArray
from episodica.errors import InputError

MIN_LISTS = 4


def require_lists(n_lists: int) -> None:
    """Stop unless there are enough lists to hold some out."""
    if n_lists < MIN_LISTS:
        raise InputError(f"cross-validation over lists needs at least {MIN_LISTS} lists")


@dataclass(frozen=True)
class Words:
    """One entry per presentation. All but `list_number` are indices that count from 0."""

    session: IndexArray
    list_id: IndexArray
    list_number: FloatArray
    position: IndexArray
    item: IndexArray
    category: IndexArray
    category_vectors: FloatArray
    """The content model's predictors, shape (category, dimension)."""

    @classmethod
    def from_table(cls, table: pd.DataFrame, vectors: Mapping[str, ArrayLike] | None = None) -> Self:
        """Take the columns session, list, position, item and category. Without `vectors`, categories are one-hot."""
        category, names = pd.factorize(table["category"], sort=True)
        return cls(
            session=pd.factorize(table["session"])[0],
            list_id=table.groupby(["session", "list"], sort=False).ngroup().to_numpy(np.intp),
            list_number=table["list"].to_numpy(float),
            position=table["position"].to_numpy(np.intp) - table["position"].min(),
            item=pd.factorize(table["item"])[0],
            category=category,
            category_vectors=np.eye(len(names)) if vectors is None else np.array([vectors[n] for n in names], float),
        )

    def __len__(self) -> int:
        return len(self.position)

    def permuted(self, rng: np.random.Generator) -> Self:
        """Return the words with labels that carry no information, but keep their structure in time.

        Lists of a session swap their sets of categories, so that the words of one category in one list still share
        a label, and each list's positions are rotated. Shuffling single words would hide any effect of slow drift.
        """
        category, position = self.category.copy(), self.position.copy()
        alike: dict[tuple[int, int], list[tuple[IndexArray, IndexArray, IndexArray]]] = {}
        for list_id in np.unique(self.list_id):
            members = np.flatnonzero(self.list_id == list_id)
            members = members[np.argsort(self.position[members])]
            position[members] = np.roll(self.position[members], rng.integers(len(members)))
            labels, block = np.unique(self.category[members], return_inverse=True)
            alike.setdefault((self.session[members[0]], len(labels)), []).append((members, block, labels))
        for lists in alike.values():
            for (members, block, _), donor in zip(lists, rng.permutation(len(lists)), strict=True):
                category[members] = rng.permutation(lists[donor][2])[block]
        return replace(self, category=category, position=position)


def assign_folds(groups: IndexArray, n_folds: int, rng: np.random.Generator) -> IndexArray:
    """Return each trial's fold. A group stays whole, and there are no more folds than groups."""
    names, group = np.unique(groups, return_inverse=True)
    return (rng.permutation(len(names)) % n_folds)[group]


def centred(values: FloatArray, groups: IndexArray) -> FloatArray:
    """Subtract each group's mean, which is to give it an unpenalised intercept."""
    names, group = np.unique(groups, return_inverse=True)
    return values - np.array([values[groups == name].mean(axis=0) for name in names])[group]


def standardise(values: NDArray[np.floating], reference: NDArray[np.floating] | None = None) -> NDArray[np.float32]:
    """z-score each feature of `values` (..., site, feature) over all leading axes, of `reference` if given.

    A feature that does not vary becomes 0.
    """
    sample = (values if reference is None else reference).reshape(-1, *values.shape[-2:])
    if not len(sample):
        return values.astype(np.float32)
    sd = np.where(np.ptp(sample, axis=0) > 0, sample.std(axis=0, dtype=float), np.inf)
    return ((values - sample.mean(axis=0, dtype=float)) / sd).astype(np.float32)
