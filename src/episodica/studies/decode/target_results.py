"""From each subject's tables for a target to the result folder."""

from collections.abc import Callable, Mapping, Sequence

import pandas as pd

from episodica.decoding.target_group import target_group_tests
from episodica.decoding.targets import COLUMNS
from episodica.report.page import Page, Tables
from episodica.report.recall import add_exclusions
from episodica.runs import Results, Run
from episodica.studies.decode.settings import DecodeSettings
from episodica.studies.decode.target_page import target_page
from episodica.studies.decode.target_text import target_finding

_ALWAYS_WRITTEN = ("encoding", "timecourse", "group")


def finish_targets(
    run: Run,
    settings: DecodeSettings,
    done: Mapping[str, Tables],
    *,
    exclusions: pd.DataFrame,
    extra: Tables | None = None,
    notes: Sequence[str] = (),
    sections: Callable[[Page], None] | None = None,
    signal_methods: str = "",
) -> Results:
    """Join what `analyse_trials` gave for each subject, test it, and write it with the report.

    `extra` are further tables to write, and `sections` adds to the page.
    """
    decoded = {subject: own for subject, own in done.items() if len(own.get("encoding", ()))}
    tables = {name: _stacked(decoded, name) for name in (*COLUMNS, "evidence", "design")}
    tables |= target_group_tests(tables, settings.group, settings.seed) | {"exclusions": exclusions}
    finding = target_finding(tables, settings, notes)

    def page() -> Page:
        report = target_page(tables, settings, finding, signal_methods)
        if sections:
            sections(report)
        add_exclusions(report, exclusions)
        return report

    written = {name: table for name, table in tables.items() if len(table) or name in (*_ALWAYS_WRITTEN, "exclusions")}
    results = run.finish(written | dict(extra or {}), summary=finding, page=page)
    if not decoded:
        results.refusal = "nobody could be decoded. exclusions.csv has the reasons."
    return results


def _stacked(decoded: Mapping[str, Tables], name: str) -> pd.DataFrame:
    parts = [own[name].assign(subject=subject) for subject, own in decoded.items() if len(own[name])]
    table = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=["subject", *COLUMNS.get(name, ())])
    return table[["subject", *table.columns.drop("subject")]]
