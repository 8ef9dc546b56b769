"""From a lab's files to each person's table, and the models of CMR that suit them."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from episodica.decoding.embeddings import load_embedding
from episodica.errors import InputError
from episodica.fitting.contract import FittedModel
from episodica.recall.clustering import list_categories
from episodica.recall.cmr.encoding import correct_recalls
from episodica.recall.cmr.model import CMR
from episodica.recall.cmr.parameters import OF_RECALLS, VARIANTS
from episodica.recall.cmr.settings import CMRSettings
from episodica.recall.cmr.signals import as_signal, signal, with_signals
from episodica.recall.doubts import doubts
from episodica.recall.events import RecallData
from episodica.recall.exclusions import counted, exclusion_table, losses
from episodica.recall.own_columns import own_columns
from episodica.recall.results import seed_by_name
from episodica.recall.scoring import Scored
from episodica.recall.semantic import Meanings
from episodica.recall.settings import RecallSettings
from episodica.recall.spelling import score_spelling
from episodica.settings import SettingsError
from episodica.tables import find_column

COLUMNS = ["subject", "session", "list", "trial_type", "position", "item", "category"]


@dataclass(frozen=True)
class Group:
    """People whose free recall is ready to be fitted."""

    people: dict[str, pd.DataFrame]
    """Each one's studied words and correct recalls, with the columns that the models use."""
    models: list[CMR]
    opening: str
    """What the data were taken for, and what was left out."""
    notes: list[str]
    tables: dict[str, pd.DataFrame]
    """`exclusions` and `review`, as `recall` writes them."""
    inputs: list[Path | pd.DataFrame]


def group_of(data: RecallData, settings: CMRSettings, *, keep_columns: bool = False) -> Group:
    """Score the events, and choose the models. With `keep_columns` the tables have all of the user's own."""
    scored, judged = score_spelling(data.events, RecallSettings(typed=settings.typed, review=settings.review))
    notes = [*data.notes, *doubts(scored), *filter(None, [judged.note])]
    if settings.signals:
        scored = with_signals(scored, settings.signals, notes)
    words, recalls = scored.words, correct_recalls(scored)
    follows = {name: find_column(words, column, own_columns(words)) for name, column in settings.follows.items()}
    wanted = [
        find_column(words, column, own_columns(words))
        for column in (*settings.vary.values(), *(settings.pool_by or ()))
    ]
    wanted += [*follows.values(), *(own_columns(words) if keep_columns else ())]
    table = _clean_table(words[list(dict.fromkeys([*COLUMNS, "list_id", *wanted]))], recalls, follows, settings, notes)
    if twice := int((~words["counted"]).sum()):
        notes.append(
            f"{counted(twice, 'presentation')} repeated a word of the list. Each adds to that word's associations."
        )

    exclusions, n_repeats = exclusion_table(data.exclusions), int((scored.recalls["outcome"] == "repeat").sum())
    opening = (
        f"Read as free recall: {counted(words['subject'].nunique(), 'subject')}, "
        f"{counted(words['list_id'].nunique(), 'list')} and {counted(len(recalls), 'correct recall')}. CMR passes over "
        f"{counted(n_repeats, 'repeat')} and {counted(len(scored.recalls) - len(recalls) - n_repeats, 'intrusion')}. "
        f"{losses(exclusions)}"
    )
    files = [Path(file).expanduser() for file in (settings.review, settings.embeddings, settings.signals) if file]
    people = {str(name): rows.reset_index(drop=True) for name, rows in table.groupby("subject", sort=False)}
    models = _models(scored, settings, follows, notes)
    tables = {"exclusions": exclusions, "review": judged.review}
    return Group(people, models, opening.strip(), notes, tables, [*data.inputs, *filter(Path.is_file, files)])


def _clean_table(
    words: pd.DataFrame, recalls: pd.DataFrame, follows: Mapping[str, str], settings: CMRSettings, notes: list[str]
) -> pd.DataFrame:
    """Return the words and correct recalls. A recall has its word's columns, but for its own signals."""
    heard = words.take(recalls["word_row"].to_numpy()).set_axis(recalls.index)
    heard = heard.assign(trial_type="recall", position=recalls.groupby("list_id").cumcount() + 1)
    for name, column in follows.items():
        varies = [rows.groupby("list_id")[column].nunique().max() > 1 for rows in (words, recalls)]
        if name in OF_RECALLS and (any(varies) or words[column].isna().all()):
            heard[column] = recalls[column]
    table = pd.concat([words, heard], ignore_index=True)
    for column in dict.fromkeys(follows.values()):
        if column in COLUMNS:
            raise SettingsError(f"{column} has a job of its own. Follow a copy under another header.", ["follows"])
        table[column] = as_signal(table, column, standardise=settings.standardise, notes=notes)
    for name, column in follows.items():
        studied, recalled = table[: len(words)], table[len(words) :]
        owner = signal(studied, recalled, name, column)[0]
        rows = recalled if owner == "recall" else studied
        gaps = (rows.groupby("list_id")[column].first() if owner == "list" else rows[column]).isna()
        if gaps.all():
            raise SettingsError(f"{name} can follow a column of the {owner}s, but none has {column}.", ["follows"])
        missing = f"; it is taken as 0 for {counted(gaps.sum(), owner)} without it" if gaps.any() else ""
        notes.append(f"{name} follows each {owner}'s {column}{missing}.")
    return table.sort_values("list_id", kind="stable").drop(columns="list_id")


def _models(scored: Scored, settings: CMRSettings, follows: Mapping[str, str], notes: list[str]) -> list[CMR]:
    allowed = dict.fromkeys(VARIANTS, True)
    allowed["cmr-category"] = bool((list_categories(scored.words) >= 0).any())
    allowed["cmr-semantic"] = bool(settings.embeddings)
    names = settings.models or [name for name in allowed if allowed[name]]
    if "cmr-category" in names and not allowed["cmr-category"]:
        raise InputError("cmr-category needs a column category, and lists in which some words share one and some not.")
    vectors, items = {}, scored.words["item"]
    if "cmr-semantic" in names and settings.embeddings:
        meanings = Meanings.of(scored, load_embedding(str(settings.embeddings), items.unique()))
        vectors = {word: meanings.vectors[row] for word, row in zip(items, meanings.row, strict=True) if row >= 0}
        if missing := meanings.missing:
            some = ", ".join(missing[:5]) + ", …" * (len(missing) > 5)
            notes.append(f"cmr-semantic takes {counted(len(missing), 'word')} without a vector as unrelated ({some}).")
    models = [CMR(name, follows=follows, vectors=vectors) for name in names]
    for name in follows:
        if not any(name in model.follows for model in models):
            raise SettingsError(f"none of the models {', '.join(names)} has {name}.", ["follows"])
    return models


def simulated(
    model: FittedModel, table: pd.DataFrame, parameters: Mapping[str, float], passes: int, seed: int
) -> pd.DataFrame:
    """Return the model's recall of one person's lists, `passes` times over. The lists' numbers run on."""
    step = table["list"].max() - table["list"].min() + 1
    repeated = table.take(np.tile(np.arange(len(table)), passes)).reset_index(drop=True)
    repeated["list"] += np.repeat(np.arange(passes) * step, len(table))
    rng = np.random.default_rng(seed_by_name(seed, str(table["subject"].iloc[0])))
    return model.tabulate(model.simulate(model.prepare(repeated), parameters, rng), repeated)
