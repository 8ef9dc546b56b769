"""Free recall, from a BIDS folder or a table to scores, curves and group tests."""

from functools import partial
from pathlib import Path

import pandas as pd

from episodica.decoding.embeddings import ONE_HOT, load_embedding
from episodica.errors import InputError
from episodica.recall.comparisons import condition_tests, word_model
from episodica.recall.conditions import Conditions, condition_tables
from episodica.recall.doubts import doubts
from episodica.recall.events import read_recall
from episodica.recall.exclusions import counted, exclusion_table
from episodica.recall.measures import is_timed, list_curves, word_measures, word_table
from episodica.recall.output import time_problem
from episodica.recall.results import recall_tables
from episodica.recall.scoring import Scored
from episodica.recall.semantic import Meanings
from episodica.recall.settings import RecallSettings
from episodica.recall.spelling import score_spelling
from episodica.report.recall import recall_finding
from episodica.runs import Results, Run
from episodica.studies.recall.comparison import comparison_finding
from episodica.studies.recall.cued import cued_finding, cued_page, cued_tables
from episodica.studies.recall.page import recall_page
from episodica.typed import Judged


def work(run: Run, settings: RecallSettings, path: Path | str | pd.DataFrame) -> Results:
    data = read_recall(path, settings)
    files = [Path(file).expanduser() for file in (settings.review, settings.embeddings) if file]
    scored, judged = score_spelling(data.events, settings)
    meanings, words = _meanings(scored, settings), word_table(scored)
    conditions = Conditions.of(scored, words, settings.by) if settings.by else None
    model = word_model(words, conditions, settings.formula)
    run.reads([*data.inputs, *(file for file in files if file.is_file())])
    if cued := data.layout == "cued":
        tables = cued_tables(scored)
    else:
        measures = word_measures(scored, settings, meanings, is_timed(scored))
        tables = recall_tables(scored, settings, run, measures.scores) | measures.curves | list_curves(scored)
    if conditions:
        tables |= condition_tables(scored, conditions, settings, meanings, run)
        tables |= condition_tests(tables["conditions"], conditions.columns)
    tables |= {"words": words.reset_index(drop=True), "review": judged.review} | model
    tables["exclusions"] = exclusion_table(data.exclusions)
    notes = [_spelling_note(judged, settings), _vector_note(meanings), time_problem(scored), *doubts(scored)]
    finding = (cued_finding if cued else recall_finding)(tables, [*filter(None, notes), *data.notes])
    finding = "\n\n".join(filter(None, [comparison_finding(tables, conditions.note if conditions else ""), finding]))
    page = partial(cued_page if cued else recall_page, tables, settings.model_dump(), finding)
    return run.finish(tables, summary=finding, page=page)


def _meanings(scored: Scored, settings: RecallSettings) -> Meanings | None:
    if settings.embeddings is None:
        return None
    if "cue" in scored.words:
        raise InputError("--embeddings measures the order of free recall, but these data are cued recall.")
    if str(settings.embeddings).lower() == ONE_HOT:
        raise InputError(f"{ONE_HOT} vectors put all words equally far apart. Give a file of word vectors, or a model.")
    return Meanings.of(scored, load_embedding(str(settings.embeddings), scored.words["item"].unique()))


def _spelling_note(judged: Judged, settings: RecallSettings) -> str:
    untried = not settings.typed and (judged.review["reason"] == "one edit").any()
    return judged.note + " If the answers were typed, give --typed." * int(untried)


def _vector_note(meanings: Meanings | None) -> str:
    if not (meanings and meanings.missing):
        return ""
    some = ", ".join(meanings.missing[:5]) + ", …" * (len(meanings.missing) > 5)
    return f"The semantic scores leave out {counted(len(meanings.missing), 'word')} without a vector ({some})."
