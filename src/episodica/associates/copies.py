"""Telling when two files hold the same session, whatever they are called and however they were saved."""

import re
from collections import Counter, defaultdict
from collections.abc import Container
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from episodica.associates.jspsych import identify
from episodica.associates.labels import plain_label
from episodica.associates.trials import NO_ANSWER, PERSON, option_columns
from episodica.errors import InputError
from episodica.tables import as_text

_TELLING_ANSWERS, _TELLING_TIMES = 5, 10


@dataclass(eq=False)
class _Record:
    """One person's rows of one file."""

    file: Path
    person: tuple[str, str]
    rows: pd.DataFrame
    """`answer` is a hash of each trial and its answer. `unusual` marks an error or an uncommon rating."""

    def repeats(self, other: "_Record", twins: Container[tuple[Path, Path]]) -> bool:
        """Tell whether these rows are in `other`, and too peculiar for two people to have given them.

        In a pair of files that are `twins`, an id means the same person whatever the experiment is called.
        """
        if self.file == other.file:
            return False
        places = pd.Index(other.rows["answer"]).get_indexer(pd.Index(self.rows["answer"]))
        found = places >= 0
        same_session = self.person == other.person and identify(self.file)[1] == identify(other.file)[1]
        same_session |= self.person[1] == other.person[1] and (self.file, other.file) in twins
        # One trial may be cut short or edited. Under one id, though, nothing says which of two whole files is right.
        if (~found).sum() > (0 if same_session and len(self.rows) == len(other.rows) else 1):
            return False
        times = self.rows["rt"].to_numpy()[found]
        gaps = np.abs(times - other.rows["rt"].to_numpy()[places[found]])
        if (gaps > 1).sum() > len(gaps) / 2:
            return False
        peculiar = self.rows["unusual"][found].sum() >= _TELLING_ANSWERS
        return bool(same_session or peculiar or (found.all() and len(set(times[gaps <= 1])) > _TELLING_TIMES))


def without_copies(rows: pd.DataFrame) -> tuple[pd.DataFrame, list[tuple[str, str, str, str]], list[str]]:
    """Return the rows without whole or partial copies, the people who are only such copies, and a note on the files."""
    if rows["file"].nunique() < 2 or rows.reindex(columns=["choice", "correct"]).isna().all(axis=None):
        return rows, [], []
    records = _records(rows)
    kept, copies = _told_apart(records, ())
    # A table's peculiar people show that it is a copy, and then its flawless ones are copies too.
    if twins := {(copy.file, original.file) for copy, original in copies if copy.person[1] == original.person[1]}:
        kept, copies = _told_apart(records, twins)
    _refuse_namesakes(kept)

    people, problems = {record.person for record in kept}, []
    for copy, original in copies:
        # A copy in a backup folder makes no experiment of its own.
        person = copy.person if copy.person in people else (original.person[0], copy.person[1])
        if person != original.person and (copy.person in people or person not in people):
            problems.append((*person, "duplicate_file", f"a copy of {original.person[1]}'s file"))
    pairs = list(dict.fromkeys(f"{copy.file} repeats {original.file}" for copy, original in copies))
    notes = [f"Copies were left out ({len(pairs)}): {'; '.join(pairs[:8])}."] if pairs else []
    return rows.drop(index=[row for copy, _ in copies for row in copy.rows.index]), problems, notes


def _told_apart(
    records: list[_Record], twins: Container[tuple[Path, Path]]
) -> tuple[list[_Record], list[tuple[_Record, _Record]]]:
    """Return the originals, and each copy with its original."""
    kept: list[_Record] = []
    copies: list[tuple[_Record, _Record]] = []
    by_phase: dict[int, list[_Record]] = defaultdict(list)  # a copy has at least one phase whole
    for record in records:
        phases = record.rows.groupby("phase")["answer"].sum().tolist()
        original = next((other for key in phases for other in by_phase[key] if record.repeats(other, twins)), None)
        if original:
            copies.append((record, original))
            continue
        kept.append(record)
        for key in phases:
            by_phase[key].append(record)
    return kept, copies


def _records(rows: pd.DataFrame) -> list[_Record]:
    """Return each person's rows of each file, the likeliest originals first."""
    text = as_text(rows[["cue", "target", "choice"]]).apply(lambda one: one.str.lower().str.removesuffix(".0"))
    answers = text.assign(
        choice=text["choice"].mask(text["choice"].isin(NO_ANSWER)),
        phase=rows["phase"].map({phase: plain_label(phase) for phase in rows["phase"].dropna().unique()}),
        rating=rows["rating"].astype(float).round(2).replace(-1, np.nan),
    )
    owner = [rows[name] for name in ("file", *PERSON)]
    answer = pd.util.hash_pandas_object(answers, index=False)
    usual = answers["rating"].groupby([*owner, answers["phase"]]).transform("median")
    wrong = answers["choice"].notna() & (answers["choice"] != answers["target"])
    free = rows[option_columns(rows)].isna().all(axis=1)
    # Many people type "don't know" again and again, so only a wrong answer that is given once is peculiar.
    wrong &= ~free | (answer.groupby([*owner, answers["choice"]]).transform("size") == 1)
    if "correct" in rows and (scored := free & rows["choice"].isna().groupby(rows["file"]).transform("all")).any():
        answer += pd.util.hash_pandas_object(rows["correct"].str.lower(), index=False) * scored.astype("uint64")
    table = rows.reindex(columns=["trial", "rt"]).assign(
        answer=answer + answer.groupby([*owner, answer]).cumcount().astype("uint64"),
        unusual=wrong | ((answers["rating"] - usual).abs() > 0),
        phase=answers["phase"],
        cue=answers["cue"],
    )
    groups = [(Path(str(file)), (str(exp), str(who)), own) for (file, exp, who), own in table.groupby(owner)]
    of_person = Counter(person for _, person, _ in groups)
    shapes = Counter(map(_shape, {file for file, *_ in groups}))

    def rank(one: _Record) -> tuple[object, ...]:
        name = (-shapes[_shape(one.file)], len(one.file.parts), len(one.file.name), one.file)
        return -len(one.rows), -of_person[one.person], *name

    return sorted((_Record(*group) for group in groups), key=rank)


def _shape(file: Path) -> str:
    return re.sub(r"\d+", "0", str(file))


def _refuse_namesakes(records: list[_Record]) -> None:
    """Refuse two files that give one id different answers to the same trials."""
    sessions = defaultdict(list)
    for record in records:
        sessions[record.person, identify(record.file)[1]].append(record)
    for first, second in (pair for own in sessions.values() for pair in combinations(own, 2)):
        if all(len(first.rows[keys].merge(second.rows[keys])) for keys in (["phase", "cue"], ["phase", "trial"])):
            raise InputError(
                f"{first.file} and {second.file} both hold participant {first.person[1]}, with different answers to "
                "the same trials. If these are two people, give them different ids. If not, move one file elsewhere."
            )
