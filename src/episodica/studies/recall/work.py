"""Free recall, from a BIDS folder or a table to scores, curves and group tests."""

from functools import partial
from pathlib import Path

import pandas as pd

from episodica.recall.doubts import doubts
from episodica.recall.events import read_recall
from episodica.recall.exclusions import exclusion_table
from episodica.recall.results import recall_tables
from episodica.recall.scoring import score
from episodica.recall.settings import RecallSettings
from episodica.report.recall import recall_finding
from episodica.runs import Results, Run
from episodica.studies.recall.page import recall_page


def work(run: Run, settings: RecallSettings, path: Path | str | pd.DataFrame) -> Results:
    data = read_recall(path, settings)
    run.reads(data.inputs)
    scored = score(data.events, settings)
    tables = recall_tables(scored, settings, run)
    tables["exclusions"] = exclusion_table(data.exclusions)
    finding = recall_finding(tables, [*doubts(scored), *data.notes])
    return run.finish(tables, summary=finding, page=partial(recall_page, tables, settings.model_dump(), finding))
