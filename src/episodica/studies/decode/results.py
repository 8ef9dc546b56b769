"""From each subject's tables to the result folder, whatever was decoded from whatever input."""

from collections.abc import Mapping, Sequence

import pandas as pd

from episodica.decoding import analysis, targets
from episodica.decoding.group import brain_and_behaviour, decoding_group_tests, target_group_tests
from episodica.ieeg import connectivity
from episodica.report.citations import GLASSER, HAUFE, KRAGEL, TFCE
from episodica.report.page import Page, Tables
from episodica.report.recall import add_exclusions
from episodica.report.targets import add_target
from episodica.runs import Results, Run
from episodica.studies.decode.finding import decode_finding
from episodica.studies.decode.page import add_published, add_recordings, published_methods
from episodica.studies.decode.quality import add_quality, write_quality_page
from episodica.studies.decode.settings import DecodeSettings
from episodica.studies.decode.target_text import target_finding, target_methods

_ALWAYS_WRITTEN = ("encoding", "timecourse", "group")
_TARGET_COLUMNS: dict[str, list[str]] = targets.COLUMNS | {"evidence": [], "design": []}
_PUBLISHED_COLUMNS = analysis.COLUMNS | {
    "connectivity": connectivity.COLUMNS,
    "connectivity_distance": connectivity.LENGTH_COLUMNS,
}


def finish(
    run: Run,
    settings: DecodeSettings,
    done: Mapping[str, Tables],
    given: Tables,
    signal: str,
    notes: Sequence[str] = (),
) -> Results:
    """Join the subjects' tables, test them, and write them with the report.

    The tables `given` describe the input, and include `exclusions`. `signal` tells how it became features.
    """
    published = settings.target is None
    tables = gathered(done, _PUBLISHED_COLUMNS if published else _TARGET_COLUMNS) | dict(given)
    if published:
        tables["group"] = decoding_group_tests(tables, settings.group, settings.seed)
        tables["brain_behaviour"] = brain_and_behaviour(tables, tables["group"], settings.group.alpha)
    else:
        tables |= target_group_tests(tables, settings.group, settings.seed)
    finding = (decode_finding if published else target_finding)(tables, settings, notes)
    write_quality_page(run, tables.get("quality", pd.DataFrame()), settings.artefacts)
    written = {name: own for name, own in tables.items() if published or len(own) or name in (*_ALWAYS_WRITTEN, *given)}
    results = run.finish(written, summary=finding, page=lambda: decode_page(tables, settings, finding, signal))
    if tables["encoding"].empty:
        who = "no patient" if "pairs" in given else "nobody"
        results.refusal = f"{who} could be decoded. exclusions.csv has the reasons."
    return results


def gathered(done: Mapping[str, Tables], columns: Mapping[str, Sequence[str]]) -> dict[str, pd.DataFrame]:
    """Return each table over all subjects. `columns` are those that it has if nobody gave a row."""
    tables = {}
    for name, usual in columns.items():
        parts = [own[name].assign(subject=subject) for subject, own in done.items() if len(own.get(name, ()))]
        table = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=["subject", *usual])
        tables[name] = table[["subject", *table.columns.drop("subject")]]
    return tables


def decode_page(tables: Tables, settings: DecodeSettings, finding: str, signal: str) -> Page:
    """Return the report."""
    page = Page(f"Decoding {settings.target or 'content and context'}", finding)
    if len(tables["encoding"]):
        published = settings.target is None
        page.methods = f"{signal}\n\n{(published_methods if published else target_methods)(tables, settings)}"
        cited = {KRAGEL: "Kragel", GLASSER: "Glasser", HAUFE: "Haufe", TFCE: "Nichols"}
        page.citations = [paper for paper, author in cited.items() if author in page.methods]
        if published:
            add_published(page, tables, settings)
        else:
            add_target(page, tables, settings.group.alpha)
    if "pairs" in tables:
        add_recordings(page, tables, settings)
    add_quality(page, tables.get("quality", pd.DataFrame()))
    add_exclusions(page, tables["exclusions"])
    return page
