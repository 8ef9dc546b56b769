"""Which study trial each retrieval belongs to, and the controls under which it is decoded."""

from dataclasses import replace

import numpy as np
import pandas as pd

from episodica.arrays import IndexArray
from episodica.decoding.data import Retrieval
from episodica.decoding.design import Design
from episodica.decoding.heldout import Probes
from episodica.decoding.ridge import row_space
from episodica.decoding.speech import TYPICAL_GAP_SECONDS, Speech
from episodica.errors import InputError
from episodica.tables import as_text

_MIN_DEGREES_OF_FREEDOM = 3


def item_keys(table: pd.DataFrame) -> pd.DataFrame:
    """Return the session, list and item of each row, as text that is the same however it was typed."""
    if missing := [name for name in ("list", "item") if name not in table]:
        raise InputError(f'retrieval is matched to study by list and item, but a table has no column "{missing[0]}".')
    keys = as_text(table.reindex(columns=["session", "list", "item"], fill_value="")).fillna("")
    return keys.apply(lambda column: column.str.casefold().str.replace(r"\s|\.0$", "", regex=True))


def studied_rows(study: pd.DataFrame, later: pd.DataFrame) -> IndexArray:
    """Return, for each row of `later`, where in `study` its item was first shown in that list, or -1."""
    shown = item_keys(study).assign(row=np.arange(len(study))).drop_duplicates(["session", "list", "item"])
    return item_keys(later).merge(shown, how="left")["row"].fillna(-1).to_numpy(np.intp)


def all_spoken(retrieval: Retrieval) -> tuple[pd.DataFrame, IndexArray]:
    """Return all that was said, at an even pace if the times are not known, and each trial's row in that."""
    table = retrieval.trials.table
    said = table if retrieval.spoken is None else retrieval.spoken
    rows = np.arange(len(table)) if retrieval.spoken is None else said.index.get_indexer(table.index)
    if (rows < 0).any():
        raise InputError("the index of what was spoken lacks some of the retrieval trials.")
    keys = item_keys(said).reset_index(drop=True)
    even = TYPICAL_GAP_SECONDS * (1.0 + keys.groupby(["session", "list"]).cumcount())
    seconds = pd.to_numeric(said["response_time"], errors="coerce").to_numpy(float) if "response_time" in said else even
    return keys.assign(response_time=seconds), rows


def retrieval_probes(study: pd.DataFrame, design: Design, retrieval: Retrieval) -> Probes:
    """Return the retrievals from which a design's target can be decoded."""
    studied = studied_rows(study, retrieval.trials.table)
    rows, speech = np.flatnonzero(studied >= 0), None
    probes = Probes.of(rows, studied[rows])
    if len(rows) and not retrieval.cued:
        spoken, decoded = all_spoken(retrieval)
        labelled = item_keys(study).assign(position=design.values[0], category=design.values[0].astype(str))
        speech = Speech.from_tables(labelled, spoken, decoded[rows])
    elif design.within:  # the answers of a list share their drift
        probes = replace(probes, rivals=design.rivals(probes.studied))
    if design.controls:
        probes = replace(probes, confounds=design.confounds[probes.studied])
    return controlled(probes, speech, classes=bool(design.classes))


def controlled(probes: Probes, speech: Speech | None, *, classes: bool, indicators: bool = False) -> Probes:
    """Keep out the echo of what was said and the drift during recall. If too few probes are left, none is."""
    if speech and classes:
        fresh, rivals = speech.fresh_categories()
        probes = Probes(probes.rows[fresh], probes.studied[fresh], rivals, probes.confounds[fresh])
    elif speech and len(probes.rows):
        probes = replace(
            probes, confounds=np.hstack([speech.position_confounds(indicators=indicators), probes.confounds])
        )
    if probes.confounds.size:
        probes = replace(probes, confounds=row_space(probes.confounds.T))
    enough = len(probes.rows) - probes.confounds.shape[1] >= _MIN_DEGREES_OF_FREEDOM
    return probes if enough else Probes.of(probes.rows[:0], probes.rows[:0])
